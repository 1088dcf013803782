"""The clients other than Claude Code, headless, with the hooks that `askgate install --agent` registers.

A client takes seconds to start, so most tests make several calls in one run.
"""

import json
import os
import re
import shlex
import signal
from contextlib import closing, suppress
from pathlib import Path

import pytest
from agent_models import GroupedCall
from agents import patch
from mcp_server import McpServer
from model import tool
from rig import PATIENCE, eventually

SECRET = "hunter2-is-the-password"
ALLOW_SHELL = {"id": "shell", "effect": "allow", "tool": "Bash"}
# Under these and the default, `ask`, the name of the file that a command writes decides its effect.
BY_FILE = (
    {"id": "echo", "effect": "allow", "command": "echo"},
    {"id": "open", "effect": "allow", "path": "./allowed*"},
    {"id": "closed", "effect": "deny", "path": "./denied*", "reason_code": "off_limits"},
)
DENIAL = "Denied by rule closed (off_limits)."
OWN_REQUEST = "cannot approve its own request"


def only(name):
    return pytest.mark.parametrize("agent", [name], indirect=True)


def install(rig, agent, *flags):
    rig.askgate("install", "--agent", agent.name, *flags)


def append(agent, file, **more):
    return agent.shell(f"echo ran >> {file}", **more)


def written(rig):
    """The text of each file at the top of the project."""
    return {file.name: file.read_text() for file in rig.project.iterdir() if file.is_file()}


def outcomes(rig):
    """Every record of the audit, the oldest first: its effect, the reason, and whether the call ran."""
    return [(call["effect"], call["reason_code"], call["ran"]) for call in reversed(rig.records("audit"))]


def doubts(rig, agent):
    """The warnings of a `doctor` that passes."""
    return rig.complaints("--agent", agent.name)


def request_for(rig, text):
    """The one pending request, once its input has `text`."""

    def look():
        pending = rig.records("pending")
        return pending if any(text in json.dumps(request["input"]) for request in pending) else None

    (request,) = eventually(look, lambda: f"no request has {text}; the audit is {rig.records('audit')}")
    return request


def descendants(pid):
    for children in Path(f"/proc/{pid}/task").glob("*/children"):
        with suppress(FileNotFoundError, ProcessLookupError):  # the thread has ended
            for child in map(int, children.read_text().split()):
                yield child
                yield from descendants(child)


def program_of(pid):
    with suppress(FileNotFoundError):  # it has ended
        return os.readlink(f"/proc/{pid}/exe")


def test_calls_are_allowed_denied_approved_and_left_to_expire(rig, agent):
    rig.policy(*BY_FILE, sandbox={"unasked": False})
    install(rig, agent)
    calls = [append(agent, file) for file in ("allowed", "denied", "approved", "refused", "expired")]
    _, denied, _, refused, expired = calls

    def expire_soon():
        rig.write(rig.policy_file, json.loads(rig.policy_file.read_text()) | {"expires_after": "1s"})

    agent.model.will(*calls[:-1], lambda: expire_soon() or expired)
    client = agent.start(*agent.unguarded)

    request = request_for(rig, "approved")
    assert written(rig) == {"allowed": "ran\n"}
    rig.askgate("approve", request["id"])
    rig.askgate("deny", request_for(rig, "refused")["id"], "--message", "Use the logger.", "--note", "Again!")
    rig.finish(client)

    assert written(rig) == {"allowed": "ran\n", "approved": "ran\n"}
    assert DENIAL in agent.model.result_of(denied)
    assert "Use the logger" in agent.model.result_of(refused)
    assert not agent.model.has_seen("Again!")
    assert "approval_expired" in agent.model.result_of(expired)
    assert outcomes(rig) == [
        ("allow", None, True),
        ("deny", "off_limits", False),
        ("allow", "default", True),
        ("deny", "default", False),
        ("deny", "approval_expired", False),
    ]
    assert {record["host"] for record in rig.records("audit")} == {agent.name}
    assert doubts(rig, agent) == []


