import pytest

from executions.connectors.errors import OutboundError
from executions.connectors.mail import Mail, read_addresses, send_mail
from tests.support.smtp import HANG, HANG_UP, SmtpServer

HELLO = Mail(["a@example.test"], "Hello", "Text")


@pytest.fixture
def server(settings):
    with SmtpServer() as made:
        yield made.use(settings)


def failure(mail=HELLO, **options):
    with pytest.raises(OutboundError) as caught:
        send_mail(mail, **options)
    return caught.value


@pytest.mark.parametrize(("security", "mechanism"), [("starttls", "PLAIN"), ("tls", "LOGIN")])
def test_mail_is_sent_encrypted_and_logged_on(settings, trusted_tls, security, mechanism):
    with SmtpServer(security, trusted_tls, ("robot", "pässword"), [mechanism]) as server:
        server.use(settings)
        assert send_mail(HELLO) == {}

    assert [(mail.was_encrypted, mail.text) for mail in server.mails] == [(True, "Text\n")]


def test_a_wrong_password_costs_one_logon(settings, trusted_tls):
    with SmtpServer("starttls", trusted_tls, ("robot", "right")) as server:
        server.use(settings)
        settings.NODEPILOT_SMTP_PASSWORD = "wrong"
        error = failure()

    assert (error.cause, server.logons) == ("invalid", 1)
    assert "refused the logon of robot: 535" in str(error)


def test_nothing_is_sent_in_the_clear_when_tls_is_asked_for(server, settings):
    settings.NODEPILOT_SMTP_SECURITY = "starttls"

    assert "does not offer STARTTLS" in str(failure())
    assert server.mails == []


def test_an_unknown_authority_is_refused(settings, certificates):
    with SmtpServer("starttls", certificates.context) as server:
        server.use(settings)
        assert "was not accepted" in str(failure())


@pytest.mark.parametrize("subject", ["Grüße " * 30 + "✓", "=?utf-8?q?a=0D=0ABcc:_x@example.test?=", "a =? b"])
def test_text_arrives_as_it_was_written(server, subject):
    body = "Größe\n.\n.dot\n" + "x" * 2000 + "\n"

    send_mail(Mail(['"Doe, Jö" <j@bücher.test>; b@example.test'], subject, body, bcc=["c@example.test"]))

    (mail,) = server.mails
    assert mail.recipients == ["j@xn--bcher-kva.test", "b@example.test", "c@example.test"]
    assert (mail.message["Subject"], mail.text, mail.message["Bcc"]) == (subject, body, None)
    assert mail.message["To"].addresses[0].display_name == "Doe, Jö"


@pytest.mark.parametrize(
    "text", ["nobody", "a@b c@d", "a@b\nBcc: c@d", "<a@b", "a@", "=?utf-8?q?a=0Ab?= <a@b>", "a@b," * 101]
)
def test_what_is_no_address_is_refused(text):
    with pytest.raises(ValueError, match=r"address|recipients"):
        read_addresses([text])


@pytest.mark.parametrize(
    ("answer", "cause", "was_sent"), [("451 Later", "rejected", False), (HANG_UP, "lost", True)]
)
def test_a_refusal_is_told_from_a_lost_answer(server, answer, cause, was_sent):
    server.answers.append(answer)

    error = failure()

    assert (error.cause, error.was_sent) == (cause, was_sent)


def test_a_silent_server_times_out(server):
    server.answers.append(HANG)

    assert failure(seconds=0.3).cause == "timeout"


def test_without_settings_the_error_names_them():
    assert "NODEPILOT_SMTP_HOST" in str(failure())
