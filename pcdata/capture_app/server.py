"""The web application: the page's own files, and the frames that it sends, within limits."""

import asyncio
import errno
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from pcdata.capture_app.replies import Reply, Setup
from pcdata.imaging.decode import still_from_bytes
from pcdata.imaging.frame import Frame
from pcdata.model.errors import PcdataError, UnreadableFile
from pcdata.store.store import Busy

MOST_PHONES = 8
MOST_A_SECOND = 30  # uploads from one phone
MOST_BYTES = {"frame": 10_000_000, "still": 60_000_000}
MOST_PIXELS = {"frame": 4096 * 4096, "still": 110_000_000}
_UPLOAD_S = 120
_GONE_S = 10  # after which a silent phone's place is free

_PAGE = Path(__file__).with_name("page")
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_HEADERS = {
    "content-security-policy": "default-src 'self'; img-src data:; frame-ancestors 'none'",
    "x-content-type-options": "nosniff",
    "cache-control": "no-store",
}


@dataclass(frozen=True)
class Upload:
    content: bytes
    frame: Frame
    is_live: bool
    """False for a picture from the still camera or the gallery."""
    fields: Mapping[str, str]
    """The page's settings, and a still's `name`."""


class Viewer(Protocol):
    """What looks at one phone's frames. It is called from one thread at a time."""

    def look(self, upload: Upload) -> Reply: ...


class Task(Protocol):
    """What the page is for: capturing, or verifying."""

    def setup(self) -> Setup: ...

    def viewer(self) -> Viewer: ...


def application(task: Task) -> Starlette:
    """Make the ASGI application. It has no route to any file but the page's own."""
    phones = _Phones(task)
    files = {path.name: path for path in _PAGE.iterdir() if path.suffix in _TYPES}

    async def page(request: Request) -> Response:
        if not (path := files.get(request.path_params["name"] or "index.html")):
            raise HTTPException(404)
        return Response(path.read_bytes(), 200, _HEADERS, _TYPES[path.suffix])

    async def setup(request: Request) -> Response:
        return _json(await asyncio.to_thread(task.setup))

    async def upload(request: Request) -> Response:
        kind = request.url.path[1:]
        async with phones.turn(request) as viewer:
            content = await _body(request, MOST_BYTES[kind])

            def look() -> Reply:
                frame = still_from_bytes(content, MOST_PIXELS[kind])
                return viewer.look(Upload(content, frame, kind == "frame", request.query_params))

            return _json(await asyncio.to_thread(look))

    routes = [Route(f"/{kind}", upload, methods=["POST"]) for kind in MOST_BYTES]
    routes += [Route("/setup", setup), Route("/{name:path}", page)]
    troubles = (HTTPException, PcdataError, OSError, ClientDisconnect)
    return Starlette(routes=routes, exception_handlers=dict.fromkeys(troubles, _refusal))


@dataclass
class _Phone:
    viewer: Viewer
    is_busy: bool = False
    began: float = field(default_factory=time.monotonic)


class _Phones:
    """Gives each phone one upload at a time, at a limited rate."""

    def __init__(self, task: Task) -> None:
        self._task = task
        self._phones: dict[str, _Phone] = {}

    @asynccontextmanager
    async def turn(self, request: Request) -> AsyncIterator[Viewer]:
        # Another site's page cannot send a header of our own, even where it has the cookie.
        if not (name := request.headers.get("pcdata-phone")):
            raise HTTPException(400, "Send frames from pcdata's own page.")
        now = time.monotonic()
        self._phones = {
            k: p for k, p in self._phones.items() if p.is_busy or now - p.began < _GONE_S
        }
        if name not in self._phones:
            if len(self._phones) >= MOST_PHONES:
                raise HTTPException(429, f"{MOST_PHONES} phones are at work already. Stop one.")
            self._phones[name] = _Phone(self._task.viewer(), began=0)
        phone = self._phones[name]
        if phone.is_busy:
            raise HTTPException(429, "The last picture is still being read.")
        phone.is_busy = True
        try:
            await asyncio.sleep(max(0, phone.began + 1 / MOST_A_SECOND - now))
            phone.began = time.monotonic()
            yield phone.viewer
        finally:
            phone.is_busy = False


async def _body(request: Request, most_bytes: int) -> bytes:
    too_large = HTTPException(413, f"The picture is over {most_bytes // 10**6} MB. Shrink it.")
    if int(request.headers.get("content-length", 0)) > most_bytes:
        raise too_large
    content = bytearray()
    try:
        async with asyncio.timeout(_UPLOAD_S):
            async for chunk in request.stream():
                content += chunk
                if len(content) > most_bytes:
                    raise too_large
    except TimeoutError:
        raise HTTPException(408, "The picture took too long. Move nearer to the Wi-Fi.") from None
    return bytes(content)


async def _refusal(request: Request, error: Exception) -> Response:
    """A sentence with the fix. From status 500 on, and for 408 and 429, the page tries again."""
    match error:
        case HTTPException():
            status, say = error.status_code, error.detail
        case Busy():
            status, say = 503, "Another pcdata command has the dataset. Waiting for it to end."
        case UnreadableFile():
            status, say = 415, f"This picture was not kept. {error}"
        case OSError(errno=errno.ENOSPC | errno.EDQUOT):
            status, say = 507, "The computer's disk is full. Free some space there to go on."
        case OSError():
            status, say = 500, f"The computer cannot save ({error.strerror}). Check its disk."
        case _:
            status, say = 422, str(error)
    return _json(Reply(say=say), status)


def _json(model: Reply | Setup, status: int = 200) -> Response:
    return Response(model.model_dump_json(), status, _HEADERS, "application/json")
