"""Keeps a form that was opened before somebody else's change from undoing it.

The form carries a fingerprint of each value that it showed. If one differs from what is stored by now,
nothing is saved. The form comes back with both changes in it, so saving it again undoes neither.
"""

import json
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from hashlib import sha256
from typing import Any

from django import forms
from django.core.exceptions import BadRequest, ObjectDoesNotExist
from django.db import transaction
from django.db.models import Model
from django.http import Http404, HttpRequest, QueryDict
from django.utils.choices import flatten_choices
from django.utils.datastructures import MultiValueDict
from django.utils.text import Truncator, capfirst

SEEN = "seen"
STALE = "stale"
_CHANGED = "Nothing was saved, because this was changed after you opened the form."
_MERGED = "The form now holds these changes, and what you typed. Check it, then send it again."
_SECRET = ["secret"]


@contextmanager
def held(request: HttpRequest, row: Model, after: Callable[[], object] | None = None) -> Iterator[None]:
    """For a submitted form, reads the row again and locks it, so that nothing slips in after the check.

    `after` takes the lock that the verb takes before the row's. The other order could deadlock.
    """
    if request.method != "POST" or row._state.adding:
        yield
        return
    with transaction.atomic():
        if after:
            after()
        try:
            row.refresh_from_db(from_queryset=type(row)._default_manager.select_for_update(no_key=True))
        except ObjectDoesNotExist:
            raise Http404 from None
        yield


class _SeenField(forms.CharField):
    widget = forms.HiddenInput

    def has_changed(self, initial: Any, data: Any) -> bool:
        return False


@dataclass(frozen=True)
class _Input:
    """What a browser sends under one name. A field such as a date with a time has several."""

    name: str
    label: str
    widget: Any
    initial: Any

    @property
    def is_secret(self) -> bool:
        return isinstance(self.widget, forms.PasswordInput)

    @property
    def is_set(self) -> bool:
        return getattr(self.widget, "allow_multiple_selected", False)

    def stored(self) -> list[str]:
        if isinstance(self.widget, forms.CheckboxInput):
            return ["on"] if self.widget.check_test(self.initial) else []
        shown = self.widget.format_value(self.initial)
        return _filled(shown if isinstance(shown, list) else [shown])

    def typed(self, data: QueryDict) -> list[str]:
        if isinstance(self.widget, forms.CheckboxInput):
            return ["on"] if self.widget.value_from_datadict(data, MultiValueDict(), self.name) else []
        return _filled(data.getlist(self.name))

    def choices(self) -> dict[str, str]:
        pairs: Any = flatten_choices(getattr(self.widget, "choices", ()))
        return {str(value): str(label) for value, label in pairs}

    def in_words(self, values: list[str]) -> str:
        if isinstance(self.widget, forms.CheckboxInput):
            return "on" if values else "off"
        choices = self.choices()
        return _quoted([choices.get(value, value) for value in values])


def refuse_if_stale(
    form: Any,
    unshown: Mapping[str, object] | None = None,
    *,
    only: Collection[str] | None = None,
    headline: str = _CHANGED,
    prefix: str = "",
) -> None:
    """Call it inside `held`, on a form that has the stored values as its initial ones and is not checked yet.

    `unshown` is what else must not have changed, such as a sealed secret, by the sentence that reports it.
    `prefix` begins the names of fields that may be gone by now, and is left out where one is reported.
    """
    inputs = [each for each in _inputs(form) if only is None or each.name in only]
    others = {
        sentence: _mark(f"{index} {value}") for index, (sentence, value) in enumerate((unshown or {}).items())
    }
    now = {each.name: _SECRET if each.is_secret else _marks(each.stored()) for each in inputs}
    fingerprints = json.dumps([now, list(others.values())], separators=(",", ":"))
    form.fields[SEEN] = _SeenField(required=False, initial=fingerprints)
    # Only a page can be stale, and each page sends this.
    if not form.data.get(SEEN):
        return
    seen, others_seen = _read(form.data[SEEN])
    form.data = data = form.data.copy()
    data[SEEN] = fingerprints
    changes = [sentence for sentence, mark in others.items() if mark not in others_seen]
    changes += filter(None, [_merge(each, seen.get(each.name), data) for each in inputs])
    if changes:
        lost = [
            f"'{name.removeprefix(prefix)}' is no longer asked for. You had entered {_quoted(typed)}."
            for name, marks in seen.items()
            if name not in now and marks not in (_SECRET, _marks(typed := _filled(data.getlist(name))))
        ]
        for text in (headline, *changes, *lost, _MERGED):
            form.add_error(None, forms.ValidationError(text, STALE))


def is_stale(form: forms.BaseForm) -> bool:
    return form.has_error("__all__", STALE)


def _merge(each: _Input, seen: list[str] | None, data: QueryDict) -> str:
    """Puts the other person's change into the data, unless it was typed over. Returns what to say of it."""
    stored, typed = each.stored(), each.typed(data)
    if each.is_secret or seen == _marks(stored):
        return ""
    if seen in (None, _SECRET):
        # The field is new, or would now show what was typed as a secret.
        data.setlist(each.name, stored)
        return f"{each.label} is now {each.in_words(stored)}." if stored or seen else ""
    if _marks(typed) == _marks(stored):
        return ""
    if each.is_set:
        added = [value for value in stored if _mark(value) not in seen]
        removed = [value for value in each.choices() if _mark(value) in seen and value not in stored]
        data.setlist(each.name, [value for value in dict.fromkeys(typed + added) if value not in removed])
        parts = [
            f"{word} {each.in_words(some)}" for word, some in (("with", added), ("without", removed)) if some
        ]
        return f"{each.label}: now {' and '.join(parts) or each.in_words(stored)}."
    if _marks(typed) != seen:
        return f"{each.label} is now {each.in_words(stored)}. What you entered would replace that."
    data.setlist(each.name, stored)
    return f"{each.label} is now {each.in_words(stored)}."


def _inputs(form: forms.BaseForm) -> Iterator[_Input]:
    for bound in form.visible_fields():
        field, label = bound.field, capfirst(str(bound.label))
        if field.disabled:
            continue
        initial = field.prepare_value(bound.initial)
        widget: Any = field.widget
        if hasattr(widget, "widgets_names"):
            parts = zip(widget.widgets_names, widget.widgets, widget.decompress(initial), strict=True)
            yield from (_Input(bound.html_name + suffix, label, part, value) for suffix, part, value in parts)
        else:
            # The admin wraps the widget of a relation, to put links beside it.
            yield _Input(bound.html_name, label, getattr(widget, "widget", widget), initial)


def _read(fingerprints: str) -> tuple[dict[str, list[str]], list[Any]]:
    try:
        seen, others = json.loads(fingerprints)
        return {name: list(marks) for name, marks in seen.items()}, list(others)
    except (ValueError, TypeError, AttributeError, RecursionError):
        raise BadRequest("The form is damaged. Open it again.") from None


def _filled(values: list[Any]) -> list[str]:
    """Browsers send each line break as CR LF."""
    texts = (str(value) for value in values if value not in (None, ""))
    return [text.replace("\r\n", "\n").replace("\r", "\n") for text in texts]


def _mark(value: str) -> str:
    return sha256(value.encode(errors="backslashreplace")).hexdigest()[:16]


def _marks(values: list[str]) -> list[str]:
    return sorted(map(_mark, values))


def _quoted(texts: list[str]) -> str:
    return ", ".join(f"'{Truncator(text[:400]).chars(200)}'" for text in texts) or "empty"
