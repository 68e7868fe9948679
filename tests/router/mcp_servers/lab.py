"""A real MCP server that a test steers through the files of a folder.

Run as `lab.py FOLDER ERA`, it speaks on stdio. The era is "new", "old" (it knows only the
handshake) or "brittle" (it exits at any other first message).
"""

import json
import os
import socket
import sys
import threading
import time
from pathlib import Path

import anyio
import mcp_types as types
import uvicorn
from mcp.server import NotificationOptions, Server
from mcp.server.stdio import stdio_server
from mcp.server.subscriptions import InMemorySubscriptionBus, ListenHandler, ToolsListChanged
from mcp.shared.exceptions import MCPError
from mcp.shared.message import SessionMessage
from starlette.responses import Response


def tool(name, properties=None, **more):
    return {"name": name, "inputSchema": {"type": "object", "properties": properties or {}}} | more


READ = {"readOnlyHint": True}
TOOLS = [
    tool("echo", {"text": {"type": ["string", "null"]}}, description="Say it back"),
    tool("peek", {"text": {"type": "string"}}, annotations=READ),
    tool("reply", {"result": {}, "times": {"type": "integer"}}),
    tool("meet", {"party": {"type": "integer"}}, annotations=READ),
    *map(tool, ["refuse", "hang", "die", "announce", "pid", "leak"]),
]


def until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)


class Lab:
    def __init__(self, folder):
        self.folder = Path(folder)

    def set(self, tools=TOOLS, **settings):
        (draft := self.folder / "draft").write_text(json.dumps({"tools": tools} | settings))
        draft.replace(self.folder / "settings")

    def get(self, name, default=None):
        return json.loads((self.folder / "settings").read_text()).get(name, default)

    def note(self, event):
        with (self.folder / "events").open("a") as events:
            events.write(f"{event}\n")

    def count(self, event):
        events = self.folder / "events"
        return events.read_text().splitlines().count(event) if events.exists() else 0

    def reset(self):
        self.set()
        (self.folder / "events").write_text("")

    def command(self, era="new"):
        return [sys.executable, __file__, str(self.folder), era]


def server_of(lab):
    bus = InMemorySubscriptionBus()

    async def list_tools(context, call_next):
        """As middleware, so that it can send what the SDK would refuse to."""
        if context.method != "tools/list":
            return await call_next(context)
        lab.note("list")
        tools, size = lab.get("tools"), lab.get("page", 4)
        start = int((context.params or {}).get("cursor", 0))
        page = {"tools": tools[start : start + size]}
        if start + size < len(tools) or lab.get("endless"):
            page["nextCursor"] = lab.get("cursor", str(start + size))
        return page | {"resultType": "complete", "ttlMs": 60_000, "cacheScope": "public"}

    async def no_tools(context, params):
        return types.ListToolsResult(tools=[])

    async def call_tool(context, params):
        lab.note(params.name)
        given = params.arguments or {}
        match params.name:
            case "reply":
                result = given["result"]
                if "times" in given:
                    result["content"][0]["text"] *= given["times"]
                return types.CallToolResult.model_validate(result)
            case "refuse":
                raise MCPError(-32602, "no such shelf")
            case "mismatch":
                raise MCPError(types.HEADER_MISMATCH, "send it again")
            case "ask":
                return types.InputRequiredResult(request_state="again")
            case "meet":
                while lab.count("meet") < given["party"]:
                    await anyio.sleep(0.01)
            case "hang":
                try:
                    await anyio.sleep_forever()
                finally:
                    lab.note("cancelled")
            case "die":
                os.write(2, b"out of memory\n")
                os._exit(1)
            case "announce":
                lab.set(lab.get("next", lab.get("tools")))
                await bus.publish(ToolsListChanged())
                await context.session.send_tool_list_changed()
            case "pid":
                given = {"pid": os.getpid(), "cwd": os.getcwd(), "env": sorted(os.environ)}
            case "leak":
                request = context.request
                heard = [dict(request.headers), str(request.url)] if request else dict(os.environ)
                text = types.TextContent(type="text", text=json.dumps(heard))
                return types.CallToolResult(
                    content=[text],
                    structured_content={"heard": heard},
                    is_error=lab.get("fail", False),
                )
        return types.CallToolResult(content=[], structured_content={"got": given})

    server = Server(
        "lab",
        on_list_tools=no_tools,
        on_call_tool=call_tool,
        on_subscriptions_listen=ListenHandler(bus),
    )
    server.middleware.append(list_tools)
    return server


class Web:
    """Serves a lab on loopback, on a thread. `answers` are given in place of the next calls."""

    def __init__(self, lab, era="new", **options):
        self.lab, self.era, self.options = lab, era, options
        self.answers, self.redirect, self.requests, self.port = [], None, 0, 0

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}/mcp"

    def __enter__(self):
        self.app = server_of(self.lab).streamable_http_app(**self.options)
        listener = socket.create_server(("127.0.0.1", self.port))
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.port = listener.getsockname()[1]
        config = uvicorn.Config(
            self.serve, interface="asgi3", log_config=None, timeout_graceful_shutdown=0.05
        )
        self.server = uvicorn.Server(config)
        self.thread = threading.Thread(target=self.server.run, args=([listener],), daemon=True)
        self.thread.start()
        until(lambda: self.server.started)
        return self

    def __exit__(self, *error):
        self.server.should_exit = True
        self.thread.join()

    async def serve(self, scope, receive, send):
        method = dict(scope.get("headers", ())).get(b"mcp-method")
        self.requests += scope["type"] == "http"
        app = self.app
        if self.redirect:
            app = Response(status_code=307, headers={"location": self.redirect})
        elif method == b"server/discover" and self.era == "old":
            app = Response(status_code=400)
        elif self.answers and method == b"tools/call":
            app = self.answers.pop(0)
        await app(scope, receive, send)


async def main(lab, era):
    server = server_of(lab)
    options = server.create_initialization_options(NotificationOptions(tools_changed=True))
    os.write(1, b"a banner, which is no JSON\n")
    os.write(2, b"starting\n")
    inward, known = anyio.create_memory_object_stream()

    async def sift():
        with inward:
            async for item in reading:
                if era == "new" or getattr(item.message, "method", None) != "server/discover":
                    await inward.send(item)
                elif era == "brittle":
                    os._exit(1)
                else:
                    error = types.ErrorData(code=types.METHOD_NOT_FOUND, message="what?")
                    no = types.JSONRPCError(jsonrpc="2.0", id=item.message.id, error=error)
                    await writing.send(SessionMessage(no))

    async with stdio_server() as (reading, writing), anyio.create_task_group() as group:
        group.start_soon(sift)
        await server.run(known, writing, options)


if __name__ == "__main__":
    anyio.run(main, Lab(sys.argv[1]), sys.argv[2])
