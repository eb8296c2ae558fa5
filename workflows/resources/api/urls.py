from django.urls import path

from nodepilot.core.api.views import routes
from workflows.api.grants import Grants
from workflows.resources.api.views import viewset_of
from workflows.resources.registry import all_kinds

urlpatterns = [
    *routes({kind.route: viewset_of(kind) for kind in all_kinds()}),
    *(
        path(f"{kind.route}/<guid:id>/grants", Grants.as_view(model=kind.model))
        for kind in all_kinds()
        if kind.is_grantable
    ),
]
