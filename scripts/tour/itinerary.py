"""Starts an installation and walks through it: while it is new, in daily use, and without a worker."""

# The tests' helpers have no annotations.
# mypy: allow-untyped-calls

import os
from contextlib import ExitStack
from pathlib import Path

from django.conf import settings

from executions.models import DriverLease
from nodepilot.server import preparing
from tests.support.browser import open_chromium
from tests.support.engine import wait_until
from tests.support.installation import ROOT, Installation
from tests.support.smtp import SmtpServer
from tour import designer, routes, states
from tour.camera import Camera
from tour.estate import populate


def take_tour(folder: Path, only: list[str]) -> Camera:
    with ExitStack() as stack:
        site = _installation(stack)
        camera = Camera(stack.enter_context(open_chromium()), site.url, folder, only)
        page = states.signed_in(camera, "admin")
        routes.empty_lists(camera, page)

        worker = site.start("worker")
        wait_until(DriverLease.objects.exists)
        camera.take("new-home", page, "/admin/")
        estate = populate(stack)
        states.signing_in(camera)
        states.errors(camera, page)
        states.answers_to_forms(camera, page, estate)
        states.details(camera, page, estate)
        designer.scenes(camera, page, estate)
        routes.every_page(camera, page, estate)

        states.short_of_capacity(camera, page, estate)

        if camera.wants("home-no-worker"):
            worker.stop()
            camera.take("home-no-worker", page, "/admin/")
    return camera


def _installation(stack: ExitStack) -> Installation:
    """A web server on the database of this process, which can so fill it directly."""
    preparing.migrate()
    mail = stack.enter_context(SmtpServer())
    home = settings.NODEPILOT_HOME
    site = Installation(home / "tour", migrated=False, HOME=home, **mail.variables)
    site.configure(DATABASE_URL=os.environ.get("NODEPILOT_DATABASE_URL", ""))
    site.environment["DJANGO_SETTINGS_MODULE"] = "tests.support.process_settings"
    # Without the node types that only tests use.
    site.environment["PYTHONPATH"] = str(ROOT)
    stack.callback(lambda: [process.kill_all() for process in site.processes])
    site.serve("web")
    return site
