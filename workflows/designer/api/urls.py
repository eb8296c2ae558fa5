from django.urls import path

from nodepilot.core.api.views import routes
from workflows.designer.api.choices import Choices
from workflows.designer.api.editing import OpenWorkflows

urlpatterns = [*routes({"designer/workflows": OpenWorkflows}), path("choices/<str:kind>", Choices.as_view())]
