"""The headless client, with the hook that `askgate install` registers."""

import pytest
from model import bash


@pytest.fixture(autouse=True)
def installed(rig):
    rig.askgate("install")


def test_an_allowed_call_runs(rig, model):
    rig.policy({"id": "shell", "effect": "allow", "tool": "Bash"})
    model.will(call := bash("echo ran >> log"))
    rig.run_client()
    assert rig.lines("log") == ["ran"]
    assert rig.audit_of(call)["ran"]
