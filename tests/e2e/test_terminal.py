"""The client's terminal UI, where either its dialog or the queue answers."""

import json
import re
import shlex

import pytest
from model import LAST_WORDS, bash, tool
from rig import eventually

APPEND = "echo ran >> log"
# Runs until the test lets it end.
SLOW = f"{APPEND}; until [ -e finish ]; do sleep 0.1; done"
HOST = "host:claude-code"
CANCELLED = "deny", "cancelled", None, "unknown_whether_it_ran"


@pytest.fixture(autouse=True)
def installed(rig):
    rig.askgate("install")
    rig.policy()


def await_waiter(rig, request):
    eventually(lambda: "nobody waits" not in rig.askgate("show", request["id"]))


def await_dialog(rig, terminal):
    """The one pending request, once its dialog is open and the hook waits behind it."""
    (request,) = rig.await_pending()
    terminal.await_text("1. Yes")
    await_waiter(rig, request)
    return request


def shown_id(terminal, other_than=None):
    """The approval id in the dialog."""
    return eventually(
        lambda: set(re.findall(r"approve (apr_\w{26})", terminal.screen())) - {other_than}
    ).pop()


def reply_before_call(**fields):
    """A shell command that answers PreToolUse."""
    reply = {"hookSpecificOutput": {"hookEventName": "PreToolUse"} | fields}
    return f"echo {shlex.quote(json.dumps(reply))}"


@pytest.mark.parametrize("mode", ["default", "auto"])
def test_approve_closes_the_dialog_and_the_call_runs(rig, model, terminal, mode):
    rig.policy({"id": "ask-shell", "effect": "ask", "tool": "Bash", "reason_code": "shell"})
    model.will(call := bash(APPEND))
    terminal.open(mode)
    request = await_dialog(rig, terminal)
    assert "askgate: rule ask-shell (shell)" in terminal.screen()
    assert shown_id(terminal) == request["id"]
    assert rig.lines("log") == []

    rig.askgate("approve", request["id"])
    terminal.await_text(LAST_WORDS)
    assert rig.lines("log") == ["ran"]
    assert rig.outcome_of(call) == ("allow", "shell", True, None)
    assert rig.audit_of(call)["actor"].startswith("user:")


def test_deny_closes_the_dialog_and_the_model_is_told(rig, model, terminal):
    model.will(call := bash(APPEND))
    terminal.open()
    rig.askgate("deny", await_dialog(rig, terminal)["id"], "--message", "Use the logger.")
    terminal.await_text(LAST_WORDS)
    assert rig.lines("log") == []
    assert "Use the logger." in model.result_of(call)
    assert rig.outcome_of(call) == ("deny", "default", False, None)


def test_expiry_closes_the_dialog(rig, model, terminal):
    rig.policy(expires_after="2s")
    model.will(call := bash(APPEND))
    terminal.open()
    terminal.await_text(LAST_WORDS)
    assert rig.lines("log") == []
    assert "approval_expired" in model.result_of(call)
    assert rig.status_of(call) == "expired"


def test_yes_in_the_dialog_settles_the_request(rig, model, terminal):
    model.will(call := bash(APPEND))
    terminal.open()
    await_dialog(rig, terminal)
    terminal.choose("Yes")
    terminal.await_text(LAST_WORDS)
    assert rig.lines("log") == ["ran"]
    assert (rig.status_of(call), rig.audit_of(call)["actor"]) == ("approved", HOST)
    assert rig.outcome_of(call) == ("allow", "default", True, None)


@pytest.mark.parametrize("how", ["no", "escape", "kill"])
def test_a_request_that_the_client_drops_is_cancelled(rig, model, terminal, how):
    model.will(call := bash(APPEND))
    terminal.open()
    await_dialog(rig, terminal)
    {"no": lambda: terminal.choose("No"), "escape": terminal.escape, "kill": terminal.kill_client}[how]()
    rig.await_pending(0)
    assert rig.lines("log") == []
    assert (rig.status_of(call), rig.audit_of(call)["actor"]) == ("denied", HOST)
    assert rig.outcome_of(call) == CANCELLED


def test_closing_the_terminal_cancels_the_request(rig, model, terminal):
    model.will(call := bash(APPEND))
    terminal.open()
    await_dialog(rig, terminal)
    terminal.hang_up()
    rig.await_pending(0)
    assert rig.outcome_of(call) == CANCELLED


