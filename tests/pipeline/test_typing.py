"""mypy and pyright see the same types in a user's file, and the same mistakes."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

USER = Path(__file__).with_name("typed_user.py")
CHECKERS = {
    "mypy": ["mypy", "--strict", "--disable-error-code=empty-body", "--config-file=", "user.py"],
    "pyright": ["pyright", "--pythonpath", sys.executable, "user.py"],
}


@pytest.mark.parametrize("checker", CHECKERS)
def test_a_checker_reports_the_marked_lines_and_no_others(checker, tmp_path):
    text = USER.read_text()
    (tmp_path / "user.py").write_text(text)
    command = [sys.executable, "-m", *CHECKERS[checker]]
    said = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout

    marked = {n for n, line in enumerate(text.splitlines(), 1) if line.endswith("# wrong")}
    assert marked
    assert {int(n) for n in re.findall(r"user\.py:(\d+)\S* (?:- )?error", said)} == marked, said
