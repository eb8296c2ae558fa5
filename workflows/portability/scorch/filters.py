"""Turns a link's filter, or the test of Compare Values, into a condition. SCOrch's text tests ignore case."""

import re

from workflows.definition.conditions import MOST_PARTS
from workflows.definition.findings import KEY, NOT_IMPORTED
from workflows.definition.patterns import PatternError, compile_pattern
from workflows.definition.problems import shorten
from workflows.definition.templates import has_template
from workflows.definition.values import Json
from workflows.portability.scorch.elements import Unreadable
from workflows.portability.scorch.markers import pieces_of, without_ciphertext
from workflows.portability.scorch.steps import Link, Rule, Step
from workflows.portability.scorch.texts import Texts

# A pattern for a fixed value, and JSONata for one that is only known in a run.
_TEXT_TESTS = {
    "equals": (r"\A{}\z", "{0} = {1}"),
    "contains": ("{}", "$contains({0}, {1})"),
    "startswith": (r"\A{}", "$substring({0}, 0, $length({1})) = {1}"),
    "endswith": (r"{}\z", "$substring({0}, $max([0, $length({0}) - $length({1})])) = {1}"),
}
_NEGATIONS = {"doesnotequal": "equals", "doesnotcontain": "contains", "doesnotmatchpattern": "matchespattern"}
_ORDERINGS = {
    "islessthan": "<",
    "isgreaterthan": ">",
    "islessthanorequalto": "<=",
    "isgreaterthanorequalto": ">=",
}
_SIGNS = {
    **_ORDERINGS,
    "equals": "=",
    "doesnotequal": "≠",
    "doesnotcontain": "lacks",
    "startswith": "starts with",
    "endswith": "ends with",
    "matchespattern": "matches",
    "doesnotmatchpattern": "does not match",
}
_SHOWN_CHARACTERS = 15
_SPECIAL = re.compile(r"[\\^$.|?*+()\[\]{}]")


def comparison(operator: str, left: Json, right: str | None = None) -> Json:
    sides = {"left": left} | ({} if right is None else {"right": literal(right)})
    return {"type": "comparison", "op": operator, **sides}


def literal(text: str) -> Json:
    return {"kind": "literal", "value": text}


def variable(step: Step, field: str, param: str = "") -> Json:
    return {"kind": "variable", "stepId": step.id, "field": field} | ({"paramName": param} if param else {})


def group(operator: str, children: list[Json]) -> Json:
    return children[0] if len(children) == 1 else {"type": "group", "op": operator, "children": children}


def fixed_text(text: str) -> str | None:
    """None if its value is only known in a run."""
    return text if all(isinstance(piece, str) for piece in pieces_of(text)) else None


def matches(left: Json, pattern: str) -> Json:
    try:
        compile_pattern(pattern)
    except PatternError as error:
        raise Unreadable(str(error)) from None
    return comparison("matches", left, pattern)


def escaped(text: str) -> str:
    return _SPECIAL.sub(r"\\\g<0>", text)


def computed_test(texts: Texts, operator: str, left: str, right: str, *, ignores_case: bool = True) -> Json:
    """Both sides are JSONata. A value that was put into a pattern would be read as one."""
    sides = (f"$lowercase({side})" if ignores_case else side for side in (left, right))
    return comparison("==", literal(texts.compute(_TEXT_TESTS[operator][1].format(*sides))), "true")


def edge_data(link: Link, texts: Texts) -> dict[str, Json]:
    """What cannot be translated gives a disabled edge, whose condition never holds."""
    name = link.element.text("Label") or link.element.text("Name")
    data: dict[str, Json] = {} if link.is_enabled else {"disabled": True}
    try:
        data |= _condition(link, texts)
        if texts.gaps:
            raise Unreadable(texts.gaps[0])
    except Unreadable as why:
        texts.computed.clear()
        data = {"disabled": True, "conditionExpression": _untranslated(link, str(why))}
    if name not in ("", "Link"):
        data["label"] = name
    elif "conditionExpression" in data:
        # The designer cuts a long label at its end, and that is where two branches differ.
        words = in_words(link)
        data["label"] = shorten(
            words if len(words) <= _SHOWN_CHARACTERS else in_words(link, fields=False), 100
        )
    return data


def handles_failure(link: Link) -> bool:
    own = [rule for rule in link.rules if rule.step_id == link.source.element.guid("UniqueID")]
    return any("failed" in rule.statuses or rule.field.startswith("ErrorSummary") for rule in own)


