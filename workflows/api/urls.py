from django.urls import path

from nodepilot.core.api.views import routes
from workflows.api.catalog import ActivityCatalog
from workflows.api.contract import Contracts
from workflows.api.folders import Folders
from workflows.api.grants import Grants
from workflows.api.versions import Versions
from workflows.models import Folder, Workflow

urlpatterns = [
    # A name may hold slashes, so by-name/NAME/contract must come before by-name/NAME in `executions`.
    *routes({"workflows": Contracts}),
    *routes({"workflows": Versions, "folders": Folders}),
    path("workflows/<guid:id>/grants", Grants.as_view(model=Workflow)),
    path("folders/<guid:id>/grants", Grants.as_view(model=Folder)),
    path("activity-catalog", ActivityCatalog.as_view()),
]
