import random

from hypothesis import given
from hypothesis import strategies as st

from tests.support.definitions import chain, edge, graph, node
from workflows.definition.diff import MOST_LINES, MOST_LINES_PER_FIELD, compare


def scripted(*scripts):
    return graph([node(f"s{index}", "runScript", {"script": text}) for index, text in enumerate(scripts)])


def lines_between(old, new):
    [change] = compare(scripted(old), scripted(new)).nodes
    return [(line.mark, line.text) for line in change.fields[0].lines]


def test_equal_definitions_have_no_differences():
    assert not compare(chain(node("a")), chain(node("a")))


def test_nodes_and_edges_are_matched_by_id():
    diff = compare(chain(node("a"), node("b")), chain(node("a", label="First"), node("c")))

    assert [(each.kind, each.id) for each in diff.nodes] == [
        ("changed", "a"),
        ("added", "c"),
        ("removed", "b"),
    ]
    assert [(each.kind, each.label) for each in diff.edges] == [
        ("added", "First → c"),
        ("removed", "First → b"),
    ]


def test_only_the_fields_that_differ_are_listed():
    old = chain(node("a", config={"message": "hi", "retry": {"maxAttempts": 1, "delay": 2}}))
    new = chain(node("a", config={"message": "hi", "retry": {"maxAttempts": 3, "delay": 2}}))

    assert [each.path for each in compare(old, new).nodes[0].fields] == ["config.retry.maxAttempts"]


def test_a_condition_is_a_field_of_its_edge():
    nodes = [node("a"), node("b")]

    diff = compare(graph(nodes, "a>b"), graph(nodes, edge("a", "b", "a.failed")))

    assert [(each.path, each.lines[0].text) for each in diff.edges[0].fields] == [("condition", "a.failed")]


def test_a_node_that_only_moved_is_no_change():
    diff = compare(graph([node("a")]), graph([node("a") | {"position": {"x": 5, "y": 5}}]))

    assert (diff.nodes, diff.moved) == ([], ["a"])


def test_a_config_key_named_like_layout_is_a_change():
    assert compare(chain(node("a", config={"width": 1})), chain(node("a", config={"width": 2}))).nodes


def test_values_that_read_alike_are_told_apart():
    assert lines_between("3", 3) == [("removed", '"3"'), ("added", "3")]
    assert lines_between(1, True) == [("removed", "1"), ("added", "true")]
    assert lines_between("a\r\nb", "a\nb") == [("removed", "a␍"), ("added", "a"), ("same", "b")]


def test_unchanged_lines_far_from_a_change_are_folded():
    old = [str(number) for number in range(20)]

    assert lines_between("\n".join(old), "\n".join([*old[:10], "new", *old[10:]])) == [
        ("gap", "7 unchanged lines"),
        *(("same", text) for text in old[7:10]),
        ("added", "new"),
        *(("same", text) for text in old[10:13]),
        ("gap", "7 unchanged lines"),
    ]


@given(*[st.lists(st.sampled_from("abc"), min_size=1, max_size=12)] * 2)
def test_the_marked_lines_turn_the_old_text_into_the_new(old, new):
    changes = compare(scripted("\n".join(old)), scripted("\n".join(new))).nodes
    lines = changes[0].fields[0].lines if changes else []

    removed = {line.old_number for line in lines if line.mark == "removed"}
    patched = [text for number, text in enumerate(old, start=1) if number not in removed]
    for line in lines:
        if line.mark == "added":
            patched.insert(line.new_number - 1, line.text)
    assert patched == new


def test_changes_at_both_ends_of_a_huge_script_are_found_exactly():
    middle = "\n".join(map(str, range(200_000)))

    lines = lines_between(f"a\n{middle}\nb", f"c\n{middle}\nd")

    assert [text for mark, text in lines if mark in ("added", "removed")] == ["a", "c", "b", "d"]


def test_a_change_at_the_end_of_a_huge_line_is_shown():
    assert lines_between("x" * 100_000 + "a", "x" * 100_000 + "b")[-2:] == [("removed", "a"), ("added", "b")]


def test_huge_unrelated_scripts_give_a_short_diff_that_says_so():
    noise = random.Random(1)
    old, new = (scripted(*("\n".join(noise.choices("ab", k=20_000)) for _ in range(10))) for _ in range(2))

    diff = compare(old, new)

    assert diff.is_cut
    assert sum(len(each.fields[0].lines) for each in diff.nodes) < MOST_LINES + 2 * MOST_LINES_PER_FIELD
