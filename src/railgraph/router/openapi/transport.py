"""Makes one HTTP exchange, within limits on its time, its size and its redirects."""

from __future__ import annotations

import gzip
import io
import threading
import time
import zlib
from dataclasses import dataclass, replace
from http.cookiejar import CookieJar, DefaultCookiePolicy
from urllib.parse import unquote_plus

import httpx

from railgraph.core import waits
from railgraph.core.drivers import DeadlineError
from railgraph.core.errors import ToolError, reason_of
from railgraph.router.openapi.redaction import Redactor
from railgraph.router.openapi.security import Settled
from railgraph.router.openapi.servers import address_of, origin_of, url_of
from railgraph.router.openapi.styles import escaped
from railgraph.router.openapi.values import READS

_MOST_REDIRECTS = 5
_TRANSIENT = (408, 425, 429, 500, 502, 503, 504)
_ERROR_READ, _ERROR_SHOWN = 65_536, 500
_NOT_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout, httpx.ProxyError)


@dataclass(frozen=True, slots=True, repr=False)
class Request:
    method: str
    url: httpx.URL
    headers: dict[str, str]
    cookies: tuple[str, ...] = ()
    content: bytes | None = None
    content_type: str | None = None


@dataclass(frozen=True, slots=True, repr=False)
class Answer:
    status: int
    content_type: str
    content: bytes
    url: httpx.URL

    @property
    def text(self) -> str:
        headers = {b"content-type": self.content_type.encode()}
        return httpx.Response(self.status, headers=headers, content=self.content).text


class Transport:
    """The connections of one source."""

    def __init__(self) -> None:
        self._client: httpx.Client | None = None
        self._lock = threading.Lock()

    def close(self) -> None:
        with self._lock:
            client, self._client = self._client, None
        if client is not None:
            client.close()

    def exchange(
        self, request: Request, settled: Settled, redactor: Redactor, seconds: float, limit: int
    ) -> Answer:
        """The answer of a success. `settled` is added to the request while it keeps its origin."""
        deadline, has_run = time.monotonic() + seconds, False
        title = f"{request.method} {address_of(request.url)}"
        try:
            with redactor.in_logs():
                for _ in range(_MOST_REDIRECTS + 1):
                    response = self._send(request, settled, deadline)
                    try:
                        if not response.has_redirect_location:
                            return _answer(response, redactor, deadline, limit)
                    finally:
                        response.close()
                    has_run |= response.status_code in (302, 303)
                    request, settled = _redirected(request, settled, response, redactor)
            raise ToolError(f"was redirected more than {_MOST_REDIRECTS} times")
        except ToolError as error:
            failure = error
        except (httpx.ReadTimeout, httpx.WriteTimeout):
            failure = None
        except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
            is_sent = not isinstance(error, _NOT_SENT)
            problem = f"{'got no whole answer' if is_sent else 'could not connect'}"
            is_transient = "CERTIFICATE_VERIFY_FAILED" not in str(error)
            problem += f": {reason_of(error)}"
            failure = ToolError(problem, may_have_run=is_sent, is_transient=is_transient)
        # Raised out here, it has no `__context__`: httpx's errors hold the whole request.
        if failure is None:
            raise DeadlineError
        raise ToolError(
            redactor.text(f"{title} {failure}"),
            failure.status,
            may_have_run=failure.may_have_run or has_run,
            is_transient=failure.is_transient,
            retry_after=failure.retry_after,
        )

    def _send(self, request: Request, settled: Settled, deadline: float) -> httpx.Response:
        with self._lock:
            if self._client is None:
                no_cookies = CookieJar(DefaultCookiePolicy(allowed_domains=[]))
                limits = httpx.Limits(max_connections=None, max_keepalive_connections=20)
                self._client = httpx.Client(cookies=no_cookies, limits=limits)
            client = self._client
        if (left := deadline - time.monotonic()) <= 0:
            raise DeadlineError
        return client.send(_built(request, settled, left), stream=True)


def _built(request: Request, settled: Settled, seconds: float) -> httpx.Request:
    headers = httpx.Headers({"User-Agent": "railgraph"}, encoding="utf-8")
    for name, value in request.headers.items():
        headers[name] = value
    cookies, query = list(request.cookies), _pairs(request.url)
    for (place, name), value in settled.items():
        if place == "header":
            headers[name] = value
        elif place == "cookie":
            cookies.append(f"{name}={value}")
        else:
            query = [pair for pair in query if unquote_plus(pair.partition("=")[0]) != name]
            query.append(f"{escaped(name)}={escaped(value)}")
    if cookies:
        headers["Cookie"] = "; ".join(cookies)
    # A configured type may choose among kinds of JSON, but would make a form unreadable.
    if request.content_type and not ("content-type" in headers and "json" in request.content_type):
        headers["Content-Type"] = request.content_type
    headers["Accept-Encoding"] = "gzip"
    return httpx.Request(
        request.method,
        _with_query(request.url, query),
        headers=headers,
        content=request.content,
        extensions={"timeout": httpx.Timeout(min(seconds, 1e6)).as_dict()},
    )


