"""A real control server on loopback: on a thread of this process, or as `railgraph serve`."""

import re
import socket
import subprocess
import sys
import threading
import time

import httpx
import uvicorn

from railgraph.control.app import make_app
from railgraph.control.door import Limits
from railgraph.control.keys import create_key
from railgraph.control.service import Service
from railgraph.engine.compiler import check
from railgraph.machine.protocol import PREFIX


class Served:
    def __init__(self, machine, db, *, rate=100_000, body=1_048_576, **options):
        self.service = Service(check(machine, **options), db)
        self.key = create_key(self.service.db, "tests")[1]
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.url = f"http://127.0.0.1:{self._listener.getsockname()[1]}"
        self.app = make_app(self.service, Limits(rate, body))
        config = uvicorn.Config(self.app, log_level="warning", lifespan="off")
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._server.run, args=([self._listener],))
        self._thread.start()
        self.http = self.client(self.key)

    def client(self, key):
        return httpx.Client(base_url=self.url + PREFIX, headers={"Authorization": f"Bearer {key}"})

    def post(self, path, **body):
        return self.http.post(path, json={"version": self.service.about.version, **body})

    def stop(self):
        self.http.close()
        self._server.should_exit = self._server.force_exit = True
        self._thread.join()


class Process:
    """It comes back on the same port after it has been killed."""

    def __init__(self, target, db, log, *options):
        self._command = [sys.executable, "-m", "railgraph", "serve", str(target), "--db", db]
        self._options, self._log, self.port = options, log, 0
        self.start()

    def start(self):
        with self._log.open("w") as log:
            command = [*self._command, "--port", str(self.port), *self._options]
            self.process = subprocess.Popen(command, stderr=log)
        while not (found := re.search(r"at (http://[\d.]+:(\d+)),", self._log.read_text())):
            assert self.process.poll() is None, self._log.read_text()
            time.sleep(0.05)
        self.url, self.port = found[1], int(found[2])

    def kill(self):
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()
