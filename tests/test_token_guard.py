import asyncio
import sys
from pathlib import Path
from unittest.mock import patch
from urllib.parse import urlsplit
from urllib.request import url2pathname

import pytest
from starlette.responses import PlainTextResponse

from pcdata.token_guard import TokenGuard, opened_in_browser


def ask(guard, query="", cookie="", kind="http", port=5151):
    """The first message of the answer."""
    sent = []

    async def send(message):
        sent.append(message)

    scope = {"type": kind, "server": ("127.0.0.1", port), "query_string": query[1:].encode()}
    asyncio.run(guard(scope | {"headers": [(b"cookie", cookie.encode())]}, None, send))
    return sent[0]


def cookie_of(answer):
    return dict(answer["headers"])[b"set-cookie"].decode().partition(";")[0]


@pytest.fixture
def guard():
    return TokenGuard(PlainTextResponse("faces"))


def test_the_address_lets_in_and_then_its_cookie_does(guard):
    first = ask(guard, guard.query)
    assert first["status"] == ask(guard, cookie=cookie_of(first))["status"] == 200
    assert b"HttpOnly" in dict(first["headers"])[b"set-cookie"]


@pytest.mark.parametrize("query", ["", "?token=", "?token=wrong", "?token=%C3%A9%FF"])
def test_nothing_else_is_let_in(guard, query):
    assert ask(guard, query)["status"] == 403
    assert ask(guard, cookie=f"pcdata-5151={query[7:]}")["status"] == 403
    assert ask(guard, query, kind="websocket")["type"] == "websocket.close"


def test_each_run_has_its_own_token_and_each_port_its_own_cookie(guard):
    earlier = TokenGuard(PlainTextResponse("faces"))
    stale = cookie_of(ask(earlier, earlier.query))
    assert ask(guard, earlier.query, stale)["status"] == 403
    assert ask(guard, guard.query, stale)["status"] == 200
    beside = cookie_of(ask(guard, guard.query, port=5152))
    assert beside.partition("=")[0] != stale.partition("=")[0]


def test_the_browser_is_given_a_private_page_and_not_the_token(tmp_path):
    url = "http://127.0.0.1:5151/?token=secret"
    with patch("webbrowser.open") as browser, opened_in_browser(url, tmp_path):
        (given,) = browser.call_args.args
        page = Path(url2pathname(urlsplit(given).path))
        assert "secret" not in given and url in page.read_text()
        assert sys.platform == "win32" or page.parent.stat().st_mode & 0o077 == 0
    assert not page.exists()
