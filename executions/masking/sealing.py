"""Values are stored masked for people and, where that differs, encrypted for the data bus."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress

from executions.masking.named import FieldRedactor, named_secrets
from nodepilot.core.crypto import Undecryptable, seal, unseal
from nodepilot.core.redaction import Redactor
from workflows.definition.parameters import Parameter
from workflows.definition.values import Json, compact, parse, to_text


def seal_with(value: Json, secrets: Iterable[str], **notes: Json) -> str:
    """The secrets travel along, so that they stay masked even if their global changes during the run."""
    return seal(
        {"value": value, "secrets": sorted(secrets), **{k: note for k, note in notes.items() if note}}
    )


def unseal_with(sealed: str, secrets: set[str]) -> Json:
    """Adds the value's secrets to `secrets`."""
    content = unseal(sealed)
    secrets.update(content["secrets"])
    return content["value"]


def protect(values: Mapping[str, Json], redactor: Redactor, reveal: Collection[str] = ()) -> tuple[str, str]:
    """The masked JSON, and the sealed original or an empty string."""
    found: set[str] = set()
    whole = dict(values)
    masked = redactor.mask_json(whole, found)
    return compact(masked), seal_with(whole, found, reveal=list(reveal)) if reveal or masked != whole else ""


def protect_again(masked_json: str, sealed: str, redactor: Redactor) -> tuple[str, str]:
    """What `protect` gave, with more secrets masked."""
    with suppress(Undecryptable):
        content = unseal(sealed) if sealed else {"value": parse(masked_json), "secrets": []}
        both = FieldRedactor(content["secrets"], [redactor])
        masked, sealed_anew = protect(content["value"], both, content.get("reveal", ()))
        return masked, sealed if masked == masked_json else sealed_anew
    return compact(redactor.mask_json(parse(masked_json))), sealed


def recover(masked_json: str, sealed: str, secrets: set[str]) -> dict[str, Json]:
    """The opposite of `protect`."""
    return dict(unseal_with(sealed, secrets) if sealed else parse(masked_json))


def with_revealed(masked_json: str, sealed: str) -> str:
    """Return data as the run's caller gets it."""
    with suppress(Undecryptable):
        content = unseal(sealed) if sealed else {}
        if names := {name.casefold() for name in content.get("reveal", ())}:
            real = {name: value for name, value in content["value"].items() if name.casefold() in names}
            garbled = set(map(Redactor(content["secrets"]).mask, real)) - set(real)
            return compact({k: v for k, v in parse(masked_json).items() if k not in garbled} | real)
    return masked_json


def protect_inputs(
    inputs: Mapping[str, Json], redactor: Redactor, declared: Sequence[Parameter] = ()
) -> tuple[str, str]:
    return protect(inputs, FieldRedactor(secret_inputs(inputs, declared), [redactor]))


def secret_inputs(inputs: Mapping[str, Json], declared: Sequence[Parameter] = ()) -> list[str]:
    """Those of the type `secret` at any length, and whatever in the others is named like a secret."""
    secret = {each.name.casefold() for each in declared if each.type == "secret"}
    typed = [to_text(value) for name, value in inputs.items() if name.casefold() in secret]
    return typed + named_secrets(dict(inputs))
