"""What counts as a secret, and what is left of a result."""

from decimal import Decimal

import pytest

from executions.masking.named import FieldRedactor, named_secrets
from executions.masking.results import masked_result, secrets_of
from nodepilot.core.redaction import Redactor
from tests.support.definitions import chain, node
from workflows.definition.secret_names import is_secret_name
from workflows.definition.validation import validate
from workflows.definition.values import StepResult, compact
from workflows.portability.masking import Masker


def shown(result, sensitive, later=""):
    redactor = FieldRedactor(secrets_of(result, sensitive, {"exitCode": "number"}))
    return masked_result(result, sensitive, redactor), redactor.mask(later)


def test_names():
    secret = "password newPwd PASSPHRASE access_token client_secret X-Api-Key refreshToken private_key"
    plain = "pwdLastSet passwordExpired nextPageToken next_token $skiptoken continuationToken tokenType key"

    assert [name for name in f"{secret} {plain}".split() if is_secret_name(name)] == secret.split()


@pytest.mark.parametrize(
    ("text", "masked", "learned"),
    [
        ('HTTP 200\n{"pwd": "abc", "n": "abc"}', 'HTTP 200\n{"pwd": "***", "n": "abc"}', []),
        (r'{"a":{"token":"lo\"ng-\u00e9"}}', '{"a":{"token":"***"}}', ['lo"ng-é']),
        (r'{"body":"{\"secret\":\"in\\\"ner\"}"}', r'{"body":"{\"secret\":\"***\"}"}', ['in"ner']),
        ("user=ada&password=p%26ss+word", "user=ada&password=***", ["p&ss word"]),
        ("HTTP 200 OK\naccess_token=abc%2Bdef&a=b\r\n", "HTTP 200 OK\naccess_token=***&a=b\r\n", ["abc+def"]),
        ("GET 'https://a/?n=1&api_key=abcdef' failed", "GET 'https://a/?n=1&api_key=***' failed", ["abcdef"]),
        ("@{Pwd=a b; c}d; N=1}\n@{N=2; Token=x}", "@{Pwd=***; N=1}\n@{N=2; Token=***}", ["a b; c}d"]),
        ("@{CannotChangePassword=False; Pwd=; N=1}\nWhy? The token=expired", None, []),
        ("<a><w:Password T='x'>a&amp;cdef</w:Password>", "<a><w:Password T='x'>***</w:Password>", ["a&cdef"]),
        ("<Pwd><![CDATA[a<b&amp;]]></Pwd>", "<Pwd><![CDATA[***]]></Pwd>", ["a<b&amp;"]),
        ('<user name="ada" password="abcdef"/>', '<user name="ada" password="***"/>', ["abcdef"]),
        ("<Pwd/>text</a><Token>\n <Id>7</Id></Token><HasPassword>true</HasPassword>", None, []),
        ('"Pwd","N"\r\n"a,""cde","1"\r\n"x","2"', '"Pwd","N"\r\n"***","1"\r\n"***","2"', ['a,"cde']),
        ("N;Password\nada;abc,def\n\nbob;\ncy;q", "N;Password\nada;***\n\nbob;\ncy;***", ["abc,def"]),
        ("Sorry, wrong password\nTry again, tomorrow", None, []),
        ("@{Password=abcdef}", "@{Password=***}", ["abcdef"]),
        ('{"password":1234567,"token":null,"pwd":"","pwdLastSet":"yesterday"}', None, []),
        ('{"password":"{{manual.password}}"}', None, []),
    ],
)
def test_named_values_in_text(text, masked, learned):
    assert FieldRedactor().mask(text) == (masked or text)
    assert named_secrets(text) == learned


def test_a_short_value_is_masked_in_its_own_field_only():
    result = StepResult(True, "abc", params={"password": "abc", "name": "abc"}, items=[{"pwd": "abc"}])

    left, later = shown(result, False, "abc")

    assert (left.params, left.items) == ({"password": "***", "name": "abc"}, [{"pwd": "***"}])
    assert left.output == later == "abc"


def test_a_list_masks_params_and_paths_of_any_type():
    data = {"users": [{"name": "Ada", "key": {"n": Decimal("1.50"), "on": True}}], "id": 7}
    result = StepResult(False, compact(data), "bad 42", {"PIN": 42, "flag": False, "who": "Ada"}, data)

    left, later = shown(result, ["pin", "param.flag", "json.users[*].key"], "42 1.50 Ada 7")

    assert left.params == {"PIN": "***", "flag": "***", "who": "Ada"}
    assert left.data == {"users": [{"name": "Ada", "key": "***"}], "id": 7}
    assert (left.output, left.error, later) == (compact(left.data), "bad ***", "*** *** Ada 7")


