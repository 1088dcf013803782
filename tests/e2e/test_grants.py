"""Answering once, and what askgate reads of the real client's settings and transcripts."""

import pytest
from model import bash, tool
from rig import eventually

BYPASS = "--permission-mode", "bypassPermissions"


@pytest.fixture(autouse=True)
def installed(rig):
    rig.askgate("install")
    rig.write(rig.binary.with_name("frob"), '#!/bin/sh\necho "$@" >> log\n[ "$2" != missing ]').chmod(0o755)


def once_written(rig, text, call):
    """The scripted model answers before the client has written its transcript, as a real one would not."""

    def turn():
        transcripts = rig.home / ".claude/projects"
        eventually(lambda: any(text in file.read_text() for file in transcripts.rglob("*.jsonl")))
        return call

    return turn


def test_a_session_is_asked_once_and_its_grant_ends_with_it(rig, model):
    rig.policy()
    first, second = bash("frob logs api"), bash("frob logs db")
    model.will(once_written(rig, "Read the logs", first), second)
    client = rig.start_client(*BYPASS, prompt="Read the logs, with API_TOKEN=hunter2.")
    rig.await_pending()
    assert "Read the logs, with API_TOKEN=***" in rig.askgate("show", first.id)

    rig.askgate("approve", first.id, "--for", "session")
    rig.finish(client)
    assert rig.lines("log") == ["logs api", "logs db"]
    assert rig.outcome_of(second) == ("allow", "granted", True, None)
    assert (len(rig.records("grants")), len(rig.records("grants", "--all"))) == (0, 1)


def test_a_session_goes_by_its_name(rig, model):
    rig.policy(expires_after="1s")
    model.will(once_written(rig, "Night shift", bash("frob logs")))
    rig.run_client(*BYPASS, "--name", "Night shift")
    assert [session["title"] for session in rig.records("audit", "--summary")[0]["sessions"]] == [
        "Night shift"
    ]


def test_suggest_learns_from_sessions_that_askgate_did_not_see(rig, model):
    rig.policy()
    rig.askgate("uninstall")
    model.will(*map(bash, ["frob logs api", "frob logs missing", "frob wipe", "frob wipe"]))
    rig.run_client("--permission-mode", "dontAsk", "--allowedTools", "Bash(frob logs:*)")
    found = rig.records("policy", "suggest", "--transcripts", "--min", "2")
    assert [(one["saves"], one["rule"]["command"]) for one in found] == [(2, "frob logs")]


@pytest.mark.parametrize(
    ("entry", "make_call"),
    [
        ("Bash(frob deploy:*)", lambda _: bash("frob build && frob deploy now 2>&1")),
        ("Bash(frob * now)", lambda _: bash("frob deploy now")),
        ("Bash", lambda _: bash("frob deploy")),
        ("WebFetch(domain:localhost)", lambda rig: tool("WebFetch", url="http://localhost:1/", prompt="?")),
        ("Read(./notes/**)", lambda rig: tool("Read", file_path=str(rig.project / "notes/a"))),
        ("Edit(./notes/**)", lambda rig: tool("Write", file_path=str(rig.project / "notes/b"), content="")),
    ],
)
def test_a_call_that_the_client_refuses_is_not_queued(rig, model, entry, make_call):
    rig.write("notes/a", "private")
    rig.settings(permissions={"deny": [entry]})
    # First with askgate's allow, which shows that the client does refuse the call.
    for default in "allow", "ask":
        rig.policy(default=default, expires_after="1s")
        model.will(call := make_call(rig))
        rig.run_client(*BYPASS)
        assert any(word in model.result_of(call).lower() for word in ["denied", "no such tool"])
    assert rig.lines("log") == []
    assert rig.records("audit", "--asked") == []