@pytest.mark.parametrize("late", ["denied", "expired"])
def test_after_yes_a_late_refusal_leaves_the_audit_truthful(rig, model, terminal, late):
    # The dialog must be answered before the request expires.
    rig.policy(expires_after="10s" if late == "expired" else "1h")
    model.will(call := bash(SLOW))
    terminal.open()
    await_dialog(rig, terminal)
    terminal.choose("Yes")
    eventually(lambda: rig.lines("log"))
    if late == "denied":
        rig.askgate("deny", call.id)
    rig.await_pending(0)
    rig.write("finish", "")
    terminal.await_text(LAST_WORDS)
    assert rig.status_of(call) == late
    reason = "default" if late == "denied" else "approval_expired"
    assert rig.outcome_of(call) == ("deny", reason, True, "ran_because_host_allowed_first")


def test_a_call_that_was_interrupted_gets_no_credit_for_its_retry(rig, model, terminal):
    model.will(first := bash(SLOW), retry := bash(SLOW))
    terminal.open()
    rig.askgate("approve", await_dialog(rig, terminal)["id"])
    eventually(lambda: rig.lines("log"))
    terminal.escape()
    terminal.await_text("Interrupted")
    rig.write("finish", "")

    terminal.say("Once more.")
    request = await_dialog(rig, terminal)
    terminal.choose("Yes")
    terminal.await_text(LAST_WORDS)
    record = rig.audit_of(retry)
    assert (record["approval_id"], record["actor"], record["ran"]) == (request["id"], HOST, True)
    assert rig.audit_of(first)["effect"] == "allow"


@pytest.mark.parametrize(("default", "reason"), [("ask", "default"), ("allow", "host_asks")])
def test_an_approval_also_answers_a_native_ask_rule(rig, model, terminal, default, reason):
    rig.settings(permissions={"ask": ["Bash(echo:*)"]})
    rig.policy(default=default)
    model.will(call := bash(APPEND))
    terminal.open()
    request = await_dialog(rig, terminal)
    assert rig.lines("log") == []
    rig.askgate("approve", request["id"])
    terminal.await_text(LAST_WORDS)
    assert rig.lines("log") == ["ran"]
    assert rig.outcome_of(call) == ("allow", reason, True, None)


def test_a_sensitive_file_needs_a_person_though_the_policy_allows_it(rig, model, terminal):
    rig.policy({"id": "writes", "effect": "allow", "tool": "Write"})
    model.will(call := tool("Write", file_path=".git/hooks/pre-commit", content="true\n"))
    terminal.open()
    request = await_dialog(rig, terminal)
    assert rig.lines(".git/hooks/pre-commit") == []
    rig.askgate("approve", request["id"])
    terminal.await_text(LAST_WORDS)
    assert rig.lines(".git/hooks/pre-commit") == ["true"]
    assert rig.outcome_of(call) == ("allow", "host_asks", True, None)


@pytest.fixture
def twins(rig, model):
    """Two identical calls that the client runs in parallel."""
    rig.write("notes", "the contents")
    calls = [tool("Read", file_path="notes") for _ in range(2)]
    model.will(calls)
    return calls


def assert_only_one_ran(rig, model, twins):
    ran = ["the contents" in model.result_of(call) for call in twins]
    assert sorted(ran) == [False, True]
    records = [rig.audit_of(call) for call in twins]
    assert [(record["ran"], record["effect"] == "allow") for record in records] == [(it, it) for it in ran]


@pytest.mark.parametrize("place", ["queue", "dialog"])
def test_each_of_two_identical_calls_takes_its_own_answer(rig, model, terminal, twins, place):
    terminal.open()
    requests = rig.await_pending(2)
    first = shown_id(terminal)
    rig.askgate("approve", first) if place == "queue" else terminal.choose("Yes")
    rig.askgate("deny", shown_id(terminal, other_than=first))
    terminal.await_text(LAST_WORDS)
    assert_only_one_ran(rig, model, twins)
    (approved,) = (request["tool_use_id"] for request in requests if request["id"] == first)
    assert [rig.audit_of(call)["ran"] for call in twins] == [call.id == approved for call in twins]


