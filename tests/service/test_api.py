import logging
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from subprocess import Popen

import httpx
import pytest

from featsel import CaseBase
from featsel.operations.backlog import probable_pairs
from featsel.service import guard
from featsel.service.guard import Access
from tests.service.conftest import TOKEN, WRITER
from tests.support import help_desk

JAM = "Paper keeps jamming in the copier"
TITLE, BODY = "Payroll portal gives a gateway timeout", "Nobody can open the payslips."
RICH = {
    "type": "doc",
    "version": 1,
    "content": [{"type": "paragraph", "content": [{"type": "text", "text": BODY}]}],
}
JIRA = {
    "key": "OPS-7",
    "fields": {
        "summary": TITLE,
        "description": RICH,
        "created": "2026-06-01T10:00:00.000+0200",
        "team": {"name": "desk"},
    },
}
ISSUE = {
    "id": 991,
    "number": 7,
    "title": TITLE,
    "body": BODY,
    "created_at": "2026-06-01T08:00:00Z",
    "team": "desk",
}
PAYLOADS = {
    "record": (
        "N-7",
        {"ID": "N-7", "Title": TITLE, "body": BODY, "created": "2026-06-01 08:00", "team": "desk"},
    ),
    "github": ("7", {"action": "opened", "issue": ISSUE}),
    "jira": ("OPS-7", JIRA),
    "jira webhook": ("OPS-7", {"webhookEvent": "jira:issue_created", "issue": JIRA}),
}


def ids(response):
    assert response.status_code == 200, response.text
    return [match["case_id"] for match in response.json()["matches"]]


def test_a_search_gives_what_the_case_base_gives(client_of, model):
    answer = client_of().post("/search", json={"text": JAM}).json()
    rows = CaseBase.open(model).search(JAM)
    for name in ("case_id", "similarity", "probability", "problem_id", "reports"):
        assert [match[name] for match in answer["matches"]] == list(rows[name])
    assert answer["label"] == "printing" and answer["verdict"].startswith(
        "Probably the same problem as T-1019"
    )
    assert f"(https://tracker.example/browse/{rows.case_id[0]})" in answer["comment"]
    assert client_of().post("/search", json={"text": "The heating is broken"}).json()["comment"] is None


@pytest.mark.parametrize(("name", "payload"), PAYLOADS.values(), ids=PAYLOADS)
def test_a_ticket_is_stored_once_and_the_next_report_finds_it(client_of, model, name, payload):
    client = client_of({"retrieval.min_probability": 0.01})
    assert name not in ids(client.post("/tickets", json=payload))
    version = client.get("/health").json()
    assert name not in ids(client.post("/tickets", json=payload))
    assert client.get("/health").json() == version == {"version": 2, "cases": len(CaseBase.open(model))}
    second = client.post(
        "/tickets", json={"id": "N-8", "title": "Gateway timeout on the payroll portal"}
    ).json()
    first = second["matches"][0]
    assert (first["case_id"], first["time"], first["columns"]["team"]) == (
        name,
        "2026-06-01T08:00:00Z",
        "desk",
    )
    assert first["excerpt"] == f"{TITLE} {BODY}" and name in second["comment"]
    assert ids(client.post("/search", json={"ticket": payload}))[0] == "N-8"


@pytest.mark.parametrize("given", [{"retrieval.same": ("team",)}, {"retrieval.pruning": 0.3}])
def test_a_ticket_is_answered_as_the_case_base_would_under_the_settings(client_of, model, given):
    ticket = {"id": "N-1", "title": JAM, "body": "On the VPN", "created": "2026-06-01", "team": "systems"}
    cases, options = CaseBase.open(model), {name.split(".")[1]: value for name, value in given.items()}
    expected, usual = (
        list(cases.search([ticket], 20, **own).query("similarity > 0").case_id) for own in (options, {})
    )
    assert ids(client_of(given).post("/tickets?k=20", json=ticket)) == expected != usual


def test_an_edit_replaces_and_a_deletion_removes(client_of):
    client, count = client_of(), len(help_desk()[0])
    client.post("/tickets", json={"id": "a/b", "title": TITLE})
    client.post("/tickets", json={"id": "a/b", "title": "The zeppelin is late"})
    assert ids(client.post("/search", json={"text": "zeppelin"}))[0] == "a/b"
    assert "a/b" not in ids(client.post("/search", json={"text": "gateway timeout"}))
    assert client.delete("/tickets/a/b").json()["cases"] == count
    assert client.delete("/tickets/a/b").status_code == 404
    client.post("/tickets", json={"action": "opened", "issue": ISSUE})
    client.post("/tickets", json={"action": "deleted", "issue": ISSUE})
    assert client.get("/health").json()["cases"] == count


