"""Keeps the index, apart from the engine. Doing so in several processes at once does no harm."""

import time
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from django.db.models.functions import Left
from django.utils import timezone

from executions.models import Execution
from executions.models.search import SearchBatch, SearchBitmap, SearchBlock
from executions.search import index
from nodepilot.core import quick_sql
from nodepilot.core.bulk import let_others_write

LONGEST_TEXT = 64_000
_SECONDS_PER_MINUTE = 3
_BLOCKS_CHECKED_PER_MINUTE = 100


def keep_up() -> None:
    """Housekeeping may share its worker with the heartbeat, so the rest waits for the next minute."""
    deadline = time.monotonic() + _SECONDS_PER_MINUTE
    due = SearchBlock.objects.order_by("checked_at").values_list("number", flat=True)
    for number in list(due[:_BLOCKS_CHECKED_PER_MINUTE]):
        if _forget_gone_runs(number):
            let_others_write()
        if time.monotonic() > deadline - _SECONDS_PER_MINUTE / 2:
            break
    while add_batch() and time.monotonic() < deadline:
        let_others_write()


def add_batch() -> bool:
    """False if too few runs wait for it, or if they changed meanwhile. A live run has no error yet."""
    waiting = Execution.objects.whole().filter(search_number=None, completed_at__isnull=False)
    oldest = waiting.order_by("search_number", "created_at").values_list("pk", flat=True)
    if len(ids := list(oldest[: index.BATCH_RUNS])) < index.BATCH_RUNS:
        return False
    chosen = Execution.objects.filter(pk__in=ids)
    # This takes the most time, so it holds no lock.
    runs = _read(chosen)
    bitmaps = _bitmaps(runs)
    with transaction.atomic():
        first = index.end()
        number, offset = divmod(first, index.BLOCK_RUNS)
        block, _ = SearchBlock.objects.select_for_update().get_or_create(number=number)
        held = _read(chosen.select_for_update(no_key=True, skip_locked=True))
        if held != runs or index.end() != first or {run.search_number for run in runs} != {None}:
            return False
        times = {"oldest": runs[0].created_at, "newest": runs[-1].created_at}
        SearchBatch.objects.create(number=first // index.BATCH_RUNS, block=block, **times)
        quick_sql.update(Execution, {run.pk: {"search_number": first + at} for at, run in enumerate(runs)})
        stored = _stored(block)
        _store(block, {key: stored.get(key, 0) | bits << offset for key, bits in bitmaps.items()})
        block.runs += len(runs)
        block.save()
    return True


def _read(runs: QuerySet[Execution]) -> list[Any]:
    texts = {"inputs": Left("inputs_json", LONGEST_TEXT), "error": Left("error_message", LONGEST_TEXT)}
    columns = (
        "pk",
        "search_number",
        "created_at",
        "workflow_id",
        "started_by_id",
        "triggered_by",
        "shared_inputs_id",
        *texts,
    )
    return list(runs.annotate(**texts).order_by("created_at", "pk").values_list(*columns, named=True))


def _bitmaps(runs: list[Any]) -> dict[int, int]:
    by_word: dict[str, int] = defaultdict(int)
    by_key: dict[int, int] = defaultdict(int)
    for place, run in enumerate(runs):
        bit, text = 1 << place, f"{run.triggered_by} {run.error} {run.inputs}"
        for owner in filter(None, (run.workflow_id, run.started_by_id)):
            by_key[index.key_of(owner)] |= bit
        if len(text) >= LONGEST_TEXT or run.shared_inputs_id:
            by_key[index.UNREAD_KEY] |= bit
            continue
        for word in index.words_of(text):
            by_word[word] |= bit
    for word, bits in by_word.items():
        for key in index.keys_in(word):
            by_key[key] |= bits
    return by_key


@transaction.atomic
def _forget_gone_runs(number: int) -> bool:
    """Clears the bits of runs that were deleted, or that masking took out. True if there were any."""
    if (block := SearchBlock.objects.select_for_update().filter(number=number).first()) is None:
        return False
    first = number * index.BLOCK_RUNS
    runs = Execution.objects.whole().filter(search_number__range=(first, first + index.BLOCK_RUNS - 1))
    if runs.count() == block.runs:
        block.checked_at = timezone.now()
        block.save()
        return False
    left = sum(1 << each - first for each in runs.values_list("search_number", flat=True) if each is not None)
    # The last block stays, so that no number is given twice.
    if not left and SearchBlock.objects.filter(number__gt=number).exists():
        block.delete()
        return True
    _store(block, {key: bits & left for key, bits in _stored(block).items() if bits & ~left})
    SearchBitmap.objects.filter(block=block, bits=b"").delete()
    block.runs, block.checked_at = left.bit_count(), timezone.now()
    block.save()
    return True


def _stored(block: SearchBlock) -> dict[int, int]:
    rows = SearchBitmap.objects.filter(block=block).values_list("key", "bits")
    return {key: int.from_bytes(bits) for key, bits in rows}


def _store(block: SearchBlock, bitmaps: Mapping[int, int]) -> None:
    rows = (
        SearchBitmap(key=key, block_id=block.pk, bits=bits.to_bytes((bits.bit_length() + 7) // 8))
        for key, bits in bitmaps.items()
    )
    SearchBitmap.objects.bulk_create(
        rows, update_conflicts=True, unique_fields=["key", "block"], update_fields=["bits"]
    )
