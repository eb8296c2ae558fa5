"""Random edits of random graphs, made by the designer's code and the server's.

The judges know nothing of mentions: the validator says what is read, and the planner what runs.
"""

import copy
import json
import random
import subprocess
from collections import Counter
from itertools import count
from pathlib import Path

import playwright
import pytest

from executions.activities.windows.script.source import read_source
from executions.engine.planner import Planner
from executions.states import Status
from tests.support.definitions import compare, edge, graph, node, output_of
from workflows.definition.bus import DataBus
from workflows.definition.catalog import catalog
from workflows.definition.conditions import edge_condition
from workflows.definition.edits.following import follow, follow_copies
from workflows.definition.evaluation import Evaluation
from workflows.definition.references import read_by_condition, templates_of
from workflows.definition.structure import read_graph
from workflows.definition.templates import Reference
from workflows.definition.validation import validate
from workflows.definition.values import StepResult

NEW_NAMES = ["fresh", "Other", "two words", "with-dash", "and", "token", "env", "host", "big", "log", "item"]


@pytest.fixture(scope="module")
def in_designer():
    command = [Path(playwright.__file__).parent / "driver" / "node", "--no-warnings", "designer.mjs"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
    with subprocess.Popen(command, cwd=Path(__file__).parent, **pipes) as process:

        def edit(kind, definition, loops, ids):
            request = {"edit": kind, "definition": definition, "loops": loops, "ids": ids}
            print(json.dumps(request), file=process.stdin, flush=True)
            answer = json.loads(process.stdout.readline())
            return answer["definition"], answer.get("names")

        yield edit


def of_input(name):
    return {"kind": "variable", "source": "manual", "name": name}


def random_graph(chance, numbers, inputs, outer=()):
    """A step is known by its label, and an input or a case by its place. No edit changes those."""
    nodes = [] if outer else [node("start", "manualTrigger", {"parameters": [{"name": n} for n in inputs]})]
    edges, before = [], {"start": set()}
    for _ in range(chance.randint(2, 4) if outer else chance.randint(3, 8)):
        kind = chance.choice(["log", "log", "transform", "runScript", "decision", "restApi", "forEach"])
        kind = "log" if outer and kind == "forEach" else kind
        number = next(numbers)
        own = kind if number == 1 else f"{kind}{number}"
        near = nodes[-3:]
        sources = chance.sample(near, min(len(near), chance.choice([1, 1, 1, 2])))
        before[own] = {name for each in sources for name in (each["id"], *before[each["id"]])}
        seen = [each for each in nodes if each["id"] in before[own]]
        step = name_of(chance, chance.choice([*seen, *outer]))
        name = chance.choice(inputs)
        config = {
            "log": {"message": f"{{{{{step}.output}}}} {{{{ manual.{name} ?? 1}}}}"},
            "transform": {"expression": f"[{step}.json, $$.manual.{name}, start.param.env]"},
            "runScript": {"script": f'$out{number} = "${name} $out{number - 1}" + {{{{{step}.json}}}}'},
            "restApi": {"url": "http://127.0.0.1/", "method": "POST", "body": {f"{{{{{step}.output}}}}": 1}},
            "decision": {
                "cases": [
                    {"name": "big", "condition": compare(of_input(name), "==", "yes")},
                    {"name": "small", "condition": compare(output_of(step), "isEmpty")},
                ]
            },
        }.get(kind)
        if kind == "forEach":
            body = random_graph(chance, numbers, [*inputs, "pc"], seen)
            config = {"items": "[1]", "itemParameterName": "pc", "inline": body}
        data = {"join": chance.choice(["all", "any"]), "disabled": chance.random() < 0.04}
        data |= {"outputVariable": f"alias{number}"} if chance.random() < 0.4 else {}
        nodes.append(node(own, kind, config, label=f"step {number}", **data))
        edges += [edge(each["id"], own, random_condition(chance, each, inputs)) for each in sources]
    return graph(nodes, *edges)


def name_of(chance, step):
    return chance.choice([step["id"], step["data"].get("outputVariable", step["id"])])


def random_condition(chance, source, inputs):
    name = name_of(chance, source)
    if source["data"]["activityType"] == "decision":
        return compare(output_of(name, param="case"), "==", chance.choice(["big", "small", "default"]))
    asked = compare(of_input(chance.choice(inputs)), "==", "yes")
    either = {
        "type": "group",
        "op": "OR",
        "children": [asked, compare(f"{{{{{name}.error}}}}", "isNotEmpty")],
    }
    return chance.choice([f"{name}.success"] * 3 + [f"{name}.failed", "always", asked, asked, either])


def inputs_in(holder):
    """By name, with their places."""
    if holder.around:
        outer, loop = holder.around
        return inputs_in(outer) | {loop.config["itemParameterName"]: loop.label}
    start = holder.node("start")
    return {each["name"]: place for place, each in enumerate(start.config["parameters"])}


def meaning(reference, holder):
    inputs = {name.lower(): place for name, place in inputs_in(holder).items()}
    if reference.source == "manual":
        return "input", inputs.get(reference.name.lower())
    while not holder.named(reference.name) and holder.around:
        holder = holder.around[0]
    steps = [each.label for each in holder.named(reference.name)]
    if steps == ["start"] and reference.field == "param":
        return meaning(Reference("manual", reference.path[0]), holder)
    return "step", steps[0] if len(steps) == 1 else None


def references_of(reader, holder):
    kind = catalog[reader.type]
    found = [each.reference for _, each in templates_of(reader, kind, holder)]
    return [*filter(None, found), *(each for _, each in kind.reads(reader, holder))]


def read_by(reader, holder):
    meanings = [meaning(each, holder) for each in references_of(reader, holder)]
    for name in sorted(read_source(reader.config.get("script", "")).short_names):
        if name.startswith("out"):
            meanings.append(("variable", supplier_of(name, reader, holder)))
        else:
            meanings.append(meaning(Reference("manual", name), holder))
    return Counter(each for each in meanings if each[1] is not None)


def supplier_of(name, reader, holder):
    found = [n.label for n in holder.ancestors(reader) if n.config.get("script", "").startswith(f"${name} ")]
    return found[0] if found else holder.around and supplier_of(name, *reversed(holder.around))


def readings(definition):
    """What each step and edge reads, by its loops and its id."""
    found = {}
    for holder in read_graph(definition).with_bodies():
        for each in holder.nodes:
            found[*holder.loops, each.id] = read_by(each, holder)
        for each in holder.edges:
            condition = edge_condition(each, holder)
            read = read_by_condition(condition, holder) if condition else ()
            ends = holder.nodes[each.source].id, holder.nodes[each.target].id
            found[*holder.loops, ends] = Counter(meaning(reference, holder) for _, reference in read)
    return found


def steps_that_run(holder, world, never_failing):
    """The world decides each input, failure and case."""

    def draw(about):
        return random.Random(f"{world} {about}")

    inputs = {name: draw(place).choice(["yes", "no"]) for name, place in inputs_in(holder).items()}
    bus = DataBus(holder, inputs)

    def holds(each):
        condition = edge_condition(each, holder)
        evaluation = Evaluation(bus, holder.nodes[each.target], lambda value, _: value)
        return condition is None or evaluation.holds(condition)

    planner = Planner(holder, holds)
    decisions = list(planner.begin().items())
    for index, decision in decisions:
        if decision.status is Status.RUNNING:
            step = holder.nodes[index]
            is_well = step.is_trigger or step.label in never_failing or draw(step.label).random() < 0.7
            cases = [each["name"] for each in step.config.get("cases", ())]
            params = {"case": draw(f"case {step.label}").choice([*cases, "default"])}
            bus.results[index] = StepResult(is_well, error="" if is_well else "broke", params=params)
            decisions += planner.settle(index, Status.SUCCEEDED if is_well else Status.FAILED).items()
    return {holder.nodes[index].label for index in bus.results}


def compared_runs(before, after):
    old, new = ({tuple(each.loops): each for each in read_graph(d).with_bodies()} for d in (before, after))
    for loops in new.keys() & old.keys():
        deleted = {each.label for each in old[loops].nodes if not new[loops].node(each.id)}
        for world in range(10):
            yield steps_that_run(old[loops], world, deleted), steps_that_run(new[loops], world, deleted)


def renamed(chance, definition, loops):
    after = written = copy.deepcopy(definition)
    for loop in loops:
        written = next(each for each in written["nodes"] if each["id"] == loop)["data"]["config"]["inline"]
    places = []
    for data in (each["data"] for each in written["nodes"]):
        config = data["config"]
        places += [(each, "name") for each in (*config.get("parameters", ()), *config.get("cases", ()))]
        places += [(config, "itemParameterName")] * 3 if "inline" in config else []
        places += [(data, "outputVariable")] if "outputVariable" in data else []
    if places:
        holder, key = chance.choice(places)
        holder[key] = chance.choice(NEW_NAMES + [""] * (key == "outputVariable"))
    return after


def errors_in(definition):
    """Those of a disabled step are reported once it is enabled, and so before it can run."""
    return validate(
        json.loads(json.dumps(definition).replace('"disabled": true', '"disabled": false'))
    ).errors


def is_refused(definition):
    return any(each.code != "join-required" for each in errors_in(definition))


def gaps(definition):
    found = errors_in(definition)
    return {(each.node, each.edge, each.field) for each in found if "no step" in each.message}


def check_paste(before, after, names, loops, ids):
    was, now = readings(before), readings(after)
    assert {place: now[place] for place in was} == was
    holder = read_graph(after).at(loops)
    for own in ids:
        twin = holder.node(names[own])
        steps = [each.name for each in references_of(twin, holder) if each.source == "step"]
        assert not {each.id for name in steps for each in holder.named(name)} & {*ids}
    for place, meanings in was.items():
        # A copy has its original's label. Only what it got from its ancestors by a short name may be missing.
        if (twin := tuple(names.get(part, part) for part in place)) in now:
            assert all(kind == "variable" for kind, _ in meanings - now[twin]), place


@pytest.mark.parametrize(
    "seeds", [range(30), pytest.param(range(30, 800), marks=pytest.mark.full)], ids=["few", "many"]
)
def test_references_keep_their_meaning_and_no_step_runs_more_easily(in_designer, seeds):
    judged = Counter()
    for seed in seeds:
        chance = random.Random(seed)
        before = random_graph(chance, count(1), ["env", "zone"])
        for kind in ("rename", "delete", "rename", "delete", "paste"):
            holder = chance.choice(list(read_graph(before).with_bodies()))
            steps = [each.id for each in holder.nodes if not each.is_trigger]
            ids = chance.sample(steps, min(len(steps), 3 if kind == "paste" else chance.choice([1, 1, 2])))
            if kind == "rename":
                after, names = renamed(chance, before, holder.loops), None
            else:
                after, names = in_designer(kind, before, holder.loops, ids)
            followed = follow(before, after) if names is None else follow_copies(before, after, names)
            after = followed.definition
            if kind == "paste":
                assert followed.surprises == [], seed
                check_paste(before, after, names, holder.loops, ids)
            elif followed.surprises:
                continue
            elif kind == "delete" and is_refused(after):
                # The readers stay reported, also when a step of the same type is added.
                added, _ = in_designer("add", after, holder.loops, [holder.node(ids[0]).type])
                assert gaps(after) <= gaps(added), seed
                continue
            else:
                was, now = readings(before), readings(after)
                assert [place for place in now if place in was and now[place] != was[place]] == [], seed
                for ran, runs in compared_runs(before, after):
                    assert runs <= ran if kind == "delete" else runs == ran, seed
            judged[kind] += 1
            before = after
    # Asking about everything would pass too.
    assert min(judged[kind] for kind in ("rename", "delete", "paste")) >= len(seeds) / 2, judged
