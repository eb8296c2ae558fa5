"""Makes references follow an edit, and says where they cannot."""

import copy
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

from workflows.definition.edits.gates import opened_gates
from workflows.definition.edits.index import Declared, Index, Loops, Subject, cases_of, inputs_of
from workflows.definition.mentions import Mention
from workflows.definition.picks import Path, value_at
from workflows.definition.problems import shorten
from workflows.definition.values import Json, to_text

_Renames = dict[Declared, str]
_Respelled = Mapping[Mention, str]

_READS = {
    "step": "reads the step '{}'",
    "input": "reads the input '{}'",
    "param": "reads the param '{}'",
    "variable": "reads ${}",
    "case": "asks for the case '{}'",
}


@dataclass(frozen=True)
class Followed:
    definition: Json
    surprises: list[str]
    """What the edit changes beyond what it shows, and validation does not refuse."""


def follow(before: Json, after: Json) -> Followed:
    """For an edit that renames, removes or inserts something. Raises BrokenDefinition."""
    old, new = Index(before), Index(after)
    renames = dict(_renames(old, new))
    respelled = {
        mention: name
        for subject, reader in new.readers.items()
        for mention in reader.mentions
        if renames and (name := _new_name(mention, subject, old, new, renames))
    }
    definition = _written(after, respelled)
    final = Index(definition) if respelled else new
    surprises = [*_changed_meanings(old, new, final, renames, respelled), *opened_gates(before, after)]
    return Followed(definition, list(dict.fromkeys(surprises)))


def follow_copies(before: Json, after: Json, names: Mapping[str, str]) -> Followed:
    """The new nodes and edges are copies, in which these ids and aliases were replaced by free ones."""
    old, new = Index(before), Index(after)
    folded = {name.casefold(): free for name, free in names.items()}
    respelled = {
        mention: free
        for subject, reader in new.readers.items()
        if subject not in old.readers
        for mention in reader.mentions
        if mention.kind == "step"
        and (free := names.get(mention.name) or folded.get(mention.name.casefold()))
        and new.graphs[subject.loops].knows(free)
    }
    surprises = [
        f"{new.title(subject)} {_reads(mention)}, and cannot be made to read its copy."
        for subject, reader in new.readers.items()
        for mention in reader.mentions
        if mention in respelled and mention.spell(respelled[mention]) is None
    ]
    return Followed(_written(after, respelled), list(dict.fromkeys(surprises)))


def _renames(old: Index, new: Index) -> Iterator[tuple[Declared, str]]:
    for subject, reader in new.readers.items():
        if subject.kind != "node" or subject not in old.readers:
            continue
        was, node, loops = old.readers[subject].node, reader.node, subject.loops
        if was.alias != node.alias:
            yield Declared("step", loops, node.id), node.alias or node.id
        owner = "" if node.is_trigger else node.id
        for former, name in _replaced(inputs_of(was), inputs_of(node)):
            yield Declared("input", loops, owner, former), name
        for former, name in _replaced(cases_of(was), cases_of(node)):
            yield Declared("case", loops, node.id, former), name


def _replaced(before: list[str], after: list[str]) -> Iterable[tuple[str, str]]:
    """Moving, adding and removing rename nothing."""
    pairs = zip(before, after, strict=True) if len(before) == len(after) else ()
    kept = set(after)
    return [(former, name) for former, name in pairs if former not in kept]


def _new_name(mention: Mention, subject: Subject, old: Index, new: Index, renames: _Renames) -> str | None:
    place = subject.loops, new.readers[subject].node.id
    meant = old.meaning(mention, *place)
    names = {renames[each] for each in meant if each in renames}
    # It may read the step by its id, or an input that a second trigger still declares.
    if len(names) != 1 or not mention.name or meant == new.meaning(mention, *place):
        return None
    return names.pop()


def _written(definition: Json, respelled: _Respelled) -> Json:
    changes: dict[tuple[Path, bool], dict[tuple[int, int], str]] = defaultdict(dict)
    for mention, name in respelled.items():
        if (spelled := mention.spell(name)) is not None:
            changes[mention.path, mention.is_in_key][mention.span] = spelled
    result = copy.deepcopy(definition)
    # A key is changed after all that lies below it.
    for path, is_in_key in sorted(changes, key=lambda place: (place[1], -len(place[0]))):
        holder, key = value_at(result, path[:-1]), path[-1]
        text = _spliced(to_text(key if is_in_key else holder[key]), changes[path, is_in_key])
        if not is_in_key:
            holder[key] = text
        elif text not in holder:
            entries = [(text if name == key else name, value) for name, value in holder.items()]
            holder.clear()
            holder.update(entries)
    return result


def _spliced(text: str, changes: Mapping[tuple[int, int], str]) -> str:
    pieces, done = [], 0
    for (start, end), spelled in sorted(changes.items()):
        if start >= done:
            pieces += [text[done:start], spelled]
            done = end
    return "".join(pieces) + text[done:]


def _changed_meanings(
    old: Index, new: Index, final: Index, renames: _Renames, respelled: _Respelled
) -> Iterator[str]:
    """The result is read again, so that a name which does not work in its place is noticed."""
    for subject, reader in new.readers.items():
        place: tuple[Loops, str] = subject.loops, reader.node.id
        written = {(each.kind, each.name.casefold()) for each in final.readers[subject].mentions}
        for mention in reader.mentions:
            if not (meant := old.meaning(mention, *place)):
                continue
            name = respelled.get(mention, mention.name)
            is_written = (mention.kind, name.casefold()) in written
            if name != mention.name and (mention.spell(name) is None or not is_written):
                yield f"{new.title(subject)} {_reads(mention)}, and cannot be made to read '{shorten(name)}'."
                continue
            step = _step_now(mention, place, old, renames, final)
            means = final.meaning(replace(mention, name=name, step=step), *place)
            expected = {_renamed(each, renames) for each in meant} if mention in respelled else meant
            is_gone = step and not final.graphs[subject.loops].knows(step)
            # Validation refuses to publish the reader of a step that is gone.
            is_refused = is_gone or (mention.kind == "step" and mention.is_validated and not means)
            if means != expected and not is_refused:
                fate = "now means something else" if means else "is no longer there"
                yield f"{new.title(subject)} {_reads(mention)}, which {fate}."
    yield from _merged(old, renames)


def _step_now(mention: Mention, place: tuple[Loops, str], old: Index, renames: _Renames, final: Index) -> str:
    """The name by which a param or case now names its step."""
    if not mention.step or final.graphs[place[0]].knows(mention.step):
        return mention.step
    meant = old.meaning(Mention("step", mention.step), *place)
    return next((renames[each] for each in meant if each in renames), mention.step)


def _renamed(declared: Declared, renames: _Renames) -> Declared:
    is_renamed = declared.kind != "step" and declared in renames
    return declared._replace(name=renames[declared]) if is_renamed else declared


def _merged(old: Index, renames: _Renames) -> Iterator[str]:
    """A name that was taken already has the readers of both."""
    for declared, name in renames.items():
        graph = old.graphs[declared.loops]
        owners = [node] if (node := graph.node(declared.node)) else graph.manual_triggers
        names_of = cases_of if declared.kind == "case" else inputs_of
        taken = {each for owner in owners for each in names_of(owner)}
        if declared.kind != "step" and name in taken and declared._replace(name=name) not in renames:
            yield (
                f"There is another {declared.kind} called '{shorten(name)}', "
                f"and what read '{shorten(declared.name)}' now reads that one too."
            )


def _reads(mention: Mention) -> str:
    return _READS[mention.kind].format(shorten(mention.name)) if mention.name else "asks for a case's name"
