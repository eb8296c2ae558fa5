from django.urls import path

from workflows.api import clusters, contract, folders, versions, views
from workflows.api.catalog import ActivityCatalog
from workflows.api.grants import Grants
from workflows.models import Folder, Workflow

urlpatterns = [
    path("workflows", views.Workflows.as_view()),
    path("workflows/paged", views.WorkflowPage.as_view()),
    path("workflows/names", views.WorkflowNames.as_view()),
    path("workflows/import", views.Import.as_view()),
    # A name may hold slashes, so the longer route comes first.
    path("workflows/by-name/<path:name>/contract", contract.ContractByName.as_view()),
    path("workflows/by-name/<path:name>", views.WorkflowByName.as_view()),
    path("workflows/<guid:id>", views.WorkflowDetail.as_view(), name="api-workflow"),
    path("workflows/<guid:id>/duplicate", views.Duplicate.as_view()),
    path("workflows/<guid:id>/lock", views.Lock.as_view()),
    path("workflows/<guid:id>/unlock", views.Unlock.as_view()),
    path("workflows/<guid:id>/force-unlock", views.ForceUnlock.as_view()),
    path("workflows/<guid:id>/publish", views.Publish.as_view()),
    path("workflows/<guid:id>/enable", views.Enable.as_view()),
    path("workflows/<guid:id>/disable", views.Disable.as_view()),
    path("workflows/<guid:id>/concurrency-limit", views.ConcurrencyLimit.as_view()),
    path("workflows/<guid:id>/cluster", clusters.WorkflowCluster.as_view()),
    path("workflows/<guid:id>/versions", versions.Versions.as_view()),
    path("workflows/<guid:id>/versions/<int:number>", versions.VersionDetail.as_view()),
    path("workflows/<guid:id>/rollback/<int:number>", versions.Rollback.as_view()),
    path("workflows/<guid:id>/contract", contract.Contract.as_view()),
    path("workflows/<guid:id>/folder", views.Move.as_view()),
    path("workflows/<guid:id>/grants", Grants.as_view(model=Workflow)),
    path("folders", folders.Folders.as_view()),
    path("folders/<guid:id>", folders.FolderDetail.as_view(), name="api-folder"),
    path("folders/<guid:id>/grants", Grants.as_view(model=Folder)),
    path("activity-catalog", ActivityCatalog.as_view()),
]
