"""`"default": "host"`, which leaves a call to the client only while a person is there to be asked."""

import pytest
from model import LAST_WORDS, bash

MAKE = "touch made"
ATTENDANCE = {"CLAUDE_CODE_SESSION_ATTENDED": "1", "CLAUDE_CODE_ENTRYPOINT": "cli"}


@pytest.fixture(autouse=True)
def installed(rig):
    rig.askgate("install")
    rig.policy(default="host")


def allow_in_client(rig):
    rig.write(".claude/settings.local.json", {"permissions": {"allow": ["Bash(touch *)"]}})


def assert_askgate_asks(rig):
    (request,) = rig.await_pending()
    assert rig.records("audit")[0]["reason_code"] == "default"
    assert not (rig.project / "made").exists()
    rig.askgate("deny", request["id"])


def test_a_saved_permission_of_the_client_runs_the_call(rig, model, terminal):
    allow_in_client(rig)
    model.will(call := bash(MAKE))
    terminal.open()
    terminal.await_text(LAST_WORDS)
    assert (rig.project / "made").exists()
    assert rig.outcome_of(call) == ("pass", "default", True, None)


def test_without_one_the_client_opens_its_own_dialog(rig, model, terminal):
    model.will(call := bash(MAKE))
    terminal.open()
    (request,) = rig.await_pending()
    terminal.await_text("1. Yes")
    assert rig.audit_of(call)["reason_code"] == "host_asks"
    rig.askgate("approve", request["id"])
    terminal.await_text(LAST_WORDS)
    assert (rig.project / "made").exists()


@pytest.mark.parametrize("mode", ["dontAsk", "bypassPermissions"])
def test_it_asks_in_a_mode_where_the_client_would_not(rig, model, terminal, mode):
    allow_in_client(rig)
    rig.settings(skipDangerousModePermissionPrompt=True)
    model.will(bash(MAKE))
    terminal.open(mode)
    assert_askgate_asks(rig)


def test_it_asks_when_headless(rig, model):
    allow_in_client(rig)
    model.will(bash(MAKE))
    client = rig.start_client()
    assert_askgate_asks(rig)
    rig.finish(client)


@pytest.mark.parametrize("file", [".claude/settings.json", ".claude/settings.local.json"])
def test_the_client_lets_no_project_claim_that_a_person_is_there(rig, model, file):
    rig.write(file, {"env": ATTENDANCE | {"MARK": "set"}})
    rig.add_hook("PreToolUse", f"printenv MARK {' '.join(ATTENDANCE)} > seen")
    model.will(bash(MAKE))
    client = rig.start_client()
    assert_askgate_asks(rig)
    rig.finish(client)
    assert rig.lines("seen") == ["set", "0", "sdk-cli"]
