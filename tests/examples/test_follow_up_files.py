from executions.rehearsals.rehearsing import rehearse
from executions.rehearsals.scenario import places_in, read_scenarios
from tests.examples.conftest import FOLDER
from workflows.definition.structure import read_graph
from workflows.definition.validation import validate
from workflows.portability.bundle import read_file


def test_the_example_is_small_has_no_warning_and_passes_its_rehearsals(db):
    definition = read_file(FOLDER / "workflow.json")[0].draft().definition
    graph, saved = read_graph(definition), read_scenarios((FOLDER / "scenarios.json").read_bytes())

    rehearsals = rehearse("Example", graph, saved).rehearsals

    assert len(list(places_in(graph))) <= 20
    assert not validate(definition).problems
    assert len(rehearsals) > len(saved) > 0
    assert {each.name: each.faults for each in rehearsals if each.faults or each.not_run} == {}
