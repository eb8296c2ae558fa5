from typing import Literal

from pydantic import Field

from executions.activities.contract import Done, Failed, Outcome, StepContext
from executions.activities.files.file_scripts import run_file_script
from executions.activities.remote import RemoteActivity, require_value
from executions.connectors.paths import PlainPath
from workflows.definition.catalog import catalog
from workflows.definition.config import NodeConfig


@catalog.register
class FileHash(RemoteActivity):
    """Computes a file's hash, and fails if it is not the expected one."""

    name = "fileHash"
    icon = "fingerprint-pattern"
    outputs = {
        "hash": "The hash in upper-case hex; the same as the output.",
        "algorithm": "The algorithm, in upper case.",
        "match": "Whether it is the expected one; null without `expected`.",
    }
    output_types = {"match": "boolean"}
    path_keys = ("path",)

    class Config(NodeConfig):
        path: PlainPath = Field(description="The file. Wildcards, `..` and links are refused.")
        algorithm: Literal["SHA256", "MD5", "SHA1", "SHA384", "SHA512"] = Field(
            default="SHA256", description="The hash function."
        )
        expected: str = Field(
            default="", description="A hash in hex, in any case. A mismatch fails the step."
        )

    def reads_only(self, config: Config) -> bool:
        return True

    def run_on_target(self, config: Config, step: StepContext) -> Outcome:
        require_value(step, "expected")
        arguments = {"Path": config.path, "Algorithm": config.algorithm}
        paths = {"path": config.path}
        found = run_file_script(step, "file_hash.ps1", arguments=arguments, paths=paths, reads_only=True)[
            "Hash"
        ]
        expected = config.expected.strip()
        matches = found == expected.upper()
        params = {"hash": found, "algorithm": config.algorithm, "match": matches if expected else None}
        if expected and not matches:
            error = f"Hash mismatch: the {config.algorithm} of {config.path} is {found}, not {expected}."
            return Failed(error, output=found, params=params)
        return Done(found, params)
