from xml.sax.saxutils import quoteattr

import pytest

from executions.connectors.queries import jsonpath_query, xpath_query
from executions.connectors.queries.escaping import in_jsonpath, in_xpath
from executions.connectors.queries.sources import Inline
from workflows.definition.templates import Placeholder, TemplateError
from workflows.definition.values import compact

NAMES = ["O'Brien", "x' or '1'='1", 'say "a"', "a\\", "\\'", "a.c", "abc", "a/b", "*", "007", "7x", "", "ü €"]


def around(form, value):
    before, after = form.split("VALUE")
    return [before, Placeholder(0, 0, value, written="{{manual.v}}"), after]


@pytest.mark.parametrize("test", ["== 'VALUE'", '== "VALUE"', "== VALUE", "=~ /^VALUE$/", "=~ '/^VALUE$/'"])
def test_a_value_in_a_jsonpath_finds_only_itself(test):
    for name in NAMES:
        path = in_jsonpath(around(f"$[?(@ != 'it\\'s' && @ {test})]", name))

        assert jsonpath_query.answer(
            Inline(compact(NAMES)), path, every_match=True, most_bytes=999
        ).value == [name]


@pytest.mark.parametrize("literal", ["'VALUE'", '"VALUE"', "VALUE"])
def test_a_value_in_an_xpath_finds_only_itself(literal):
    names = [*NAMES, "1790000000000000001", "1790000000000000002"]
    document = Inline("<r>" + "".join(f"<a n={quoteattr(name)}/>" for name in names) + "</r>")

    for name in names:
        path = in_xpath(around(f"//a[@n = {literal}]/@n", name))

        assert xpath_query.answer(document, path, {}, every_match=True, most_bytes=999).value == [name]


def test_outside_quotes_a_value_is_one_name_or_number():
    assert in_jsonpath(around("$.VALUE[0]", "@odata")) == "$.@odata[0]"
    assert [in_jsonpath(around("$[VALUE]", value)) for value in (1, "1", "*")] == ["$[1]", "$[1]", '$["*"]']
    assert in_xpath(around("//VALUE[1]", "s:item")) == "//s:item[1]"
    for escape, form, value in (
        (in_jsonpath, "$.VALUE.id", "a.b"),
        (in_jsonpath, "$.VALUE.id", ""),
        (in_xpath, "//VALUE/@id", "a | //b"),
        (in_xpath, "//a[VALUE]", "1 or 1"),
    ):
        with pytest.raises(TemplateError, match="no single name or number"):
            escape(around(form, value))
