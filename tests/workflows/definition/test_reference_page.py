from typing import Literal

from pydantic import Field

from workflows.definition.config import NodeConfig, Settings
from workflows.definition.reference_page import reference_page
from workflows.definition.values import Json


class Topping(Settings):
    grams: int = Field(default=5, ge=1, le=1000, description="How much.")


class Bake:
    """Bakes."""

    name, category, scope = "bake", "action", "local"
    outputs, output_types = {"smell": "How it smells.", "done": "If it is."}, {"done": "boolean"}

    class Config(NodeConfig):
        timeout_seconds: float = Field(
            default=60, description=NodeConfig.model_fields["timeout_seconds"].description
        )
        toppings: list[Topping] = Field(default=[], description="On top.")
        days: list[Literal["Mon", "Tue"]] = Field(default=[], description="When.")
        note: Json = Field(default=None, description="Anything.")


class Fry(Bake):
    name = "fry"


def test_a_section_has_its_own_defaults_its_bounds_and_the_keys_of_its_objects():
    bake, fry = reference_page({"bake": Bake, "fry": Fry}).split("### ")[1:]

    assert "| `timeoutSeconds` | number | `60` |" in bake
    assert "| `days` | array of `Mon`, `Tue` |" in bake
    assert "| `note` | any JSON |" in bake
    assert "Each of `toppings` has these keys:" in bake
    assert "| `grams` | integer, 1 to 1,000 | `5` | How much. |" in bake
    assert "| `smell` | text | How it smells. |\n| `done` | boolean | If it is. |" in bake
    assert "`onError`" not in bake
    assert "Each of `toppings` has the same keys as in [bake](#bake)." in fry
