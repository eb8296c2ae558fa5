import pytest

from tests.support.definitions import compare, edge, graph, node, output_of, trigger
from workflows.admin.outline import outline
from workflows.definition.structure import read_graph


@pytest.mark.parametrize(("with_config", "literal"), [(True, '"typed in"'), (False, "…")])
def test_a_condition_is_shown_with_its_path_and_only_editors_see_its_literal(with_config, literal):
    tree = compare(output_of("start", "json") | {"path": "rows[0]['x y']"}, "is", "typed in")
    definition = graph([trigger(), node("a"), node("b")], edge("start", "a", tree), edge("a", "b", "always"))

    rows = outline(read_graph(definition), with_config=with_config)

    assert [row.after for row in rows[1:]] == [
        [("start", f"if start.json.rows[0]['x y'] is {literal}")],
        [("a", "")],
    ]
