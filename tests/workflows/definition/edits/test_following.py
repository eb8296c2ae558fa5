import copy

import pytest

from tests.support.definitions import chain, compare, edge, graph, node, output_of, trigger
from workflows.definition.edits.following import follow, follow_copies
from workflows.definition.validation import validate


def of_input(name):
    return {"kind": "variable", "source": "manual", "name": name}


def says(text, id="say", **data):
    return node(id, "log", {"message": text}, **data)


def script(text, id="script"):
    return node(id, "runScript", {"script": text})


def computes(text, id="sum"):
    return node(id, "transform", {"expression": text})


def loop(body, item="item", **data):
    return node("each", "forEach", {"items": "[1]", "itemParameterName": item, "inline": body}, **data)


def decides(*names):
    cases = [{"name": name, "condition": compare("1", "isTrue")} for name in names]
    return node("size", "decision", {"cases": cases})


def routed(decision, op, case, *later):
    way = edge("size", "a", compare(output_of("size", param="case"), op, case))
    return graph(
        [trigger(), decision, node("a"), *later], "start>size", way, *(f"a>{n['id']}" for n in later)
    )


def with_input(declared, read):
    start = trigger(**{declared: ""})
    start["data"]["config"]["sensitive"] = [read, f"param.{read}"]
    lookup = {"activityType": "transform", "config": {"expression": f"manual.{read}"}}
    return chain(
        start,
        node("join", "junction"),
        says(f"{{{{ manual.{read}.x ?? 1 }}}} {{{{join.param.{read}}}}} env", disabled=True),
        node("post", "restApi", {"body": {f"{{{{start.json.{read}}}}}": f"{{{{start.param.{read}}}}}"}}),
        node(
            "once", "log", {"once": {"key": "k", "lookup": lookup}}, targetMachineId=f"{{{{manual.{read}}}}}"
        ),
        computes(f"('😀'; $x := manual.{read} ?? 1; rows[env = $$.manual.{read}].env & 'manual.env')"),
        script(f"""Get-It ${read} "${{{read}}} $env:PATH" '$env' @{read} $Params['{read}'] # $env"""),
        script(f"param(${read}) $Params.ContainsKey('{read}')", "declares"),
        node("if", "decision", {"cases": [{"condition": compare(of_input(f"{read}.kind"), "isTrue")}]}),
        loop(graph([says(f"{{{{manual.{read}}}}}", "inner")]), disabled=True),
        node("own", "forEach", {"itemParameterName": "env", "inline": graph([says("{{manual.env}}", "b")])}),
    )


def with_item(declared, read):
    again = node("in", "manualTrigger", {"parameters": [{"name": read}]})
    body = graph([again, script(f"${read}.Name")], edge("in", "script", compare(of_input(read), "isTrue")))
    return chain(loop(body, declared), says("{{manual.env}}"))


def with_case(declared, read):
    readers = computes(f"size.param.case = '{read}'"), script(f"if ($case -eq '{read}') {{ 1 }}")
    return routed(decides("small", declared), "==", read, *readers)


def with_alias(declared, read):
    readers = [computes(f"{read}.json"), script(f"$Params['{read}.output'] + {{{{a.output}}}}")]
    ways = edge("a", "sum", f"{read}.failed"), edge("a", "script", compare(output_of(read), "isEmpty"))
    return graph([trigger(), node("a", outputVariable=declared), *readers], "start>a", *ways)


@pytest.mark.parametrize("written", [with_input, with_item, with_case, with_alias])
def test_every_form_of_reference_follows_a_rename(written):
    followed = follow(written("env", "env"), written("stage", "env"))

    assert (followed.definition, followed.surprises) == (written("stage", "stage"), [])


def test_the_readers_of_an_alias_that_is_removed_read_the_id():
    assert follow(with_alias("env", "env"), with_alias("", "env")).definition == with_alias("", "a")


def test_a_name_is_quoted_where_it_needs_to_be():
    before = chain(trigger(env=""), says("{{manual.env}}"), computes("manual.env"))
    after = chain(trigger(**{"my env": ""}), says("{{manual.env}}"), computes("manual.env"))

    expected = chain(trigger(**{"my env": ""}), says("{{manual['my env']}}"), computes("manual.`my env`"))
    assert follow(before, after).definition == expected


