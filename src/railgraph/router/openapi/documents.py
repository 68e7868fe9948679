"""Gets a document from a path, a URL or a mapping, and finds what its `$ref`s point to."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote, urljoin, urlsplit
from urllib.request import url2pathname

from railgraph.core.errors import ConfigError
from railgraph.router.openapi.parsing import parse
from railgraph.router.openapi.values import Node, UnsupportedError, as_node

Source = str | os.PathLike[str] | Mapping[str, Any]
Fetch = Callable[[str], tuple[bytes, str]]
"""Gives what is at a URL, and the URL at which it was found."""

MOST_BYTES = 100_000_000
_MOST_FILES = 5_000
_MOST_URLS = 100
_LONGEST_CHAIN = 64


def is_url(source: object) -> bool:
    return isinstance(source, str) and source.lower().startswith(("http://", "https://"))


def without_secrets(url: str) -> str:
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


class Document:
    """A private copy of a document. Each `$ref` in it, or in its other files, is made absolute."""

    def __init__(self, source: Source, fetch: Fetch, remote_refs: bool) -> None:
        self._fetch, self._remote_refs = fetch, remote_refs
        self._bytes = 0
        self._anchors: dict[str, str] = {}
        if isinstance(source, Mapping):
            tree, self.location = _copied(source), ""
        elif isinstance(source, str | os.PathLike):
            tree, self.location = self._read(os.fspath(source))
        else:
            kind = type(source).__name__
            raise ConfigError(f"give the document's path, its URL or a dict, and not a `{kind}`")
        self.root = _checked(tree)
        self.is_3_0 = str(self.root["openapi"]).split(".")[1:2] in ([], ["0"])
        self._trees: dict[str, Any] = {"": self.root}
        self._link(self.root, "", self.location)

    def at(self, ref: str) -> Any:
        """What a `$ref` points to, which may be another."""
        file, _, pointer = self._anchors.get(ref, ref).partition("#")
        node = self._tree(file)
        pointer = unquote(pointer)
        for token in pointer.removeprefix("/").split("/") if pointer else ():
            key = token.replace("~1", "/").replace("~0", "~")
            if isinstance(node, dict) and key not in node:
                node = self.follow(node)
            try:
                node = node[int(key) if isinstance(node, list) else key]
            except (LookupError, TypeError, ValueError):
                raise UnsupportedError(f"the `$ref` {_shown(ref)} leads nowhere") from None
        return node

    def follow(self, value: object) -> Node:
        """A path item, operation, parameter, body or response, with what stands by its `$ref`."""
        node = as_node(value)
        for _ in range(_LONGEST_CHAIN):
            if not isinstance(ref := node.get("$ref"), str):
                return node
            node = as_node(self.at(ref)) | {k: v for k, v in node.items() if k != "$ref"}
        raise UnsupportedError(f"the `$ref` {_shown(str(ref))} leads back to itself")

    def _tree(self, file: str) -> Any:
        if file not in self._trees:
            try:
                self._trees[file] = self._other(file)
            except (ConfigError, RecursionError) as error:
                problem = f"the `$ref` to {_shown(file)} is not followed: {error}"
                self._trees[file] = UnsupportedError(problem)
        if isinstance(tree := self._trees[file], UnsupportedError):
            raise UnsupportedError(*tree.args)
        return tree

    def _other(self, file: str) -> Any:
        if not self._remote_refs:
            raise ConfigError("it is another document; pass remote_refs=True to read it")
        if len(self._trees) > _MOST_FILES or self._bytes > MOST_BYTES:
            raise ConfigError(f"the limit is {_MOST_FILES:,} documents and {MOST_BYTES:,} bytes")
        if is_url(file) and sum(map(is_url, self._trees)) >= _MOST_URLS:
            raise ConfigError(f"the limit is {_MOST_URLS} URLs; bundle the document")
        if not is_url(file) and not file.startswith("file:"):
            raise ConfigError("only a document that is a local file may name local files")
        tree, location = self._read(file if is_url(file) else url2pathname(urlsplit(file).path))
        self._link(tree, file, location)
        return tree

    def _read(self, where: str) -> tuple[Any, str]:
        if is_url(where):
            data, location = self._fetch(where)
        elif "\n" in where or where.lstrip().startswith("{"):
            raise ConfigError("give the document's path, its URL or a dict, and not its text")
        else:
            try:
                path = Path(where).expanduser()
                with path.open("rb") as file:
                    data, location = file.read(MOST_BYTES + 1), path.resolve().as_uri()
            except OSError as error:
                raise ConfigError(f"cannot read {where}: {error.strerror}") from None
            if len(data) > MOST_BYTES:
                raise ConfigError(f"{where} is larger than {MOST_BYTES:,} bytes")
        self._bytes += len(data)
        return parse(data, _shown(where)), location

    def _link(self, tree: Any, file: str, location: str) -> None:
        """Spell each kind of reference as a `$ref` that means the same wherever it is read."""

        def visit(node: Any, path: tuple[Any, ...], scope: tuple[Any, ...], defs: Any) -> None:
            if isinstance(node, dict):
                if node.get("$recursiveAnchor") is True or path[:-1] == ("components", "schemas"):
                    scope = path
                if "$defs" in node:
                    defs = path
                if isinstance(anchor := node.get("$anchor", node.get("$dynamicAnchor")), str):
                    self._anchors[f"{file}#{anchor}"] = _pointer(file, path)
                ref = node.get("$ref", node.get("$dynamicRef"))
                if isinstance(node.get("$id"), str):
                    self._anchors[self._absolute(node["$id"], location)] = _pointer(file, path)
                if node.get("$recursiveRef") == "#":
                    node["$ref"] = _pointer(file, scope)
                elif isinstance(ref, str) and ref.startswith("#"):
                    # A schema that was pasted in still points to its own `$defs` as if alone.
                    node["$ref"] = _pointer(file, defs if ref[:8] == "#/$defs/" else ()) + ref[1:]
                elif isinstance(ref, str):
                    node["$ref"] = self._absolute(ref, location)
            for key, held in node.items() if isinstance(node, dict) else enumerate(node):
                if isinstance(held, dict | list):
                    visit(held, (*path, key), scope, defs)

        try:
            visit([] if not isinstance(tree, dict | list) else tree, (), (), ())
        except RecursionError:
            raise ConfigError("the document is nested too deeply") from None

    def _absolute(self, ref: str, base: str) -> str:
        try:
            file, mark, pointer = urljoin(base, ref).partition("#")
        except ValueError:
            return f"malformed:{quote(ref)}"
        if file.startswith("file:") and not base.startswith("file:"):
            return f"local-{file}"
        return f"#{pointer}" if file == self.location else file + mark + pointer


def _pointer(file: str, path: tuple[Any, ...]) -> str:
    tokens = (str(key).replace("~", "~0").replace("/", "~1").replace("%", "%25") for key in path)
    return f"{file}#" + "".join(f"/{token}" for token in tokens)


def _shown(ref: str) -> str:
    return without_secrets(ref) if is_url(ref) else ref


def _copied(source: Mapping[str, Any]) -> Any:
    def plain(value: object) -> object:
        return dict(value) if isinstance(value, Mapping) else str(value)  # a date, from YAML

    try:
        return json.loads(json.dumps(source, default=plain), parse_constant=str)
    except (TypeError, ValueError, RecursionError) as error:
        raise ConfigError(f"the document is not JSON: {error}") from None


def _checked(tree: Any) -> Node:
    root = as_node(tree)
    if "swagger" in root and "openapi" not in root:
        hint = "convert it to OpenAPI 3 first, for example with swagger2openapi"
        raise ConfigError(f"this is a Swagger {root['swagger']} document; {hint}")
    if "openapi" not in root:
        raise ConfigError("this is no OpenAPI document: it has no `openapi` key at its top")
    if str(root["openapi"]).partition(".")[0] != "3":
        raise ConfigError(f"OpenAPI {root['openapi']} is not supported; 3.0 and 3.1 are")
    if not isinstance(root.get("paths") or {}, dict):
        raise ConfigError("the document's `paths` must be a mapping from each path to its item")
    return root
