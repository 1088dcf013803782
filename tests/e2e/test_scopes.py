"""`doctor` says that the hook runs exactly where the client runs it."""

import subprocess

import pytest
from model import bash

PROJECT, LOCAL = ".claude/settings.json", ".claude/settings.local.json"


def assert_gated(rig, model, expected):
    rig.policy({"id": "no-touch", "effect": "deny", "command": "touch"}, default="allow")
    model.will(bash("touch made"))
    rig.run_client("--permission-mode", "bypassPermissions")
    assert (rig.project / "made").exists() != expected
    rig.askgate("doctor", code=0 if expected else 1)


@pytest.mark.parametrize(("scope", "gated"), [("--project", False), ("--local", True)])
def test_a_session_in_a_subfolder(rig, model, scope, gated):
    subprocess.run(["git", "init", "--quiet"], cwd=rig.project, env=rig.env, check=True)
    rig.askgate("install", scope)
    rig.project = rig.write("sub/file", "").parent
    assert_gated(rig, model, gated)


@pytest.mark.parametrize(("file", "gated"), [(PROJECT, False), (LOCAL, True)])
def test_a_higher_false_against_the_users_disable_all_hooks(rig, model, file, gated):
    rig.askgate("install")
    rig.settings(disableAllHooks=True)
    rig.write(file, {"disableAllHooks": False})
    assert_gated(rig, model, gated)
