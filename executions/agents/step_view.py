"""A step's context, with a stop token or a mask of its own."""

from contextlib import nullcontext
from dataclasses import replace

from executions.activities.contract import StepContext
from executions.connectors.stopping import StopToken
from nodepilot.core.redaction import Redactor
from workflows.portability.masking import stored_secrets

# Masking a placeholder key such as "none", or an MCP server's DEBUG=1, would garble every prompt.
_SHORTEST_MASKED = 8


def view_of(step: StepContext, stop: StopToken) -> StepContext:
    """For code that takes a step, but must also stop with one tool call or with the time budget."""
    # The engine would hand a queued step to another worker when this one stops, and lose the work.
    return replace(step, stop=stop, queued=lambda *_: nullcontext())


def masking_all_secrets(step: StepContext) -> StepContext:
    """A run knows a connection's password only once it has used it, but a model may read it in any file."""
    others = Redactor(each for each in step.query(stored_secrets) if len(each) >= _SHORTEST_MASKED)
    return replace(step, mask=lambda text: others.mask(step.mask(text)))
