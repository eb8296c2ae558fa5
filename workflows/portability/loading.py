"""Loads files into an empty store, so that one of their workflows can run."""

from collections.abc import Sequence
from pathlib import Path

from nodepilot.core.errors import Refusal
from nodepilot.core.fields import storable
from workflows.definition.problems import summarize
from workflows.definition.slots import slots_of
from workflows.definition.values import to_text
from workflows.models import Workflow
from workflows.portability.bundle import Item, read_file
from workflows.portability.importing import import_workflows
from workflows.verbs.publishing import enable


def load_for_running(paths: Sequence[Path], name: str | None) -> tuple[Workflow, list[str]]:
    """The chosen workflow and its warnings. Only it and the workflows that it calls must be publishable."""
    # The last file comes first, so that its workflows keep their names if another file has them too.
    places = {
        item: f"{path}: {item.place}" for path in dict.fromkeys(reversed(paths)) for item in read_file(path)
    }
    items = list(places)
    chosen = _named(items, name) if name else items[0]
    if chosen is None:
        raise Refusal(
            f"There is no workflow '{name}'. The files hold: {', '.join(repr(i.name) for i in items)}."
        )

    result = import_workflows(None, items)
    imported = {each.item: each for each in result.imported}
    skipped = dict(result.skipped)
    for each in result.imported:
        if not each.blockers:
            enable(None, each.workflow)
    by_id = {str(each.workflow.pk): each.item for each in result.imported}

    needed, warnings = [chosen], []
    for item in needed:
        place = places[item]
        if item in skipped:
            raise Refusal(f"{place}: {skipped[item]}")
        each = imported[item]
        if each.blockers:
            raise Refusal(f"{place}: {summarize(each.blockers)}")
        warnings += [storable(f"{place}: {warning}") for warning in each.warnings]
        for callee_name in _calls(each.workflow):
            callee = by_id.get(callee_name) or _named(items, callee_name)
            if callee and callee not in needed:
                needed.append(callee)
    return imported[chosen].workflow, warnings


def _named(items: Sequence[Item], name: str) -> Item | None:
    exact = (item for item in items if name == item.name or name.lower() == item.source_id)
    loose = (item for item in items if name.casefold() == item.name.casefold())
    return next(exact, None) or next(loose, None)


def _calls(workflow: Workflow) -> list[str]:
    graphs = workflow.latest.graph.with_bodies()
    nodes = [node for graph in graphs for node in graph.nodes if not node.disabled]
    slots = [slot for node in nodes for slot in slots_of(node.type, {"config": node.config})]
    return [to_text(slot.value).strip() for slot in slots if slot.kind == "workflow"]
