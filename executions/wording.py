"""The phrases and links that the messages of runs, steps and alerts share."""

from django.conf import settings


def seconds_text(seconds: float) -> str:
    return "1 second" if seconds == 1 else f"{seconds:g} seconds"


def page_url(model_name: str, pk: object) -> str:
    # Not `reverse`, for which a worker would import every route.
    return f"{settings.NODEPILOT_URL}/admin/executions/{model_name}/{pk}/change/"
