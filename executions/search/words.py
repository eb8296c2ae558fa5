"""What one word of a search matches: exactly, as a condition, and roughly, through the index."""

import re
from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta
from functools import reduce
from operator import and_, or_
from uuid import UUID

from django.db.models import Q
from django.utils import timezone

from executions.models import Execution
from executions.search import index
from nodepilot.core.fields import storable
from nodepilot.core.models import User
from workflows.definition.values import compact
from workflows.rights import Rights

_MOST_OWNERS = 200


class Word:
    def __init__(self, text: str, rights: Rights) -> None:
        self._text, self._in_json = text, {compact(text)[1:-1]}
        if len(text) > 1 and text[-1] in ":,":
            # Copied from a row, which shows inputs as `host: web01, port: 80`.
            self._in_json.add(compact(text[:-1])[1:] + text[-1])
        self._workflows = list(rights.workflows().filter(name__icontains=text).values_list("pk", flat=True))
        self._users = list(User._base_manager.filter(username__icontains=text).values_list("pk", flat=True))
        self._ids, self._day = _id_range(text), _day_range(text)
        self._spellings = [index.keys_for(each) for each in {text, *self._in_json}]
        self._owners = owner_keys([*self._workflows, *self._users])

    @property
    def condition(self) -> Q:
        found = Q(error_message__icontains=self._text) | Q(triggered_by__icontains=self._text)
        for each in self._in_json:
            found |= Q(inputs_json__icontains=each) | Q(shared_inputs__inputs_json__icontains=each)
        found |= Q(workflow__in=self._workflows) | Q(started_by__in=self._users)
        if self._ids:
            found |= Q(pk__range=self._ids)
        if self._day:
            found |= Q(created_at__gte=self._day[0], created_at__lt=self._day[1])
        return found

    @property
    def keys(self) -> set[int]:
        return {index.UNREAD_KEY}.union(self._owners or (), *self._spellings)

    def candidates(self, bitmaps: Mapping[int, int]) -> int:
        """The indexed runs that may meet `condition`."""
        found = bitmaps[index.UNREAD_KEY] | with_any(self._owners, bitmaps)
        for keys in self._spellings:
            found |= reduce(and_, (bitmaps[key] for key in keys), index.ALL)
        if self._ids:
            numbers = Execution.objects.filter(pk__range=self._ids).values_list("search_number", flat=True)
            found |= sum(1 << number for number in numbers if number is not None)
        return found | (index.started_between(*self._day) if self._day else 0)


def words_in(text: str, rights: Rights) -> list[Word]:
    """What stands in double quotes is one word."""
    # As the pages call a run.
    text = re.sub(r"(?i)^\s*run (?=[0-9a-f]{8}[0-9a-f-]*\s*$)", "", storable(text))
    found = (quoted or bare for quoted, bare in re.findall(r'(?<!\S)"([^"]+)"(?!\S)|(\S+)', text))
    return [Word(each, rights) for each in dict.fromkeys(found)]


def owner_keys(workflows_or_users: Iterable[UUID | int]) -> set[int] | None:
    """None if they are so many that reading their bitmaps would cost more than it saves."""
    keys = set(map(index.key_of, workflows_or_users))
    return keys if len(keys) <= _MOST_OWNERS else None


def with_any(keys: set[int] | None, bitmaps: Mapping[int, int]) -> int:
    return index.ALL if keys is None else reduce(or_, (bitmaps[key] for key in keys), 0)


def _id_range(start: str) -> tuple[UUID, UUID] | None:
    """The lowest and the highest id that begin like this."""
    digits = start.removeprefix("urn:uuid:").strip("{}").replace("-", "")
    if not re.fullmatch(r"[0-9a-fA-F]{8,32}", digits):
        return None
    return UUID(digits.ljust(32, "0")), UUID(digits.ljust(32, "f"))


def _day_range(text: str) -> tuple[datetime, datetime] | None:
    if not re.fullmatch(r"2\d{3}-\d\d-\d\d", text):
        return None
    try:
        start = timezone.make_aware(datetime.fromisoformat(text))
    except ValueError:
        return None
    return start, start + timedelta(days=1)
