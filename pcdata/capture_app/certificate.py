"""The address and the certificate by which a phone reaches this computer."""

import ssl
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from pathlib import Path
from socket import AF_INET

import psutil
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from pcdata.model.errors import PcdataError


def own_addresses() -> list[str]:
    """List this computer's IPv4 addresses, those that a phone is likeliest to reach first."""
    up = {name for name, stats in psutil.net_if_stats().items() if stats.isup}
    interfaces = [each for name, each in psutil.net_if_addrs().items() if name in up]
    found = [ip_address(a.address) for each in interfaces for a in each if a.family == AF_INET]
    usable = [str(ip) for ip in found if not (ip.is_loopback or ip.is_link_local)]
    return sorted(usable, key=lambda address: not address.startswith("192.168."))


def self_signed(host: str, folder: Path) -> tuple[Path, Path]:
    """Write a certificate for an address or a name, and its key, into a private folder.

    iOS wants the alternative name, the server's usage, SHA-2 and a life of at most 825 days.
    """
    try:
        alternative: x509.GeneralName = x509.IPAddress(ip_address(host))
    except ValueError:
        alternative = x509.DNSName(host)
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, "pcdata")])
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number())
        .not_valid_before(now - timedelta(days=1))  # the phone's clock may be behind
        .not_valid_after(now + timedelta(days=30))
        .add_extension(x509.SubjectAlternativeName([alternative]), critical=False)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .sign(key, hashes.SHA256())
    )
    paths = folder / "certificate.pem", folder / "key.pem"
    paths[0].write_bytes(certificate.public_bytes(Encoding.PEM))
    paths[1].write_bytes(key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
    return paths


def fingerprint(certificate: Path, key: Path) -> str:
    """Check that a server can use the pair, and give the SHA-256 that a browser shows for it."""
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(certificate, key, password=b"")
        first = x509.load_pem_x509_certificates(certificate.read_bytes())[0]
    except (OSError, ValueError) as error:
        raise PcdataError(
            f"{certificate} and {key} cannot be used ({error}). Give a PEM certificate and its "
            "key without a password, or leave both out to have them made."
        ) from error
    return first.fingerprint(hashes.SHA256()).hex(":").upper()
