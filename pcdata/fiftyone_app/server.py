"""FiftyOne's own web application, served from this process on loopback."""

import asyncio
import os
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from hypercorn.asyncio import serve
from hypercorn.config import Config
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from pcdata.fiftyone_app.database import LOOPBACK
from pcdata.fiftyone_app.internals import web_app
from pcdata.fiftyone_app.mirror import Mirror
from pcdata.fiftyone_app.previews import make_preview, preview_folder
from pcdata.store.store import Store
from pcdata.token_guard import TokenGuard

_LOCAL_NAMES = (LOOPBACK, "localhost")
# The App would fetch fonts from a third party.
_ONLY_FROM_HERE = b"default-src 'self' data: blob: 'unsafe-inline' 'unsafe-eval'"
_PREVIEWS_AT_ONCE = 2
_MOST_SAMPLES_COUNTED = 5000  # past this, the sidebar counts values only on request


class _Gate:
    """In front of FiftyOne, which answers any site and serves any file that it is asked for."""

    def __init__(self, app: ASGIApp, mirror: Mirror) -> None:
        self._app, self._mirror = app, mirror
        self._pictures = Store(mirror.folder).crops, preview_folder(mirror.folder)
        self._decoding = asyncio.Semaphore(_PREVIEWS_AT_ONCE)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send) if scope["type"] == "lifespan" else None
        request, began = Request(scope), datetime.now(UTC) - timedelta(seconds=1)
        if not _is_from_the_app(request):
            refusal = PlainTextResponse(f"Open the App at {LOOPBACK} or localhost.", 403)
            return await refusal(scope, receive, send)
        if is_media := request.url.path == "/media":
            path = Path(os.path.normpath(request.query_params.get("filepath", "")))
            if not any(map(path.is_relative_to, self._pictures)):
                return await PlainTextResponse("Not found", 404)(scope, receive, send)
            await self._make_preview(path)

        async def answer(message: Message) -> None:
            if message["type"] == "http.response.start":
                if request.url.path == "/tag" or request.method == "PATCH":
                    await run_in_threadpool(self._mirror.save_marks, began)
                message["headers"] = [*message["headers"], *_headers(is_media)]
            await send(message)

        await self._app(scope, receive, answer)

    async def _make_preview(self, path: Path) -> None:
        if path.parent == preview_folder(self._mirror.folder) and not path.exists():
            async with self._decoding:
                await run_in_threadpool(make_preview, path)


@contextmanager
def serving(mirror: Mirror, listener: socket.socket) -> Iterator[tuple[str, threading.Thread]]:
    """Answer on this socket until the block ends. Yields the App's address, and its thread."""
    port, stop = listener.getsockname()[1], threading.Event()
    is_large = len(mirror.dataset) > _MOST_SAMPLES_COUNTED
    app = TokenGuard(_Gate(web_app(mirror.dataset, port, counts_on_request=is_large), mirror))
    thread = threading.Thread(target=asyncio.run, args=[_serve(app, listener, stop)], daemon=True)
    thread.start()
    try:
        yield f"http://{LOOPBACK}:{port}/datasets/{mirror.dataset.name}{app.query}", thread
    finally:
        stop.set()
        thread.join(timeout=10)


async def _serve(app: Any, listener: socket.socket, stop: threading.Event) -> None:
    async def stopped() -> None:
        while not stop.is_set():
            await asyncio.sleep(0.1)
        # An open page never closes its stream of events, and cutting it is no error.
        asyncio.get_running_loop().set_exception_handler(lambda loop, trouble: None)

    config = Config()
    config.bind = [f"fd://{listener.detach()}"]
    config.loglevel, config.graceful_timeout = "ERROR", 0
    await serve(app, config, shutdown_trigger=stopped)


def _is_from_the_app(request: Request) -> bool:
    """Not from another site's page, which the curator's browser would otherwise let in."""
    host = request.headers.get("host", "")
    if host.partition(":")[0] not in _LOCAL_NAMES:
        return False
    is_embedded = request.headers.get("sec-fetch-site") in ("cross-site", "same-site")
    is_embedded &= request.headers.get("sec-fetch-dest") != "document"
    return not is_embedded and request.headers.get("origin") in (None, f"http://{host}")


def _headers(is_media: bool) -> list[tuple[bytes, bytes]]:
    """Pictures in a browser's cache would outlast a withdrawal."""
    fresh = [(b"cache-control", b"no-store")] if is_media else []
    return [(b"content-security-policy", _ONLY_FROM_HERE), *fresh]
