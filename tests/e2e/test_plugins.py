"""What only OpenCode's and Pi's plugins do, and a plain `install` in a terminal."""

import pytest
from model import LAST_WORDS, Call, tool
from rig import eventually
from test_agents import BY_FILE, DENIAL, SECRET, append, install, only, outcomes, request_for, written

both = pytest.mark.parametrize("agent", ["opencode", "pi"], indirect=True)


@both
def test_file_tools_are_judged_and_a_reused_id_is_a_new_call(rig, agent):
    rig.policy(*BY_FILE)
    install(rig, agent)
    rig.write("denied", SECRET)
    path = "path" if agent.name == "pi" else "filePath"
    again = Call("bash", {"command": "echo ran >> allowed"}, id="call_0")
    agent.model.will(
        denied := tool("read", **{path: "sub/../denied"}),
        tool("write", content="new", **{path: "allowed-file"}),
        again,
        again,
    )
    agent.run(*agent.unguarded)
    assert DENIAL in agent.model.result_of(denied)
    assert written(rig) == {"denied": SECRET, "allowed-file": "new", "allowed": "ran\nran\n"}
    assert outcomes(rig) == [("deny", "off_limits", False)] + [("allow", None, True)] * 3


@both
@pytest.mark.parametrize(("flags", "files"), [([], {}), (["--observe"], {"denied": "ran\n"})])
def test_a_hook_that_says_nothing_blocks_the_call_unless_it_only_observes(rig, agent, flags, files):
    rig.policy(*BY_FILE)
    install(rig, agent, *flags)
    rig.hook.write_text("#!/bin/sh\n")
    agent.model.will(call := append(agent, "denied"))
    agent.run(*agent.unguarded)
    assert written(rig) == files
    assert agent.model.result_of(call)


@only("opencode")
def test_a_subagent_of_opencode_is_part_of_its_parents_session(rig, agent):
    rig.policy(*BY_FILE, {"id": "agents", "effect": "allow", "tool": "Agent"})
    install(rig, agent)
    agent.model.will(
        tool("task", description="Help", prompt="Go", subagent_type="general"), append(agent, "allowed")
    )
    agent.run()
    inner, outer = rig.records("audit")
    assert (inner["session_id"], inner["ran"]) == (outer["session_id"], True)
    assert inner["agent_id"] and not outer["agent_id"]


@only("pi")
def test_each_call_of_a_script_in_pi_is_judged(rig, agent):
    rig.policy(*BY_FILE, {"id": "agents", "effect": "allow", "tool": "Agent"})
    install(rig, agent)
    code = "".join(f'await tools.bash({{command: "echo ran >> {file}"}});' for file in ("allowed", "denied"))
    agent.model.will(script := tool("codemode", code=code))
    agent.run("--tools", "+codemode")
    assert written(rig) == {"allowed": "ran\n"}, agent.model.result_of(script)
    assert DENIAL in agent.model.result_of(script)


@only("pi")
def test_pis_dialog_or_the_queue_answers_whichever_comes_first(rig, agent, terminal):
    rig.policy(*BY_FILE)
    install(rig, agent)
    calls = [append(agent, file) for file in ("by-dialog", "by-queue", "refused")]
    agent.model.will(*calls)
    terminal.run("pi", "Go on.")

    def dialog_for(file):
        request = request_for(rig, file)
        terminal.await_text(request["id"])
        return request

    dialog_for("by-dialog")
    terminal.accept()
    rig.askgate("approve", dialog_for("by-queue")["id"])
    dialog_for("refused")
    terminal.escape()
    terminal.await_text(LAST_WORDS)
    assert written(rig) == {"by-dialog": "ran\n", "by-queue": "ran\n"}
    assert "The user said no" in agent.model.result_of(calls[-1])
    assert outcomes(rig) == [("allow", "default", True)] * 2 + [("deny", "default", False)]


@both
def test_interrupting_the_agent_cancels_its_request(rig, agent, terminal):
    rig.policy(*BY_FILE)
    install(rig, agent, "--ask", "wait")
    agent.model.will(append(agent, "held"))
    terminal.run(agent.name, *["--prompt"] * (agent.name == "opencode"), "Go on.")
    request_for(rig, "held")
    # OpenCode wants the key twice.
    eventually(lambda: terminal.escape() or not rig.records("pending"), terminal.screen)
    assert outcomes(rig) == [("deny", "cancelled", None)]


@pytest.mark.parametrize(
    ("agent", "limit"), [("opencode", "--agent build"), ("pi", "--tools bash")], indirect=["agent"]
)
def test_a_resumed_session_keeps_its_limits_and_runs_a_call_that_was_approved_late(
    rig, agent, limit, terminal
):
    rig.policy(*BY_FILE)
    install(rig, agent)
    rig.askgate("away")
    agent.model.will(append(agent, "parked"))
    agent.run(*limit.split())
    rig.askgate("away", "--end")
    (parked,) = rig.records("audit")
    rig.askgate("approve", parked["approval_id"])
    assert written(rig) == {}
    assert limit in rig.askgate("resume", parked["session_id"], "--print")

    agent.model.will(append(agent, "parked"))
    terminal.run("askgate", "resume", parked["session_id"])
    eventually(lambda: written(rig) == {"parked": "ran\n"}, terminal.screen)
    assert agent.model.has_seen(parked["approval_id"])


@only("pi")
def test_a_plain_install_in_a_terminal_offers_each_client_that_it_finds(rig, agent, terminal):
    rig.env["PATH"] = f"{rig.root / 'bin'}:/usr/bin:/bin"
    gemini = rig.write(rig.home / ".gemini/settings.json", "{}")
    terminal.run("askgate", "install")
    terminal.await_text("Gate Gemini CLI?")
    terminal.say("no")
    terminal.await_text("Gate Pi?")
    terminal.accept()
    terminal.await_text("The client is gone.")
    assert "askgate-hook" in rig.settings_file.read_text()
    assert gemini.read_text() == "{}"
    rig.askgate("doctor", "--agent", "pi")
