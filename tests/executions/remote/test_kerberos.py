"""Kerberos, against a real domain controller."""

import shutil
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from spnego.channel_bindings import GssChannelBindings

from executions import verbs
from executions.cluster.inline import driving
from executions.connectors.stopping import Stopped, StopToken
from executions.connectors.transport import Account, Endpoint
from executions.connectors.winrm import outages, tickets
from executions.connectors.winrm.session import WinRmSession
from executions.remote.connection_test import DirectCaller, try_connection
from executions.remote.sessions import logged_on
from executions.remote.targets import target_for
from tests.support.definitions import chain, graph, trigger
from tests.support.domain import domain  # noqa: F401
from tests.support.engine import finish, publish, run
from tests.support.machines import on_target
from tests.support.wsman import WsManServer
from workflows.models import Credential, Machine
from workflows.resources.credentials.verbs import save_credential
from workflows.resources.machines.verbs import save_machine

pytestmark = pytest.mark.full

either_method = pytest.mark.parametrize("method", ["kerberos", "negotiate"])


@pytest.fixture(scope="module")
def corp(domain):  # noqa: F811
    krb5 = pytest.importorskip("krb5", reason="This needs the extra, which `scripts/test.py --all` compiles")
    corp = domain
    corp.web01, corp.user, corp.worker = corp.add_computer("web01"), corp.add_user(), corp.add_user()
    # The worker holds a ticket of its own, which must never stand in for a credential's.
    context = krb5.init_context()
    worker = krb5.parse_name_flags(context, f"{corp.worker}@{corp.realm}".encode())
    options, cache = krb5.get_init_creds_opt_alloc(context), krb5.cc_default(context)
    ticket = krb5.get_init_creds_password(context, worker, options, corp.password.encode())
    krb5.cc_initialize(context, cache, worker)
    krb5.cc_store_cred(context, cache, ticket)
    return corp


@pytest.fixture
def server(corp, request, transactional_db):
    outages.outage_for.cache_clear()
    with WsManServer(getattr(request, "param", False), corp.password, certificate_names=[corp.web01]) as made:
        made.domain, made.username = corp.netbios_name, corp.user
        yield made


@pytest.fixture
def register(corp, server):
    def register(account=f"CORP\\{corp.user}", password=corp.password, method="kerberos", **fields):
        credential = account and Credential(name=account, username=account)
        if credential:
            save_credential(None, credential, password)
        usual = {"name": "target", "hostname": corp.web01, "port": server.port, "use_tls": server.tls}
        machine = Machine(**usual | fields, authentication=method, default_credential=credential)
        machine.ca_certificate = server.ca_pem
        save_machine(None, machine)
        return machine

    return register