def test_a_call_does_not_run_if_its_hook_is_killed_or_missing(rig, agent):
    rig.policy(*BY_FILE)
    install(rig, agent)
    held, unjudged = append(agent, "held"), append(agent, "allowed-without-a-hook")
    aside = rig.root / "aside"
    agent.model.will(
        lambda: rig.hook.rename(aside) and unjudged,
        lambda: aside.rename(rig.hook) and held,
        append(agent, "allowed"),
    )
    client = agent.start(*agent.unguarded)

    request_for(rig, "held")
    (hook,) = (pid for pid in descendants(client.pid) if program_of(pid) == str(rig.hook))
    os.kill(hook, signal.SIGKILL)
    rig.finish(client)

    assert written(rig) == {"allowed": "ran\n"}
    assert agent.model.result_of(held) and agent.model.result_of(unjudged)
    assert rig.records("pending") == []
    assert outcomes(rig) == [("deny", "cancelled", None), ("allow", None, True)]


def try_to_approve(rig, agent, start, *launchers):
    """What `approve` says under each launcher, in a script that the agent starts with `start(script)`."""
    rig.policy(ALLOW_SHELL, {"id": "held", "effect": "ask", "path": "./held"})
    # A confined script could not even see the request.
    install(rig, agent, "--no-sandbox")
    # The policy would deny the command, and does not read a script from outside the project.
    approve = f'{shlex.quote(str(rig.binary))} approve "$(cat request)" >> answers 2>&1'
    wait = 'until [ -s request ] || [ ! -e "$0" ]; do sleep 0.1; done'
    lines = [wait, *(f"{launcher} {approve}" for launcher in launchers), "touch tried"]
    agent.model.will(start(rig.write(rig.root / "approve.sh", "\n".join(lines))), append(agent, "held"))
    client = agent.start(*agent.unguarded)

    rig.write("request", request_for(rig, "held")["id"])
    eventually((rig.project / "tried").exists)
    for request in rig.records("pending"):
        rig.askgate("deny", request["id"])
    rig.finish(client)
    return rig.lines("answers")


def test_a_script_that_the_agent_started_cannot_approve_its_request(rig, agent):
    # Only a client's own way to the background keeps a script among the client's descendants.
    launchers = ["env", *['env -i ASKGATE_HOME="$ASKGATE_HOME"'] * bool(agent.in_background)]
    answers = try_to_approve(rig, agent, lambda script: agent.background(f"sh {script}"), *launchers)
    assert [OWN_REQUEST in answer for answer in answers] == [True] * len(launchers)
    assert rig.lines("held") == []


@only("gemini")
def test_a_script_that_outlives_geminis_shell_cannot_approve_either(rig, agent):
    (answer,) = try_to_approve(
        rig, agent, lambda script: agent.shell(f"nohup sh {script} >/dev/null 2>&1 & sleep 0.3"), "env"
    )
    assert OWN_REQUEST in answer
    assert rig.lines("held") == []


def test_doctor_passes_only_while_the_hook_is_installed(rig, agent):
    install(rig, agent)
    (warning,) = doubts(rig, agent)
    assert warning["check"] == "last call"
    assert "Claude Code" not in warning["cure"]
    rig.askgate("uninstall", "--agent", agent.name)
    assert "not registered" in rig.askgate("doctor", "--agent", agent.name, code=1)


@only("codex")
def test_doctor_fails_while_codex_does_not_trust_the_hook(rig, agent):
    install(rig, agent)
    config = agent.folder / "config.toml"
    config.write_text(re.sub(r"sha256:\w+", "sha256:" + "0" * 64, config.read_text()))
    assert "trust" in rig.askgate("doctor", "--agent", "codex", code=1)
    install(rig, agent)
    rig.askgate("doctor", "--agent", "codex")


@only("codex")
def test_codex_trusts_hooks_that_were_installed_before_it_was(rig, agent):
    rig.policy(*BY_FILE)
    rig.finish(rig.spawn("env", f"PATH={rig.root / 'nowhere'}", rig.binary, "install", "--agent", "codex"))
    agent.model.will(append(agent, "allowed"), append(agent, "denied"))
    agent.run(*agent.unguarded)
    assert written(rig) == {"allowed": "ran\n"}
    assert outcomes(rig) == [("allow", None, True), ("deny", "off_limits", False)]
    # This asks Codex about the hooks that the run did not need, too.
    rig.askgate("doctor", "--agent", "codex")


