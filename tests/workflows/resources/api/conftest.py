from tests.workflows.api.conftest import admin, api, guest  # noqa: F401
