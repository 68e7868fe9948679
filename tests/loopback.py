"""A server on 127.0.0.1 that speaks the OpenAI and Anthropic protocols, for their real clients.

    with Loopback([Fail(429, retry_after="1"), {"label": "spam"}]) as server:
        graph = compile(pipeline, models=server.openai())    # or .anthropic(), .responses()
        ...
        assert server.requests[0].prompt == "..."

A reply is text, a JSON value, a `Say`, a `Fail`, or a function from the `Request` to one of these.
A list is used in order; a function alone answers every request. For "provider:name" strings, put
`server.env` into the environment. A schema or a transcript that breaks the provider's published
rules gets a 400.
"""

import contextlib
import itertools
import json
import math
import re
import threading
import time
from collections import deque
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEY = "sk-loopback-0123456789abcdef"

_numbers = itertools.count(1)


@dataclass
class Say:
    text: str = ""
    finish: str = "stop"
    """`stop`, `length`, `refusal`, `filter`, or a provider's own word."""
    usage: tuple[int, int] | None = (10, 5)
    cached: tuple[int, int] = (0, 0)
    """Of the input tokens, those read from the prompt cache and those written to it."""
    delay: float = 0
    breaks_off: bool = False
    """End a stream after its text, with no finish reason."""
    calls: tuple = ()
    """Each is a tool's name, its arguments as a dict or as raw text, and perhaps an id."""

    def each_call(self):
        for name, arguments, *given in self.calls:
            text = arguments if isinstance(arguments, str) else json.dumps(arguments)
            yield (*given, f"call_{next(_numbers)}")[0], name, text


def calls(*asked, **options):
    return Say(calls=asked, **options)


@dataclass
class Fail:
    status: int
    message: str = "failed"
    code: str | None = None
    retry_after: str | None = None
    headers: dict = field(default_factory=dict)


