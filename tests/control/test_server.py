"""What the server lets a client do, over plain HTTP."""

import json
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from pathlib import Path

import httpx
import pytest
from tickets import Refund, Ticket, refunds

from railgraph import ChangedError, ConfigError, ConflictError, InputError
from railgraph.control import keys, receipts
from railgraph.control.door import Limits
from railgraph.core.codec import Codec
from railgraph.machine import ControlError, ControlManager
from railgraph.machine.protocol import PREFIX


def begin(server, run_id="r", **input):
    return server.post("/runs", machine="refunds", run_id=run_id, input=input)


def step(server, view, **body):
    return server.post(f"/runs/{view['run_id']}/steps", task=view["task"]["id"], **body)


def refusal(response):
    return response.status_code, response.json()["code"]


def test_the_server_routes_and_the_client_is_asked_only_for_handlers(serve):
    server = serve(refunds(pay=lambda s: 1 / 0))
    first = begin(server, amount=5).json()
    assert (first["status"], first["task"]["node"], first["path"]) == ("waiting", "verify", [])
    second = step(server, first, writes={"note": "ok"}).json()
    assert (second["task"]["node"], second["path"]) == ("pay", ["verify", "policy"])
    last = step(server, second, writes={"paid": 5}).json()
    assert (last["status"], last["state"]["paid"], last["task"]) == ("completed", 5, None)
    assert server.http.get("/runs/r").json() == last


def test_a_client_cannot_skip_a_step_or_an_approval(serve):
    server = serve(refunds(approval=True))
    skipped = step(server, begin(server).json(), next="pay").json()
    assert (skipped["status"], skipped["path"]) == ("rejected", [])

    view, other = begin(server, "s").json(), begin(server, "t").json()
    foreign = server.post("/runs/s/steps", task=other["task"]["id"])
    as_answer = server.post("/runs/s/resume", answers={view["task"]["id"]: {"verdict": "approve"}})
    assert refusal(foreign) == refusal(as_answer) == (422, "invalid")
    [question] = step(server, view).json()["pending"]
    assert refusal(server.post("/runs/s/steps", task=question["id"])) == (422, "invalid")
    assert refusal(server.post("/runs/s/steps", task="x", state={"paid": 1})) == (422, "invalid")
    assert server.http.get("/runs/s").json()["status"] == "paused"


def test_a_repeat_gets_the_same_answer_and_an_old_step_is_refused(serve, db):
    server = serve(refunds(), db)
    first = begin(server)
    second = step(server, first.json(), writes={"note": "a"})
    last = step(server, second.json(), writes={"paid": 1})
    audit = server.http.get("/runs/r/audit").json()

    assert begin(server).content == first.content
    assert step(server, first.json(), writes={"note": "a"}).content == second.content
    assert step(server, second.json(), writes={"paid": 1}).content == last.content
    assert refusal(begin(server, amount=99)) == (409, "exists")
    assert refusal(step(server, second.json(), writes={"paid": 2})) == (409, "conflict")
    assert server.http.get("/runs/r/audit").json() == audit and len(audit["entries"]) == 4


def test_a_submission_that_was_taken_is_known_without_its_receipt(serve, monkeypatch):
    server = serve(refunds())
    view = begin(server).json()
    with monkeypatch.context() as dying:
        dying.setattr(receipts, "keep_receipt", lambda db, run, request, answer: answer)
        lost = step(server, view, writes={"note": "a"})
    assert step(server, view, writes={"note": "a"}).content == lost.content


def test_of_submissions_that_race_on_two_servers_one_wins(serve, db):
    servers = serve(refunds(), db), serve(refunds(), db)
    servers[1].http = servers[1].client(servers[0].key)

    def settled(send):
        while (response := send()).status_code == 409 and response.json()["code"] == "busy":
            pass
        return response

    with ThreadPoolExecutor(6) as pool:
        for run in map(str, range(5)):
            starts = pool.map(
                lambda n, run=run: settled(lambda: begin(servers[n % 2], run, amount=n)), range(6)
            )
            [view] = [one.json() for one in starts if one.status_code != 409]
            steps = pool.map(
                lambda n, view=view: settled(
                    lambda: step(servers[n % 2], view, writes={"note": str(n)})
                ),
                range(6),
            )
            [(winner, won)] = [(n, one) for n, one in enumerate(steps) if one.status_code != 409]
            assert won.json()["state"]["note"] == str(winner)
            assert servers[1].http.get(f"/runs/{run}").json()["path"] == ["verify", "policy"]


