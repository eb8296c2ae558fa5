"""The listener, and all that a test can see of it or do to it."""

import errno
import selectors
import socket
import tempfile
import threading
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from tests.support.wsman import soap
from tests.support.wsman.certificates import Certificates
from tests.support.wsman.conversation import Conversation
from tests.support.wsman.logon import Logon
from tests.support.wsman.machine import Machine
from tests.support.wsman.shells import Shells


@dataclass
class _Rule:
    action: str
    effect: object
    skip: int
    times: float


class WsManServer:
    """Each address in `hosts` is a machine with quotas of its own, and all share one port.

    `password`, `environment`, `profile` and the plain attributes may be changed while it runs.
    `profile` is a module that is imported into each step's runspace, where its functions win over cmdlets.
    """

    domain = "LAB"
    username = "operator"
    denied_username = "visitor"
    """Logs on with the same password, and is then denied access."""

    max_shells = 30
    max_envelope_bytes = 150 * 1024
    schemes = ("Negotiate", "Kerberos")
    encrypts_answers = True
    takes_ntlm = True
    """Without it, NTLM is denied like a wrong password, as in a domain that has turned it off."""
    proves_itself = True
    """Whether it answers a Kerberos ticket with a token of its own."""
    ticket_refusal = None
    """A status and a token with which it answers every Kerberos ticket."""
    wire = None
    """Set it to a list to collect every HTTP body, in both directions."""

    def __init__(
        self,
        tls=False,
        password="correct: hörse 'battery'",
        environment=None,
        profile=None,
        hosts=("127.0.0.1",),
        certificate_names=None,
    ):
        assert all(host.startswith("127.") or host == "::1" for host in hosts), "Loopback only."
        self.tls = tls
        self.password = password
        self.environment = dict(environment or {})
        self.profile = profile
        self.hosts = tuple(hosts)
        self.logons = 0
        """The good ones."""
        self.failed_logons = 0
        self.identities = []
        """The protocol and the account of each good logon."""
        self.actions = []
        self.command_lines = []
        self._certificate_names = certificate_names or (*hosts, "localhost")
        self._rules = []
        self._connections = set()
        self._lock = threading.Lock()
        self._closing = threading.Event()

    def __enter__(self):
        with ExitStack() as stack:
            self._folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="wsman-")))
            self._certificates = Certificates(self._certificate_names, self._folder)
            self.ca_pem = self._certificates.ca_pem
            self.bindings = self._certificates.bindings if self.tls else None
            self._machine = Machine(self._folder)
            self._shells = Shells(self, self._machine)
            stack.callback(self._machine.kill_all)
            stack.callback(self.drop_connections)
            listeners = [stack.enter_context(listener) for listener in self._listen()]
            alarm, self._bell = map(stack.enter_context, socket.socketpair())
            self._acceptor = threading.Thread(target=self._accept, args=(listeners, alarm), daemon=True)
            self._acceptor.start()
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *exception):
        if not self._closing.is_set():
            self._closing.set()
            self._bell.send(b"!")
            self._acceptor.join()
            self._stack.close()

    def url(self, host=None):
        host = host or self.hosts[0]
        return f"{'https' if self.tls else 'http'}://{f'[{host}]' if ':' in host else host}:{self.port}/wsman"

    # What happened

    @property
    def open_shells(self):
        return len(self._shells.open)

    @property
    def most_open_shells(self):
        """At one time, over all hosts."""
        return self._shells.most_open

    @property
    def commands_run(self):
        """PowerShell processes started. The taskkill of a stop does not count."""
        return sum(line.startswith("powershell") for line in self.command_lines)

    def live_processes(self):
        """The commands' processes and all that they started, as psutil objects."""
        return self._machine.live_processes()

    def live_process_names(self):
        """A process that ends meanwhile is left out."""
        names = []
        for process in self.live_processes():
            with suppress(psutil.NoSuchProcess):
                names.append(process.name())
        return names

    # What goes wrong. An action is Create, Command, Send, Receive, Signal or Delete. Each rule lets `skip`
    # such requests pass and then takes `times` of them, which may be math.inf.

    def fail(self, action, code, reason="The test asked for this fault.", *, skip=0, times=1):
        """Answer with a fault; `soap` has the codes."""

        def refuse(perform):
            raise soap.Fault(code, reason)

        self.intercept(action, refuse, skip=skip, times=times)

    def drop(self, action, *, performed=False, skip=0, times=1):
        """Close the connection without an answer, before or after doing what was asked."""

        def hang_up(perform):
            if performed:
                with suppress(soap.Fault):
                    perform()
            raise ConnectionAbortedError

        self.intercept(action, hang_up, skip=skip, times=times)

    def hang(self, action, *, skip=0, times=1):
        """Keep the connection open and never answer."""
        self.intercept(action, lambda perform: self.stay_silent(), skip=skip, times=times)

    def stay_silent(self):
        """For an effect: holds its request until the server ends."""
        self._closing.wait()
        raise ConnectionAbortedError

    def intercept(self, action, effect, *, skip=0, times=1):
        """Answer with the body that `effect(perform)` returns. `perform()` gives the usual one."""
        with self._lock:
            self._rules.append(_Rule(action, effect, skip, times))

    def drop_connections(self):
        with self._lock:
            for connection in self._connections:
                with suppress(OSError):
                    socket.socket.shutdown(connection, socket.SHUT_RDWR)

    # What a conversation needs

    def new_logon(self):
        return Logon(self._folder / "accounts", self.bindings)

    def passwords(self):
        users = (self.username, self.denied_username) if self.takes_ntlm else (self.denied_username,)
        forms = ("{}", f"{self.domain}\\{{}}", f"{{}}@{self.domain}")
        return {form.format(user): self.password for user in users for form in forms}

    def count_logon(self, logon):
        with self._lock:
            if logon.user:
                self.logons += 1
                self.identities.append(logon.identity)
            else:
                self.failed_logons += 1

    def overhear(self, body):
        if self.wire is not None:
            self.wire.append(body)

    def perform(self, message, host, user):
        def perform():
            if user == self.denied_username:
                raise soap.Fault(soap.ACCESS_DENIED, "Access is denied.")
            return self._shells.perform(message, host, user)

        self.actions.append(message.action)
        effect = self._effect_for(message.action)
        return effect(perform) if effect else perform()

    def _effect_for(self, action):
        with self._lock:
            for rule in self._rules:
                if rule.action == action and rule.times > 0:
                    if not rule.skip:
                        rule.times -= 1
                        return rule.effect
                    rule.skip -= 1
        return None

    def _listen(self):
        while True:
            listeners, self.port = [], 0
            try:
                for host in self.hosts:
                    family = socket.AF_INET6 if ":" in host else socket.AF_INET
                    listeners.append(socket.create_server((host, self.port), family=family, backlog=256))
                    self.port = listeners[0].getsockname()[1]
            except OSError as error:
                for listener in listeners:
                    listener.close()
                # The first address's port may be taken on another.
                if error.errno != errno.EADDRINUSE:
                    raise
            else:
                return listeners

    def _accept(self, listeners, alarm):
        with selectors.DefaultSelector() as selector:
            for source in (*listeners, alarm):
                selector.register(source, selectors.EVENT_READ)
            while True:
                for key, _ in selector.select():
                    if key.fileobj is alarm:
                        return
                    with suppress(ConnectionError):
                        threading.Thread(
                            target=self._converse, args=key.fileobj.accept(), daemon=True
                        ).start()

    def _converse(self, connection, client):
        with suppress(OSError), ExitStack() as stack:
            stack.enter_context(connection)
            if self.tls:
                secure = self._certificates.context.wrap_socket(connection, server_side=True)
                connection = stack.enter_context(secure)
            with self._lock:
                self._connections.add(connection)
            try:
                Conversation(connection, client, self)
            finally:
                with self._lock:
                    self._connections.remove(connection)