class Quota:
    """A provider's limit a minute, enforced in three ways at once.

    They are a sliding minute, a token bucket that holds `burst` seconds, and, if `by_second`, a
    sixtieth of the limit in each second of the clock.
    """

    def __init__(self, per_minute, burst=1.0, by_second=False):
        self._limit, self._by_second = per_minute, by_second
        self._depth = self._level = per_minute / 60 * burst
        self._taken, self._filled = deque(), -math.inf
        self._lock = threading.Lock()

    def admits(self, amount, now):
        with self._lock:
            now = max(now, self._filled)
            while self._taken and self._taken[0][0] <= now - 60:
                self._taken.popleft()
            self._level = min(self._depth, self._level + (now - self._filled) * self._limit / 60)
            self._filled = now
            minute = amount + sum(size for _, size in self._taken)
            second = amount + sum(size for at, size in self._taken if at // 1 == now // 1)
            if amount > self._level + 1e-9 or minute > self._limit:
                return False
            if self._by_second and second > self._limit / 60:
                return False
            self._level -= amount
            self._taken.append((now, amount))
            return True


@dataclass
class Request:
    api: str
    body: dict
    time: float = field(default_factory=time.monotonic)

    @property
    def messages(self):
        """Each turn as a role and its text."""
        turns = self.body.get("messages") or self.body["input"]
        return [(turn["role"], _text(turn["content"])) for turn in turns if "role" in turn]

    @property
    def tools(self):
        """The schema of each tool's arguments, by its name."""
        offered = (tool.get("function", tool) for tool in self.body.get("tools", ()))
        return {one["name"]: one.get("parameters", one.get("input_schema")) for one in offered}

    @property
    def results(self):
        return [text for kind, _, text in tool_turns(self) if kind == "result"]

    @property
    def prompt(self):
        return self.messages[-1][1]

    @property
    def marked(self):
        """The text of each block that is marked for the prompt cache."""
        system = self.body.get("system") or ()
        turns = self.body.get("messages") or self.body["input"]
        blocks = [*system, *(block for turn in turns for block in turn.get("content") or ())]
        return [
            block.get("text") or _text(block.get("content"))
            for block in blocks
            if isinstance(block, dict) and block.keys() & _MARKS
        ]

    @property
    def format(self):
        if self.api == "openai":
            return self.body.get("response_format", {}).get("json_schema", {})
        holder = "text" if self.api == "responses" else "output_config"
        return self.body.get(holder, {}).get("format", {})

    @property
    def schema(self):
        return self.format.get("schema")


class Loopback:
    def __init__(self, replies=()):
        self.requests = []
        self.peak = 0
        """The most requests that were being answered at one time."""
        self._replies = replies if callable(replies) else list(replies)
        self._busy = 0
        self._lock = threading.Lock()
        self._closing = threading.Event()
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.owner = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        self.env = {
            "OPENAI_API_KEY": KEY,
            "OPENAI_BASE_URL": f"{self.url}/v1",
            "OPENAI_API_BASE": f"{self.url}/v1",
            "ANTHROPIC_API_KEY": KEY,
            "ANTHROPIC_BASE_URL": self.url,
            "ANTHROPIC_API_URL": self.url,
        }

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *details):
        self._closing.set()
        self._server.shutdown()
        self._server.server_close()

    def openai(self, **options):
        from langchain_openai import ChatOpenAI

        options = {"model": "gpt-test", "api_key": KEY, **options}
        return ChatOpenAI(base_url=f"{self.url}/v1", **options)

    def responses(self, **options):
        """OpenAI's client on its Responses API."""
        return self.openai(use_responses_api=True, **options)

    def anthropic(self, **options):
        from langchain_anthropic import ChatAnthropic

        options = {"model": "claude-test", "api_key": KEY, "max_tokens": 1024, **options}
        return ChatAnthropic(base_url=self.url, **options)

    def _answer(self, request):
        with self._lock:
            self.requests.append(request)
            if problem := _problem(request):
                return Fail(400, problem)
            if not self._replies:
                return Fail(400, "the loopback server has no reply left")
            reply = self._replies if callable(self._replies) else self._replies.pop(0)
            self._busy += 1
            self.peak = max(self.peak, self._busy)
        try:
            reply = reply(request) if callable(reply) else reply
            if not isinstance(reply, Say | Fail):
                reply = Say(reply if isinstance(reply, str) else json.dumps(reply))
            self._closing.wait(getattr(reply, "delay", 0))
            return reply
        finally:
            with self._lock:
                self._busy -= 1


class _Server(ThreadingHTTPServer):
    request_queue_size = 256


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"  # keeps connections open, as the providers do
    disable_nagle_algorithm = True

    def log_message(self, *details):
        """Keep the test output clean."""

    def handle(self):
        with contextlib.suppress(ConnectionError):  # the client timed out and hung up
            super().handle()

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        endpoint = self.path.partition("?")[0].rpartition("/")[2]
        api = {"completions": "openai", "responses": "responses", "messages": "anthropic"}[endpoint]
        reply = self.server.owner._answer(Request(api, body))
        if isinstance(reply, Fail):
            error = {"type": reply.code or "error", "code": reply.code, "message": reply.message}
            wait = {"Retry-After": reply.retry_after} if reply.retry_after else {}
            text = json.dumps({"type": "error", "error": error})
            return self._send(reply.status, "application/json", text, reply.headers | wait)
        speak = {"openai": _openai, "responses": _responses, "anthropic": _anthropic}[api]
        whole, opening, ending = speak(reply, body)
        if not body.get("stream"):
            return self._send(200, "application/json", json.dumps(whole), {})
        events = opening if reply.breaks_off else opening + ending
        return self._send(200, "text/event-stream", "".join(map(_event, events)), {})

    def _send(self, status, kind, text, headers):
        data = text.encode()
        self.send_response(status)
        for name, value in {"Content-Type": kind, "Content-Length": len(data), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)


