"""Who may ask, and what a bad request gets."""

import httpx
import pytest
from inspector.serving import TOKEN

from railgraph.inspector.app import MOST_BYTES, make_app


def test_every_route_but_the_files_needs_the_token(reader):
    routes = make_app(reader.desk, TOKEN, "")._app.routes
    guarded = [one for one in routes if one.path != "/" and not one.path.startswith("/static/")]
    assert {"/api/runs", "/api/fork"} < {one.path for one in guarded}
    for route in guarded:
        for given in ("", "Bearer", f"Bearer {TOKEN}x", TOKEN, b"Bearer \xe9"):
            how = {"headers": {"Authorization": given, "Cookie": f"token={TOKEN}"}}
            refused = reader.client.request(
                min(route.methods), f"{route.path}?token={TOKEN}", **how
            )
            assert (refused.status_code, [*refused.json()]) == (401, ["error"])


def test_the_page_has_a_strict_policy_and_holds_no_secret(reader):
    page = reader.client.get("/", headers={"Authorization": ""})
    policy = page.headers["content-security-policy"]
    assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy
    assert "unsafe" not in policy and TOKEN not in page.text and "set-cookie" not in page.headers
    assert reader.client.get("/static/..%2Fapp.py").status_code == 404


@pytest.mark.parametrize("path", ["/", "/api/runs"])
def test_another_host_or_origin_is_refused_though_it_has_the_token(reader, path):
    def status(**headers):
        return reader.client.get(path, headers=headers).status_code

    for host in ("example.test", "127.0.0.1.example.test:80", "localhost@example.test", ""):
        assert status(Host=host) == 403
    for origin in ("http://example.test", "null", "http://127.0.0.1:1", ""):
        assert status(Origin=origin) == 403
    assert status(Origin=reader.url) == status(Host="localhost:9000") == 200


def test_a_large_body_is_refused_with_or_without_its_length(reader):
    for content in (b" " * (MOST_BYTES + 1), iter([b" " * MOST_BYTES, b" "])):
        refused = reader.client.post("/api/answer", content=content)
        assert (refused.status_code, refused.json()["error"]) == (
            413,
            "a request has 8 MiB at most",
        )


@pytest.mark.parametrize(
    ("path", "status", "said"),
    [
        ("runs?status=done", 400, "status: Input should be 'running'"),
        ("runs?age=nan", 400, "age: Input should be a finite number"),
        ("runs?id=%00", 400, "id: String should match"),
        ("runs?colour=red", 400, "colour: Extra inputs"),
        ("run", 400, "run: Field required"),
        ("run?run=absent", 404, "there is no run `absent`"),
        ("step?run=brochure&step=run", 404, "has no such step"),
        ("timeline?run=brochure&opened=[", 400, "opened: Invalid JSON"),
        ("values?run=brochure&value=abc", 404, "has changed meanwhile"),
    ],
)
def test_a_bad_query_is_told_why(reader, path, status, said):
    refused = reader.client.get(f"/api/{path}")
    assert refused.status_code == status and said in refused.json()["error"]


@pytest.mark.parametrize("body", [b"", b"[]", b"\xff", b"[" * 100_000, b'{"run": "\\ud800"}'])
def test_a_body_that_is_no_request_is_refused(reader, body):
    assert reader.client.post("/api/resume", content=body).status_code == httpx.codes.BAD_REQUEST
