"""Runs many single steps side by side in one run, which is far cheaper than a run for each."""

from tests.support.definitions import graph, node, trigger
from tests.support.engine import run
from workflows.definition.validation import validate
from workflows.definition.values import MISSING, parse_or_missing
from workflows.models.connection import Connection
from workflows.resources.connections.verbs import save_connection

NO_JSON = "no JSON"


def side_by_side(type, parameters=None, /, *, checked=True, **configs):
    """Each step also gets `.json`, as a later step sees it, or NO_JSON if it has none or too much to show."""
    steps = [node(name, type, config) for name, config in configs.items()]
    readers = [
        node(f"{name}-json", "transform", {"expression": f"{{'json': {name}.json ?? '{NO_JSON}'}}"})
        for name in configs
    ]
    edges = [f"start>{name}>{name}-json" for name in configs]
    finished = run(graph([trigger(), *steps, *readers], *edges), parameters, checked=checked)
    for name in configs:
        seen = parse_or_missing(finished[f"{name}-json"].output)
        finished[name].json = NO_JSON if seen is MISSING else seen.get("json", NO_JSON)
    return finished


def problems_of(type, config, **data):
    """What validation says about one node, by field."""
    report = validate(graph([trigger(), node("a", type, config, **data)], "start>a"))
    return {problem.field: problem.message for problem in report.problems}


def stored_connection(name="main", password=None, **fields):
    connection = Connection(name=name, **{"provider": "sqlite"} | fields)
    save_connection(None, connection, password)
    return connection
