"""Samba as a domain controller, and what a test can do to its accounts."""

import re
import socket
import subprocess
from itertools import count

from tests.support.engine import wait_until
from tests.support.wsman.certificates import Certificates

_KERBEROS_PORT, _LDAPS_PORT = 88, 636
_AES_ONLY = 24

# Over TCP, since a busy machine would make the client repeat a datagram, and so a bad password.
_KRB5_CONF = """
[libdefaults]
    dns_lookup_kdc = false
    dns_canonicalize_hostname = false
    rdns = false
    udp_preference_limit = 1
    {more}
[realms]
    {realm} = {{
        kdc = 127.0.0.1:{port}
    }}
"""


class DomainController:
    """It takes the standard ports on 127.0.0.1. LDAP needs TLS, with `ca_pem`, at `hostname`."""

    realm = "CORP.TEST"
    dns_name = "corp.test"
    netbios_name = "CORP"
    base_dn = "DC=corp,DC=test"
    hostname = "dc1.corp.test"
    password = "Correct hörse 1"
    """Of Administrator, and of every account that `add_user` makes."""
    lockout_threshold = 3

    def __init__(self, folder):
        self._folder = folder
        self._config = folder / "etc/smb.conf"
        self._database = folder / "private/sam.ldb"
        self._numbers = count(1)
        self.environment = {
            "KRB5_CONFIG": self.client_config(),
            "KRB5_KTNAME": str(folder / "services.keytab"),
            "KRB5CCNAME": str(folder / "tickets"),
            "KRB5RCACHEDIR": str(folder),
        }
        """For a process that is a Kerberos client, or one of the services of `add_computer`."""

    def __enter__(self):
        self._provision()
        self.tool(
            "domain", "passwordsettings", "set", f"--account-lockout-threshold={self.lockout_threshold}"
        )
        log = self._folder / "samba.log"
        # It ends when its stdin closes, so even `kill -9` here leaves nothing behind.
        with log.open("w") as output:
            self._process = subprocess.Popen(
                ["samba", "--interactive", "--model=single", f"--configfile={self._config}"],
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
            )

        def is_up():
            assert self._process.poll() is None, log.read_text()
            return _listens(_KERBEROS_PORT) and _listens(_LDAPS_PORT)

        wait_until(is_up, what="the domain controller")
        return self

    def __exit__(self, *exception):
        self._process.terminate()
        self._process.communicate()

    def tool(self, *arguments):
        """Runs samba-tool on the directory, and returns what it prints."""
        return _run("samba-tool", *arguments, f"--configfile={self._config}", f"--URL={self._database}")

    def add_user(self, *options):
        """Returns the new account's name. The options are those of `samba-tool user add`."""
        name = f"user{next(self._numbers)}"
        self.tool("user", "add", name, self.password, *options)
        return name

    def add_computer(self, name):
        """Returns its host name. The key of its HTTP service, which WinRM uses, goes into the keytab."""
        hostname = f"{name}.{self.dns_name}"
        self.tool("computer", "add", name, f"--service-principal-name=HTTP/{hostname}")
        self.tool("user", "setpassword", f"{name}$", f"--newpassword={self.password}")
        self.set_attributes(f"CN={name},CN=Computers", {"msDS-SupportedEncryptionTypes": _AES_ONLY})
        export = ("domain", "exportkeytab", self.environment["KRB5_KTNAME"], f"--principal=HTTP/{hostname}")
        _run("samba-tool", *export, f"--configfile={self._config}")
        return hostname

    def set_attributes(self, place, values):
        """`place` is a distinguished name without the domain's part."""
        changes = "".join(f"replace: {name}\n{name}: {value}\n-\n" for name, value in values.items())
        ldif = f"dn: {place},{self.base_dn}\nchangetype: modify\n{changes}"
        _run("ldbmodify", f"--configfile={self._config}", f"--url={self._database}", input=ldif)

    def bad_password_count(self, user):
        shown = self.tool("user", "show", user, "--attributes=badPwdCount")
        return int(re.search(r"badPwdCount: (\d+)", shown)[1])

    def client_config(self, *more, port=_KERBEROS_PORT):
        """The path of a new krb5.conf, with these lines among its defaults."""
        path = self._folder / f"krb5-{next(self._numbers)}.conf"
        path.write_text(_KRB5_CONF.format(realm=self.realm, port=port, more="\n".join(more)))
        return str(path)

    def _provision(self):
        folder = self._folder
        self.ca_pem = Certificates([self.hostname, "localhost", "127.0.0.1"], folder).ca_pem
        (certificate := folder / "listener.pem").chmod(0o600)
        (empty := folder / "empty.conf").touch()
        options = {
            "interfaces": "127.0.0.1",
            "bind interfaces only": "yes",
            "server services": "ldap, kdc",
            "pid directory": folder,
            "ncalrpc dir": folder / "ncalrpc",
            "winbindd socket directory": folder / "winbindd",
            "log file": folder / "samba.log",
            "tls certfile": certificate,
            "tls keyfile": certificate,
            "tls cafile": "",
        }
        _run(
            *("samba-tool", "domain", "provision", f"--targetdir={folder}", f"--configfile={empty}"),
            *(f"--realm={self.realm}", f"--domain={self.netbios_name}", f"--adminpass={self.password}"),
            *("--server-role=dc", "--dns-backend=NONE", "--host-name=dc1", "--host-ip=127.0.0.1"),
            *(f"--option={name}={value}" for name, value in options.items()),
        )
        with self._config.open("a") as config:
            config.writelines(["[global]\n", *(f"{name} = {value}\n" for name, value in options.items())])


def _run(*command, input=""):
    ended = subprocess.run(command, input=input, capture_output=True, text=True)
    assert ended.returncode == 0, ended.stdout + ended.stderr
    return ended.stdout


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