def in_words(link: Link, *, fields: bool = True) -> str:
    words = []
    for rule in sorted(link.rules, key=lambda rule: bool(rule.statuses)):
        if rule.statuses:
            words.append(" or ".join(sorted(rule.statuses - {"warning"} or rule.statuses)))
        elif rule.field == "Compare.CompareResult" and rule.operator == "equals":
            words.append(rule.value.lower())
        else:
            found = link.source.fields(rule.field) if rule.field.startswith("{") else None
            value = "…" if "~" in rule.value else rule.value or "''"
            name = f"{found.param if found else rule.field} " if fields else ""
            words.append(f"{name}{_SIGNS.get(rule.operator, rule.operator)} {value}")
    return (" and " if link.needs_all else " or ").join(words)


def _condition(link: Link, texts: Texts) -> dict[str, Json]:
    if 2 * len(link.rules) + 3 > MOST_PARTS:
        raise Unreadable("its filter has more rules than a condition can hold")
    if odd := next((rule.kind for rule in link.rules if rule.kind != "trigger"), ""):
        raise Unreadable(f"it has a rule of the unknown type '{shorten(odd)}', probably one that excludes")
    rules = [rule for rule in link.rules if rule.statuses != {"warning"}]
    if not rules or (link.needs_all and rules != link.rules):
        raise Unreadable("it needs a warning, and steps here either succeed or fail")
    if rules != link.rules:
        link.source.note(
            f"its link to '{shorten(link.target.label)}' also fired on a warning, which steps here lack"
        )
    if link.needs_all:
        link.source.note(
            f"its link to '{shorten(link.target.label)}' is marked And, so all of its rules must hold"
        )
    tests = [_status(rule, texts) if rule.statuses else _test(rule, texts) for rule in rules]
    condition = group("AND" if link.needs_all else "OR", tests)
    if link.source.guard:
        return {"conditionExpression": group("AND", [link.source.guard, condition])}
    if len(rules) == 1 and rules[0].statuses and texts.source_of(rules[0].step_id) is link.source:
        endings = rules[0].statuses - {"warning"}
        return {"condition": "always" if len(endings) == 2 else f"{link.source.id}.{min(endings)}"}
    return {"conditionExpression": condition}


def _status(rule: Rule, texts: Texts) -> Json:
    if odd := rule.statuses - {"success", "warning", "failed"}:
        raise Unreadable(f"it waits for the unknown result '{shorten(min(odd))}'")
    operator = {"success": "isTrue", "failed": "isFalse"}
    endings = [operator[each] for each in rule.statuses - {"warning"}]
    return comparison(
        endings[0] if len(endings) == 1 else "isNotEmpty", variable(texts.source_of(rule.step_id), "success")
    )


def _test(rule: Rule, texts: Texts) -> Json:
    source = texts.source_of(rule.step_id)
    found, operator = texts.field_of(source, rule.field), _NEGATIONS.get(rule.operator, rule.operator)
    left, value = variable(source, "param" if found.param else "error", found.param), fixed_text(rule.value)
    if operator in _ORDERINGS:
        return comparison(_ORDERINGS[operator], left, texts.template(rule.value))
    if operator not in (*_TEXT_TESTS, "matchespattern"):
        raise Unreadable(f"the test '{shorten(rule.operator)}' has no counterpart here")
    marker = f"\\`d.T.~Ed/{rule.step_id}.{rule.field}\\`d.T.~Ed/"
    if found.spellings or not found.is_certain:
        left = literal(texts.template(marker))
    if operator == "matchespattern":
        pattern = f"(?i){texts.template(rule.value)}"
        test = comparison("matches", left, pattern) if has_template(pattern) else matches(left, pattern)
    elif value is None:
        test = computed_test(texts, operator, texts.jsonata(marker), texts.jsonata(rule.value))
    elif operator == "equals" and source.type == "decision" and value.lower() in ("true", "false"):
        test = comparison("==", left, value.lower())
    else:
        test = matches(left, "(?i)" + _TEXT_TESTS[operator][0].format(escaped(value)))
    return test if operator == rule.operator else {"type": "not", "child": test}


def _untranslated(link: Link, why: str) -> Json:
    rules = [{**vars(rule), "value": without_ciphertext(rule.value)} for rule in link.rules]
    finding = {
        "code": "link-filter",
        "message": f"is disabled, because {why}. Its filter was: {shorten(in_words(link), 300)}",
        "subject": f"{shorten(link.source.label)} → {shorten(link.target.label)}",
    }
    is_live = link.is_enabled and link.source.element.flag("Enabled", True)
    never = comparison("isEmpty", literal(f"{NOT_IMPORTED}{shorten(in_words(link), 300)}›"))
    return never | {KEY: {"rules": rules, "findings": [finding] if is_live else []}}
