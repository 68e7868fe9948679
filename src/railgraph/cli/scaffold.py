"""`init`: writes the project in `template/`."""

from __future__ import annotations

import importlib.util
import os
import shlex
from pathlib import Path

from railgraph.cli.status import Status
from railgraph.cli.terminal import Terminal
from railgraph.core.errors import ConfigError
from railgraph.core.names import listed

_TEMPLATE = Path(__file__).with_name("template")
_SUFFIX = ".tmpl"  # keeps tools from taking the files for railgraph's own code and settings

_NEXT = (
    "railgraph check pipeline.py",
    "railgraph run pipeline.py",
    "railgraph run pipeline.py --input @input.json",
)


def scaffold(terminal: Terminal, folder: Path) -> Status:
    files = {
        source.relative_to(_TEMPLATE).with_suffix(""): source
        for source in sorted(_TEMPLATE.rglob(f"*{_SUFFIX}"))
    }
    if taken := [name for name in files if os.path.lexists(folder / name)]:
        raise ConfigError(
            f"{folder} already has {listed(taken)}, so nothing was written. Name a new folder."
        )
    try:
        for name in files:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
        for name, source in files.items():
            with (folder / name).open("xb") as file:
                file.write(source.read_bytes())
    except OSError as error:
        raise ConfigError(f"{error.filename or folder} cannot be made: {error.strerror}") from None
    terminal.say(f"Wrote in {folder}: {', '.join(name.as_posix() for name in files)}\n")
    if importlib.util.find_spec("mistralrs") is None:
        terminal.say(
            'The project uses the local model: first run `pip install ".[local]"` in a checkout '
            "of railgraph.\n"
        )
    steps = _NEXT if folder.samefile(".") else (f"cd {shlex.quote(str(folder))}", *_NEXT)
    terminal.say("\n  ".join(["Next:", *steps]))
    terminal.say("\nThe first run downloads the model, about 700 MB. It needs no API key.")
    return Status.COMPLETED