def _text(content):
    if isinstance(content, str):
        return content
    return "".join(part.get("text", "") for part in content or ())


def _pieces(text):
    return [text[start : start + 4] for start in range(0, len(text), 4)]


def _event(data):
    if isinstance(data, str):
        return f"data: {data}\n\n"
    name = f"event: {data['type']}\n" if "type" in data else ""
    return f"{name}data: {json.dumps(data)}\n\n"


def _openai(say, body):
    part = "refusal" if say.finish == "refusal" else "content"
    finish = {"refusal": "stop", "filter": "content_filter"}.get(say.finish, say.finish)
    head = {"id": "chatcmpl-1", "created": 1, "model": body["model"]}
    usage = say.usage and {
        "prompt_tokens": say.usage[0],
        "completion_tokens": say.usage[1],
        "total_tokens": sum(say.usage),
        "prompt_tokens_details": {"cached_tokens": say.cached[0]},
    }
    message = {"role": "assistant", "content": None, part: say.text}
    asked = [
        {"id": key, "type": "function", "function": {"name": name, "arguments": text}}
        for key, name, text in say.each_call()
    ]
    if asked:
        message["tool_calls"], finish = asked, "tool_calls" if finish == "stop" else finish
    choice = {"index": 0, "message": message, "finish_reason": finish}
    whole = {**head, "object": "chat.completion", "choices": [choice], "usage": usage}
    head["object"] = "chat.completion.chunk"

    def chunk(delta, reason=None):
        return {**head, "choices": [{"index": 0, "delta": delta, "finish_reason": reason}]}

    opening = [chunk({"role": "assistant"}), *(chunk({part: p}) for p in _pieces(say.text))]
    for index, call in enumerate(asked):
        first = {**call, "index": index, "function": {**call["function"], "arguments": ""}}
        pieces = _pieces(call["function"]["arguments"])
        rest = ({"index": index, "function": {"arguments": piece}} for piece in pieces)
        opening += [chunk({"tool_calls": [one]}) for one in (first, *rest)]
    ending = [chunk({}, finish)]
    if usage and body.get("stream_options", {}).get("include_usage"):
        ending.append({**head, "choices": [], "usage": usage})
    return whole, opening, [*ending, "[DONE]"]


def _responses(say, body):
    refused = say.finish == "refusal"
    reason = {"length": "max_output_tokens", "filter": "content_filter"}.get(say.finish)
    status = "incomplete" if reason else "completed"
    part = {"type": "output_text", "text": say.text, "annotations": []}
    if refused:
        part = {"type": "refusal", "refusal": say.text}
    item = {"type": "message", "id": "msg_1", "role": "assistant", "status": status}
    whole = {
        "id": "resp_1",
        "object": "response",
        "created_at": 1,
        "model": body["model"],
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "status": status,
        "text": body.get("text"),
        "incomplete_details": reason and {"reason": reason},
        "output": [{**item, "content": [part]}],
        "usage": say.usage
        and {
            "input_tokens": say.usage[0],
            "output_tokens": say.usage[1],
            "total_tokens": sum(say.usage),
        },
    }
    at = {"item_id": "msg_1", "output_index": 0, "content_index": 0}
    kind = f"response.{part['type']}"
    started = {**whole, "status": "in_progress", "output": [], "usage": None}
    opening = [
        {"type": "response.created", "response": started},
        {"type": "response.output_item.added", "output_index": 0, "item": {**item, "content": []}},
        *({"type": f"{kind}.delta", **at, "delta": piece} for piece in _pieces(say.text)),
    ]
    ending = [{"type": f"{kind}.done", **at, "refusal" if refused else "text": say.text}]
    for index, (key, name, text) in enumerate(say.each_call(), 1):
        call = {"type": "function_call", "id": f"fc_{key}", "call_id": key, "name": name}
        whole["output"].append({**call, "arguments": text, "status": status})
        added = {"output_index": index, "item": {**call, "arguments": ""}}
        ending.append({"type": "response.output_item.added", **added})
        delta = {"type": "response.function_call_arguments.delta", "item_id": call["id"]}
        ending += [{**delta, "output_index": index, "delta": piece} for piece in _pieces(text)]
    return whole, opening, [*ending, {"type": f"response.{status}", "response": whole}]


