"""A paused run asks its questions on a real terminal."""

import contextlib
import fcntl
import os
import pty
import select
import signal
import subprocess
import sys
import termios
from pathlib import Path

import pytest

QUESTIONS = """
from langgraph.types import interrupt
from railgraph import Each, Operator

step = Node("step", fn=abs, outputs=int) | Operator() | Each("numbers")
name = Node("name", fn=lambda numbers: interrupt("Who?"), inputs="numbers")
pipeline = Construct("p", nodes=[step, name])
"""
MENU = "for later? "


class Screen:
    def __init__(self, descriptor, process):
        self._descriptor, self._process, self._read = descriptor, process, 0
        self.shown = b""

    def answer(self, prompt, keys):
        while (found := self.shown.find(prompt.encode(), self._read)) < 0:
            assert self._more(), self.shown
        self._read = found + len(prompt)
        os.write(self._descriptor, keys.encode())

    def end(self):
        while self._more():
            pass
        return self._process.wait(30)

    def _more(self):
        assert select.select([self._descriptor], [], [], 60)[0], self.shown
        with contextlib.suppress(OSError):  # how Linux says that the other end has closed
            self.shown += (more := os.read(self._descriptor, 4096))
            return bool(more)
        return False


def _take_the_terminal():
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    fcntl.ioctl(0, termios.TIOCSCTTY, 0)


@pytest.fixture
def terminal(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    with contextlib.ExitStack() as stack:

        def start(*arguments):
            ours, theirs = pty.openpty()
            stack.callback(os.close, ours)
            process = subprocess.Popen(
                [sys.executable, "-m", "railgraph", *arguments],
                **dict.fromkeys(("stdin", "stdout", "stderr"), theirs),
                start_new_session=True,
                preexec_fn=_take_the_terminal,
            )
            os.close(theirs)
            stack.enter_context(process)
            stack.callback(process.kill)
            return Screen(ours, process)

        yield start


def test_an_edit_is_asked_for_until_it_fits_and_the_run_goes_on(terminal, shop):
    screen = terminal("run", shop, "--input", '{"amount": 20}', "--no-db")
    screen.answer(MENU, "\n")
    screen.answer("Type a, r, e or l.", "e\n")
    screen.answer("The output, as a line of JSON", "{oops\n")
    screen.answer("is not valid JSON", '{"amount": "all"}\n')
    screen.answer("the run still waits", '{"amount": 15}\n')
    screen.answer("[a]pprove the call", "a\n")
    assert screen.end() == 0
    assert Path("refunds").read_text() == "3\n"
    assert rb"a large \x1b[2J amount" in screen.shown
    assert b"\x1b[2J" not in screen.shown


def test_leaving_keeps_the_answers_so_far(terminal, module, cli):
    def left():
        return [one["path"] for one in cli("runs", "r", "--json").json["pending"]]

    screen = terminal("run", module(QUESTIONS), "--input", '{"numbers": [1, 2]}', "--run-id", "r")
    screen.answer(MENU, "l\n")
    screen.answer(MENU, "a\n")
    screen.answer("[e]nter an answer", "\x03")
    assert screen.end() == 3
    assert screen.shown.endswith(b"  railgraph resume flow.py r\r\n")
    assert left() == [["name"], ["step", "[0]"]]

    screen = terminal("resume", "flow.py", "r")
    screen.answer(MENU, "l\n")
    screen.answer(MENU, "e\n")
    screen.answer("The answer, as a line", '"Ada"\n')
    assert screen.end() == 3

    screen = terminal("resume", "flow.py", "r")
    screen.answer(MENU, "r\n")
    screen.answer("Reason", "\x04")
    assert (screen.end(), left()) == (3, [["step", "[0]"]])

    screen = terminal("resume", "flow.py", "r")
    screen.answer(MENU, "r\n")
    screen.answer("Reason", "too odd\n")
    assert screen.end() == 4
    assert b"`step[0]` was rejected: too odd" in screen.shown


def test_json_never_prompts(terminal, shop):
    assert terminal("run", shop, "--input", '{"amount": 20}', "--json").end() == 3