def test_one_approval_runs_one_of_two_identical_calls_that_the_client_asks_about(rig, model, terminal, twins):
    rig.settings(permissions={"ask": ["Read(./notes)"]})
    rig.policy(default="allow")
    terminal.open()
    approved, denied = rig.await_pending(2)
    rig.askgate("approve", approved["id"])
    rig.askgate("deny", denied["id"])
    terminal.await_text(LAST_WORDS)
    assert_only_one_ran(rig, model, twins)


@pytest.mark.parametrize("background", [False, True])
def test_a_subagents_call_is_answered_from_the_queue(rig, model, terminal, background):
    if background:
        rig.spawn(rig.binary, "pending", "--follow")
    else:
        rig.env["CLAUDE_CODE_DISABLE_BACKGROUND_TASKS"] = "1"
    rig.policy({"id": "agents", "effect": "allow", "tool": "Agent"})
    model.will(model.subagent(call := bash(APPEND)))
    terminal.open()
    (request,) = rig.await_pending() if background else [await_dialog(rig, terminal)]
    rig.askgate("approve", request["id"])
    eventually(lambda: rig.audit_of(call)["ran"])
    assert rig.lines("log") == ["ran"]
    assert rig.audit_of(call)["agent_id"]


def test_a_background_subagent_gets_its_dialog_if_nobody_watches_the_queue(rig, model, terminal):
    rig.policy({"id": "agents", "effect": "allow", "tool": "Agent"})
    model.will(model.subagent(call := bash(APPEND)))
    terminal.open()
    terminal.choose("Yes")
    eventually(lambda: rig.audit_of(call)["ran"])
    assert rig.lines("log") == ["ran"]
    assert (rig.status_of(call), rig.audit_of(call)["actor"]) == ("approved", HOST)


def test_an_approval_does_not_override_plan_mode(rig, model, terminal):
    model.will(call := tool("Write", file_path="log", content="ran\n"))
    terminal.open("plan")
    request = await_dialog(rig, terminal)
    rig.askgate("approve", request["id"])
    eventually(lambda: not terminal.has_hook_running())
    terminal.choose("No")
    eventually(lambda: "1. Yes" not in terminal.screen())
    assert rig.lines("log") == []
    assert not rig.audit_of(call)["wrote_back"]


def test_a_call_that_another_hook_denies_is_cancelled_and_its_retry_asks_anew(rig, model, terminal):
    deny = reply_before_call(permissionDecision="deny", permissionDecisionReason="Not yet.")
    rig.add_hook("PreToolUse", f"[ -e once ] || {{ touch once; {deny}; }}")
    model.will(first := bash(APPEND), retry := bash(APPEND))
    terminal.open()
    terminal.await_text("1. Yes")
    request = await_dialog(rig, terminal)
    assert request["tool_use_id"] == retry.id
    assert rig.outcome_of(first) == CANCELLED

    rig.askgate("approve", request["id"])
    terminal.await_text(LAST_WORDS)
    assert rig.lines("log") == ["ran"]
    assert rig.outcome_of(retry) == ("allow", "default", True, None)


def test_a_call_that_another_hook_rewrites_is_judged_afresh_and_marked(rig, model, terminal):
    rewritten = {"command": "echo other >> log"}
    rig.add_hook("PreToolUse", reply_before_call(updatedInput=rewritten))
    model.will(call := bash(APPEND))
    terminal.open()
    _, request = rig.await_pending(2)
    assert request["input"] == rewritten
    rig.askgate("approve", request["id"])
    terminal.await_text(LAST_WORDS)
    assert rig.lines("log") == ["other"]
    assert rig.audit_of(call)["remark"] == "ran_with_other_input"
    assert [record["ran"] for record in rig.records("audit")] == [True, True]
    assert rig.records("pending") == []


def test_a_question_keeps_its_dialog(rig, model, terminal):
    rig.policy({"id": "all", "effect": "allow", "tool": "*"})
    options = [{"label": colour, "description": "A colour"} for colour in ("Teal", "Ochre")]
    question = {"question": "Which one?", "header": "Colour", "options": options, "multiSelect": False}
    model.will(call := tool("AskUserQuestion", questions=[question]))
    terminal.open()
    terminal.choose("Ochre")
    terminal.await_text(LAST_WORDS)
    assert "Ochre" in model.result_of(call)
    assert rig.outcome_of(call) == ("pass", "own_dialog", True, None)
    assert rig.audit_of(call)["approval_id"] is None
