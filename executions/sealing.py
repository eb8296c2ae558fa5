"""Values are stored masked for people and, where that differs, encrypted for the data bus."""

from collections.abc import Iterable, Mapping

from nodepilot.core.crypto import seal, unseal
from nodepilot.core.redaction import Redactor
from workflows.definition.secret_names import is_secret_name
from workflows.definition.values import Json, compact, parse

_SHORTEST_SECRET_INPUT = 6


def seal_with(value: Json, secrets: Iterable[str]) -> str:
    """The secrets travel along, so that they stay masked even if their global changes during the run."""
    return seal({"value": value, "secrets": sorted(secrets)})


def unseal_with(sealed: str, secrets: set[str]) -> Json:
    """Adds the value's secrets to `secrets`."""
    content = unseal(sealed)
    secrets.update(content["secrets"])
    return content["value"]


def protect(values: Mapping[str, Json], redactor: Redactor) -> tuple[str, str]:
    """The masked JSON, and the sealed original or an empty string."""
    found: set[str] = set()
    masked = redactor.mask_json(dict(values), found)
    return compact(masked), seal_with(dict(values), found) if found else ""


def recover(masked_json: str, sealed: str, secrets: set[str]) -> dict[str, Json]:
    """The opposite of `protect`."""
    return dict(unseal_with(sealed, secrets) if sealed else parse(masked_json))


def protect_inputs(inputs: Mapping[str, Json], redactor: Redactor) -> tuple[str, str]:
    return protect(inputs, redactor.including(secret_inputs(inputs)))


def secret_inputs(inputs: Mapping[str, Json]) -> list[str]:
    """An input that is named like a secret is treated as one."""
    texts = (value for name, value in inputs.items() if isinstance(value, str) and is_secret_name(name))
    return [text for text in texts if len(text) >= _SHORTEST_SECRET_INPUT]