def test_a_mark_says_what_happened(client_of):
    client, pair = client_of(), {"id": "T-1001", "duplicate_of": "T-1019"}
    for path, word in (("/distinct", "distinct"), ("/links", "linked")):
        outcomes = [
            client.request(method, path, json=pair).json()["outcome"]
            for method in ("DELETE", "POST", "POST", "DELETE")
        ]
        assert outcomes == [f"not {word}", word, f"already {word}", f"no longer {word}"]


def test_the_backlog_lists_open_repeats_of_fixed_tickets_and_compares_each_case_once(client_of, monkeypatch):
    client, asked = client_of(), []
    client.get("/groups")
    own_queries = probable_pairs.own_queries
    monkeypatch.setattr(
        probable_pairs, "own_queries", lambda *given: asked.append(given[2]) or own_queries(*given)
    )
    for name, state in (("N-1", "open"), ("N-2", "closed")):
        client.post(
            "/tickets", json={"id": name, "title": "The copier has a paper jam again", "state": state}
        )
    (group,) = client.get("/groups?fixed=true").json()["groups"]
    assert [case["case_id"] for case in group["cases"]] == ["T-1121", "N-1"] and sum(asked) == 2
    client.post("/links", json={"id": "N-1", "duplicate_of": "T-1019"})
    assert client.get("/groups?fixed=true").json()["count"] == 0 and sum(asked) == 2


def test_links_join_and_part_problems(client_of):
    client, pair = client_of(), {"id": "T-1001", "duplicate_of": "T-1019"}
    for method, reports in (("POST", 4), ("DELETE", 3)):
        assert client.request(method, "/links", json=pair).status_code == 200
        assert client.post("/search", json={"text": JAM}).json()["matches"][0]["reports"] == reports


@pytest.mark.parametrize(
    ("path", "request_", "status", "field"),
    [
        ("/search", {"json": {"text": JAM, "k": 51}}, 422, "k"),
        ("/search", {"json": {"text": " "}}, 422, "text"),
        ("/search", {"json": {"txt": JAM}}, 422, "txt"),
        ("/search", {"json": {"text": JAM, "where": {"colour": "red"}}}, 422, "where"),
        ("/search", {"json": {"text": "x" * guard.MOST_BYTES}}, 413, "body"),
        (
            "/search",
            {"content": b'{"text": "jam"}', "headers": {"Content-Type": "text/plain"}},
            415,
            "Content-Type",
        ),
        ("/search", {"json": {"text": JAM}, "headers": {"Host": "elsewhere.example"}}, 403, "Host"),
        (
            "/search",
            {"json": {"text": JAM}, "headers": {"Origin": "https://elsewhere.example"}},
            403,
            "Origin",
        ),
        ("/tickets", {"json": {"title": TITLE}}, 422, "id"),
        ("/tickets", {"json": {"id": 1}}, 422, "body"),
        (
            "/tickets",
            {"json": {"id": 1, "title": TITLE}, "headers": {"Authorization": "Bearer no"}},
            401,
            "Authorization",
        ),
        ("/links", {"json": {"id": "T-1001"}}, 422, "duplicate_of"),
    ],
)
def test_a_refusal_names_the_field_and_changes_nothing(client_of, path, request_, status, field):
    client = client_of()
    response = client.post(path, **request_)
    assert (response.status_code, response.json()["field"]) == (status, field)
    assert client.get("/health").json()["version"] == 1


def test_writes_are_off_without_a_token_and_reads_need_it_beyond_loopback(client_of, cli, model, monkeypatch):
    assert client_of(access=Access()).delete("/tickets/T-1001").status_code == 403
    # No socket is opened: the client calls the application directly.
    stranger = client_of(access=Access("192.0.2.1", TOKEN), headers={})
    for path in ("/", "/health", "/about", "/groups", "/themes", "/openapi.json"):
        assert (stranger.get(path).status_code, stranger.get(path, headers=WRITER).status_code) == (401, 200)
    assert stranger.post("/search", json={"text": JAM}).status_code == 401
    monkeypatch.delenv("FEATSEL_TOKEN", raising=False)
    assert "FEATSEL_TOKEN" in cli.refusal("serve", "--model", model, "--host", "192.0.2.1")


