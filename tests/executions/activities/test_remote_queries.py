"""jsonQuery and xmlQuery with a target."""

from executions.connectors.queries.sources import MOST_BYTES
from tests.support.definitions import chain
from tests.support.engine import run
from tests.support.file_steps import AWKWARD_NAME, run_remotely
from tests.support.machines import on_target


def test_a_json_file_of_8_mib_is_read_on_the_target(transactional_db, tmp_path):
    (path := tmp_path / AWKWARD_NAME).write_bytes('{"a": "Grüße 😀"}'.encode().rjust(MOST_BYTES))

    step = run_remotely("jsonQuery", source="file", path=path, jsonPath="$.a")

    assert (step.output, step.params) == ("Grüße 😀", {"result": "Grüße 😀", "count": 1})


def test_an_xml_file_keeps_its_own_encoding(transactional_db, tmp_path):
    document = '<?xml version="1.0" encoding="ISO-8859-1"?><a><b>ü</b><b>ß</b></a>'
    (path := tmp_path / "a.xml").write_bytes(document.encode("latin-1"))

    step = run_remotely("xmlQuery", source="file", path=path, xpath="//b", resultMode="all")

    assert step.params == {"result": ["ü", "ß"], "count": 2}


def test_a_larger_file_is_refused_on_the_target(transactional_db, tmp_path):
    (path := tmp_path / "a.json").write_bytes(b"1".rjust(MOST_BYTES + 1))

    assert "limit of 8 MiB" in run_remotely("jsonQuery", source="file", path=path, jsonPath="$").error


def test_roots_hold_on_the_target(transactional_db, tmp_path, settings):
    (path := tmp_path / "a.json").write_text("1")
    settings.NODEPILOT_FILE_ROOTS = [str(tmp_path / "other")]

    assert "NODEPILOT_FILE_ROOTS" in run_remotely("jsonQuery", source="file", path=path, jsonPath="$").error


def test_inline_content_needs_no_connection(transactional_db):
    step = on_target("step", "jsonQuery", {"content": "[7]", "jsonPath": "$[0]"}, "unregistered")

    assert run(chain(step))["step"].output == "7"
