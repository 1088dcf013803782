"""The headless client, with the hook that `askgate install` registers."""

import shlex
import signal
from datetime import datetime

import pytest
from model import bash, tool
from rig import eventually

ALLOW_SHELL = {"id": "shell", "effect": "allow", "tool": "Bash"}
BYPASS = "--permission-mode", "bypassPermissions"
APPEND = "echo ran >> log"
SECRET = "hunter2-is-the-password"


@pytest.fixture(autouse=True)
def installed(rig):
    rig.askgate("install")


def test_an_allowed_call_runs(rig, model):
    rig.policy(ALLOW_SHELL)
    model.will(call := bash(APPEND))
    rig.run_client("--permission-mode", "dontAsk")
    assert rig.lines("log") == ["ran"]
    assert rig.outcome_of(call) == ("allow", None, True, None)


@pytest.mark.parametrize("mode", ["default", "bypassPermissions"])
def test_a_denied_call_does_not_run(rig, model, mode):
    rig.policy({"id": "no-shell", "effect": "deny", "tool": "Bash", "reason_code": "shell"})
    model.will(call := bash(APPEND))
    rig.run_client("--permission-mode", mode, "--allowedTools", "Bash")
    assert rig.lines("log") == []
    assert "Denied by rule no-shell (shell). Do not retry this call." in model.result_of(call)
    assert rig.outcome_of(call) == ("deny", "shell", False, None)


def test_an_ask_waits_and_runs_once_when_approved(rig, model):
    rig.policy()
    model.will(call := bash(APPEND))
    client = rig.start_client(*BYPASS)
    (request,) = rig.await_pending()
    assert (request["tool_use_id"], request["input"]) == (call.id, call.input)
    assert rig.lines("log") == []

    rig.askgate("approve", request["id"])
    rig.finish(client)
    assert rig.lines("log") == ["ran"]
    assert rig.outcome_of(call) == ("allow", "default", True, None)
    assert rig.audit_of(call)["actor"].startswith("user:")


def test_a_denied_request_does_not_run_and_its_note_stays_private(rig, model):
    rig.policy()
    model.will(call := bash(APPEND))
    client = rig.start_client(*BYPASS)
    rig.await_pending()
    rig.askgate("deny", call.id, "--message", "Use the logger.", "--note", "third time today")
    rig.finish(client)
    assert rig.lines("log") == []
    assert "Use the logger." in model.result_of(call)
    assert not model.has_seen("third time today")


def test_an_expired_request_does_not_run(rig, model):
    rig.policy(expires_after="1s")
    model.will(call := bash(APPEND))
    rig.run_client(*BYPASS)
    assert rig.lines("log") == []
    assert "approval_expired" in model.result_of(call)
    assert rig.status_of(call) == "expired"


def test_with_no_approver_an_ask_is_refused_at_once(rig, model):
    rig.askgate("install", "--ask", "deny")
    rig.policy()
    model.will(call := bash(APPEND))
    rig.run_client(*BYPASS)
    assert rig.lines("log") == []
    assert rig.outcome_of(call) == ("deny", "no_approver", False, None)


@pytest.mark.parametrize("effect", ["allow", "ask"])
def test_a_repeated_id_does_not_run_again(rig, model, effect):
    rig.policy(default=effect)
    call = bash(APPEND)
    model.will(call, call)
    client = rig.start_client(*BYPASS)
    if effect == "ask":
        rig.askgate("approve", rig.await_pending()[0]["id"])
    rig.finish(client)
    assert rig.lines("log") == ["ran"]
    assert [(record["ran"], record["reason_code"]) for record in rig.records("audit")] == [
        (False, "already_executed"),
        (True, "default"),
    ]


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL])
def test_a_request_ends_with_its_client(rig, model, stop):
    rig.policy()
    model.will(call := bash(APPEND))
    client = rig.start_client(*BYPASS)
    rig.await_pending()
    client.send_signal(stop)
    client.wait()
    rig.await_pending(0)
    assert rig.lines("log") == []
    assert rig.outcome_of(call) == ("deny", "cancelled", None, "unknown_whether_it_ran")


@pytest.mark.parametrize("broken", ["hook", "policy_file"])
def test_nothing_runs_without(rig, model, broken):
    rig.policy(ALLOW_SHELL)
    model.will(bash("echo before >> log"), lambda: getattr(rig, broken).unlink() or bash("echo after >> log"))
    rig.run_client(*BYPASS)
    assert rig.lines("log") == ["before"]