def test_moving_cases_renames_none():
    after = routed(decides("small", "big"), "==", "big")

    followed = follow(routed(decides("big", "small"), "==", "big"), after)

    assert (followed.definition, followed.surprises) == (after, [])


@pytest.mark.parametrize(
    ("reader", "name", "surprise"),
    [
        (script("$env"), "my env", "cannot be made to read 'my env'"),
        (script("$env"), "host", "cannot be made to read 'host'"),
        (script("$env"), "token", "cannot be made to read 'token'"),
        (script("$stage = 1; $env"), "stage", "cannot be made to read 'stage'"),
        (computes("$lookup(manual, 'env')"), "stage", "cannot be made to read 'stage'"),
        (loop(graph([says("{{manual.env}}")])), "item", "now means something else"),
        (says("{{manual.env}}"), "zone", "There is another input called 'zone'"),
        (says("{{manual.env}}"), "", "reads the input 'env', which is no longer there"),
    ],
)
def test_a_rename_that_a_reader_cannot_follow_is_a_surprise(reader, name, surprise):
    before = chain(trigger(env="", zone=""), reader)
    after = copy.deepcopy(before)
    after["nodes"][0]["data"]["config"]["parameters"][0]["name"] = name

    (found,) = follow(before, after).surprises

    assert surprise in found


def test_a_condition_on_part_of_a_case_is_a_surprise():
    before, after = (routed(decides(name), "startsWith", "bi") for name in ("big", "large"))

    assert "asks for a case's name" in follow(before, after).surprises[0]


def test_an_edge_for_a_case_that_is_gone_is_warned_of():
    (warning,) = validate(routed(decides("bigger"), "==", "biger")).warnings

    assert (warning.edge, warning.message) == ("size-a", "'size' has no case 'biger'; did you mean 'bigger'?")


IN_PRODUCTION = compare(of_input("env"), "==", "prod")


@pytest.mark.parametrize(
    ("before", "after", "surprise"),
    [
        (
            chain(script("$folder = 'tmp'", "a"), script('Get-Item "C:/$folder"')),
            chain(script('Get-Item "C:/$folder"')),
            "“script” reads $folder, which is no longer there.",
        ),
        (
            chain(loop(graph([node("a"), node("purge")], edge("a", "purge", IN_PRODUCTION)))),
            chain(loop(graph([node("purge")]))),
            "“purge” would run for every item, since a body starts where no edge leads.",
        ),
        (
            graph(
                [trigger(), node("a"), node("purge")],
                "start>a",
                "start>purge",
                edge("a", "purge", IN_PRODUCTION),
            ),
            chain(node("purge")),
            "“purge” could run without the condition of the edge from “a”.",
        ),
    ],
)
def test_a_deletion_that_validation_would_pass_is_a_surprise(before, after, surprise):
    assert validate(after).errors == []
    assert follow(before, after).surprises == [surprise]


def test_a_step_that_is_put_between_a_condition_and_a_join_is_a_surprise():
    nodes, ways = [trigger(), node("a"), node("purge", join="all")], ("start>a", "start>purge")
    before = graph(nodes, *ways, edge("a", "purge", IN_PRODUCTION))
    after = graph([*nodes, node("new")], *ways, edge("a", "new", IN_PRODUCTION), "new>purge")

    assert "“purge” could run without the condition" in follow(before, after).surprises[0]


def test_what_validation_refuses_after_a_deletion_is_no_surprise():
    reader = says("{{a.param.exitCode}}")

    assert follow(chain(script("1", "a"), reader), chain(reader)).surprises == []
    assert validate(chain(reader)).errors


def test_copies_read_each_other_and_still_read_what_was_not_copied():
    def pair(suffix, read):
        text = f"{{{{ {read}.items[0] ?? 1 }}}} {{{{{read}.JSON['x y'] | raw}}}} {{{{start.output}}}}"
        return [node(f"a{suffix}"), says(text, f"b{suffix}"), computes(f"$count({read}.json)", f"c{suffix}")]

    before = graph([trigger(), *pair("", "a")])
    pasted, expected = (graph([*before["nodes"], *pair("2", read)]) for read in ("a", "a2"))

    assert follow_copies(before, pasted, {"a": "a2", "b": "b2", "c": "c2"}).definition == expected
