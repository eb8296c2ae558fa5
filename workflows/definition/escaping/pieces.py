"""What all escapers share."""

from collections.abc import Callable, Iterator, Sequence

from workflows.definition.problems import shorten
from workflows.definition.templates import Placeholder, TemplateError

Pieces = Sequence[str | Placeholder]


def text_of(piece: str | Placeholder) -> str:
    return piece if isinstance(piece, str) else piece.text


def values_in(pieces: Pieces) -> Iterator[Placeholder]:
    """The values that need escaping, which are those without `| raw`."""
    return (piece for piece in pieces if isinstance(piece, Placeholder) and not piece.is_raw)


def filled(pieces: Pieces, escape: Callable[[Placeholder, str], str]) -> str:
    """The whole text. `escape` gets each value that needs it, and the text before that value."""
    text = ""
    for piece in pieces:
        text += text_of(piece) if isinstance(piece, str) or piece.is_raw else escape(piece, text)
    return text


def ends_in_escape(text: str) -> bool:
    """Whether it ends in a backslash that would act on what follows."""
    return (len(text) - len(text.rstrip("\\"))) % 2 == 1


def refusal(value: Placeholder, why: str) -> TemplateError:
    """It never quotes the value, which may be a secret."""
    return TemplateError(f"The value of {shorten(value.written, 200)} {why}.")


def encodable(value: Placeholder, charset: str = "utf-8") -> str:
    """The value's text, if the charset can carry it."""
    text = value.text
    try:
        text.encode(charset)
    except UnicodeEncodeError as error:
        raise refusal(value, cannot_carry(text[error.start], charset.upper())) from None
    return text


def cannot_carry(character: str, carrier: str) -> str:
    return f"holds the character U+{ord(character):04X}, which {carrier} cannot carry"
