"""The issuer's signing key."""

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from pcdata.model.errors import PcdataError
from pcdata.store.files import atomic_path
from pcdata.store.store import Store, make_issuer_key


def issuer_key(store: Store) -> Ed25519PrivateKey:
    """Load the key. A dataset of format 1 has none before its first card."""
    if not store.key_path.exists() and not store.cards.keys():
        make_issuer_key(store.key_path)
    try:
        key = serialization.load_pem_private_key(store.key_path.read_bytes(), None)
    except (FileNotFoundError, ValueError) as error:
        raise PcdataError(f"{store.key_path} is damaged or missing. Restore it.") from error
    assert isinstance(key, Ed25519PrivateKey)
    return key


def public_key(store: Store) -> bytes:
    """Kept apart, so that the owner's colleagues can build without reading the private key."""
    path = store.key_path.with_suffix(".pub")
    if not path.exists():
        with atomic_path(path) as scratch:
            scratch.write_text(issuer_key(store).public_key().public_bytes_raw().hex())
    return bytes.fromhex(path.read_text())


def check_key_pair(store: Store) -> None:
    if store.cards.keys() and issuer_key(store).public_key().public_bytes_raw() != public_key(
        store
    ):
        raise PcdataError(f"The keys in {store.key_path.parent} do not match. Restore them.")