def test_true_masks_the_whole_result_and_its_parts_but_not_why_it_failed():
    long = "".join(map(str, range(3000)))
    params = {"deep": {"list": ["inner", 9876]}, "exitCode": 255}
    result = StepResult(False, f"first line\n{long}", "Denied: first line", params)

    left, later = shown(result, True, f"first line, inner, 9876, 255, {long}")

    assert (left.output, left.params, left.error) == ("***", dict.fromkeys(params, "***"), "Denied: ***")
    assert later.replace("***", "") == ", , , 255, "


@pytest.mark.parametrize(
    "written",
    [
        "it''s \"a\" <b>&$ü`",
        'it\'s `"a`" <b>&`$ü``',
        'it\'s ""a"" <b>&`$ü``',
        "it&#39;s &quot;a&quot; &lt;b&gt;&amp;$&#252;`",
        "it&apos;s &#x22;a&#x22; &lt;b&gt;&amp;$&uuml;&#96;",
    ],
)
def test_powershell_and_markup_spellings(written):
    assert Redactor(['it\'s "a" <b>&$ü`']).mask(f"({written})") == "(***)"


def test_a_secret_that_format_table_cut_is_found():
    table = "ada  Start-Here!47…\nbob  Start-H... Starting... Start-Over… Start…"

    masked = Redactor(["Start-Here!4711"]).mask(table)

    assert masked == "ada  ***…\nbob  ***... Starting... Start-Over… Start…"


def test_a_secret_that_format_list_wrapped_is_found():
    listed = "Note : a\n       b\nLong : x eyJhb\r\n       GciOi\r\n       J9\r\n       y"

    assert Redactor(["eyJhbGciOiJ9"]).mask(listed) == "Note : a\n       b\nLong : x ***\r\n       y"


@pytest.mark.parametrize(
    ("id", "names", "is_masked"),
    [
        ("make", {"label": "Generate the password"}, True),
        ("newPassword", {"outputVariable": "made"}, True),
        ("make", {"outputVariable": "apiToken"}, True),
        ("make", {"label": "Ticket number"}, False),
    ],
)
def test_each_name_of_a_step_can_say_that_it_makes_a_secret(id, names, is_masked):
    returns = node("end", "returnData", {"data": {"a": f"{{{{{id}.output}}}}"}})
    problems = validate(chain(node(id, "generateText", {}, **names), returns)).problems

    assert any(each.code == "masked-return" for each in problems) is is_masked


def test_thousands_of_similar_secrets_are_each_looked_at_once():
    rows = [{"name": f"u{n}", "password": f"Start-Here!{n:04}"} for n in range(2000)]
    redactor = Redactor(named_secrets(rows))

    assert redactor.mask(compact(rows)) == compact([row | {"password": "***"} for row in rows])
    assert redactor.mask("Start-Here%211999 Start-Here!2000") == "*** Start-Here!2000"
    places = redactor._own.candidates(compact(rows)).values()
    assert sum(map(len, places)) < 10 * len(rows)


def test_the_default_of_a_secret_input_is_masked_in_exports_and_the_history():
    definition = chain(
        node("start", "manualTrigger", {"parameters": [{"name": "pin", "type": "secret", "default": "q7"}]})
    )

    assert "q7" not in compact(Masker(Redactor(), definition).definition(definition))


def test_validation():
    data = {"a": "{{make.output}}", "b": "x{{ask.json.user.pin}}", "token": "t", "c": "{{make.output}}"}
    data |= {"d": "{{make.param.length}}", "e": "{{ask.json.user.name}}"}
    call = {"url": "https://{{manual.host}}/x", "credentialId": "c", "sensitive": ["json.user.pin", "user"]}
    definition = chain(
        node("make", "generateText", {"mode": "password"}),
        node("ask", "restApi", call),
        node("fixed", "restApi", {"url": "https://a.example/{{manual.host}}", "credentialId": "c"}),
        node("far", "runScript", {"script": "1"}, targetMachineId="{{manual.host}}", credentialId="c"),
        node("end", "returnData", {"data": data, "reveal": ["c", "gone"]}),
    )
    codes = ("masked-return", "host-from-data", "invalid-sensitive", "invalid-config")

    assert [(each.node, each.field) for each in validate(definition).problems if each.code in codes] == [
        ("ask", "config.sensitive"),
        ("ask", "config.url"),
        ("far", "data.targetMachineId"),
        *(("end", f"config.data.{name}") for name in ("a", "b", "token")),
        ("end", "config.reveal"),
    ]
