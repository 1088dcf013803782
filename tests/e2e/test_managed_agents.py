"""The example app, with the official API SDK, against a stand-in for the session routes."""

import os
import signal
import sys
from contextlib import closing

import pytest
from rig import REPOSITORY, eventually
from sessions import SESSION, Session, bash, custom

RULES = (
    {"id": "ls", "effect": "allow", "command": "ls"},
    {"id": "no-rm", "effect": "deny", "command": "rm"},
    {
        "id": "near",
        "effect": "allow",
        "tool": "get_weather",
        "input": {"city": {"enum": ["Lisbon", "Porto"]}},
    },
    {"id": "far", "effect": "deny", "tool": "get_weather", "input": {"city": {"const": "Atlantis"}}},
)


@pytest.fixture
def session(rig):
    rig.policy(*RULES)
    with closing(Session()) as session:
        rig.env["ANTHROPIC_BASE_URL"] = session.url
        yield session
    assert session.refused == []


def start(rig, *prompt):
    return rig.spawn(sys.executable, REPOSITORY / "examples/managed_agents.py", SESSION, *prompt)


def weather(city, permission="allow"):
    return custom("get_weather", permission, city=city)


def outcomes(session, calls):
    """For each call, the replies that the session took."""

    def outcome(reply):
        return reply.get("result") or ("error" if reply.get("is_error") else "result")

    return [[outcome(reply) for reply in session.replies_to(call)] for call in calls]


def test_rules_allow_and_deny(rig, session):
    cases = [
        (bash("ls"), ["allow"]),
        (bash("ls; rm -r /"), ["deny"]),
        (bash("ls", permission="deny"), []),
        (weather("Lisbon", "ask"), ["allow", "result"]),
        (weather("Porto", None), ["result"]),
        (weather("Atlantis"), ["error"]),
        (weather("Atlantis", "ask"), ["deny"]),
    ]
    calls = session.will(*(call for call, _ in cases))
    assert sorted(rig.finish(start(rig, "Go on.")).splitlines()) == ["looking up Lisbon", "looking up Porto"]
    assert outcomes(session, calls) == [expected for _, expected in cases]
    assert "rule no-rm" in session.replies_to(calls[1])[0]["deny_message"]
    audit = {record["tool_use_id"]: record for record in rig.records("audit")}
    assert [audit[call]["ran"] for call in calls] == [True, False, False, True, True, False, False]


def test_people_answer_in_any_order(rig, session):
    calls = session.will(bash("make"), bash("make install"), weather("Oslo"))
    app = start(rig, "Go on.")
    rig.await_pending(3)
    rig.askgate("approve", calls[2])
    rig.askgate("deny", calls[1])
    rig.askgate("approve", calls[0])
    assert rig.finish(app) == "looking up Oslo\n"
    assert outcomes(session, calls) == [["allow"], ["deny"], ["result"]]


def test_requests_expire(rig, session):
    rig.policy(expires_after="300ms")
    calls = session.will(bash("make"), weather("Oslo"))
    assert rig.finish(start(rig, "Go on.")) == ""
    assert outcomes(session, calls) == [["deny"], ["error"]]
    assert all("approval_expired" in str(session.replies_to(call)) for call in calls)


def test_a_reconnect_runs_nothing_twice(rig, session):
    calls = session.will(weather("Lisbon"), weather("Oslo"))
    app = start(rig, "Go on.")
    eventually(lambda: session.replies_to(calls[0]))
    session.disconnect()
    eventually(lambda: session.histories_read == 2)
    rig.await_pending()
    rig.askgate("approve", calls[1])
    assert rig.finish(app) == "looking up Lisbon\nlooking up Oslo\n"
    assert outcomes(session, calls) == [["result"], ["result"]]


def test_a_crash_loses_no_request_and_runs_nothing_twice(rig, session):
    calls = session.will(weather("Lisbon"), weather("Oslo"), bash("make"))
    app = start(rig, "Go on.")
    eventually(lambda: session.replies_to(calls[0]))
    pending = rig.await_pending(2)
    os.killpg(app.pid, signal.SIGKILL)
    assert rig.finish(app, -signal.SIGKILL) == "looking up Lisbon\n"
    assert rig.records("pending") == pending

    rig.askgate("approve", calls[1])
    app = start(rig)
    eventually(lambda: session.replies_to(calls[1]))
    rig.askgate("approve", calls[2])
    assert rig.finish(app) == "looking up Oslo\n"
    assert outcomes(session, calls) == [["result"], ["result"], ["allow"]]
