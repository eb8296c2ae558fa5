from triggers.models import sources  # noqa: F401
from triggers.models.calls import AcceptedDelivery, CallWindow, IdempotentCall, TriggerKey

__all__ = ["AcceptedDelivery", "CallWindow", "IdempotentCall", "TriggerKey"]
