from triggers.models import sources  # noqa: F401
from triggers.models.calls import CallWindow, IdempotentCall, TriggerKey

__all__ = ["CallWindow", "IdempotentCall", "TriggerKey"]
