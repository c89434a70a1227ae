"""FiftyOne's own web application, served from this process on loopback."""

import asyncio
import logging
import os
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from pcdata.fiftyone_app.database import LOOPBACK
from pcdata.fiftyone_app.internals import web_app
from pcdata.fiftyone_app.mirror import Mirror
from pcdata.fiftyone_app.previews import make_previews, preview_folder
from pcdata.fiftyone_app.saved_views import CAPTURES, REVIEW, tabs
from pcdata.store.personal_data import Derived
from pcdata.store.store import Store
from pcdata.token_guard import TokenGuard, served

_LOCAL_NAMES = (LOOPBACK, "localhost")
# The App would fetch fonts from a third party.
_ONLY_FROM_HERE = b"default-src 'self' data: blob: 'unsafe-inline' 'unsafe-eval'"
_PREVIEWS_AT_ONCE = 2
_MOST_SAMPLES_COUNTED = 5000  # past this, the sidebar counts values only on request


class _Gate:
    """In front of FiftyOne, which answers any site and serves any file that it is asked for."""

    def __init__(self, app: ASGIApp, mirror: Mirror) -> None:
        self._app, self._mirror = app, mirror
        self._previews = preview_folder(mirror.folder), Derived.PRINTED.within(mirror.folder)
        store = Store(mirror.folder)
        self._pictures = store.root if store.is_release else store.crops, *self._previews
        self._decoding = asyncio.Semaphore(_PREVIEWS_AT_ONCE)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send) if scope["type"] == "lifespan" else None
        request, began = Request(scope), datetime.now(UTC) - timedelta(seconds=1)
        if not _is_from_the_app(request):
            refusal = PlainTextResponse(f"Open the App at {LOOPBACK} or localhost.", 403)
            return await refusal(scope, receive, send)
        if request.url.path == "/media":
            path = Path(os.path.normpath(request.query_params.get("filepath", "")))
            if not any(map(path.is_relative_to, self._pictures)):
                return await PlainTextResponse("Not found", 404)(scope, receive, send)
            await self._make_preview(path)

        async def answer(message: Message) -> None:
            if message["type"] == "http.response.start":
                if request.url.path == "/tag" or request.method == "PATCH":
                    await run_in_threadpool(self._mirror.save_marks, began)
                message["headers"] = [*message["headers"], *_headers(request.url.path)]
            await send(message)

        await self._app(scope, receive, answer)

    async def _make_preview(self, path: Path) -> None:
        if path.parent in self._previews and not path.exists():
            async with self._decoding:
                await run_in_threadpool(make_previews, self._mirror.folder, [path])


@contextmanager
def serving(
    mirror: Mirror, listener: socket.socket, *, review: bool = False
) -> Iterator[tuple[str, threading.Thread]]:
    """Answer on this socket until the block ends. Yields the App's address, and its thread."""
    logging.getLogger("asyncio").setLevel(logging.ERROR)  # it warns of each ping to a closed page
    port, dataset = listener.getsockname()[1], mirror.dataset
    has_selfies = mirror.collection.find_one({"role": "selfie"})
    view = dataset.load_saved_view(CAPTURES) if has_selfies else dataset
    is_large = len(dataset) > _MOST_SAMPLES_COUNTED
    app = TokenGuard(_Gate(web_app(view, tabs(), port, counts_on_request=is_large), mirror))
    query = app.query + (f"&workspace={REVIEW}" if review else "")
    with served(app, listener) as thread:
        yield f"http://{LOOPBACK}:{port}/datasets/{dataset.name}{query}", thread


def _is_from_the_app(request: Request) -> bool:
    """Not from another site's page, which the curator's browser would otherwise let in."""
    host = request.headers.get("host", "")
    if host.partition(":")[0] not in _LOCAL_NAMES:
        return False
    is_embedded = request.headers.get("sec-fetch-site") in ("cross-site", "same-site")
    is_embedded &= request.headers.get("sec-fetch-dest") != "document"
    return not is_embedded and request.headers.get("origin") in (None, f"http://{host}")


def _headers(path: str) -> list[tuple[bytes, bytes]]:
    """In a browser's cache, pictures would outlast a withdrawal, and our scripts an upgrade."""
    fresh = [(b"cache-control", b"no-store")] if path.startswith(("/media", "/plugins")) else []
    return [(b"content-security-policy", _ONLY_FROM_HERE), *fresh]
