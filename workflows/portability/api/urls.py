from nodepilot.core.api.views import routes
from workflows.portability.api.views import Reports, Transfers

urlpatterns = routes({"workflows": Transfers, "import-reports": Reports})
