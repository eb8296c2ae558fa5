"""Translates one activity: by its kind, and then the settings that every kind has."""

from workflows.definition.findings import PLACEHOLDER_PREFIX
from workflows.definition.problems import shorten
from workflows.portability.scorch import action_kinds, control_kinds
from workflows.portability.scorch.contents import Contents
from workflows.portability.scorch.elements import Unreadable
from workflows.portability.scorch.properties import Properties, original
from workflows.portability.scorch.steps import Rule, Step
from workflows.portability.scorch.texts import Texts

KINDS = {name.lower(): kind for name, kind in (control_kinds.KINDS | action_kinds.KINDS).items()}
MOST_ATTEMPTS = 20


def declare(step: Step, contents: Contents) -> None:
    """Its type and what it publishes, which the texts of other activities need to know."""
    try:
        if (kind := KINDS.get(step.kind.lower())) is None:
            raise Unreadable("there is no such activity here")
        step.type, step.fields = kind.type, kind.fields(step.element, contents)
    except Unreadable as why:
        _make_placeholder(step, str(why))


def configure(step: Step, texts: Texts) -> None:
    if step.type.startswith(PLACEHOLDER_PREFIX):
        return
    given = Properties(step, texts)
    try:
        step.config = KINDS[step.kind.lower()].config(given)
        if step.is_trigger and texts.computed:
            raise Unreadable("it computes a setting, and no step can run before a trigger")
        _common_settings(step)
    except Unreadable as why:
        texts.computed.clear()
        _make_placeholder(step, str(why))
        return
    for gap in texts.gaps:
        step.disabled = True
        step.find("unmatched-data", f"is disabled, because {gap}. Replace that value and enable the step")
    if unused := given.unused():
        step.kept |= unused
        step.note(f"these settings have no counterpart: {shorten(', '.join(unused), 300)}")


def _make_placeholder(step: Step, why: str) -> None:
    step.type, step.disabled, step.target = PLACEHOLDER_PREFIX + step.kind, True, ""
    step.config, step.kept, step.guard, step.fields = original(step), {}, None, lambda name: None
    step.findings, step.notes = [], []
    step.find(
        "placeholder", f"'{shorten(step.kind)}' is a disabled placeholder, because {why}", shorten(step.kind)
    )


def _common_settings(step: Step) -> None:
    element = step.element
    if (seconds := element.number("ASW_ObjectTimeout") or 0) > 0:
        step.config["timeoutSeconds"] = seconds
    if account := element.text("ASC_Username"):
        step.find(
            "run-as", f"ran as '{shorten(account)}'. Give it a machine and a credential for that account"
        )
    loop = element.nested("ObjectLooping")
    # The settings may have a root element of their own.
    loop = loop.children[0] if len(loop.children) == 1 and loop.children[0].children else loop
    if not loop.flag("Enabled"):
        return
    exits, stays = (
        [
            Rule.read(each.text("EdKey"), each.text("Operator"), each.raw("Value"))
            for each in loop.nested(tag).below("Entry")
        ]
        for tag in ("ExitConditions", "DoNotExitConditions")
    )
    until_success = [(rule.step_id, rule.field, rule.value.strip().lower()) for rule in exits] == [
        (element.guid("UniqueID"), "", "success")
    ]
    if until_success and exits[0].operator in ("", "equals") and not stays:
        pause = max(loop.number("DelayBetweenAttempts") or 0, 0) * 1000
        step.config["retry"] = {"maxAttempts": MOST_ATTEMPTS, "initialDelayMs": pause, "maxDelayMs": 0}
        step.note(f"looped until it succeeded, and now gives up after {MOST_ATTEMPTS} attempts")
    else:
        step.kept["ObjectLooping"] = original(step)["ObjectLooping"]
        step.find(
            "loop", "looped until a condition held, and now runs once. See waitForCondition and forEach"
        )
