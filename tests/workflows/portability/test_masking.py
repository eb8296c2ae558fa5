import base64
from typing import Annotated

import pytest

from nodepilot.core.redaction import Redactor
from tests.support.definitions import chain, compare, edge, graph, node, output_of, trigger
from workflows.definition.catalog import NodeType, catalog
from workflows.definition.config import NodeConfig, Settings
from workflows.definition.hints import Pick, Widget
from workflows.definition.leftovers import TEXT_MASK
from workflows.definition.secret_names import is_secret_name
from workflows.definition.slots import slots_in
from workflows.definition.validation import validate
from workflows.portability.masking import Masker

SECRET = "hunter2hunter"


def masked(definition, *known):
    return Masker(Redactor(known), definition).definition(definition)


def masked_config(config, *known, type="restApi"):
    return masked(chain(node("a", type, config)), *known)["nodes"][1]["data"]["config"]


def masked_script(script, *known):
    return masked_config({"script": script}, *known, type="runScript")["script"]


@pytest.mark.parametrize(
    "line",
    [
        "$password = '§'",
        '$dbPwd="§"; Connect-Db',
        "@{ ApiKey = '§'; Region = 'eu' }",
        "$headers['X-Auth-Token'] = '§'",
        '{"client_secret": "§", "id": 1}',
        '"{`"password`":`"§`"}"',
        r'"{\"token\":\"§\"}"',
        "@{ Authorization = '§' }",
        "ConvertTo-SecureString '§' -AsPlainText -Force",
        "ConvertTo-SecureString -AsPlainText -Force -String § | Out-Null",
        "'§' | ConvertTo-SecureString -AsPlainText -Force",
        "New-Thing -AdminPassword § -Force",
        "tool.exe /password:§ /quiet",
        "tool --api-key=§ --verbose",
        "[Net.NetworkCredential]::new('svc', '§')",
        "$c = 'Server=db;User Id=sa;Password=§;Encrypt=true'",
        "https://svc:§@example.invalid/a",
        "https://example.invalid/a?access_token=§&page=2",
        "curl -H 'Authorization: Bearer §' $url",
        "Accept: */*\nX-Api-Key: §\nHost: a",
        "<Password>§</Password>",
        "CREATE ROLE svc PASSWORD '§'",
        "Sign in as svc. The password is § on all hosts.",
    ],
)
def test_only_the_secret_is_taken_out_of_a_script(line):
    script = f"Get-Date\r\n{line}\r\nWrite-Output 'done'"

    assert masked_script(script.replace("§", SECRET)) == script.replace("§", TEXT_MASK)


@pytest.mark.parametrize(
    "token",
    [
        "eyJ" + "a" * 12 + ".eyJ" + "b" * 12 + ".c-c_c",
        "AKIA" + "A1" * 8,
        "ghp_" + "a1" * 18,
        "glpat-" + "a1" * 10,
        "xoxb-" + "1-" * 8 + "a",
        "sk_live_" + "a1" * 12,
        "-----BEGIN RSA PRIVATE KEY-----\nQUJD\nREVG\n-----END RSA PRIVATE KEY-----",
    ],
)
def test_a_token_is_known_by_its_shape(token):
    assert masked_script(f"Use-It '{token}' -Now") == f"Use-It '{TEXT_MASK}' -Now"


@pytest.mark.parametrize(
    "script",
    [
        "$password = Get-Secret -Name 'db'",
        "$password=Read-Host 'Which?'",
        "$token = '{{globals.token}}'",
        '$h = @{ Authorization = "Bearer $($login.token)"; Password=$plain }',
        "$h = @{ Authorization = 'Shared-Key ' + $token }",
        '$url = "https://a.invalid/?token=" + $token + "&page=2"',
        'Write-Host "Enter the password: " -ForegroundColor "Red"',
        "Set-ADAccountPassword -Identity bob -NewPassword $secure -Reset",
        '"Server=db;Password=$env:DB_PASSWORD;"',
        "ConvertTo-SecureString $plain -AsPlainText -Force",
        "$tokenUrl = 'https://login.invalid:8443/token'; $secretName = 'db'",
        "Write-Host '*** The password is expired ***'",
    ],
)
def test_code_that_only_handles_a_secret_stays(script):
    assert masked_script(script) == script


def test_a_known_secret_is_found_in_any_spelling_but_not_inside_words_or_templates():
    encoded = base64.b64encode(SECRET.encode()).decode()

    assert masked_script(f"a {SECRET} b {encoded}", SECRET) == f"a {TEXT_MASK} b {TEXT_MASK}"
    assert masked_script("pin ping {{globals.pin}}", "pin") == TEXT_MASK + " ping {{globals.pin}}"


def test_secret_fields_are_masked_whole_unless_they_only_name_a_secret():
    kept = {
        "token": "",
        "headers": {"Authorization": "Bearer {{globals.token}}"},
        "connectionString": "Data Source=:memory:",
        "resultSchema": {"properties": {"token": {"type": "string"}}},
        "maxTokens": 5,
    }
    secret = {"PASSWORD": "x", "a": {"dbPassword": 1234}, "b": [{"name": "apiKey", "default": "x"}]}

    assert masked_config(kept) == kept
    assert masked_config(secret | {"connectionString": "Host=a;Pwd=b"}) == {
        "PASSWORD": "***",
        "a": {"dbPassword": "***"},
        "b": [{"name": "apiKey", "default": "***"}],
        "connectionString": "***",
    }


@pytest.mark.parametrize(
    "name",
    ["password", "passwd", "pwd", "passphrase", "passcode", "kennwort", "passwort", "secret", "token"]
    + [f"{word}Key" for word in ("api", "private", "secret", "access", "account", "subscription")],
)
def test_a_name_that_is_secret_in_a_run_is_secret_in_an_export(name):
    assert is_secret_name(name)
    assert (
        masked_config({"parameters": [{"name": name, "default": "x"}]})["parameters"][0]["default"] == "***"
    )
    assert masked_script(f"${name} = '{SECRET}'") == f"${name} = '{TEXT_MASK}'"


def test_what_a_secret_field_holds_is_masked_elsewhere_too():
    assert masked_config({"secret": "plain words", "body": "say plain words"})["body"] == f"say {TEXT_MASK}"


def test_hints_mark_secrets_and_references_in_any_node_type(monkeypatch):
    class Part(Settings):
        pin: Annotated[str, Widget("secret")] | None = None
        hosts: Annotated[list[str], Pick("machine")] = []

    class Vault(NodeType):
        class Config(NodeConfig):
            parts: list[Part] = []

    monkeypatch.setitem(catalog, "vault", Vault())
    config = {"parts": [{"pin": "0815", "hosts": ["a", "b"]}]}

    assert masked_config(config, type="vault") == {"parts": [{"pin": "***", "hosts": ["a", "b"]}]}
    assert [s.value for s in slots_in(chain(node("a", "vault", config))) if s.kind == "machine"] == ["a", "b"]


def test_a_secret_that_is_also_an_id_or_a_type_leaves_the_graph_whole():
    condition = compare(output_of("deploy"), "==", "deploy")
    definition = graph([trigger(), node("deploy"), node("b")], "start>deploy", edge("deploy", "b", condition))

    report = validate(masked(definition, "deploy", "log", "comparison"))

    assert [(each.code, each.node or each.edge) for each in report.errors] == [
        ("masked-value", "deploy-b"),
        ("masked-value", "deploy"),
    ]
