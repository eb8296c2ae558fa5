"""The pages that follow from the admin's URL conf, so that none is forgotten."""

from collections.abc import Iterator, Sequence
from typing import Any

from django.contrib import admin
from django.urls import NoReverseMatch, URLPattern, URLResolver, reverse
from playwright.sync_api import Page

from tour.camera import Camera
from tour.estate import Estate

_NOT_PAGES = ("autocomplete", "view_on_site")
# django-q2 registers them, but only a worker adds tasks.
_CLOSED = ("django_q_success_add", "django_q_failure_add", "django_q_ormq_add")
_ONLY_BY_POST = 405


def _routes(patterns: Sequence[URLPattern | URLResolver]) -> Iterator[tuple[str, list[str]]]:
    """Each name, with the names of its arguments."""
    for each in patterns:
        if isinstance(each, URLResolver):
            yield from _routes(each.url_patterns)
        elif each.name and each.name not in _NOT_PAGES + _CLOSED:
            yield each.name, list(each.pattern.regex.groupindex)


def _page_name(route: str) -> str:
    if route == "index":
        return "home"
    for model in admin.site._registry:
        route = route.removeprefix(f"{model._meta.app_label}_")
    return route.replace("changelist", "list").replace("_", "-")


def empty_lists(camera: Camera, page: Page) -> None:
    camera.take("new-home-no-worker", page, "/admin/")
    for route, _ in _routes(admin.site.get_urls()):
        if route.endswith("_changelist"):
            camera.take(f"new-{_page_name(route)}", page, reverse(f"admin:{route}"))


def _arguments(route: str, names: list[str], estate: Estate) -> dict[str, Any]:
    known: dict[str, Any] = {"number": 2, "position": 2, "app_label": "workflows"}
    known |= {"scenario": estate.scenario.pk, "id": estate.colleague.pk}
    for model in admin.site._registry:
        if route.startswith(f"{model._meta.app_label}_{model._meta.model_name}_"):
            example = estate.examples.get(model) or model._default_manager.first()
            known["pk"] = known["object_id"] = example and example.pk
    return {name: known.get(name) for name in names}


def every_page(camera: Camera, page: Page, estate: Estate) -> None:
    """Actions, redirects, downloads and fragments are no pages. Any other route must give one."""
    for route, names in _routes(admin.site.get_urls()):
        if not camera.wants(name := _page_name(route)):
            continue
        try:
            url = reverse(f"admin:{route}", kwargs=_arguments(route, names, estate))
        except NoReverseMatch:
            camera.findings.append(f"{route}: not covered, for lack of an example")
            continue
        answer = page.request.get(url, max_redirects=0)
        if answer.status >= 400 and answer.status != _ONLY_BY_POST:
            camera.findings.append(f"{route}: not covered, as {url} answers {answer.status}")
        elif answer.status == 200 and answer.body().lstrip().startswith(b"<!DOCTYPE"):
            camera.take(name, page, url)
        elif answer.status == 302 and route.endswith(("_change", "_edit", "_history", "_delete")):
            camera.findings.append(f"{route}: not covered, as {url} leads away")
