"""A real HTTP server on loopback, which records each request and answers as it is told."""

import contextlib
import email.parser
import email.policy
import json
import threading
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl


@dataclass
class Received:
    method: str
    target: str
    headers: Message
    body: bytes

    @property
    def path(self):
        return self.target.partition("?")[0]

    @property
    def query(self):
        return self.target.partition("?")[2]

    @property
    def pairs(self):
        return parse_qsl(self.query, keep_blank_values=True)

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def parts(self):
        """The name, file name, media type and content of each part of a multipart body."""
        head = f"Content-Type: {self.headers['content-type']}\r\n\r\n".encode()
        message = email.parser.BytesParser(policy=email.policy.HTTP).parsebytes(head + self.body)
        return [
            (
                part.get_param("name", header="content-disposition"),
                part.get_filename(),
                part["content-type"],
                part.get_payload(decode=True),
            )
            for part in message.iter_parts()
        ]

    def __str__(self):
        return f"{self.method} {self.target}\n{self.headers}{self.body!r}"


@dataclass
class Reply:
    """`body` is bytes, an iterator of chunks, or else JSON. With no status, the server hangs up."""

    body: object = b""
    status: int | None = 200
    media: str | None = "application/json"
    headers: dict = field(default_factory=dict)


def redirect(location, status=302):
    return Reply(status=status, headers={"Location": location})


class Server(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.reset()
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()

    def reset(self):
        self.received, self._replies = [], [Reply(status=204)]

    def answers(self, *replies):
        """Each is a `Reply`, or a function from the request to one. The last one is repeated."""
        self._replies = list(replies)

    @property
    def last(self):
        return self.received[-1]

    def reply_to(self, request):
        self.received.append(request)
        reply = self._replies.pop(0) if len(self._replies) > 1 else self._replies[0]
        return reply(request) if callable(reply) else reply


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with contextlib.suppress(ConnectionError):
            super().handle()

    def log_message(self, *args): ...

    def answer(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        target = self.requestline.split()[1]  # `self.path` has lost a second leading slash
        reply = self.server.reply_to(Received(self.command, target, self.headers, body))
        self.close_connection = reply.status is None or "Content-Length" in reply.headers
        if reply.status is None:
            return
        is_chunked = hasattr(reply.body, "__next__")
        is_raw = is_chunked or isinstance(reply.body, bytes)
        content = reply.body if is_raw else json.dumps(reply.body).encode()
        framing = (
            {"Transfer-Encoding": "chunked"} if is_chunked else {"Content-Length": len(content)}
        )
        self.send_response(reply.status)
        for name, value in (framing | {"Content-Type": reply.media} | reply.headers).items():
            if value is not None:
                self.send_header(name, value)
        self.end_headers()
        if is_chunked:
            for chunk in content:
                self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
            self.wfile.write(b"0\r\n\r\n")
        elif self.command != "HEAD":
            self.wfile.write(content)

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = answer
    do_DELETE = do_OPTIONS = do_TRACE = do_QUERY = answer
