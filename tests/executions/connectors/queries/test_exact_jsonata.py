import pytest

from executions.connectors.queries.errors import QueryError
from tests.executions.connectors.queries.test_transform import value_of
from workflows.definition.values import compact, parse

DOCUMENT = """{"a": 1790000000000000001, "b": 1790000000000000002, "price": 12.50, "tiny": 1e-500,
    "x": 12345678901234567.89, "y": 12345678901234567.88, "empty": [], "huge": 1e999999}"""


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("[a = b, a != b, x = y, x > y, a > 1790000000000000000.5]", "[false,true,false,true,true]"),
        ("[0.1 + 0.2 = 0.3, 0.1 + 0.2, 1.1 * 3, 10 / 3 * 3, 5.5 % 2, -7 % 2]", "[true,0.3,3.3,10,1.5,-1]"),
        ("[a + 1, -a, - -x, x - y]", "[1790000000000000002,-1790000000000000001,12345678901234567.89,0.01]"),
        ("[-1790000000000000001, /* 5 */ 1e-2, $eval('0.1 * 3')]", "[-1790000000000000001,0.01,0.3]"),
        ("[a / 2, 2 / 3, 100 / 3]", "[895000000000000000.5,0.66666666666666666667,33.33333333333333333333]"),
        (
            "[$sum([x, 0.11]), $max([y, x]), $min([b, a])]",
            "[12345678901234568,12345678901234567.89,1790000000000000001]",
        ),
        ("[$average([a, b]), $sum(empty), $average(empty)]", "[1790000000000000001.5,0]"),
        ("[$round(2.675, 2), $round(2.5), $round(a), $round(1250, -2)]", "[2.68,2,1790000000000000001,1200]"),
        ("[$floor(x), $ceil(y), $abs(-x)]", "[12345678901234567,12345678901234568,12345678901234567.89]"),
        ("[$power(3, 40), $power(2, -2), $power(9, 0.5), $sqrt(0.01)]", "[12157665459056928801,0.25,3,0.1]"),
        ("[$sqrt(2), $round($power(1.0001, 365), 6)]", "[1.4142135623730950488,1.037172]"),
        ("['1790000000000000001', ' 007 ', '0x1F', '1.50'].$number()", "[1790000000000000001,7,31,1.5]"),
        ("'/' & b & '/' & price & '/' & 1e21", '"/1790000000000000002/12.5/1000000000000000000000"'),
        ("$string({'ä': [x, null]})", '"{\\"ä\\":[12345678901234567.89,null]}"'),
        ("[$sort([x, y]), [y, x]^(>$)].($ - $$.y)", "[0,0.01,0.01,0]"),
        ("[$count($distinct([a, b, x, y, 1, 1.0, true])), 1 in [true], x in [y]]", "[6,false,false]"),
        ("[a, b]{$string(): 1}", '{"1790000000000000001":1,"1790000000000000002":1}'),
        ("$formatNumber(x, '#,##0.00')", '"12,345,678,901,234,567.89"'),
        ("[$formatBase(a, 16), $formatInteger(a, '0')]", '["18d75b8423f30001","1790000000000000001"]'),
        (
            "[$single([a]), $lookup($, 'x'), $reduce([a, 1], function($p, $q) {$p + $q})]",
            "[1790000000000000001,12345678901234567.89,1790000000000000002]",
        ),
        ("{'p': price, 'l': [x, null]} ~> |$|{'n': 1}|", '{"p":12.50,"l":[12345678901234567.89,null],"n":1}'),
        ("[$boolean(tiny), huge > a, $type(x), [1..price - 10.5]]", '[true,true,"number",[1,2]]'),
        ("$toMillis('1970-01-01T00:00:01.001Z')", "1001"),
        ("[$lowercase('Straße'), $base64decode('S8O2bG4=')]", '["straße","Köln"]'),
        ("($g := empty{'k': 1}; {'e': empty, 'one': $distinct([1, 1])})", '{"e":[],"one":[1]}'),
        ("{'a': null, 'b': 1}.*", "[null,1]"),
        ("$round($sum([1..3000].(1 / $)), 6)", "8.58375"),
    ],
)
def test_results_are_exact(expression, expected):
    assert compact(value_of(expression, **parse(DOCUMENT))) == expected


@pytest.mark.parametrize(
    ("expression", "words"),
    [
        ("huge + 1", "limit of 1,000 digits"),
        ("tiny * tiny * tiny", "limit of 1,000 digits"),
        ("$power(10, 1e9)", "limit of 1,000 digits"),
        ("$number('9,5')", "cannot read '9,5'"),
        ("$round(null)", "A number is needed, not null"),
        ("$formatInteger(a, 'w')", "only in digits"),
        ("$base64decode('Y*Q=')", "not Base64"),
        ("$base64decode('iVBORw==')", "is not UTF-8 text"),
    ],
)
def test_what_cannot_be_exact_fails(expression, words):
    with pytest.raises(QueryError, match=words):
        value_of(expression, **parse(DOCUMENT))
