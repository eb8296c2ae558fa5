"""Whole addresses of admin pages, for messages and for the data bus."""

from django.conf import settings


def page_url(model_name: str, pk: object) -> str:
    # Not `reverse`, for which a worker would import every route.
    return f"{settings.NODEPILOT_URL}/admin/executions/{model_name}/{pk}/change/"