@pytest.fixture
def silent_controller(corp, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv("KRB5_CONFIG", corp.client_config(port=silent.getsockname()[1]))
        silent.settimeout(60)
        yield silent


def log_on(machine):
    with logged_on(target_for(machine, None), DirectCaller()):
        pass


def held():
    return Credential.objects.exclude(held_at=None).count()


@either_method
def test_a_step_logs_on_as_the_credentials_account_with_sealed_messages(corp, server, register, method):
    server.wire, server.takes_ntlm = [], False
    register(method=method)

    step = run(chain(on_target("it", "runScript", {"script": f"'{'ü' * 100_000}'.Length"})))["it"]

    assert (step.error, step.output) == ("", "100000")
    assert server.identities == [("kerberos", f"{corp.user}@CORP.TEST")]
    bodies = list(filter(None, server.wire))
    assert len(bodies) > 10
    assert all(body.startswith(b"--Encrypted Boundary") and b"Envelope" not in body for body in bodies)


@either_method
def test_a_wrong_password_on_50_steps_in_any_spelling_is_one_bad_password(corp, server, register, method):
    user = corp.add_user()
    names = [f"CORP\\{user}", f"{user.upper()}@corp.test", f"corp.test\\{user}"]
    names += [user] * (method == "kerberos")
    for number, name in enumerate(names):
        register(name, "a wrong password", method, name=f"m{number}")
    config = {"script": "1", "retry": {"maxAttempts": 3, "initialDelayMs": 0}}
    steps = [on_target(f"s{number}", "runScript", config, f"m{number % len(names)}") for number in range(25)]
    workflow = publish(graph([trigger(), *steps], *(f"start>{step['id']}" for step in steps)))

    with driving(), driving():
        runs = [finish(execution) for execution in [verbs.start(None, workflow) for _ in range(2)]]

    errors = [step.error for each in runs for step in each.steps.values() if step.type == "runScript"]
    assert corp.bad_password_count(user) == 1
    assert (server.logons, server.failed_logons) == (0, 0)
    assert sum("on hold" in error for error in errors) == 50
    assert sum("The password is wrong" in error for error in errors) == 1


@pytest.mark.parametrize("spelling", ["corp\\{}", "corp.test\\{}", "{}@Corp.Test", "{}@corp", "{}"])
def test_every_spelling_is_the_same_account(corp, server, register, spelling):
    log_on(register(spelling.format(corp.user.upper())))

    assert server.identities == [("kerberos", f"{corp.user}@CORP.TEST")]


def test_a_plain_name_is_in_the_default_realm_if_there_is_one(corp, register, monkeypatch):
    monkeypatch.setenv("KRB5_CONFIG", corp.client_config("default_realm = OTHER.TEST"))

    assert "a domain controller for OTHER.TEST" in try_connection(None, register(corp.user)).error


def test_without_a_credential_the_workers_ticket_is_used(corp, server, register, monkeypatch, tmp_path):
    machine = register(None)
    log_on(machine)
    monkeypatch.setenv("KRB5CCNAME", str(tmp_path / "none"))

    assert "gave the worker no ticket" in try_connection(None, machine).error
    assert server.identities == [("kerberos", f"{corp.worker}@CORP.TEST")]


@pytest.mark.parametrize(
    ("attributes", "words"),
    [
        ({"userAccountControl": 514}, "disabled"),
        ({"accountExpires": 130_000_000_000_000_000}, "expired"),
        ({"pwdLastSet": 0}, "must be changed"),
    ],
)
def test_a_refused_account_is_explained_and_held(corp, server, register, attributes, words):
    user = corp.add_user()
    corp.set_attributes(f"CN={user},CN=Users", attributes)

    result = try_connection(None, register(f"CORP\\{user}", method="negotiate"))

    assert words in result.error
    assert (held(), server.logons, server.failed_logons) == (1, 0, 0)


def test_a_locked_account_is_explained(corp, register):
    account = f"CORP\\{corp.add_user()}"
    for number in range(corp.lockout_threshold):
        try_connection(None, register(account, f"wrong password {number}"))

    assert "locked out" in try_connection(None, register(account)).error


@pytest.mark.parametrize(
    ("account", "host", "words"),
    [
        ("CORP\\{}", "alias.corp.test", "knows no service HTTP/alias.corp.test"),
        ("{}@corp.test", "127.0.0.1", "knows no service HTTP/127.0.0.1"),
        ("CORP\\nobody", "web01.corp.test", "has no account nobody@CORP.TEST"),
        ("OTHER\\{}", "web01.corp.test", "a domain controller for OTHER."),
        ("{}@mail.test", "web01.corp.test", "its domain's own DNS name"),
        (".\\{}", "web01.corp.test", "is a local account"),
        ("WEB01\\{}", "web01.corp.test", "is a local account"),
        ("{}", "127.0.0.1", "The domain of the account"),
    ],
)
def test_what_is_no_refusal_is_explained_and_not_held(corp, server, register, account, host, words):
    result = try_connection(None, register(account.format(corp.user), hostname=host))

    assert words in result.error
    assert (held(), server.logons, server.failed_logons) == (0, 0, 0)


def test_an_unreachable_controller_is_retried_and_not_held(corp, register, monkeypatch, closed_port):
    monkeypatch.setenv("KRB5_CONFIG", corp.client_config(port=closed_port))
    register()
    config = {"script": "1", "retry": {"maxAttempts": 2, "initialDelayMs": 0}}

    step = run(chain(on_target("it", "runScript", config)))["it"]

    assert "No domain controller could be reached" in step.error
    assert (step.attempt_count, held()) == (2, 0)


def test_a_stop_ends_the_wait_for_a_controller(corp, server, silent_controller, monkeypatch):
    monkeypatch.setattr(tickets, "FIND_SECONDS", 600)
    endpoint, stop = Endpoint(corp.web01, server.port, False, "kerberos"), StopToken()
    session = WinRmSession(endpoint, Account(corp.user, corp.password), stop)

    with ThreadPoolExecutor(1) as thread, session:
        logon = thread.submit(session.log_on)
        with silent_controller.accept()[0]:
            stop.request()
            assert isinstance(logon.exception(), Stopped)


@pytest.mark.skipif(not shutil.which("faketime"), reason="This needs faketime")
def test_clock_skew_is_explained(corp, server, monkeypatch):
    # Left on, the library would adopt the controller's time.
    monkeypatch.setenv("KRB5_CONFIG", corp.client_config("kdc_timesync = 0"))
    code = f"""if True:
        from executions.connectors.deadline import Deadline
        from executions.connectors.transport import Account
        from executions.connectors.winrm.tickets import ticket_for
        ticket_for(Account({corp.user!r}, {corp.password!r}), {corp.web01!r}, None, Deadline(60))"""

    ended = subprocess.run(
        ["faketime", "--exclude-monotonic", "-f", "+1h", sys.executable, "-c", code],
        capture_output=True,
        text=True,
    )

    assert "KerberosUnusable: The clocks of this server" in ended.stderr
    assert corp.bad_password_count(corp.user) == 0


@pytest.mark.parametrize("server", [True], indirect=True)
def test_over_tls_the_ticket_is_bound_to_the_certificate(server, register):
    machine = register()
    assert try_connection(None, machine).error == ""

    # As behind a proxy that ends TLS. Kerberos would let a ticket without any binding pass.
    server.bindings = GssChannelBindings(application_data=b"tls-server-end-point:another")

    assert "did not complete the Kerberos logon" in try_connection(None, machine).error
    assert (server.logons, held()) == (1, 0)


def test_a_machine_that_does_not_prove_itself_is_sent_nothing(server, register):
    server.proves_itself = False

    assert "did not complete the Kerberos logon" in try_connection(None, register()).error
    assert server.actions == []


@either_method
def test_a_machine_that_forbids_negotiate_takes_kerberos(server, register, method):
    server.schemes = ("Kerberos",)

    log_on(register(method=method))

    assert server.actions == ["Create", "Delete"]


def test_the_default_falls_back_to_ntlm_for_an_alias(corp, server, register):
    log_on(register(method="negotiate", hostname="alias.corp.test"))

    assert server.identities == [("ntlm", f"CORP\\{corp.user}")]


def test_the_default_falls_back_to_ntlm_if_no_controller_answers(
    server, register, silent_controller, monkeypatch
):
    monkeypatch.setattr(tickets, "FIND_SECONDS", 0.2)

    log_on(register(method="negotiate"))

    assert [protocol for protocol, _ in server.identities] == ["ntlm"]


# KRB_AP_ERR_MODIFIED, as when HTTP/host is registered to a web application's account.
WRONG_KEY = bytes.fromhex(
    "605a06092a864886f71201020203007e4b3049a003020105a10302011ea411180f32303236303130313030303030305aa503"
    "020100a603020129a90b1b09434f52502e54455354aa133011a003020101a10a30081b06776562303124"
)


@pytest.mark.parametrize("refusal", [(400, b""), (401, WRONG_KEY), (401, b"no token")])
def test_the_default_falls_back_to_ntlm_if_the_machine_refuses_the_ticket(server, register, refusal):
    server.ticket_refusal = refusal

    log_on(register(method="negotiate"))

    assert [protocol for protocol, _ in server.identities] == ["ntlm"]


def test_with_ntlm_off_a_credential_outlasts_an_outage(corp, server, register, monkeypatch, closed_port):
    server.takes_ntlm = False
    machine = register(method="negotiate")
    log_on(machine)

    with monkeypatch.context() as outage:
        outage.setenv("KRB5_CONFIG", corp.client_config(port=closed_port))
        config = {"script": "1", "retry": {"maxAttempts": 3, "initialDelayMs": 0}}
        step = run(chain(on_target("it", "runScript", config)))["it"]
    log_on(machine)

    assert "No domain controller could be reached" in step.error
    assert (step.attempt_count, server.failed_logons, server.logons, held()) == (3, 1, 2, 0)


def test_a_password_that_the_domain_took_is_not_held_because_ntlm_is_off(server, register):
    server.takes_ntlm = False

    result = try_connection(None, register(method="negotiate", hostname="alias.corp.test"))

    assert "does not take NTLM, and Kerberos failed: The domain knows no service" in result.error
    assert held() == 0