def test_requests_past_the_limit_do_not_wait(client_of, monkeypatch):
    client, entered, released = client_of(), threading.Event(), threading.Event()
    monkeypatch.setattr(guard, "MOST_WAITING", 1)
    monkeypatch.setattr(client.desk, "delete", lambda _: entered.set() or released.wait(60))
    with ThreadPoolExecutor(1) as pool:
        pool.submit(client.delete, "/tickets/T-1001")
        entered.wait(60)
        status = client.get("/health").status_code
        released.set()
    assert (status, client.get("/health").status_code) == (503, 200)


def test_no_route_lifts_a_pinned_filter(client_of):
    client = client_of({"retrieval.where": ("team=systems",), "duplicates.min_probability": 0.05})
    hidden = [row["id"] for row in help_desk()[0] if row["team"] == "desk"]
    asked = [
        {"text": f"{JAM} on the VPN", "k": 50, "details": True, "where": own}
        for own in ({}, {"team": ["desk", "systems"]})
    ]
    replies = [client.post("/search", json=own) for own in asked]
    replies += [client.post("/tickets?k=50", json={"id": "N-1", "title": "VPN error", "team": "desk"})]
    replies += [client.get(path) for path in ("/groups", "/themes")]
    assert all("T-1" in reply.text and not any(name in reply.text for name in hidden) for reply in replies)
    assert "toner" not in replies[-1].text and client.get("/about").json()["filters"]["team"] == ["systems"]
    assert client.get("/health").json()["cases"] == len(help_desk()[0]) - len(hidden)
    assert client.delete(f"/tickets/{hidden[0]}").status_code == 404
    assert client.post("/links", json={"id": "T-1002", "duplicate_of": hidden[0]}).status_code == 404


def test_it_follows_other_writers_and_outlives_a_damaged_version(client_of, model, caplog):
    client, other = client_of(), CaseBase.open(model)
    other.remove(["T-1019", "T-1121", "T-1122"], purge=True)
    client.desk.follow()
    assert "T-1122" not in ids(client.post("/search", json={"text": JAM, "k": 50}))
    with client.desk._lock:  # or it could take up the version while that is still whole
        before = set(model.rglob("*"))
        other.add(
            [
                {
                    "id": "N-1",
                    "title": TITLE,
                    "body": "",
                    "team": "desk",
                    "resolution": "",
                    "created": "2026-06-01",
                }
            ]
        )
        for path in set(model.rglob("*")) - before:
            if path.is_file() and path.stat().st_size > 3000:
                path.write_bytes(b"damaged")
    with caplog.at_level(logging.INFO, "featsel"):
        client.desk.follow()
        assert (
            ids(client.post("/search", json={"text": JAM})) and client.get("/health").json()["version"] == 2
        )
        assert "Still serving version 2" in client.get("/health").json()["warning"]
        assert client.post("/tickets", json={"id": "N-2", "title": TITLE}).status_code == 503
    assert (
        "Still serving version 2" in caplog.text
        and "copier" not in caplog.text
        and "Payroll" not in caplog.text
    )


def test_all_that_was_acknowledged_survives_kills_and_a_refit(serve, model):
    rng, tickets, links, refits = random.Random(0), [], [], []

    def refit_and_kill(process):
        options = {"text_cols": ["title", "body"], "time_col": "created", "keep_cols": ["team", "resolution"]}
        try:
            refits.append(CaseBase.fit(help_desk()[0], model, overwrite=True, **options))
        finally:
            process.kill()

    for round_ in range(3):
        process, client = serve()
        stop = threading.Timer(rng.uniform(0.3, 1), refit_and_kill if round_ == 1 else Popen.kill, [process])
        with pytest.raises(httpx.TransportError):
            for number in range(10**6):
                name = f"N-{round_}-{number}"
                client.post("/tickets", json={"id": name, "title": f"Outage {name}"}).raise_for_status()
                tickets.append(name)
                client.post("/links", json={"id": name, "duplicate_of": "T-1001"}).raise_for_status()
                links.append(name)
                if not number:
                    stop.start()
        stop.join()
    cases = CaseBase.open(model)._held.fitted.cases
    assert {
        name for own in cases.segments.items for name in own.table["id"].filter(own.is_live).to_pylist()
    } >= set(tickets)
    assert refits and set(cases.links.whole.partners("T-1001")) >= set(links)