def test_of_two_clients_on_one_run_the_loser_stops(serve):
    def pay(state):
        if not rivals:
            rivals.append(None)
            rivals.append(manager().resume("r"))
        return {"paid": 1}

    def manager():
        return ControlManager(refunds(pay=pay), url=server.url, api_key=server.key)

    server, rivals = serve(refunds()), []
    with pytest.raises(ConflictError, match="answered already"):
        manager().run({}, run_id="r")
    assert rivals[1].path == ["verify", "policy", "pay"]


def test_another_version_is_refused_and_the_servers_own_gates_decide(serve):
    class Wider(Ticket):
        tip: int = 0

    server = serve(refunds())
    for other, said in [
        (refunds(axioms=[]), "the axiom `within the total` is gone"),
        (refunds(guard=bool), "the edge from `policy` to `pay` was `open`"),
        (refunds(state=Wider), "tip"),
        (refunds(version="2"), "the version was `none`, and is `2`"),
    ]:
        with pytest.raises(ChangedError, match=said):
            ControlManager(other, url=server.url, api_key=server.key).run({})
    view = begin(server).json()
    assert refusal(step(server, view, version="0")) == (409, "version")
    lax = refunds(rules=[(lambda s: True, "pay")])
    outcome = ControlManager(lax, url=server.url, api_key=server.key).run({"amount": 900})
    assert outcome.path[-1] == "human"

    newer = serve(refunds(version="2"))
    newer.http = newer.client(server.key)
    assert refusal(step(newer, view)) == (409, "version")
    assert newer.http.get("/runs/r/audit").status_code == 200
    with pytest.raises(ChangedError, match="place of the handlers"):
        name = server.http.get("/runs/r/audit").json()["entries"][0]["run_id"]
        ControlManager(refunds(), db=server.service.db.name).resume(name)


def test_keys_are_hashed_kept_apart_and_revoked_at_once(serve, tmp_path):
    server = serve(refunds())
    view, db = begin(server, message="private").json(), server.service.db
    mine, (other_id, other) = server.http, keys.create_key(db, "other")
    server.http = server.client(other)
    for response in (
        server.http.get("/runs/r"),
        server.http.get("/runs/r/audit"),
        server.post("/runs/r/resume"),
        step(server, view),
    ):
        assert refusal(response) == (404, "not_found")
    assert server.http.get(f"/runs/..%2F{server.key[3:15]}%2Fr").status_code == 404
    assert begin(server).json()["state"]["message"] == ""
    assert mine.get("/runs/r").json() == view

    stored = b"".join(file.read_bytes() for file in tmp_path.glob("server.db*"))
    assert other_id.encode() in stored and other.rpartition("_")[2].encode() not in stored
    keys.revoke_key(db, other_id)
    for key in (other, server.key[:-1] + "x", f"rg_{server.key[3:15]}_{'0' * 64}", "x"):
        assert refusal(server.client(key).get("/runs/r")) == (401, "unauthorized")
    assert refusal(httpx.post(f"{server.url}{PREFIX}/runs", content="{")) == (401, "unauthorized")
    with pytest.raises(ControlError, match="revoked") as caught:
        ControlManager(refunds(), url=server.url, api_key=other).run({})
    assert caught.value.status == 401 and other not in str(caught.value)


def test_bodies_have_limits(serve):
    server = serve(refunds(), body=2000)
    assert refusal(begin(server, message="x" * 2000)) == (413, "too_large")
    endless = (b" " * 500 for _ in range(20))
    assert refusal(server.http.post("/runs", content=endless)) == (413, "too_large")
    start = {"machine": "refunds", "version": server.service.about.version, "input": {"message": 0}}
    as_json = {"Content-Type": "application/json"}

    def send(message, lead=b""):
        body = json.dumps(start).encode().replace(b": 0}", b": " + message + b"}")
        return server.http.post("/runs", content=lead + body, headers=as_json)

    for message in (b"[" * 70 + b"]" * 70, b"[" * 900, b"NaN", b'"\\ud800"', b'"\xff"', b"1"):
        assert refusal(send(message)) == (422, "invalid")
    assert send(b'"a\\u0000"', lead=b"\xef\xbb\xbf").json()["state"]["message"] == "a\0"


