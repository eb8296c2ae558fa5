import pytest

from tests.support.wsman.certificates import Certificates


@pytest.fixture(scope="session")
def certificates(tmp_path_factory):
    folder = tmp_path_factory.mktemp("certificates")
    made = Certificates(["127.0.0.1"], folder)
    made.ca_file = folder / "ca.pem"
    made.ca_file.write_text(made.ca_pem)
    return made


@pytest.fixture
def trusted_tls(certificates, settings):
    """A server's context, with a certificate for 127.0.0.1 alone."""
    settings.NODEPILOT_CA_FILE = str(certificates.ca_file)
    return certificates.context