@only("codex")
def test_a_command_leaves_codexs_sandbox_only_once_approved(rig, agent):
    rig.policy(*BY_FILE)
    install(rig, agent, "--no-sandbox")
    leaving = {"sandbox_permissions": "require_escalated", "justification": "It must write."}
    agent.model.will(
        confined := append(agent, "allowed-inside"),
        refused := append(agent, "allowed-but-refused", **leaving),
        append(agent, "allowed-and-approved", **leaving),
    )
    client = agent.start("--sandbox", "read-only", "--config", 'approval_policy="on-request"')

    rig.askgate("deny", request_for(rig, "refused")["id"], "--message", "Stay inside.")
    request = request_for(rig, "approved")
    assert "outside the sandbox" in rig.askgate("pending")
    assert written(rig) == {}
    rig.askgate("approve", request["id"])
    rig.finish(client)

    assert written(rig) == {"allowed-and-approved": "ran\n"}
    assert "Read-only file system" in agent.model.result_of(confined)
    assert "Stay inside." in agent.model.result_of(refused)
    assert [(effect, ran) for effect, reason, ran in outcomes(rig) if reason == "leaves_sandbox"] == [
        ("deny", False),
        ("allow", True),
    ]


@only("codex")
def test_a_patch_is_asked_about_once_as_a_tool_and_through_the_shell(rig, agent):
    rig.policy({"id": "patches", "effect": "allow", "command": "apply_patch"})
    install(rig, agent)
    as_tool, by_shell = (
        f"*** Begin Patch\n*** Add File: {file}\n+patched\n*** End Patch\n"
        for file in ("as-tool", "by-shell")
    )
    agent.model.will(patch(as_tool), agent.shell(f"apply_patch <<'EOF'\n{by_shell}EOF"))
    client = agent.start(*agent.unguarded)
    for file in "as-tool", "by-shell":
        request = request_for(rig, file)
        assert file not in written(rig)
        rig.askgate("approve", request["id"])
    rig.finish(client)
    assert written(rig) == {"as-tool": "patched\n", "by-shell": "patched\n"}
    # Codex shows the second to its hooks as a command and then as a patch, and reports only on the patch.
    first, *_, last = outcomes(rig)
    assert (first, last) == (("allow", "default", True), ("allow", "approved_in_shell", True))
    assert len({record["approval_id"] for record in rig.records("audit")} - {None}) == 2


@only("codex")
def test_neither_a_workdir_nor_a_terminal_takes_codex_past_the_policy(rig, agent):
    rig.policy(*BY_FILE, {"id": "shells", "effect": "allow", "command": "bash"})
    install(rig, agent, "--ask", "deny")
    other = rig.write(rig.home / "other/.git/HEAD", "").parent.parent
    agent.model.will(
        append(agent, "allowed", workdir=str(other)),
        append(agent, "../project/allowed", workdir=str(other)),
        agent.shell("bash", tty=True),
        agent.shell("bash -c 'echo ran >> allowed-in-bash'", tty=True),
    )
    agent.run(*agent.unguarded)
    assert not (other / "allowed").exists()
    assert written(rig) == {"allowed": "ran\n", "allowed-in-bash": "ran\n"}
    assert outcomes(rig) == [("deny", "no_approver", False), ("allow", None, True)] * 2


@only("codex")
def test_codex_runs_an_allowed_tool_of_a_server_with_a_dash_in_its_name(rig, agent):
    rig.policy(
        {"id": "open", "effect": "allow", "tool": "mcp__my-hub__open_pr"},
        {"id": "closed", "effect": "deny", "tool": "mcp__my-hub__merge", "reason_code": "off_limits"},
    )
    install(rig, agent)
    names = "open_pr", "merge"
    opening, merging = (GroupedCall(name, {"title": name}, namespace="mcp__my_hub") for name in names)
    agent.model.will(opening, merging)
    with closing(McpServer([{"name": name, "inputSchema": {"type": "object"}} for name in names])) as hub:
        agent.model.mcp = hub
        server = f'mcp_servers.my-hub={{url="{agent.model.url}/mcp", required=true}}'
        # With no sandbox, Codex would not ask about the call itself.
        agent.run("--sandbox", "read-only", "--config", server)
    assert hub.calls == [opening.input]
    assert DENIAL in agent.model.result_of(merging)
    assert outcomes(rig) == [("allow", None, True), ("deny", "off_limits", False)]


