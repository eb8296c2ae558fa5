"""Whose certificates our TLS clients accept: those of the system's authorities and of NODEPILOT_CA_FILE.

The functions raise OSError if that file cannot be read. None uses `ssl.create_default_context`, whose strict
checks, from Python 3.13 on, refuse many companies' authorities for a missing extension.
"""

import ssl
import sys
from functools import cache
from pathlib import Path
from threading import Lock

from django.conf import settings

# These fetch public roots only when asked to verify, and their stores are not OpenSSL's.
_SYSTEM_VERIFIES = sys.platform in ("win32", "darwin")
_building = Lock()


def context_for_a_connection() -> ssl.SSLContext:
    """It may be shared, so do not change it."""
    if _SYSTEM_VERIFIES:
        # truststore locks a context for a whole handshake, so one silent server would hold up all calls.
        # It loads none of the system's authorities, which makes a new one cheap.
        return new_context()
    # OpenSSL takes longer to load the system's authorities than most calls take.
    with _building:
        return _kept_context(settings.NODEPILOT_CA_FILE)


@cache
def _kept_context(_ca_file: str) -> ssl.SSLContext:
    return new_context()


def new_context() -> ssl.SSLContext:
    context: ssl.SSLContext
    if _SYSTEM_VERIFIES:
        import truststore

        context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    else:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.load_default_certs()
    # Lets an issuing authority be trusted without the root above it.
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    if settings.NODEPILOT_CA_FILE:
        context.load_verify_locations(settings.NODEPILOT_CA_FILE)
    return context


def authorities_as_pem() -> bytes:
    """For a client that can only be given a file."""
    import certifi

    files = [ssl.get_default_verify_paths().cafile or certifi.where(), settings.NODEPILOT_CA_FILE]
    parts = [Path(file).read_bytes() for file in files if file]
    if sys.platform == "win32":
        store = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        store.load_default_certs()
        parts += [ssl.DER_cert_to_PEM_cert(each).encode() for each in store.get_ca_certs(binary_form=True)]
    return b"\n".join(parts)
