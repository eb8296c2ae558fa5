from tests.support.process_settings import *  # noqa: F403
from tests.support.process_settings import INSTALLED_APPS

INSTALLED_APPS = [*INSTALLED_APPS, "tests.workflows.resources.vaults"]
ALLOWED_HOSTS = ["testserver"]
