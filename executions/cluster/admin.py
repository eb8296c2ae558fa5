"""The clusters that drive runs, by their heartbeats."""

from typing import Any

from django.contrib import admin
from django.db.models import Exists, OuterRef, QuerySet
from django.http import HttpRequest

from executions.cluster.health import live_clusters
from nodepilot.core.admin.display import badge, moment
from nodepilot.core.admin.pages import ReadOnlyAdmin
from nodepilot.core.models import ClusterHeartbeat


@admin.register(ClusterHeartbeat)
class ClusterHeartbeatAdmin(ReadOnlyAdmin[ClusterHeartbeat]):
    change_list_template = "admin/core/clusterheartbeat/list.html"
    list_display = ("name", "state", "host", "pid", "last_seen")
    ordering = ("name", "-seen_at")

    def get_queryset(self, request: HttpRequest) -> QuerySet[ClusterHeartbeat]:
        is_alive = Exists(live_clusters().filter(pk=OuterRef("pk")))
        return super().get_queryset(request).annotate(is_alive=is_alive)

    @admin.display
    def state(self, heartbeat: Any) -> str:
        return badge("Alive", "good") if heartbeat.is_alive else badge("Silent", "bad")

    @admin.display(ordering="seen_at")
    def last_seen(self, heartbeat: ClusterHeartbeat) -> str:
        return moment(heartbeat.seen_at)
