"""Follows a page of the manual as a reader does, block by block."""

import contextlib
import json
import linecache
import os
import re
import shlex
import subprocess
import sys
import types
from dataclasses import dataclass
from pathlib import Path

import pytest

from railgraph.cli.app import app

ROOT = Path(__file__).parents[1]
PAGES = {page.name: page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}

INSTALLS = "it installs from the network; .ci/run installs the built wheel"
OWN_SERVER = "it takes a fixed port; the tests start that server on a free one"
NOT_RUN = {
    "python3 -m venv .venv && . .venv/bin/activate": "the tests have their environment",
    'pip install ".[local]"': INSTALLS,
    'pip install ".[local]" pytest': INSTALLS,
    "make demo": "it installs, and then runs what test_demo.py does",
    "make test": "it is these tests",
    'initdb -D pgdata && pg_ctl -D pgdata -l pg.log -o "-k /tmp" start': OWN_SERVER,
    "createdb -h localhost runs": OWN_SERVER,
    "temporal server start-dev --db-filename temporal.db": OWN_SERVER,
    "FORWARD_SEED=2 FORWARD_BODIES=2500 pytest -s tests/forward/test_generated.py": (
        "it takes ten minutes; that file runs with 300 bodies"
    ),
}

_FENCED = re.compile(r"^( *)```(.*)\n((?s:.*?))^\1```", re.MULTILINE)
_COMMAND = re.compile(r".*<<'END'\n(?s:.*?)\nEND|.+")
_COMMENT = re.compile(r"\s+# .*")
_VARYING = re.compile(r"[\d.]+ ?m?s\b|\b[\da-f]{8,}\b|\d+ (tokens|in|out)\b")


@dataclass
class Block:
    language: str
    text: str
    line: int

    @property
    def file(self):
        """The name that its first line gives it, if any."""
        named = re.match(r"# ([\w/-]+\.\w+)\n", self.text)
        return named and Path(named[1])


def blocks(name, language=None):
    text = PAGES[name].read_text(encoding="utf-8")
    found = (Block(m[2], m[3], text.count("\n", 0, m.start(3))) for m in _FENCED.finditer(text))
    return [block for block in found if language in (None, block.language)]


def commands(block):
    """Each command of a shell block, with the exit status that its comment gives, or else 0."""
    for line in _COMMAND.findall(block.text.replace("\\\n", " ")):
        status = re.search(r"# exits with (\d+)", line)
        yield _COMMENT.sub("", line), int(status[1]) if status else 0


class Reader(contextlib.ExitStack):
    """Works in the current folder.

    | A block | Is |
    |---|---|
    | whose first line is `# NAME.EXT` | saved under that name |
    | `python` | run, with the names of those before it |
    | `diff` | applied to the file that was saved last and has its old lines |
    | `sh`, `console` | run line by line, but for `NOT_RUN` |
    | `text`, `json` | looked for, line by line, in what the block before it printed |

    Any other is an error, so no sample goes unchecked.
    """

    def __init__(self, monkeypatch, capsys):
        super().__init__()
        self._monkeypatch, self._capsys = monkeypatch, capsys
        self._folder, self._saved, self._printed = Path.cwd(), [], ""
        monkeypatch.syspath_prepend(self._folder)
        monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
        monkeypatch.setitem(sys.modules, "sample", types.ModuleType("sample"))
        self.names = vars(sys.modules["sample"])
        self.callback(self._forget)

    def follow(self, name, but=()):
        for block in blocks(name):
            if block.language in but:
                continue
            if block.file:
                block.file.parent.mkdir(parents=True, exist_ok=True)
                block.file.write_text(block.text, encoding="utf-8")
                self._saved.append(block.file)
            match block.language:
                case "python":
                    self._python(name, block)
                case "diff":
                    self._edit(block.text.splitlines(keepends=True))
                case "sh" | "console":
                    self._printed = "".join(self._command(*one) for one in commands(block))
                case "text":
                    shown, printed = _lines(block.text), _lines(self._printed)
                    assert [line for line in shown if line not in printed] == [], self._printed
                case "json":
                    assert json.dumps(json.loads(block.text)) in self._printed.splitlines()
                case _:
                    assert block.file, f"nothing checks the block at {name}:{block.line}"

    def _python(self, name, block):
        text = "\n" * block.line + block.text  # so that a traceback gives the page's lines
        file = f"<{name}, from line {block.line}>"  # as a notebook keeps a cell
        linecache.cache[file] = (0, None, text.splitlines(keepends=True), file)
        exec(compile(text, file, "exec"), self.names)
        self._printed = self._capsys.readouterr().out
        self._forget()

    def _edit(self, lines):
        old, new = ("".join(one[1:] or one for one in lines if one[0] != sign) for sign in "+-")
        file = next(one for one in reversed(self._saved) if old in one.read_text("utf-8"))
        file.write_text(file.read_text("utf-8").replace(old, new, 1), "utf-8")

    def _command(self, command, status):
        if command in NOT_RUN:
            return ""
        program, *arguments = shlex.split(command)
        if program == "cd":
            self._monkeypatch.chdir(*arguments)
            self._monkeypatch.syspath_prepend(Path.cwd())
            return ""
        if program == "railgraph" and arguments[0] == "ui":
            return self._serve([program, *arguments, "--port", "0"])
        if program == "railgraph" and not re.search(r"[|&<>$]", command):
            # In this process, since each start of Python would take two seconds.
            with pytest.raises(SystemExit) as ending:
                app(arguments, prog_name=program)
            ended, printed = ending.value.code, "".join(self._capsys.readouterr())
            self._forget()
        else:
            done = subprocess.run(["sh", "-ec", command], capture_output=True, text=True)
            ended, printed = done.returncode, done.stdout + done.stderr
        assert ended == status, f"{command}\n{printed}"
        return printed

    def _serve(self, command):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        server = self.enter_context(subprocess.Popen(command, **pipes))
        self.callback(server.kill)
        self.address = server.stdout.readline().strip()
        assert self.address.startswith("http://127.0.0.1:"), server.stderr.read()
        return self.address

    def _forget(self):
        for name, module in list(sys.modules.items()):
            if str(self._folder) in str(getattr(module, "__dict__", {}).get("__file__")):
                del sys.modules[name]


def _lines(text):
    """Less the times, ids and counts of tokens, which vary, and the widths that follow them."""
    lines = (" ".join(_VARYING.sub("_", line).split()) for line in text.splitlines())
    return [line for line in lines if line not in ("", "...")]
