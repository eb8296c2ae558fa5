"""What steps can read, and what is stored of it."""

import base64
import json
from urllib.parse import quote

import pytest
from cryptography.fernet import Fernet

from executions import verbs
from executions.activities.contract import Done
from executions.cluster.inline import driving
from executions.models import Execution, Step
from tests.support.definitions import chain, graph, node, trigger
from tests.support.engine import finish, publish, run, set_global, step_reaches, with_types
from tests.support.scripted import Clock, Scripted, act
from workflows.models import GlobalVariable
from workflows.verbs import publishing
from workflows.verbs.editing import Draft

pytestmark = [pytest.mark.django_db(transaction=True), pytest.mark.postgresql]

SECRET = 'p@ss "wörd"/9'


def returning(**data):
    return node("result", "returnData", {"data": data})


def across_a_restart(scripted, *before, after, between=lambda: None):
    """The run is parked after the `before` steps, so `after` reads what the database kept."""
    types, clock = with_types(scripted), Clock()
    execution = verbs.start(
        None, publish(chain(*before, node("park", "delay", {"seconds": 600}), after), checked=False)
    )
    with driving(types, clock):
        step_reaches(execution, "park", wake_at__isnull=False)
    between()
    clock.skip(600)
    with driving(types, clock):
        return finish(execution)


def everything_stored():
    return repr([list(model.objects.values()) for model in (Execution, Step, GlobalVariable)])


def test_steps_read_inputs_defaults_globals_and_the_run():
    set_global("site", "Graz")
    wanted = returning(
        given="{{manual.a}}",
        default="{{manual.b}}",
        site="{{globals.site}}",
        id="{{run.id}}",
        by="{{run.trigger}} {{run.workflow}}",
    )

    finished = run(chain(trigger(a="unused", b="fallback"), wanted), {"a": 1})

    assert finished.returned == {
        "given": "1",
        "default": "fallback",
        "site": "Graz",
        "id": str(finished.execution.pk),
        "by": "manual Test",
    }


def test_a_step_cannot_read_a_parallel_branch_that_has_finished():
    reader = node("reader", "log", {"message": "{{other.output}}"})
    nodes = [trigger(), node("other"), node("pause", "delay", {"seconds": 0.1}), reader]

    finished = run(graph(nodes, "start>other", "start>pause>reader"), checked=False)

    assert "not an ancestor" in finished["reader"].error


def test_numbers_can_be_templated_and_a_bad_one_names_its_field():
    steps = [
        node(name, "generateText", {"length": f"{{{{manual.{name}}}}}"}) for name in ("good", "bad", "empty")
    ]

    finished = run(chain(*steps), {"good": "3", "bad": "three", "empty": ""})

    assert len(finished["good"].output) == 3
    assert (
        finished["bad"].error
        == finished["empty"].error
        == "Invalid settings: config.length: must be a whole number"
    )


def test_a_secret_is_masked_in_every_form_while_later_steps_get_the_real_value(caplog):
    set_global("pw", SECRET, secret=True)
    forms = [SECRET, quote(SECRET), json.dumps(SECRET)[1:-1], base64.b64encode(SECRET.encode()).decode()]
    scripted = Scripted(encode=lambda *_: Done(" ".join(forms)))

    finished = run(
        chain(
            act("encode"),
            act("use", text="{{encode.output}}"),
            node("tell", "log", {"message": "{{use.output}}"}),
            act("fail", fail="{{globals.pw}}"),
            returning(value="{{globals.pw}}"),
        ),
        {"typed": SECRET},
        types=[scripted],
    )

    assert scripted.texts("use") == [" ".join(forms)]
    assert finished["encode"].output == finished["tell"].output == "*** *** *** ***"
    assert finished.execution.error_message == 'Activity "fail" failed: ***'
    assert finished.returned == {"value": "***"}
    assert not [form for form in ("wörd", *forms) if form in everything_stored() + caplog.text]


def test_a_secret_stays_masked_after_its_global_has_changed():
    set_global("pw", SECRET, secret=True)
    scripted = Scripted()

    across_a_restart(
        scripted,
        act("a", text="{{globals.pw}}"),
        after=act("b", text="{{a.param.text}}"),
        between=lambda: set_global("pw", "something else", secret=True),
    )

    assert scripted.texts("b") == [SECRET]
    assert "wörd" not in everything_stored()


@pytest.mark.parametrize("given", [{"adminPassword": SECRET}, None], ids=["given", "default"])
def test_an_input_that_is_named_like_a_secret_is_treated_as_one(given):
    scripted = Scripted()

    run(
        chain(
            trigger(adminPassword="unused" if given else SECRET), act("a", text="{{manual.adminPassword}}")
        ),
        given,
        types=[scripted],
    )

    assert scripted.texts("a") == [SECRET]
    assert "wörd" not in everything_stored()


def test_a_secret_under_a_lost_key_fails_only_the_step_that_reads_it(settings):
    set_global("pw", SECRET, secret=True)
    settings.NODEPILOT_ENCRYPTION_KEYS = [Fernet.generate_key().decode()]

    finished = run(chain(node("fine"), node("reader", "log", {"message": "{{globals.pw}}"})))

    assert finished["fine"].status == "Succeeded"
    assert "cannot be decrypted" in finished["reader"].error


def test_a_run_whose_data_is_under_a_lost_key_fails_instead_of_stalling(settings):
    def lose_key():
        settings.NODEPILOT_ENCRYPTION_KEYS = [Fernet.generate_key().decode()]

    finished = across_a_restart(Scripted(), after=node("b"), between=lose_key)

    assert finished.status == "Failed"
    assert "key that this installation does not have" in finished.execution.error_message


@pytest.mark.parametrize(
    "text",
    ["x" * 50_000, "nul \0 and half \udc80 a pair", "Grüße é 時 😀"],
    ids=["long", "unstorable", "unicode"],
)
def test_a_value_reaches_later_steps_whole_after_a_restart(text):
    scripted = Scripted(a=lambda *_: Done(text, {"p": text}, data={"k": [text]}))

    across_a_restart(scripted, act("a"), after=act("b", text="{{a.output}}{{a.param.p}}{{a.json.k[0]}}"))

    assert scripted.texts("b") == [text * 3]


def test_only_the_display_is_cut_and_says_so():
    output = run(chain(act("a")), types=[Scripted(a=lambda *_: Done("x" * 50_000))])["a"].output

    assert output == "x" * 10_000 + "…(cut for display; 50,000 characters in all)"


def test_a_result_over_the_limit_fails_the_step_and_names_the_limit(settings):
    settings.NODEPILOT_RESULT_LIMIT_BYTES = 1024 * 1024
    large = Scripted(a=lambda *_: Done("é" * 600_000))

    step = run(chain(act("a", retry={"maxAttempts": 3})), types=[large])["a"]

    assert step.error.startswith("The result has 1,200,000 bytes; the limit is 1 MiB")
    assert step.attempt_count == 1


def test_a_run_keeps_the_version_that_it_started_with():
    workflow = publish(chain(returning(version="1")))
    execution = verbs.start(None, workflow)
    publishing.publish(None, workflow, Draft("Test", chain(returning(version="2"))))

    with driving():
        assert finish(execution).returned == {"version": "1"}
        assert finish(verbs.start(None, workflow)).returned == {"version": "2"}


def test_what_is_typed_into_a_secret_field_is_masked_even_if_the_step_never_starts():
    config = {"prompt": "p", "apiKey": "typed-in-key", "temperature": 9}

    step = run(chain(node("ask", "llmQuery", config)), checked=False)["ask"]

    assert '"apiKey":"***"' in step.input_json
