"""A short secret matches other values by chance, and masking it there would falsify the return data."""

from dataclasses import replace

from executions.activities.contract import Done, Failure, StepError
from executions.engine.run_state import RunState
from executions.masking.named import FieldRedactor
from executions.masking.sealing import recover, secret_inputs
from workflows.definition.graph import Node
from workflows.definition.parameters import declared_parameters
from workflows.definition.problems import shorten
from workflows.definition.secret_names import SHORTEST_MASKED_EVERYWHERE
from workflows.definition.sensitive import is_secret_entry, sensitive_of


def for_the_caller(done: Done, node: Node, run: RunState) -> Done:
    """Reveals such a value if the caller gave that secret, and so learns nothing. Fails otherwise."""
    execution, graph, written = run.execution, run.bus.graph, node.config.get("data")
    if not done.returns or execution.parent_id or execution.trigger_node or sensitive_of(node):
        return done
    given = recover(execution.inputs_json, execution.sealed_inputs, set())
    # Somebody else may have given the inputs of a retry.
    known = (
        () if execution.triggered_by.startswith("retry") else secret_inputs(given, declared_parameters(graph))
    )
    reveal = [name.casefold() for name in done.reveal]
    for name, value in done.returns.items():
        found: set[str] = set()
        if name.casefold() in reveal or run.redactor.mask_json({name: value}, found) == {name: value}:
            continue
        if (
            FieldRedactor().mask_json({name: value}) != {name: value}
            or any(len(secret) >= SHORTEST_MASKED_EVERYWHERE for secret in found)
            or is_secret_entry(name, written.get(name) if isinstance(written, dict) else written, graph)
        ):
            continue
        if not found.issubset(known):
            raise StepError(
                f"Masking a short secret would alter '{shorten(name)}'. Use a longer secret, or list the "
                "name under reveal.",
                Failure.PERMANENT,
            )
        reveal.append(name)
    return replace(done, reveal=reveal)