def _anthropic(say, body):
    reasons = {
        "stop": "tool_use" if say.calls else "end_turn",
        "length": "max_tokens",
        "filter": "refusal",
    }
    stop = {"stop_reason": reasons.get(say.finish, say.finish), "stop_sequence": None}
    usage = dict(zip(("input_tokens", "output_tokens"), say.usage or (0, 0), strict=True))
    usage["input_tokens"] -= sum(say.cached)
    usage["cache_read_input_tokens"], usage["cache_creation_input_tokens"] = say.cached
    head = {"id": "msg_1", "type": "message", "role": "assistant", "model": body["model"]}
    whole = {**head, **stop, "content": [{"type": "text", "text": say.text}], "usage": usage}
    started = {**head, "content": [], "usage": {**usage, "output_tokens": 1}}
    opening = [
        {"type": "message_start", "message": started},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
        *(
            {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": p}}
            for p in _pieces(say.text)
        ),
    ]
    for index, (key, name, text) in enumerate(say.each_call(), 1):
        block = {"type": "tool_use", "id": key, "name": name, "input": {}}
        with contextlib.suppress(ValueError):  # only a stream can carry arguments that are no JSON
            whole["content"].append({**block, "input": json.loads(text)})
        opening.append({"type": "content_block_stop", "index": index - 1})
        opening.append({"type": "content_block_start", "index": index, "content_block": block})
        deltas = ({"type": "input_json_delta", "partial_json": piece} for piece in _pieces(text))
        opening += [{"type": "content_block_delta", "index": index, "delta": d} for d in deltas]
    ending = [
        {"type": "content_block_stop", "index": len(say.calls)},
        {"type": "message_delta", "delta": stop, "usage": usage},
        {"type": "message_stop"},
    ]
    return whole, opening, ending


def tool_turns(request):
    """The transcript as calls with their names, results with their texts, and other turns."""
    for turn in request.body.get("messages") or request.body["input"]:
        blocks = turn["content"] if isinstance(turn.get("content"), list) else []
        if turn.get("role") == "tool":
            yield "result", turn["tool_call_id"], _text(turn["content"])
        elif turn.get("type") == "function_call_output":
            yield "result", turn["call_id"], turn["output"]
        elif turn.get("type") == "function_call":
            assert isinstance(json.loads(turn["arguments"]), dict)
            yield "call", turn["call_id"], turn["name"]
        elif blocks and blocks[0]["type"] == "tool_result":
            results = (b for b in blocks if b["type"] == "tool_result")
            yield from (("result", b["tool_use_id"], _text(b["content"])) for b in results)
        else:
            yield "turn", None, None
            for call in turn.get("tool_calls", ()):
                assert isinstance(json.loads(call["function"]["arguments"]), dict)
                yield "call", call["id"], call["function"]["name"]
            yield from (("call", b["id"], b["name"]) for b in blocks if b["type"] == "tool_use")


def _transcript_problem(request):
    waiting, seen = set(), set()
    for kind, key, text in [*tool_turns(request), ("turn", None, None)]:
        if kind == "turn" and waiting:
            return f"these calls have no result directly after them: {waiting}"
        if kind == "result" and (key not in waiting or not text):
            return f"the result for {key} is empty, or answers no call"
        if kind == "call" and (key in seen or not all(map(_NAME.fullmatch, (key or "", text)))):
            return f"the id {key!r} is used twice, or it or the name {text!r} is malformed"
        waiting ^= {key} - {None}
        seen.add(key)
    if not all(
        _NAME.fullmatch(name) and s["type"] == "object" for name, s in request.tools.items()
    ):
        return "a tool needs a plain name, and an object for its arguments"
    return "tools is an empty array" if request.body.get("tools") == [] else None


def _problem(request):
    for turn in request.body["messages"] if request.api == "anthropic" else ():
        blocks = (
            turn["content"] if isinstance(turn["content"], list) else [{"text": turn["content"]}]
        )
        if not blocks or not all(block.get("text", "other").strip() for block in blocks):
            return "messages: text content blocks must be non-empty"
    if len(request.marked) > 4:
        return "a maximum of 4 blocks with cache_control may be provided"
    if problem := _transcript_problem(request):
        return problem
    if request.schema is None:
        return None
    if request.api == "anthropic":
        problem = next(anthropic_violations(request.schema), None)
        return problem and f"output_config.format.schema: {problem}"
    if not re.fullmatch(r"[\w-]{1,64}", request.format["name"], re.ASCII):
        return "Invalid 'response_format.json_schema.name'"
    problem = next(openai_violations(request.schema, request.format.get("strict")), None)
    return problem and f"Invalid schema for response_format: {problem}"


_MARKS = {"cache_control", "prompt_cache_breakpoint"}
_NAME = re.compile(r"[\w-]{1,64}", re.ASCII)
_STRUCTURE = {"type", "properties", "required", "additionalProperties", "items", "anyOf", "enum"}
_STRUCTURE |= {"const", "$ref", "$defs", "description", "title", "format", "pattern", "minItems"}
_BOUNDS = {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "maxItems"}
_FORMATS = {"date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"}


def _parts(schema):
    yield schema
    inner = [*schema.get("properties", {}).values(), *schema.get("$defs", {}).values()]
    inner += [*schema.get("anyOf", ()), *([schema["items"]] if "items" in schema else ())]
    for part in inner:
        yield from _parts(part)


def _shared_violations(root, keywords, formats):
    for part in _parts(root):
        yield from (f"'{keyword}' is not permitted" for keyword in part.keys() - keywords)
        if not part.keys() & {"type", "anyOf", "$ref"}:
            yield "a schema must have a 'type' key"
        if part.get("type") == "object" and part.get("additionalProperties") is not False:
            yield "'additionalProperties' is required to be supplied and to be false"
        if part.get("type") == "array" and "items" not in part:
            yield "an array schema is missing 'items'"
        if part.get("format", "date") not in formats:
            yield f"'{part['format']}' is not a valid format"
        if re.search(r"\(\?<?[=!]", part.get("pattern", "")):
            yield "regex lookaround is not supported"
        if "$ref" in part and part["$ref"].rpartition("/")[2] not in root.get("$defs", {}):
            yield f"{part['$ref']} is not defined"


def openai_violations(root, strict=True):
    if root.get("type") != "object":
        yield "the root must be of type 'object'"
    if strict:
        yield from _shared_violations(root, _STRUCTURE | _BOUNDS, _FORMATS)
        for part in _parts(root):
            if set(part.get("properties", ())) != set(part.get("required", ())):
                yield "'required' must include every key in 'properties'"
            if "$ref" in part and len(part) > 1:
                yield "$ref cannot have keywords beside it"


def anthropic_violations(root):
    yield from _shared_violations(root, _STRUCTURE | {"default"}, _FORMATS | {"uri"})
    parts = list(_parts(root))
    if any(part.get("minItems", 0) > 1 for part in parts):
        yield "'minItems' values other than 0 or 1 are not supported"
    if sum("anyOf" in part for part in parts) > 16:
        yield "too many parameters with union types"
    if sum(len(p.get("properties", ())) - len(p.get("required", ())) for p in parts) > 24:
        yield "too many optional parameters"

    def recurs(schema, within):
        names = [part["$ref"].rpartition("/")[2] for part in _parts(schema) if "$ref" in part]
        return any(n in within or recurs(root["$defs"][n], {*within, n}) for n in names)

    if recurs(root, set()):
        yield "recursive schemas are not supported"
