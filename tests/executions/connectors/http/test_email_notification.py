import pytest

from tests.support.data_steps import problems_of, side_by_side
from tests.support.smtp import HANG, HANG_UP, SmtpServer

TWICE = {"retry": {"maxAttempts": 2, "initialDelayMs": 0}}


@pytest.fixture
def server(transactional_db, settings, trusted_tls):
    with SmtpServer("starttls", trusted_tls, ("robot", "password")) as made:
        yield made.use(settings)


def test_mail_reaches_every_recipient_that_exists(server):
    server.unknown_recipients.add("gone@example.test")

    finished = side_by_side(
        "emailNotification",
        {"lines": "Hi\nBcc: x@example.test", "user": "x@example.test, a"},
        one={"to": "a@example.test", "subject": "one", "body": "<b>Hi</b>", "isHtml": True},
        several={
            "to": ["a@example.test", "B <b@example.test>"],
            "cc": "c@example.test",
            "subject": "several",
        },
        some={"to": "a@example.test; gone@example.test", "subject": "some"},
        none={"to": "gone@example.test", **TWICE},
        added={"to": ["{{manual.user}}@example.test"]},
        split={"to": "a@example.test", "subject": "{{manual.lines}}"},
    )

    mails = {mail.message["Subject"]: mail for mail in server.mails}
    assert mails.keys() == {"one", "several", "some"}
    assert (finished["one"].output, finished["one"].params) == ("Email sent to a@example.test", {})
    assert (mails["one"].message.get_content_type(), mails["one"].text) == ("text/html", "<b>Hi</b>\n")
    assert mails["several"].recipients == ["a@example.test", "b@example.test", "c@example.test"]
    assert (finished["some"].status, finished["some"].is_partial) == ("Succeeded", True)
    assert finished["some"].error == "The mail server refused gone@example.test (550 No such mailbox)."
    assert (finished["none"].status, finished["none"].attempt_count) == ("Failed", 2)
    assert "{{manual.user}} is part of one address" in finished["added"].error
    assert "config.subject: must not hold a line break" in finished["split"].error


def test_a_list_of_lines_of_markup_is_sent_as_markup(server):
    html = {"to": "a@example.test", "isHtml": True}

    side_by_side(
        "emailNotification",
        {"table": ["<table>", "</table>"]},
        whole=html | {"subject": "whole", "body": "{{manual.table}}"},
        part=html | {"subject": "part", "body": "<hr>{{manual.table | raw}}"},
    )

    assert {mail.message["Subject"]: mail.text for mail in server.mails} == {
        "whole": "<table>\n</table>\n",
        "part": "<hr><table>\n</table>\n",
    }


def test_a_mail_whose_receipt_is_lost_is_not_sent_again(server):
    server.answers.append(HANG_UP)

    step = side_by_side("emailNotification", a={"to": "a@example.test", **TWICE})["a"]

    assert (step.status, step.in_doubt, len(server.mails)) == ("Failed", True, 1)


def test_a_mail_that_times_out_after_it_was_sent_is_not_sent_again(server):
    server.answers.append(HANG)

    step = side_by_side("emailNotification", a={"to": "a@example.test", "timeoutSeconds": 3, **TWICE})["a"]

    assert (step.status, step.in_doubt, len(server.mails)) == ("Failed", True, 1)


def test_addresses_are_checked_before_publishing():
    assert problems_of("emailNotification", {"to": " ", "cc": ["nobody"]}) == {
        "config.to": "must not be empty",
        "config.cc": "'nobody' is not an email address",
    }
    assert problems_of("emailNotification", {"to": ["{{manual.to}}"]}) == {}