def _redirected(
    request: Request, settled: Settled, response: httpx.Response, redactor: Redactor
) -> tuple[Request, Settled]:
    status = response.status_code
    if (url := url_of(response.next_request and response.next_request.url)) is None:
        raise ToolError("was redirected to something that is no http or https URL", status)
    url = url.copy_with(userinfo=b"")
    hint = "if the API has moved, give its new address as base_url"
    # These may lead to a login page, which would seem to succeed, or to another thing.
    if request.method not in READS and status in (301, 302):
        problem = f"was redirected by a {status} to {address_of(url)}, which no write follows"
        raise ToolError(f"{problem}; check the credentials, or {hint}", status)
    if request.method not in READS and status == 303:  # the write is done
        request = replace(request, method="GET", content=None, content_type=None)
    if origin_of(url) == origin_of(request.url):
        return replace(request, url=url), settled
    url = _with_query(url, [pair for pair in _pairs(url) if redactor.text(pair) == pair])
    path, whole = url.raw_path.decode(), str(url)
    has_secret = redactor.text(path) != path or redactor.name(whole) != whole
    if request.method not in READS or request.content is not None or has_secret:
        problem = f"was redirected to {origin_of(url)}, where no write, body or credential follows"
        raise ToolError(f"{problem}; {hint}", status)
    return Request(request.method, url, {"Accept": request.headers["Accept"]}), {}


def _answer(response: httpx.Response, redactor: Redactor, deadline: float, limit: int) -> Answer:
    status, media = response.status_code, response.headers.get("content-type", "")
    most = limit if response.is_success else _ERROR_READ
    try:
        content = _read(response, deadline, most)
    except (httpx.NetworkError, httpx.ProtocolError, ValueError) as error:
        if response.is_success:
            problem = f"answered {status}, but its body cannot be read: {reason_of(error)}"
            is_cut = not isinstance(error, ValueError)
            raise ToolError(problem, status, may_have_run=True, is_transient=is_cut) from None
        content = b""
    answer = Answer(status, media, content, response.url)
    if not response.is_success:
        # Cut first, it could keep half of a secret.
        piece = " ".join(redactor.text(answer.text)[:_ERROR_SHOWN].split())
        title = f"answered {status} {httpx.codes.get_reason_phrase(status)}".strip()
        raise ToolError(
            f"{title}: {piece}".removesuffix(": "),
            status,
            may_have_run=status in (502, 504),  # a gateway lost the answer
            is_transient=status in _TRANSIENT,
            retry_after=waits.retry_after(response.headers),
        )
    if len(content) > limit:
        problem = f"answered {status}, but with more than the limit of {limit:,} bytes"
        raise ToolError(f"{problem} (max_response)", status, may_have_run=True)
    return answer


def _read(response: httpx.Response, deadline: float, most: int) -> bytes:
    """The body, or more than `most` bytes of it. httpx itself would inflate it without a bound."""
    coding = response.headers.get("content-encoding", "").lower()
    raw = bytearray()
    for chunk in response.iter_raw():
        raw += chunk
        if time.monotonic() > deadline:
            raise DeadlineError
        if len(raw) > most:
            return b"" if coding and not response.is_success else bytes(raw)
    try:
        if raw and coding in ("gzip", "x-gzip"):
            return gzip.GzipFile(fileobj=io.BytesIO(raw)).read(most + 1)
        if raw and coding == "deflate":
            return zlib.decompressobj().decompress(raw, most + 1)
    except (OSError, EOFError, zlib.error):
        raise ValueError(f"it is not valid {coding}") from None
    if raw and (coding in ("br", "zstd", "compress") or "," in coding):
        raise ValueError(f"it is encoded as {coding}, though only gzip was asked for")
    return bytes(raw)


def _pairs(url: httpx.URL) -> list[str]:
    return [pair for pair in url.query.decode().split("&") if pair]


def _with_query(url: httpx.URL, pairs: list[str]) -> httpx.URL:
    return url.copy_with(query="&".join(pairs).encode() or None)
