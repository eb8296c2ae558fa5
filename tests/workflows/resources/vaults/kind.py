from tests.workflows.resources.vaults.models import Vault
from workflows.resources.registry import Kind, register


@register
class Vaults(Kind[Vault]):
    model = Vault
    name = "vault"
    route = "vaults"
