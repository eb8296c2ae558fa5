"""The short forms of benchmarks/isolation.py. Each load makes its own assertions."""

from contextlib import closing

import pytest

from tests import settings
from tests.support.loads import all_loads
from tests.support.loads.site import Site
from tests.support.passes import EVERYTHING

_DATABASE = "postgresql" if settings.POSTGRES else "sqlite"

pytestmark = pytest.mark.postgresql


def _loads(alone):
    """A load runs on the first database that it names, and with `--all` on each."""
    return [
        pytest.param(each, id=each.name)
        for each in all_loads()
        if each.alone == alone and _DATABASE in each.databases[: None if EVERYTHING else 1]
    ]


@pytest.fixture(scope="module")
def shared_site(tmp_path_factory):
    with closing(Site(tmp_path_factory.mktemp("site"), full=False)) as site:
        site.open()
        yield site


@pytest.mark.parametrize("load", _loads(alone=False))
def test_a_load_does_not_hurt_other_workflows(load, shared_site):
    load.apply(shared_site)


@pytest.mark.parametrize("load", _loads(alone=True))
def test_a_fault_does_not_hurt_other_workflows(load, tmp_path):
    with closing(Site(tmp_path, full=False)) as site:
        load.apply(site)
