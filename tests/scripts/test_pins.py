"""If one of these fails, run scripts/lock.py."""

import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

CHECKOUT = Path(__file__).parents[2]


def read(name):
    """Anything but a plain requirement, such as an index address or a path, fails here."""
    lines = (CHECKOUT / "requirements" / name).read_text().splitlines()
    return [Requirement(line) for line in lines if line and not line.startswith("#")]


@pytest.mark.parametrize("name", ["runtime", "development"])
def test_the_pins_satisfy_what_is_asked_for(name):
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]
    asked = [*map(Requirement, project["dependencies"]), *read("runtime.in"), *read(f"{name}.in")]
    pins = [(pin.name, str(pin.specifier).removeprefix("==")) for pin in read(f"{name}.txt")]

    unmet = [
        str(wanted)
        for wanted in asked
        if not any(
            name == canonicalize_name(wanted.name) and version in wanted.specifier for name, version in pins
        )
    ]

    assert unmet == []


def test_development_has_the_versions_that_users_get():
    runtime, development = (
        {(pin.name, pin.specifier) for pin in read(name)} for name in ("runtime.txt", "development.txt")
    )

    assert runtime <= development
