from nodepilot.core.api.views import routes
from workflows.designer.api.editing import OpenWorkflows

urlpatterns = routes({"designer/workflows": OpenWorkflows})
