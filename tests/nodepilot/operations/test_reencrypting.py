import pytest
from cryptography.fernet import Fernet

from executions import verbs
from executions.cluster.inline import driving
from nodepilot.core.crypto import unseal
from nodepilot.operations.keys import reencrypt
from tests.support.definitions import chain, node
from tests.support.engine import finish, publish, set_global, step_reaches, with_types
from tests.support.scripted import Clock, Scripted, act
from workflows.models import Credential
from workflows.resources.credentials.verbs import save_credential

pytestmark = pytest.mark.postgresql

NEW_KEY = Fernet.generate_key().decode()


def test_passwords_globals_and_a_parked_run_survive_a_change_of_key(transactional_db, settings):
    set_global("pw", "global secret", secret=True)
    save_credential(None, Credential(name="c", username="u"), "stored password")
    steps = [
        act("a", text="{{manual.token}}"),
        node("park", "delay", {"seconds": 600}),
        act("b", text="{{a.output}}, {{globals.pw}}"),
    ]
    execution = verbs.start(None, publish(chain(*steps), checked=False), {"token": "secret input"})
    scripted, clock = Scripted(), Clock()
    with driving(with_types(scripted)):
        step_reaches(execution, "park", wake_at__isnull=False)

    settings.NODEPILOT_ENCRYPTION_KEYS = [NEW_KEY, *settings.NODEPILOT_ENCRYPTION_KEYS]
    _, unreadable = reencrypt()
    settings.NODEPILOT_ENCRYPTION_KEYS = [NEW_KEY]

    clock.skip(600)
    with driving(with_types(scripted), clock):
        finish(execution)
    assert not unreadable
    assert scripted.texts("b") == ["secret input, global secret"]
    assert unseal(Credential.objects.get().sealed_password) == "stored password"


def test_a_value_under_a_lost_key_is_reported_and_left_as_it_is(db, settings):
    save_credential(None, Credential(name="c", username="u"), "stored password")
    before = Credential.objects.get().sealed_password
    settings.NODEPILOT_ENCRYPTION_KEYS = [NEW_KEY]

    assert reencrypt() == (0, {"credential": 1})
    assert Credential.objects.get().sealed_password == before