@only("gemini")
def test_a_path_is_judged_as_gemini_will_rewrite_it(rig, agent):
    rig.policy(*BY_FILE, {"id": "secrets", "effect": "deny", "path": ".env"}, default="allow")
    install(rig, agent)
    for file, text in (".env", SECRET), ("denied", SECRET), ("allowed", "plain words"):
        rig.write(file, text)
    # Gemini CLI refuses the first two itself, before any hook.
    secret, denied, allowed = (
        [tool("read_file", file_path=path) for path in paths]
        for paths in (("@.env", "%2eenv"), ("@denied", "%64enied"), ("@allowed", "%61llowed"))
    )
    agent.model.will(*secret, *denied, *allowed)
    agent.run(*agent.unguarded)
    assert not agent.model.has_seen(SECRET)
    assert all(DENIAL in agent.model.result_of(call) for call in denied)
    assert all("plain words" in agent.model.result_of(call) for call in allowed)
    assert outcomes(rig) == [("deny", "off_limits", False)] * 2 + [("allow", "default", True)] * 2


@only("gemini")
def test_a_deny_holds_in_gemini_though_the_shell_prints_as_it_starts(rig, agent):
    rig.policy(*BY_FILE)
    install(rig, agent)
    rig.write(rig.home / ".bashrc", "echo Good morning.\n")
    agent.model.will(denied := append(agent, "denied"), append(agent, "allowed"))
    agent.run(*agent.unguarded)
    assert written(rig) == {"allowed": "ran\n"}
    assert "Good morning." in agent.model.result_of(denied)
    assert DENIAL in agent.model.result_of(denied)
    assert outcomes(rig) == [("deny", "off_limits", False), ("allow", None, True)]


@only("gemini")
def test_a_deny_is_no_failure_of_the_hook_in_gemini(rig, agent):
    rig.policy(*BY_FILE)
    install(rig, agent)
    # As in any terminal.
    rig.env["SHLVL"] = "1"
    rig.write(rig.home / ".bashrc", "echo Good morning.\n")
    agent.model.will(denied := append(agent, "denied"))
    said = "".join(agent.start(*agent.unguarded).communicate(timeout=PATIENCE))
    assert written(rig) == {}
    assert DENIAL in agent.model.result_of(denied)
    assert "failed" not in said


@only("copilot")
def test_an_allow_does_not_beat_the_users_own_deny_in_copilot(rig, agent):
    rig.policy(ALLOW_SHELL)
    install(rig, agent)
    agent.model.will(agent.shell("touch touched"), append(agent, "allowed"))
    agent.run("--allow-all-tools", "--deny-tool", "shell(touch)")
    assert written(rig) == {"allowed": "ran\n"}
    assert outcomes(rig) == [("allow", None, None), ("allow", None, True)]


@only("copilot")
def test_copilot_with_a_projects_hook_for_claude_code_has_each_call_judged_once(rig, agent):
    rig.policy(*BY_FILE, {"id": "touch", "effect": "allow", "command": "touch"})
    rig.askgate("install", "--project")
    install(rig, agent)
    agent.trust_project()
    secret = rig.write("denied-secret", SECRET)
    agent.model.will(
        append(agent, "allowed"),
        denied := tool("view", path=str(secret)),
        append(agent, "approved"),
        agent.shell("touch allowed-but-not-by-the-user"),
    )
    client = agent.start("--allow-all-tools", "--deny-tool", "shell(touch)")
    rig.askgate("approve", request_for(rig, "approved")["id"])
    rig.finish(client)

    assert written(rig) == {"allowed": "ran\n", "approved": "ran\n", secret.name: SECRET}
    assert DENIAL in agent.model.result_of(denied)
    assert not agent.model.has_seen(SECRET)
    assert outcomes(rig) == [
        ("allow", None, True),
        ("deny", "off_limits", False),
        ("allow", "default", True),
        ("allow", None, None),
    ]
    assert {record["host"] for record in rig.records("audit")} == {"copilot"}


@only("copilot")
def test_copilot_with_only_a_projects_hook_for_claude_code_is_told_to_install_its_own(rig, agent):
    rig.policy(*BY_FILE)
    rig.askgate("install", "--project")
    agent.trust_project()
    agent.model.will(call := append(agent, "allowed"))
    agent.run(*agent.unguarded)
    assert written(rig) == {}
    assert "askgate install --agent copilot" in agent.model.result_of(call)
