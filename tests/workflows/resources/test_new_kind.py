from typing import Annotated

from workflows.definition.config import NodeConfig, Settings
from workflows.definition.hints import Pick, When
from workflows.definition.picks import picked_in

APP = "tests.workflows.resources.vaults"


def test_a_model_and_a_declaration_make_a_whole_kind_of_resource(installation):
    installation.environment["DJANGO_SETTINGS_MODULE"] = f"{APP}.settings"
    # The backup is restored into a second file.
    installation.configure(DATABASE_URL="")

    done = installation.command("shell", "-c", f"from {APP}.tour import look_everywhere; look_everywhere()")

    assert "Found everywhere." in done.stdout, done.stderr


def test_a_step_needs_what_its_pick_fields_name_while_they_are_in_use():
    class Source(Settings):
        mode: str = "stored"
        vault_ids: Annotated[list[str], Pick("vault"), When("mode", "stored")] = []

    class Config(NodeConfig):
        sources: list[Source] = []

    sources = [{"vaultIds": [" a ", ""]}, {"mode": "inline", "vaultIds": ["b"]}, None]
    sources.append({"mode": "Stored", "vaultIds": ["c"]})

    assert list(picked_in(Config, {"sources": sources})) == [("vault", "a"), ("vault", "c")]
