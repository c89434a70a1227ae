"""`capture`, and `verify` with its live page."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pcdata.cli.common import (
    CAPTURE,
    MEASURE,
    Device,
    Json,
    Name,
    counted,
    finish,
    say,
    stop_on_signals,
)
from pcdata.model.errors import PcdataError
from pcdata.model.shell import quoted

if TYPE_CHECKING:
    from pcdata.capture_app.capture import RunningPage

app = typer.Typer()

Port = Annotated[int | None, typer.Option(min=0, max=65535, help="By default 5152, if it is free.")]
Host = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="Serve phones at this address of the computer, by HTTPS."),
]
Certificate = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Your own for --host (PEM); else one is made.")
]
Key = Annotated[Path | None, typer.Option(metavar="FILE", help="The key of --certificate.")]
Browser = Annotated[bool, typer.Option(help="Without --host, open the page in the web browser.")]


@app.command(rich_help_panel=CAPTURE, epilog="Example: pcdata capture lab --host 192.168.1.20")
def capture(
    name: Name,
    port: Port = None,
    host: Host = None,
    certificate: Certificate = None,
    key: Key = None,
    device: Device = None,
    browser: Browser = True,
    as_json: Json = False,
) -> None:
    """Capture cards with phones or a webcam, through a page that keeps the good views."""
    from pcdata.capture_app.capture import capture

    stop_on_signals()
    result = capture(
        name, port=port, host=host, certificate=certificate, key=key, device=device,
        browser=browser, progress=say, on_ready=_announce(as_json),
    )  # fmt: skip
    if not as_json:
        kept = f"Kept {counted(result.views, 'view')} in {counted(result.frames, 'picture')}."
        verb = "build" if result.frames else "status"
        finish(result, as_json, [kept, f"Next: `pcdata {verb} {quoted(name)}`."])


@app.command(
    rich_help_panel=MEASURE,
    epilog="Example: pcdata verify card.jpg --verifier lab/print/verifier.json",
)
def verify(
    verifier: Annotated[Path, typer.Option(metavar="FILE", help="The issuer's verifier.json.")],
    photos: Annotated[
        list[Path] | None, typer.Argument(metavar="PHOTO", help="Photos of one card.")
    ] = None,
    live: Annotated[
        bool, typer.Option("--live", help="Serve a page that verifies with a camera instead.")
    ] = False,
    port: Port = None,
    host: Host = None,
    certificate: Certificate = None,
    key: Key = None,
    browser: Browser = True,
    as_json: Json = False,
) -> None:
    """Check a card's portrait against its own signed code, offline."""
    if live == bool(photos):
        raise PcdataError("Give either photos of a card, or --live to use a camera.")
    if not photos:
        from pcdata.capture_app.capture import verify_live

        stop_on_signals()
        return verify_live(
            verifier, port=port, host=host, certificate=certificate, key=key, browser=browser,
            on_ready=_announce(as_json),
        )  # fmt: skip
    if host or certificate or key or port is not None:
        raise PcdataError("--host, --port, --certificate and --key go with --live. Leave them out.")
    from pcdata.card.verify import verify

    result = verify(photos, verifier)
    lines = [f"{result.verdict}: {result.reason or 'The portrait matches the signed code.'}"]
    if result.score is not None:
        lines.append(
            f"Card {result.card_id} scored {result.score:.2f} on "
            f"{counted(result.frames, 'photo')}, and needs {result.threshold:.2f}."
        )
        if result.score >= result.threshold and result.verdict != "genuine":
            lines.append("But it lacks too much of what sets the signed face apart.")
    finish(result, as_json, lines + ([f"Signed text: {result.text!r}"] if result.text else []))
    if result.verdict != "genuine":
        raise typer.Exit(1)


def _announce(as_json: bool) -> Callable[["RunningPage"], None]:
    def announce(running: "RunningPage") -> None:
        if running.fingerprint:
            lines = [
                *_qr_lines(running.url),
                f"Scan this with a phone on the same network, or open {running.url}",
                "If the browser warns of the certificate, go on only if it has this SHA-256:",
                f"  {running.fingerprint}",
            ]
        else:
            address = next(iter(running.addresses), "ADDRESS")
            lines = [
                f"Open {running.url}",
                f"That serves this computer's webcam. For a phone, add `--host {address}`.",
            ]
        finish(running, as_json, [*lines, "Press Start on the page, and Ctrl-C here when done."])

    return announce


def _qr_lines(text: str) -> list[str]:
    """Two rows of modules to a line, black on white whatever the terminal's own colours."""
    import numpy as np
    import zxingcpp

    code = zxingcpp.create_barcode(text, zxingcpp.BarcodeFormat.QRCode, ec_level="L")
    dark = np.asarray(code.to_image()) < 128
    rows = np.pad(dark, ((0, len(dark) % 2), (0, 0))).astype(int)
    blocks = np.array([*" ▄▀█"])[2 * rows[::2] + rows[1::2]]
    return [typer.style("".join(line), fg=16, bg=231) for line in blocks]
