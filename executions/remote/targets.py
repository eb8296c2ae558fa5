"""Which machine and credential a step means."""

import uuid
from dataclasses import dataclass

from django.conf import settings
from django.core.exceptions import ValidationError

from executions.activities.contract import StepContext
from executions.activities.failures import PermanentError
from workflows.definition.data_hosts import before_data
from workflows.definition.problems import shorten
from workflows.models import Credential, Machine
from workflows.models.machine import means_the_server, validate_hostname
from workflows.uses import Use


@dataclass(frozen=True)
class Target:
    machine: Machine
    """Unsaved for a host that is not registered."""
    credential: Credential | None
    """None only for Kerberos, which then uses the worker's own ticket."""

    @property
    def is_registered(self) -> bool:
        return not self.machine._state.adding


def target_of(step: StepContext) -> Target | None:
    """None means the server itself. Fails the step unless the run may work there."""
    if "target" not in step.memo:
        step.memo["target"] = _checked_target(step)
    target: Target | None = step.memo["target"]
    return target


def _checked_target(step: StepContext) -> Target | None:
    if step.node.target and not step.target:
        raise PermanentError("The step's target expanded to nothing.")
    if step.target and step.node.credential_id and not step.credential_id:
        raise PermanentError("The step's credential expanded to nothing.")
    target = step.query(lambda: find_target(step.target, step.credential_id)) if step.target else None
    if target is None:
        step.require_right(Use(None))
        return None
    if target.is_registered:
        step.require_right(Use(target.machine), step.target)
        step.show_target(target.machine.name, target.machine.pk)
    if target.credential:
        step.require_right(Use(target.credential), step.credential_id)
        host = target.machine.hostname
        is_from_data = before_data(step.node.target, step.graph) != step.node.target
        if is_from_data and not (target.is_registered or target.credential.fits_pattern(host)):
            raise PermanentError(target.credential.refusal_of_data_host(host))
    return target


def target_for(machine: Machine, credential: Credential | None) -> Target:
    """Refuses what must not be tried."""
    target = Target(machine, credential or machine.default_credential)
    credential = target.credential
    if settings.NODEPILOT_WINRM_REQUIRE_TLS and not (machine.use_tls and machine.check_certificate):
        raise PermanentError(
            f"The session to '{machine}' is blocked by the TLS policy (NODEPILOT_WINRM_REQUIRE_TLS). "
            "Register the machine with TLS and the certificate check on."
        )
    if credential is None and machine.authentication != Machine.Authentication.KERBEROS:
        raise PermanentError(
            f"There is no credential for '{machine}'. Give the step one, or the machine a default."
        )
    if credential and credential.is_restricted and not credential.machines.filter(pk=machine.pk).exists():
        raise PermanentError(
            f"The credential '{credential}' is tied to other machines, so it is not sent to '{machine}'."
        )
    return target


def find_target(text: str, credential_id: str) -> Target | None:
    """None means the server itself. It checks no rights."""
    machine = _machine(text)
    if means_the_server(machine.hostname, bool(credential_id or machine.default_credential_id)):
        return None
    return target_for(machine, find_credential(credential_id) if credential_id else None)


def _machine(text: str) -> Machine:
    machines = Machine.objects.called(text)
    if len(machines) > 1:
        raise PermanentError(f"Several machines are called '{shorten(text)}'. Target one by its id.")
    if machines:
        return machines[0]
    if _as_id(text):
        raise PermanentError(f"There is no machine with the id {text}.")
    hostname = "localhost" if text == "." else text.strip("[]")
    try:
        validate_hostname(hostname)
    except ValidationError:
        raise PermanentError(f"The target '{shorten(text)}' is neither a machine nor a host name.") from None
    return Machine(name=hostname, hostname=hostname)


def find_credential(text: str) -> Credential:
    credential = Credential.objects.with_id(text)
    if credential is None:
        raise PermanentError(f"There is no credential with the id '{shorten(text)}'.")
    return credential


def _as_id(text: str) -> uuid.UUID | None:
    try:
        return uuid.UUID(text)
    except ValueError:
        return None