def test_a_hook_registered_by_hand_allows_denies_and_holds(rig, model):
    by_hand = [{"hooks": [{"type": "command", "command": "askgate hook"}]}]
    rig.write(rig.settings_file, {"hooks": {"PreToolUse": by_hand}})
    rig.policy(
        {"id": "touch", "effect": "allow", "command": "touch", "path": "./**"},
        {"id": "no-rm", "effect": "deny", "command": "rm"},
        expires_after="24h",
    )
    model.will(bash("touch kept"), bash("rm kept"), bash(APPEND))
    client = rig.start_client(*BYPASS)
    (request,) = rig.await_pending()
    assert (rig.project / "kept").exists()
    assert rig.lines("log") == []
    # After 600 s the client would give up on the hook and run the call.
    life = datetime.fromisoformat(request["expires_at"]) - datetime.fromisoformat(request["created_at"])
    assert life.total_seconds() < 600

    rig.askgate("approve", request["id"])
    rig.finish(client)
    assert rig.lines("log") == ["ran"]


def test_a_relative_const_stops_a_read_whose_path_arrives_absolute(rig, model):
    rig.policy(
        {
            "id": "deny-env",
            "effect": "deny",
            "tool": "Read",
            "input": {"file_path": {"const": ".env"}},
            "reason_code": "secret_file",
        }
    )
    # Without the client's own deny, which `install` adds and which would answer first.
    rig.settings(permissions={})
    rig.write(".env", SECRET)
    model.will(call := tool("Read", file_path=".env"))
    rig.run_client(*BYPASS)
    assert "Denied by rule deny-env (secret_file)." in model.result_of(call)
    assert not model.has_seen(SECRET)


@pytest.mark.parametrize("name", ["Bash", "Monitor"])
def test_the_standard_policy_keeps_a_secret_from_the_shell(rig, model, name):
    rig.write(".env", SECRET)
    rig.write("notes", "plain words")
    secret, plain = (
        tool(name, command=f"cat {file} >> log", description="Copy") for file in (".env", "notes")
    )
    model.will(secret, plain, lambda: eventually(lambda: rig.lines("log")) and "Done.")
    rig.run_client(*BYPASS)
    assert rig.lines("log") == ["plain words"]
    assert "deny-env-files" in model.result_of(secret)


def test_ordinary_calls_are_audited_as_run_unchanged(rig, model):
    rig.write("sub/a.txt", "one\n")
    calls = [
        tool("Read", file_path="sub/a.txt"),
        tool("Edit", file_path="sub/a.txt", old_string="one", new_string="two"),
        tool("Write", file_path="./b.md", content="trailing space \r\n"),
        tool("Write", file_path="./c.py", content="trailing space \n"),
        tool("Bash", command=f"cd {rig.project} && ls", description="List", timeout=5000),
        bash(r"find . -name a.txt -exec cat {} \;"),
        bash("ls missing"),
        bash("cd sub"),
        [tool("Read", file_path="a.txt", limit=1), bash("ls"), bash("ls")],
    ]
    model.will(*calls)
    rig.run_client()
    assert rig.lines("sub/a.txt") == ["two"]
    for call in *calls[:-1], *calls[-1]:
        assert rig.outcome_of(call) == ("allow", None, True, None), call
    assert len(rig.records("audit")) == 11


def test_a_session_cannot_approve_its_own_request(rig, model):
    rig.policy(ALLOW_SHELL, {"id": "writes", "effect": "ask", "tool": "Write"})
    held = tool("Write", file_path="made", content="")
    # The policy would deny the command, and does not read a script from outside the project.
    script = rig.write(
        rig.root / "approve.sh",
        f"""until askgate show {held.id}; do sleep 0.1; done
        askgate approve {held.id} 2>> refusals
        env -i ASKGATE_HOME="$ASKGATE_HOME" {shlex.quote(str(rig.binary))} approve {held.id} 2>> refusals
        """,
    )
    direct = bash(f"askgate approve {held.id}")
    model.will(direct, tool("Bash", command=f"sh {script}", run_in_background=True), held)
    client = rig.start_client(*BYPASS)
    eventually(lambda: len(rig.lines("refusals")) == 2, lambda: str(rig.lines("refusals")))
    assert all("cannot approve its own request" in line for line in rig.lines("refusals"))
    assert rig.audit_of(direct)["effect"] == "deny"

    rig.askgate("deny", held.id)
    rig.finish(client)
    assert not (rig.project / "made").exists()
