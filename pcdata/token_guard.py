"""Running a local web server, and keeping it to the person who started it."""

import asyncio
import html
import os
import secrets
import socket
import tempfile
import threading
import webbrowser
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from hypercorn.asyncio import serve
from hypercorn.config import Config
from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from pcdata.model.errors import PcdataError

_REFUSAL = "Open the whole address that pcdata printed, with its token. Each run has a new one."


class TokenGuard:
    """ASGI middleware that refuses whatever lacks this run's token.

    The first request has it in its address, which ends in `query`. Later ones have it in a cookie.
    """

    def __init__(self, app: ASGIApp) -> None:
        self._app, self._token = app, secrets.token_urlsafe(24)
        self.query = f"?token={self._token}"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        request = HTTPConnection(scope)
        cookie = f"pcdata-{scope['server'][1]}"  # a browser shares cookies among a host's ports
        if self._is_token(request.cookies.get(cookie)):
            new_cookie = None
        elif self._is_token(request.query_params.get("token")):
            new_cookie = f"{cookie}={self._token}; Path=/; HttpOnly; SameSite=Lax"
            new_cookie += "; Secure" * (scope.get("scheme") == "https")
        else:
            is_http = scope["type"] == "http"
            refusal = PlainTextResponse(_REFUSAL, 403) if is_http else WebSocketClose()
            return await refusal(scope, receive, send)

        async def answer(message: Message) -> None:
            if message["type"] in ("http.response.start", "websocket.accept"):
                message.setdefault("headers", [])
                headers = MutableHeaders(scope=message)
                headers["referrer-policy"] = "same-origin"  # the address holds the token
                if new_cookie:
                    headers.append("set-cookie", new_cookie)
            await send(message)

        await self._app(scope, receive, answer)

    def _is_token(self, given: str | None) -> bool:
        return secrets.compare_digest((given or "").encode(), self._token.encode())


@contextmanager
def opened_in_browser(url: str, folder: Path | None = None) -> Iterator[None]:
    """Open an address that holds a token, by way of a private page in `folder`.

    Any user can read a browser's command line. The page lasts until the block ends.
    """
    with tempfile.TemporaryDirectory(prefix="opening-", dir=folder) as private:
        page = Path(private).resolve() / "open.html"
        page.write_text(f'<meta http-equiv="refresh" content="0;url={html.escape(url)}">')
        webbrowser.open(page.as_uri())
        yield


def listen(host: str, port: int | None, usual_port: int) -> socket.socket:
    """Open a server's socket. With no `port`, the usual one, or else any that is free."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, usual_port if port is None else port), family=family)
    except OSError as error:
        if port is None:
            return socket.create_server((host, 0), family=family)
        cause = os.strerror(error.errno or 0)
        raise PcdataError(f"Port {port} cannot be used ({cause}). Choose another.") from None


@contextmanager
def served(
    app: Any, listener: socket.socket, tls: tuple[Path, Path] | None = None
) -> Iterator[threading.Thread]:
    """Answer on a socket, in a thread, until the block ends. `tls` is a certificate and its key."""
    config, stop = Config(), threading.Event()
    config.bind, config.loglevel = [f"fd://{listener.detach()}"], "ERROR"
    config.graceful_timeout = 0
    if tls:
        config.certfile, config.keyfile = map(str, tls)

    async def stopped() -> None:
        # Browsers cut connections at will, as over a certificate that is not accepted yet.
        asyncio.get_running_loop().set_exception_handler(lambda loop, trouble: None)
        while not stop.is_set():
            await asyncio.sleep(0.1)

    serving = serve(app, config, shutdown_trigger=stopped)
    thread = threading.Thread(target=asyncio.run, args=[serving], daemon=True)
    thread.start()
    try:
        yield thread
    finally:
        stop.set()
        thread.join(timeout=10)
