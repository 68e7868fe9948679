"""An inspector on a free port of 127.0.0.1, on a thread of this process."""

import os
import threading
import time
from urllib.parse import quote

import httpx
import uvicorn

from railgraph.cli.serving import listening
from railgraph.inspector.app import make_app
from railgraph.inspector.desk import Desk
from railgraph.runs.database import Database

TOKEN = "a-token-for-tests"


def until(holds, seconds=60):
    deadline = time.monotonic() + seconds
    while not (found := holds()):
        assert time.monotonic() < deadline, "it never came to that"
        time.sleep(0.02)
    return found


class Inspector:
    def __init__(self, db, graphs=()):
        self.errors = []
        self.desk = Desk(Database(db), [*graphs], lambda *ending: self.errors.append(ending))
        app = make_app(self.desk, TOKEN, os.path.basename(db))
        self._server = uvicorn.Server(uvicorn.Config(app, log_config=None, lifespan="off"))

    def __enter__(self):
        self._listener = listening("127.0.0.1", 0)
        self.url = f"http://127.0.0.1:{self._listener.getsockname()[1]}"
        self._thread = threading.Thread(target=self._server.run, args=([self._listener],))
        self._thread.daemon = True
        self._thread.start()
        headers = {"Authorization": f"Bearer {TOKEN}"}
        options = {"trust_env": False, "verify": False, "timeout": 60}  # it has no TLS to verify
        self.client = httpx.Client(base_url=self.url, headers=headers, **options)
        return self

    def __exit__(self, *details):
        self.client.close()
        self._server.should_exit = self._server.force_exit = True
        self._thread.join()
        self._listener.close()
        self.settle()

    def link(self, *parts):
        return f"{self.url}/?token={TOKEN}#/{'/'.join(quote(one, safe='') for one in parts)}"

    def get(self, name, /, **params):
        response = self.client.get(f"/api/{name}", params=params)
        assert response.status_code == 200, response.text
        return response.json()

    def post(self, name, /, **body):
        return self.client.post(f"/api/{name}", json=body)

    def step(self, run, address):
        rows = self.get("timeline", run=run, find=address)["rows"]
        [row] = [one for one in rows if one.get("address") == address]
        return self.get("step", run=run, step=row["id"])

    def settle(self):
        until(lambda: not self.desk.under_way())
