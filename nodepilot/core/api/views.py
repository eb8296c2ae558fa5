"""DRF's viewsets and router, with the API's conventions. Views read bodies through `inputs.Input`."""

import uuid
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar, cast

from django.db.models import F, Model, QuerySet
from django.urls import URLPattern, URLResolver, reverse
from django.urls.converters import UUIDConverter
from drf_spectacular.utils import extend_schema
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.routers import SimpleRouter
from rest_framework.viewsets import GenericViewSet

from nodepilot.core.api.authentication import caller
from nodepilot.core.api.inputs import Input
from nodepilot.core.api.pages import page_of
from nodepilot.core.errors import NotFound
from nodepilot.core.models import User

M = TypeVar("M", bound=Model)
Handler = TypeVar("Handler", bound=Callable[..., Any])


class GuidConverter(UUIDConverter):
    """Windows tools often write ids in capitals."""

    regex = UUIDConverter.regex.replace("a-f", "a-fA-F")


class ViewSet(GenericViewSet[M]):
    """`get_queryset` gives what the caller may see. A handler that returns nothing answers 204."""

    lookup_url_kwarg = "id"
    lookup_value_converter = "guid"

    @property
    def user(self) -> User:
        return caller(self.request)

    def get_object(self) -> M:
        return one_of(self.get_queryset(), self.kwargs["id"])

    def show(self, shown: Any, *, many: bool = False) -> Response:
        return Response(self.get_serializer(shown, many=many).data)

    def page(self, rows: QuerySet[M], query: Mapping[str, Any], sort_by: str) -> Response:
        def show(ids: Sequence[uuid.UUID]) -> Any:
            found = rows.in_bulk(ids)
            return self.show([found[pk] for pk in ids if pk in found], many=True).data

        return Response(page_of(rows, query, F(sort_by), show))

    def created(self, made: M) -> Response:
        location = reverse(f"{self.basename}-detail", args=[made.pk])
        return Response(self.show(made).data, status=201, headers={"Location": location})

    def finalize_response(self, request: Request, response: Any, *args: Any, **kwargs: Any) -> Response:
        answer = Response(status=204) if response is None else response
        return super().finalize_response(request, answer, *args, **kwargs)


def one_of(visible: QuerySet[M], pk: uuid.UUID) -> M:
    """What the caller may not see does not exist for them."""
    found = visible.filter(pk=pk).first()
    if found is None:
        raise NotFound(f"There is no {visible.model._meta.verbose_name} {pk}.")
    return found


def describe(
    summary: str, answer: Any = None, *, body: Any = None, query: type[Input] | None = None, status: int = 200
) -> Callable[[Handler], Handler]:
    """A handler's entry in the OpenAPI document. `answer` is a serializer, or None for a 204."""
    responses = {204: None} if answer is None else {status: answer}
    parameters = [query] if query else []
    return extend_schema(summary=summary, request=body, parameters=parameters, responses=responses)


def route(line: str, summary: str, answer: Any = None, **schema: Any) -> Callable[[Handler], Handler]:
    """Adds a route to a viewset, and describes it: `POST {id}/lock`, or `GET names` for the collection.

    A further method on the same path is added with DRF's `@handler.mapping.put` and `@describe`.
    """
    method, path = line.split()
    routed = action(cast(Any, [method]), detail=path.startswith("{id}/"), url_path=path.removeprefix("{id}/"))
    return lambda handler: describe(summary, answer, **schema)(cast(Any, routed(handler)))


def routes(viewsets: Mapping[str, type[ViewSet[Any]]]) -> list[URLPattern | URLResolver]:
    """The URL patterns of viewsets, by their prefixes. One item's route is named `PREFIX-detail`."""
    router = SimpleRouter(trailing_slash=False, use_regex_path=False)
    for prefix, viewset in viewsets.items():
        router.register(prefix, viewset, basename=prefix)
    return router.urls
