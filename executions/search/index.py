"""Reads the index, which says which runs may hold a text.

Each indexed run has a `search_number`, and a set of runs is an integer with those bits set. There is such a
set for each key: a workflow, a user, or the hash of up to three characters in a row. So the index holds no
text, and it only rules runs out. The masked row itself decides whether a run matches.

The databases' own text indexes would be written by the engine, and cannot stop at the newest matches.
"""

import re
import zlib
from collections import defaultdict
from collections.abc import Collection, Iterator
from datetime import datetime
from itertools import islice
from uuid import UUID

from django.db.models import Max

from executions.models.search import SearchBatch, SearchBitmap

BATCH_RUNS = 512
BLOCK_RUNS = 8 * BATCH_RUNS
ALL = -1
"""The set with every bit."""

_TEXT_KEYS = 8192
UNREAD_KEY = _TEXT_KEYS
"""Of the runs whose text is too long to index. They may hold anything."""
_LONGEST_PIECE = 3


def keys_in(word: str) -> set[int]:
    """Of a stored word from `words_of`: all that a search for any part of it can ask for."""
    return {key for length in range(1, _LONGEST_PIECE + 1) for key in _pieces(word, length)}


def keys_for(text: str) -> set[int]:
    """A run that holds this text has all of them."""
    return {key for word in words_of(text) for key in _pieces(word, min(len(word), _LONGEST_PIECE))}


def words_of(text: str) -> set[str]:
    # PostgreSQL compares in upper case, in which the Turkish dotless i is an "I" too.
    return set(text.upper().casefold().split())


def _pieces(word: str, length: int) -> Iterator[int]:
    pieces = {word[at : at + length] for at in range(len(word) - length + 1)}
    return (zlib.crc32(piece.encode()) % _TEXT_KEYS for piece in pieces)


def key_of(workflow_or_user: UUID | int) -> int:
    """By id, so that renaming changes nothing here."""
    return UNREAD_KEY + 1 + int(workflow_or_user) % 2**30


def end() -> int:
    """The number that the next indexed run gets."""
    last = SearchBatch.objects.aggregate(last=Max("number"))["last"]
    return 0 if last is None else (last + 1) * BATCH_RUNS


def read(keys: Collection[int]) -> dict[int, int]:
    """The runs that have each key."""
    found: dict[int, int] = defaultdict(int)
    for key, block, bits in SearchBitmap.objects.filter(key__in=keys).values_list("key", "block", "bits"):
        found[key] |= int.from_bytes(bits) << block * BLOCK_RUNS
    return found


def started_between(first: datetime, last: datetime | None = None) -> int:
    """Those runs, and the others of their batches."""
    batches = SearchBatch.objects.filter(newest__gte=first, **({"oldest__lte": last} if last else {}))
    return sum((2**BATCH_RUNS - 1) << each * BATCH_RUNS for each in batches.values_list("number", flat=True))


def highest(runs: int, count: int) -> list[int]:
    """The numbers of a set's last runs, from the top."""
    digits = f"{runs:b}"
    return [len(digits) - found.end() for found in islice(re.finditer("1", digits), count)]
