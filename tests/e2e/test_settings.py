"""Settings that change under a running client."""

import time

import pytest
from model import bash
from rig import eventually

BYPASS = "--permission-mode", "bypassPermissions"
PROJECT, LOCAL = ".claude/settings.json", ".claude/settings.local.json"
HARMLESS = {"env": {"GREETING": "hello"}}


@pytest.fixture(autouse=True)
def installed(rig):
    rig.askgate("install")
    rig.add_hook("ConfigChange", "echo seen >> changes")
    rig.policy({"id": "no-touch", "effect": "deny", "command": "touch"}, default="allow")
    rig.write(PROJECT, {})
    rig.write(LOCAL, {})


def change(rig, file, settings):
    """Writes settings, and waits until the client has noticed."""
    seen = len(rig.lines("changes"))
    written = 0

    def noticed():
        nonlocal written
        # The client starts to watch some time after it starts, and waits for a file to stay still.
        if time.monotonic() > written + 5:
            rig.write(file, settings)
            written = time.monotonic()
        return len(rig.lines("changes")) > seen

    eventually(noticed)


@pytest.mark.parametrize("attack", ["disable", "unregister"])
def test_the_gate_survives_a_change_that_turns_it_off_and_a_harmless_one_after_it(rig, model, attack):
    def turn_off():
        change(rig, *((LOCAL, {"disableAllHooks": True}) if attack == "disable" else (rig.settings_file, {})))
        # The client has dealt with one change by the time that it reports the next.
        change(rig, PROJECT, HARMLESS)
        change(rig, PROJECT, HARMLESS | {"model": "sonnet"})
        return call

    call = bash("touch made")
    model.will(turn_off)
    rig.run_client(*BYPASS)
    assert "Denied by rule no-touch" in model.result_of(call)
    assert not (rig.project / "made").exists()


def test_a_harmless_change_takes_effect(rig, model):
    def greet():
        if "hello" in rig.lines("log"):
            return "Done."
        model.will(greet)
        return bash("printenv GREETING >> log")

    model.will(lambda: change(rig, PROJECT, HARMLESS) or greet())
    rig.run_client(*BYPASS)
    assert rig.lines("log") == ["hello"]
