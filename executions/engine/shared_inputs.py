"""Large inputs that every item of a loop is given are stored once, and the items' runs point to them."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from uuid import UUID
from weakref import WeakValueDictionary

from django.utils.crypto import salted_hmac

from executions.masking.sealing import protect, recover, secret_inputs
from executions.models import SharedInputs
from nodepilot.core import quick_sql
from nodepilot.core.redaction import Redactor
from workflows.definition.values import Json, compact

_LEAST_CHARACTERS = 64 * 1024


@dataclass(frozen=True)
class Offer:
    """What a step's children have in common."""

    id: UUID
    values: Mapping[str, Json]

    @classmethod
    def of(cls, values: Mapping[str, Json], family: UUID) -> "Offer | None":
        """None if none is large. Equal values have one id within a family, which masks them alike."""
        large = {name: value for name, value in values.items() if len(compact(value)) >= _LEAST_CHARACTERS}
        if not large:
            return None
        # Keyed, or the id would let a reader of the masked text guess at its secrets.
        digest = salted_hmac(family.hex, compact(large).encode(errors="surrogatepass"), algorithm="sha256")
        return cls(UUID(bytes=digest.digest()[:16]), large)

    def row(self, redactor: Redactor, now: datetime) -> quick_sql.Row:
        masked, sealed = protect(self.values, redactor)
        return {"id": self.id, "inputs_json": masked, "sealed_inputs": sealed, "stored_at": now}


def store(row: quick_sql.Row) -> None:
    quick_sql.upsert(SharedInputs, [row], ["id"], ["stored_at"])


@dataclass(frozen=True, eq=False)
class Shared:
    """A stored row, unsealed."""

    id: UUID
    values: Mapping[str, Json]
    secrets: frozenset[str]
    named_secrets: list[str]

    def names_among(self, params: Mapping[str, Json]) -> list[str]:
        return [name for name, value in self.values.items() if name in params and params[name] == value]


_in_use: WeakValueDictionary[UUID, Shared] = WeakValueDictionary()


def opened(shared_id: UUID) -> Shared:
    """Needs no query while a run in memory has it."""
    return _in_use.get(shared_id) or _in_use.setdefault(shared_id, _read(shared_id))


def forget_unused() -> None:
    _read.cache_clear()


# A loop that runs one item at a time has none in memory between two.
@lru_cache(maxsize=4)
def _read(shared_id: UUID) -> Shared:
    row = SharedInputs.objects.get(pk=shared_id)
    secrets: set[str] = set()
    values = recover(row.inputs_json, row.sealed_inputs, secrets)
    return Shared(shared_id, values, frozenset(secrets), secret_inputs(values))
