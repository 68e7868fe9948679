"""`railgraph serve` and its clients, as processes that are killed."""

import os
import random
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

from control import ledger
from serving import Process

from railgraph.control.keys import create_key
from railgraph.machine import ControlManager
from railgraph.runs.database import Database


def test_a_crowd_loses_and_doubles_nothing_while_the_server_is_killed(db, tmp_path):
    key, log, chance = create_key(Database(db), "crowd")[1], tmp_path / "effects", random.Random(3)
    log.touch()
    with Process(ledger.__file__, db, tmp_path / "log") as server, ThreadPoolExecutor() as pool:
        crowd = pool.submit(ledger.crowd, server.url, key, log, 96, 32)
        for effects in (33, 90, 150):
            while len(log.read_text().splitlines()) < effects and not crowd.done():
                time.sleep(0.005)
            time.sleep(chance.uniform(0, 0.05))
            assert not crowd.done(), crowd.exception()
            server.kill()
            server.start()
        crowd.result()
    assert ledger.tally(db, log, 96) == {"commits": 288, "lost": 0, "doubled": 0}


def test_a_killed_client_loses_no_commit_and_its_handler_keeps_its_key(serve, tmp_path):
    server, log = serve(ledger.machine), tmp_path / "effects"
    env = {"RAILGRAPH_URL": server.url, "RAILGRAPH_API_KEY": server.key, "DIE_IN": "pay"}
    died = subprocess.run([sys.executable, ledger.__file__, log], env=os.environ | env)
    assert died.returncode == -9

    outcome = ControlManager(ledger.machine, url=server.url, api_key=server.key).resume("order-1")
    assert (outcome.path, outcome.state.reserved, outcome.state.paid) == (ledger.PATH, 1, 1)
    reserve, pay, again = log.read_text().splitlines()
    assert " reserve " in reserve and pay == again
