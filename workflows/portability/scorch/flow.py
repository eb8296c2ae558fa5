"""What a runbook's links say about any run: what comes first, what is sure to have run, and how often."""

from collections import defaultdict
from collections.abc import Sequence
from functools import reduce
from itertools import combinations, product
from operator import and_

from workflows.portability.scorch.markers import MARKER
from workflows.portability.scorch.steps import Link, Rule, Step

_MOST_RULES_COMPARED = 200


class Flow:
    """Sets of steps are kept as bits, since a long chain has as many sets as steps."""

    def __init__(self, steps: Sequence[Step], links: Sequence[Link]) -> None:
        self.incoming: dict[Step, list[Link]] = defaultdict(list)
        self.outgoing: dict[Step, list[Link]] = defaultdict(list)
        for link in links:
            self.incoming[link.target].append(link)
            self.outgoing[link.source].append(link)
        self._bit = {each: 1 << at for at, each in enumerate([*steps, *links])}
        self._before: dict[Step, int] = defaultdict(int)
        # The links that every way to a step takes, and the steps that have succeeded on every way.
        self._sure: dict[Step, int] = defaultdict(int)
        self._rivals: dict[Link, int] = {}
        self._ruled_out: dict[Step, int] = defaultdict(int)
        waiting = {step: len(self.incoming[step]) for step in steps}
        self.ordered = [step for step in steps if not waiting[step]]
        for step in self.ordered:
            self._arrive(step)
            for link in self.outgoing[step]:
                waiting[link.target] -= 1
                self.ordered += [] if waiting[link.target] else [link.target]
        self.in_loop = [step for step in steps if waiting[step]]
        """On a cycle of links, or after one."""
        for step in self.in_loop:
            self._before[step] = -1

    def comes_before(self, earlier: Step, later: Step) -> bool:
        return bool(self._before[later] & self._bit[earlier])

    def has_succeeded(self, earlier: Step, later: Step) -> bool:
        """Whenever `later` runs."""
        return bool(self._sure[later] & self._bit[earlier])

    def may_run_twice(self, step: Step) -> bool:
        """SCOrch runs an activity once for each link into it that fires."""
        links = [link for link in self.incoming[step] if link.is_enabled and link in self._rivals]
        return any(
            not (self._ruled_out[one.source] | self._rivals[one])
            & (self._sure[other.source] | self._bit[other])
            for one, other in combinations(links, 2)
        )

    def _arrive(self, step: Step) -> None:
        ways = [link for link in self.incoming[step] if link.is_enabled] or self.incoming[step]
        for link in self.incoming[step]:
            self._before[step] |= self._before[link.source] | self._bit[link.source]
        if ways:
            self._sure[step] = reduce(and_, map(self._sure_after, ways))
            self._ruled_out[step] = reduce(
                and_, (self._ruled_out[link.source] | self._rivals[link] for link in ways)
            )
        # Every pair is compared. Without that, a later join is reported, which errs on the safe side.
        is_small = sum(len(link.rules) for link in self.outgoing[step]) <= _MOST_RULES_COMPARED
        compared = self.outgoing[step] if is_small else []
        for link in self.outgoing[step]:
            rivals = (other for other in compared if other is not link and _exclude(link, other))
            self._rivals[link] = sum(self._bit[other] for other in rivals)

    def _sure_after(self, link: Link) -> int:
        sure, own_id = self._sure[link.source] | self._bit[link], link.source.element.guid("UniqueID")
        proofs = [rule.step_id == own_id and _means_success(rule, link.source) for rule in link.rules]
        # A comparison cannot fail here, so its result is there on a failure link too.
        if (any if link.needs_all else all)(proofs) or link.source.type in ("decision", "manualTrigger"):
            sure |= self._bit[link.source]
        return sure


def _means_success(rule: Rule, source: Step) -> bool:
    if rule.statuses:
        return "failed" not in rule.statuses
    # A step that failed has published nothing, though a script keeps what it had assigned.
    has_data = rule.operator == "equals" and not rule.field.startswith("ErrorSummary")
    return has_data and source.type not in ("runScript", "startWorkflow", "startProgram")


def _exclude(one: Link, other: Link) -> bool:
    """Whether two links out of one activity can never both fire."""
    if any(rule.kind != "trigger" for rule in (*one.rules, *other.rules)):
        return False
    return all(_contradict(*pair, one.source) for pair in product(one.rules, other.rules))


def _contradict(one: Rule, other: Rule, source: Step) -> bool:
    if one.step_id != other.step_id:
        return False
    if one.statuses and other.statuses:
        return not one.statuses & other.statuses
    if one.statuses or other.statuses:
        status, data = (one, other) if one.statuses else (other, one)
        is_own = data.step_id == source.element.guid("UniqueID")
        return is_own and "success" not in status.statuses and _means_success(data, source)
    if one.field != other.field:
        return False
    if one.value.casefold() == other.value.casefold():
        pairs = (
            {"equals", "doesnotequal"},
            {"contains", "doesnotcontain"},
            {"matchespattern", "doesnotmatchpattern"},
        )
        return {one.operator, other.operator} in pairs
    return one.operator == other.operator == "equals" and not MARKER.search(one.value + other.value)
