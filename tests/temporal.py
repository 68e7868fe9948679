"""A Temporal development server of the tests' own, on 127.0.0.1."""

import contextlib
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path

TEMPORAL = shutil.which("temporal")
MISSING = "the Temporal CLI is not installed: there is no `temporal` on the PATH"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Temporal:
    """It keeps its workflows in a file, and so through a restart."""

    def __enter__(self):
        if TEMPORAL is None:
            raise RuntimeError(MISSING)
        self._folder = Path(tempfile.mkdtemp(prefix="railgraph-temporal-"))
        self.port = free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.start()
        return self

    def __exit__(self, *details):
        self.kill()
        shutil.rmtree(self._folder)

    def start(self):
        command = [TEMPORAL, "server", "start-dev", "--headless", "--ip", "127.0.0.1"]
        command += ["--port", str(self.port), "--db-filename", self._folder / "temporal.db"]
        command += ["--sqlite-pragma", "journal_mode=WAL", "--sqlite-pragma", "synchronous=OFF"]
        log = self._folder / "log"
        with log.open("w") as out:
            self.process = subprocess.Popen(command, stdout=out, stderr=out)
        deadline = time.monotonic() + 60
        while f":{self.port}\n" not in log.read_text():  # it prints its address once it serves
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.kill()
                raise RuntimeError(f"Temporal did not start:\n{log.read_text()}")
            time.sleep(0.05)

    def kill(self):
        self.process.kill()
        self.process.wait(60)

    @contextlib.contextmanager
    def killed(self):
        self.kill()
        try:
            yield
        finally:
            self.start()