def test_typed_values_are_vetted_and_then_judged_like_any_others(serve):
    server, codec = serve(refunds()), Codec([(Ticket, {})])
    view = step(server, begin(server).json()).json()
    good = codec.dumps({"refund": Refund(amount=5)})
    bomb, circle = [], []
    for _ in range(40):
        bomb = [bomb, bomb]
    circle.append(circle)
    for typed, said in [
        (codec.dumps({"paid": Limits(1, 1)}), "no declared type leads"),
        (codec.dumps({"paid": bomb}), "far more room"),
        (codec.dumps({"paid": circle}), "within itself"),
        (codec.dumps({"paid": range(10**12)}), "no plain data"),
        (codec.dumps({"paid": Decimal("1e999999999")}), "digits"),
        (codec.dumps({1: 1}), "no field's name"),
        (good.replace('"amount":5', '"other":5'), "lacks a field"),
        ("[" * 300 + "]" * 300, "levels"),
        ("[]", "not a dict"),
        ("{", "malformed"),
    ]:
        response = step(server, view, typed=typed)
        assert refusal(response) == (422, "invalid") and said in response.json()["message"]
    for number, forged in enumerate(['"amount":-5}', '"amount":"5"},"v":[["amount"],null,null]']):
        view = step(server, begin(server, str(number)).json()).json()
        ended = step(server, view, typed=good.replace('"amount":5}', forged)).json()
        assert ended["status"] == "rejected" and "amount" in ended["reason"]


def test_each_key_has_a_rate_and_the_client_waits_for_it(serve):
    server = serve(refunds(), rate=3)
    responses = [server.http.get("/machine") for _ in range(40)]
    refused = next(one for one in responses if one.status_code != 200)
    assert refusal(refused) == (429, "too_many") and refused.headers["retry-after"] == "1"
    other = server.client(keys.create_key(server.service.db, "other")[1])
    assert other.get("/machine").status_code == 200
    assert httpx.get(f"{server.url}/health").json() == {"status": "ok"}
    assert ControlManager(refunds(), url=server.url, api_key=server.key).run({}).state.paid == 10


def test_the_health_route_says_when_the_database_is_down(serve, postgres):
    server = serve(refunds(), postgres.fresh())
    with postgres.stopped("fast"):
        assert refusal(httpx.get(f"{server.url}/health")) == (503, "unavailable")
    assert begin(server).status_code == 200


def test_credentials_never_fall_back_to_a_local_run(monkeypatch):
    paid = []
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        monkeypatch.setenv("RAILGRAPH_URL", f"http://127.0.0.1:{unused.getsockname()[1]}")
        with pytest.raises(ConfigError, match="no api_key= or RAILGRAPH_API_KEY"):
            ControlManager(refunds())
        monkeypatch.setenv("RAILGRAPH_API_KEY", "rg_key")
        with pytest.raises(ControlError, match="cannot be reached"):
            ControlManager(refunds(pay=paid.append)).run({})
        with pytest.raises(ConfigError, match="run on a server"):
            ControlManager(refunds()).run({}, run_id="../other")
        with pytest.raises(InputError, match="none of its inputs"):
            ControlManager(refunds()).run({"x": 1})
    monkeypatch.delenv("RAILGRAPH_URL")
    with pytest.raises(ConfigError, match="no url= or RAILGRAPH_URL"):
        ControlManager(refunds())
    assert not paid


def test_a_result_that_could_not_be_sent_is_sent_on_resume(serve):
    def pay(state):
        paid.append(keys.revoke_key(server.service.db, "tests"))
        return {"paid": 1}

    server, paid = serve(refunds()), []
    manager = ControlManager(refunds(pay=pay), url=server.url, api_key=server.key)
    with pytest.raises(ControlError, match=r"resume\('r'\)"):
        manager.run({}, run_id="r")
    server.service.db.write(lambda c: c.exec_driver_sql("UPDATE railgraph_keys SET revoked = NULL"))
    assert (manager.resume("r").state.paid, len(paid)) == (1, 1)


def test_schemathesis_finds_no_server_error(serve, tmp_path):
    server = serve(refunds(approval=True))
    view, document = begin(server).json(), httpx.get(f"{server.url}/openapi.json").json()
    # With random values for these, no request would get past the first check.
    schemas, version = document["components"]["schemas"], server.service.about.version
    for name in ("Start", "Step", "Resume"):
        schemas[name]["properties"]["version"] = {"enum": [version]}
    schemas["Start"]["properties"]["machine"] = {"enum": ["refunds"]}
    schemas["Step"]["properties"]["task"] = {"enum": [view["task"]["id"]]}
    for operation in (one for path in document["paths"].values() for one in path.values()):
        for parameter in operation.get("parameters", ()):
            parameter["schema"] = {"anyOf": [{"enum": ["r"]}, parameter["schema"]]}
    (tmp_path / "api.json").write_text(json.dumps(document))
    checks = "not_a_server_error,status_code_conformance,response_schema_conformance"
    command = [
        Path(sys.executable).with_name("schemathesis"),
        "run",
        "api.json",
        "--url",
        server.url,
    ]
    command += ["-H", f"Authorization: Bearer {server.key}", "--checks", checks]
    command += ["--seed", "7", "--max-examples", "40"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
    assert server.http.get("/runs/r").json()["status"] != "waiting"
