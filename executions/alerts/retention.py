"""Past incidents and their deliveries are kept for NODEPILOT_ALERT_KEEP_DAYS."""

from datetime import timedelta

from django.conf import settings
from django.utils import timezone

from executions.models.alerts import AlertDelivery, AlertIncident

_ROWS_PER_CALL = 500


def forget_old_incidents() -> None:
    before = timezone.now() - timedelta(days=settings.NODEPILOT_ALERT_KEEP_DAYS)
    closed = AlertIncident.objects.filter(opened_at__lt=before, closed_at__lt=before)
    tests = AlertDelivery.objects.filter(incident=None, created_at__lt=before)
    for rows in (closed, tests):
        rows.filter(pk__in=list(rows.values_list("pk", flat=True)[:_ROWS_PER_CALL])).delete()
