"""What a SCOrch text may hold besides plain text: markers, and calls of functions."""

import re
from dataclasses import dataclass

from workflows.portability.scorch.elements import Unreadable, plain_id

# An encrypted value may be wrapped twice; the outer pair takes the inner one with it.
MARKER = re.compile(
    r"\\`d\.T\.~(?P<kind>Ed|Vb|Ec|De)/(?P<body>(?>(?!\\`d\.T\.~(?P=kind)/).)*+)\\`d\.T\.~(?P=kind)/", re.S
)
ENCRYPTED = ("Ec", "De")

# Each is JSONata with its arguments' kinds: t for text, n for a number. Positions count from 1.
_TRIM = '$replace({0}, /%s/, "")'
_FUNCTIONS = {
    "Field": ("ttn", "$join([$split({0}, {1})[{2} > 0 ? {2} - 1 : 1e9]])"),
    "Upper": ("t", "$uppercase({0})"),
    "Lower": ("t", "$lowercase({0})"),
    "Left": ("tn", "$substring({0}, 0, {1})"),
    "Right": ("tn", "$substring({0}, $max([0, $length({0}) - {1}]))"),
    "Mid": ("tnn", "$substring({0}, $max([0, {1} - 1]), {2})"),
    "Instr": ("tt", "$string($contains({0}, {1}) ? $length($substringBefore({0}, {1})) + 1 : 0)"),
    "Len": ("t", "$string($length({0}))"),
    "Trim": ("t", _TRIM % r"^\s+|\s+$"),
    "LTrim": ("t", _TRIM % r"^\s+"),
    "RTrim": ("t", _TRIM % r"\s+$"),
}
_ARITHMETIC = {"Sum": " + ", "Diff": " - ", "Mult": " * ", "Div": " / "}
_NAMES = "|".join([*_FUNCTIONS, *_ARITHMETIC])
_SPECIAL = re.compile(rf"{MARKER.pattern}|\[(?=(?:{_NAMES})\()", re.S)
_CALL = re.compile(rf"\s*(?P<bracket>\[)?(?P<name>{_NAMES})\(")
_QUOTED = re.compile(rf"""\s*(?P<quote>['"])(?P<text>(?>{MARKER.pattern}|.)*?)(?P=quote)\s*(?=[,)])""", re.S)
_BARE = re.compile(rf"(?P<text>(?>{MARKER.pattern}|[^,()'\"])*+)(?=[,)])", re.S)
_MOST_NESTING = 12


@dataclass(frozen=True)
class Marker:
    kind: str
    """Ed for published data, Vb for a variable, or one of ENCRYPTED."""
    body: str

    @property
    def id(self) -> str:
        return plain_id(self.body.partition(".")[0])

    @property
    def field(self) -> str:
        return self.body.partition(".")[2]


@dataclass(frozen=True)
class Call:
    name: str
    arguments: tuple[tuple["Piece", ...], ...]

    def as_jsonata(self, texts: list[str]) -> str:
        """`texts` are expressions for its arguments. The result is text too."""
        kinds, formula = _FUNCTIONS.get(self.name, ("n" * max(2, len(texts)), ""))
        if len(texts) != len(kinds):
            raise Unreadable(f"{self.name}() takes {len(kinds)} argument(s), and has {len(texts)}")
        values = [text if kind == "t" else _number(text) for kind, text in zip(kinds, texts, strict=True)]
        if not formula:
            return f"$string({_ARITHMETIC[self.name].join(values)})"
        # An argument that the formula repeats is computed once, or nesting would double the text each time.
        if any(formula.count(f"{{{at}}}") > 1 and "(" in value for at, value in enumerate(values)):
            names = [f"$a{at}" for at in range(len(values))]
            return f"(function({', '.join(names)}) {{ {formula.format(*names)} }})({', '.join(values)})"
        return formula.format(*values)


Piece = str | Marker | Call


def pieces_of(text: str, *, calls: bool = True) -> tuple[Piece, ...]:
    pieces: list[Piece] = []
    done = 0
    while found := (_SPECIAL if calls else MARKER).search(text, done):
        pieces.append(text[done : found.start()])
        piece, done = (
            (Marker(found["kind"], found["body"]), found.end())
            if found["kind"]
            else _call(text, found.start(), 1)
        )
        pieces.append(piece)
    pieces.append(text[done:])
    if any(isinstance(piece, str) and "\\`d.T.~" in piece for piece in pieces):
        raise Unreadable("it holds a marker that does not end, or is of an unknown kind")
    return tuple(piece for piece in pieces if piece != "")


def without_ciphertext(text: str) -> str:
    return MARKER.sub(lambda found: "(encrypted)" if found["kind"] in ENCRYPTED else found[0], text)


def _call(text: str, at: int, depth: int) -> tuple[Call, int]:
    head = _CALL.match(text, at)
    assert head
    broken = Unreadable(f"its call of {head['name']}() cannot be read")
    if depth > _MOST_NESTING:
        raise broken
    arguments: list[tuple[Piece, ...]] = []
    at = head.end()
    while True:
        if _CALL.match(text, at):
            inner, at = _call(text, at, depth + 1)
            arguments.append((inner,))
        elif found := _QUOTED.match(text, at) or _BARE.match(text, at):
            is_quoted = "quote" in found.groupdict()
            arguments.append(pieces_of(found["text"] if is_quoted else found["text"].strip(), calls=False))
            at = found.end()
        else:
            raise broken
        closing = r"\)\s*\]" if head["bracket"] else r"\)"
        if not (after := re.compile(rf"\s*(?:(,)|{closing})").match(text, at)):
            raise broken
        at = after.end()
        if not after[1]:
            return Call(head["name"], tuple(arguments)), at


def _number(text: str) -> str:
    written = re.fullmatch(r'"(0|[1-9][0-9]{0,14})"', text)
    return written[1] if written else f'$number($replace($trim({text}), /^(-?)0+(?=\\d)/, "$1"))'
