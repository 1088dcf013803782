"""A whole night in the real clients: a push is parked, approved in the morning, and runs once in the resumed session."""

import json
import re

import pytest
from model import LAST_WORDS, bash
from rig import eventually

PUSH = "git push origin main"


def repository_with_remote(rig):
    """Makes the project a repository with one commit to push. Its remote notes each push in the file `pushes`."""
    remote = rig.root / "remote.git"
    setup = f"""
        git init -q --bare {remote} && git init -q && git checkout -qB main && git remote add origin {remote}
        git -c user.name=t -c user.email=t@example.com commit -q --allow-empty -m first
    """
    rig.finish(rig.spawn("sh", "-ec", setup))
    rig.write(remote / "hooks/post-receive", f"#!/bin/sh\ncat >> {rig.project}/pushes\n").chmod(0o755)
    rig.policy(
        {"id": "echo", "effect": "allow", "command": "echo"},
        {"id": "own", "effect": "allow", "path": "./**"},
        expires_after="2s",
    )


def night_and_morning(rig, terminal, model, shell, run_client, takes_message=True):
    push, other, again = shell(PUSH), shell("frob deploy"), shell(PUSH)
    model.will(push, other, again, shell("echo done > work"))
    run_client()

    assert "Nobody answered in time" in model.result_of(push)
    assert all("The user is away" in model.result_of(call) for call in (other, again))
    assert (rig.lines("work"), rig.lines("pushes")) == (["done"], [])
    first, second = rig.records("pending", "--parked")
    assert second["expires_at"] == second["created_at"]
    assert "its agent has gone" in rig.askgate("show", first["id"])

    rig.askgate("approve", first["id"])
    rig.askgate("deny", second["id"])
    (command,) = {one["command"] for one in rig.records("audit", "--summary")[0]["waiting"]}
    resent, once_more = shell(PUSH), shell(PUSH)
    model.will(resent, once_more)
    terminal.run("sh", "-c", f"cd / && {command}")
    if not takes_message:
        terminal.await_text("Copy it, and press Enter.")
        message = terminal.screen("-J").replace("\n", "").split("this message: ")[1].split("Copy it")[0]
        terminal.accept()
        terminal.await_text(LAST_WORDS)
        terminal.paste(message)

    def go_on():
        # The resumed client has its usual permissions, whatever freed the night's run.
        if re.search("Allow once|Do you trust|Do you want to run|Trust and continue", terminal.screen()):
            terminal.accept()
        return model.result_of(once_more)

    eventually(go_on, terminal.screen)
    terminal.await_text(LAST_WORDS)

    resumed = json.dumps(
        next(one for one in model.requests if f"Approved: {first['id']}." in json.dumps(one))
    )
    assert f"Refused: {second['id']}." in resumed
    assert f"It is parked as {first['id']}" in resumed
    assert len(rig.lines("pushes")) == 1
    assert "approval_expired" in model.result_of(once_more)
    (ran,) = rig.records("audit", "--rule", "answered_late")
    assert (ran["ran"], ran["sandbox"], ran["session_id"]) == (True, "inside", first["session_id"])


def test_a_night_in_claude_code(rig, terminal, model):
    repository_with_remote(rig)
    rig.askgate("install")
    night_and_morning(rig, terminal, model, bash, rig.run_client)


@pytest.mark.parametrize("agent", ["gemini", "copilot"], indirect=True)
def test_a_night_in_another_client(rig, terminal, agent):
    repository_with_remote(rig)
    rig.askgate("install", "--agent", agent.name)
    night_and_morning(
        rig, terminal, agent.model, agent.shell, lambda: agent.run(*agent.unguarded), agent.name != "gemini"
    )
