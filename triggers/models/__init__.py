from triggers.models import sources, webhooks  # noqa: F401
from triggers.models.keys import CallWindow, IdempotentCall, TriggerKey

__all__ = ["CallWindow", "IdempotentCall", "TriggerKey"]
