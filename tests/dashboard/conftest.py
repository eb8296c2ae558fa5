from tests.workflows.admin.conftest import administrator, guest, operator, viewer  # noqa: F401
