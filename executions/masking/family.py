"""A run, its parents, its children and the runs that carry on from them all mask the same secrets."""

import threading
from collections import deque
from collections.abc import Collection, Iterable
from contextlib import suppress
from functools import partial
from typing import Any
from uuid import UUID
from weakref import WeakValueDictionary

from django.db import IntegrityError, transaction
from django.db.models import QuerySet

from executions.masking.named import FieldRedactor
from executions.models.masking import RunSecrets
from nodepilot.core.crypto import Undecryptable, seal, unseal
from nodepilot.core.quick_sql import compiled
from nodepilot.core.redaction import Redactor

_in_use: "WeakValueDictionary[UUID, Family]" = WeakValueDictionary()
# A loop that parks between its items would otherwise read all their secrets again for each.
_recent: deque["Family"] = deque(maxlen=32)


class Family:
    """One for all its runs in a process."""

    def __init__(self, key: UUID | None = None) -> None:
        """Without a key it is never stored, as in a rehearsal."""
        self.key = key
        self.redactor = Redactor()
        self.stored: set[str] = set()
        self._last_read = 0

    def read(self) -> None:
        """Learn what other processes have stored."""
        assert self.key
        if not (self._last_read or _any_stored(self.key)):
            return
        rows = RunSecrets.objects.filter(family=self.key, number__gt=self._last_read).order_by("number")
        for number, sealed in rows.values_list("number", "sealed_values"):
            with suppress(Undecryptable):
                self.redactor.add(secrets := unseal(sealed))
                transaction.on_commit(partial(self._note_read, number, secrets))
        if self not in _recent:
            _recent.append(self)

    def store(self, run_id: UUID, secrets: Collection[str]) -> int:
        """Returns how often this family has stored secrets."""
        assert self.key
        numbers = RunSecrets.objects.filter(family=self.key).order_by("-number").values_list("number")
        row = RunSecrets(execution_id=run_id, family=self.key, sealed_values=seal(sorted(secrets)))
        while True:
            row.number = (numbers.first() or (0,))[0] + 1
            # Another driver may take the number first.
            with suppress(IntegrityError), transaction.atomic():
                row.save(force_insert=True)
                return row.number

    def _note_read(self, number: int, secrets: Iterable[str]) -> None:
        self.stored.update(secrets)
        self._last_read = number


class Secrets:
    """What one run masks. Safe to use from its steps' threads."""

    def __init__(self, family: Family, shared: Redactor) -> None:
        self.family = family
        self.redactor = FieldRedactor((), [shared, family.redactor])
        self.shared = shared
        """Knows the secret globals and the stored passwords."""
        self.at_start = shared
        """Also knows the secrets in the run's inputs, and never learns more."""
        self._lock = threading.Lock()
        self._learned: set[str] = set()
        self._unsaved: set[str] = set()

    def learn(self, secrets: Iterable[str]) -> None:
        if secrets and (new := set(secrets) - self.family.stored):
            with self._lock:
                new = {each for each in new - self._learned if each.strip() and not self.shared.knows(each)}
                self.family.redactor.add(new)
                self._learned |= new
                self._unsaved |= new

    def take_unsaved(self) -> set[str]:
        with self._lock:
            unsaved, self._unsaved = self._unsaved, set()
        return unsaved


def family_called(key: UUID) -> Family:
    return _in_use.get(key) or _in_use.setdefault(key, Family(key))


@compiled
def _any_stored(key: UUID) -> QuerySet[RunSecrets, Any]:
    return RunSecrets.objects.filter(family=key).values_list("number")[:1]
