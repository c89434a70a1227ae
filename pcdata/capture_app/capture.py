"""`capture` and `verify --live`: serve the page until Ctrl-C."""

import socket
import tempfile
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from threadpoolctl import threadpool_limits

from pcdata.capture_app.certificate import fingerprint, own_addresses, self_signed
from pcdata.capture_app.checking import Checking
from pcdata.capture_app.server import Task, application
from pcdata.capture_app.shoot import Shoot
from pcdata.lab.issuing.card_files import restore_references
from pcdata.lab.opening import open_dataset
from pcdata.model.base import Frozen
from pcdata.model.errors import PcdataError
from pcdata.model.progress import Progress, silent
from pcdata.token_guard import TokenGuard, listen, opened_in_browser, served

USUAL_PORT = 5152
_LOOPBACK = "127.0.0.1"


class RunningPage(Frozen):
    url: str
    """With the token of this run, without which nobody is let in."""
    fingerprint: str | None
    """The SHA-256 of the certificate; null without HTTPS."""
    addresses: list[str]
    """This computer's, of which one may be given as `host`."""


class Captured(Frozen):
    frames: int
    """The frames and stills that were stored."""
    views: int
    """The good, new views of cards in them."""


def capture(
    name: str | Path,
    *,
    port: int | None = None,
    host: str | None = None,
    certificate: str | Path | None = None,
    key: str | Path | None = None,
    device: str | None = None,
    browser: bool = True,
    progress: Progress = silent,
    on_ready: Callable[[RunningPage], None] = lambda running: print(running.url),
) -> Captured:
    """Serve the page with which phones and webcams capture cards, and block until Ctrl-C.

    Args:
        name: The dataset's folder.
        port: By default 5152, or else any that is free.
        host: An address of this computer, to be served with HTTPS. By default only a browser on
            this computer is served.
        certificate: A PEM file for `host`. By default one is made for this run.
        key: The certificate's key, if it is in another file.
        device: The device that the page starts with.
        browser: Without `host`, open the page in the web browser.
        progress: Hears of the start-up.
        on_ready: Called once the page can be opened. By default it prints the address.

    Example:
        >>> pcdata.capture("lab", host="192.168.1.20").views
    """
    with (
        open_dataset(name, "indexed", progress=progress) as store,
        closing(Shoot(store, device)) as shoot,
    ):
        restore_references(store, None, progress)
        _serve(shoot, port, host, certificate, key, browser, on_ready)
    return Captured(frames=shoot.frames, views=shoot.views)


def verify_live(
    verifier: str | Path,
    *,
    port: int | None = None,
    host: str | None = None,
    certificate: str | Path | None = None,
    key: str | Path | None = None,
    browser: bool = True,
    on_ready: Callable[[RunningPage], None] = lambda running: print(running.url),
) -> None:
    """Serve a page that verifies the card before the camera, until Ctrl-C. It stores nothing.

    Args:
        verifier: The issuer's `print/verifier.json`.
        port, host, certificate, key, browser, on_ready: As for `capture`.

    Example:
        >>> pcdata.verify_live("lab/print/verifier.json")
    """
    _serve(Checking(verifier), port, host, certificate, key, browser, on_ready)


def _serve(
    task: Task,
    port: int | None,
    host: str | None,
    certificate: str | Path | None,
    key: str | Path | None,
    browser: bool,
    on_ready: Callable[[RunningPage], None],
) -> None:
    if (certificate and not host) or (key and not certificate):
        raise PcdataError("--key goes with --certificate, and that with --host. Give them too.")
    addresses, tls = own_addresses(), None
    with ExitStack() as started:
        listener = started.enter_context(_listen(host or _LOOPBACK, port, addresses))
        bound, port = listener.getsockname()[:2]
        # Every interface has no one address to print.
        shown = [*addresses, _LOOPBACK][0] if bound in ("0.0.0.0", "::") else host or _LOOPBACK
        if certificate:
            tls = Path(certificate), Path(key or certificate)
        elif host:
            private = started.enter_context(tempfile.TemporaryDirectory(prefix="pcdata-"))
            tls = self_signed(shown, Path(private))
        app = TokenGuard(application(task))
        place = f"[{shown}]:{port}" if ":" in shown else f"{shown}:{port}"
        running = RunningPage(
            url=f"{'https' if tls else 'http'}://{place}/{app.query}",
            fingerprint=fingerprint(*tls) if tls else None,
            addresses=addresses,
        )
        started.enter_context(threadpool_limits(1))  # on small matrices, more threads only spin
        server = started.enter_context(served(app, listener, tls))
        with suppress(KeyboardInterrupt):
            on_ready(running)
            if browser and not host:
                started.enter_context(opened_in_browser(running.url))
            while server.is_alive():
                server.join(0.2)  # an endless wait is deaf to Ctrl-C on Windows


def _listen(host: str, port: int | None, addresses: list[str]) -> socket.socket:
    try:
        listen(host, None, 0).close()
    except (OSError, UnicodeError, TypeError):
        fix = f"Use {' or '.join(addresses)}" if addresses else "Connect it to the phone's network"
        if host.count(":") == 1:
            fix = "Give the address alone, and any port with --port"
        raise PcdataError(f"{host} is not an address of this computer. {fix}.") from None
    return listen(host, port, USUAL_PORT)
