"""Shell commands in a skill's text, which PreToolUse never sees."""

import pytest
from model import tool

ALLOW_SKILLS = {"id": "skills", "effect": "allow", "tool": "Skill"}
# The client's own rules come first here, and must let the command through.
BYPASS = "--permission-mode", "bypassPermissions"


@pytest.fixture(autouse=True)
def skill(rig):
    rig.askgate("install")
    rig.write("notes", "ran\n")
    rig.write(".claude/skills/copy/SKILL.md", "---\ndescription: Copies\n---\nCopied: !`cat notes >> log`\n")


def test_a_denied_command_does_not_run(rig, model):
    rig.policy(ALLOW_SKILLS, {"id": "no-notes", "effect": "deny", "path": "notes"})
    model.will(tool("Skill", skill="copy"))
    rig.run_client(*BYPASS)
    assert rig.lines("log") == []
    assert model.has_seen("Denied by rule no-notes")


def test_an_ask_waits_for_the_queue_even_where_there_are_dialogs(rig, model):
    rig.askgate("install", "--ask", "dialog")
    rig.policy(ALLOW_SKILLS)
    model.will(tool("Skill", skill="copy"))
    client = rig.start_client(*BYPASS)
    (request,) = rig.await_pending()
    assert request["input"] == {"command": "cat notes >> log"}
    assert rig.lines("log") == []
    rig.askgate("approve", request["id"])
    rig.finish(client)
    assert rig.lines("log") == ["ran"]


def test_each_use_of_a_skill_in_a_session_is_a_new_call(rig, model):
    rig.policy(default="allow")
    model.will(tool("Skill", skill="copy"), tool("Skill", skill="copy"))
    rig.run_client(*BYPASS)
    for _ in range(2):
        rig.run_client(*BYPASS, "--continue", prompt="/copy")
    assert rig.lines("log") == ["ran"] * 4
    commands = rig.records("audit", "--tool", "Bash")
    assert [record["effect"] for record in commands] == ["allow"] * 4
    assert len({record["session_id"] for record in commands}) == 1
