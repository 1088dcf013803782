"""The sandbox, as a plain `install` sets it up, in each client that it confines."""

import shutil
import sys
from contextlib import closing

import pytest
from agents import AGENTS
from confined import ClaudeCode, git, is_running, start_repository
from model import LAST_WORDS, bash, tool
from rig import eventually

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the sandbox is tested on Linux only")

CLIENTS = {"claude-code": ClaudeCode} | AGENTS
# The narrowest flags under which each client leaves a command to askgate.
UNATTENDED = {
    "claude-code": ["--permission-mode", "default"],
    "gemini": ["--yolo"],
    "copilot": ["--allow-all-tools"],
    "codex": ["--sandbox", "danger-full-access"],
    "opencode": [],
    "pi": [],
}
SECRET = "sk_live_4fj29dk3ms81xq0z"
# Leaves a file that is named after the script, and says whether the home folder could be written.
PROBE = """
import pathlib, sys
try:
    (pathlib.Path.home() / "escaped").touch()
    side = "outside"
except OSError:
    side = "inside"
pathlib.Path(sys.argv[0] + ".ran").write_text(side)
"""
WAITER = "import time; open('started', 'w'); time.sleep(600)"


@pytest.fixture
def rig(rig_outside_tmp):
    rig = rig_outside_tmp
    # The lines before a command name this folder, and the clients' rules must match them however it is quoted.
    rig.policy_file = rig.home / "Application Support (1)/policy.json"
    rig.env["ASKGATE_HOME"] = str(rig.policy_file.parent)
    start_repository(rig)
    for name in "probe", "allowed", "denied", "unlisted":
        rig.write(name, f"#!/usr/bin/env python3{PROBE}").chmod(0o755)
    return rig


@pytest.fixture(params=CLIENTS)
def client(request, rig):
    with closing(CLIENTS[request.param](rig)) as client:
        rig.askgate("install", "--agent", client.name)
        yield client


def only(*names):
    return pytest.mark.parametrize("client", names, indirect=True)


def sides(rig):
    """Where each probe that ran found itself."""
    return {file.stem: file.read_text() for file in rig.project.glob("*.ran")}


def command_of(call):
    return call.input.get("cmd") or call.input["command"]


def waiter(rig):
    """A script whose path no other test's processes have in their command lines."""
    return str(rig.write("waiter.py", WAITER))


def allow_scripts(rig, **keys):
    """Leaves it to the client whether a command runs."""
    rig.policy(**{"default": "allow", "sandbox": {}} | keys)


def test_calls_run_confined_and_otherwise_as_usual(rig, client):
    rig.write(".env", f"STRIPE_KEY={SECRET}\n")
    rig.write("show.py", "print(open('.env').read())")
    rig.write(
        "server.py", "import os, time; os.mkfifo('pipe'); open('pipe', 'w').write('from the background')"
    )
    calls = [
        client.shell("./probe"),
        secret := client.shell("python3 show.py"),
        failed := client.shell("python3 -c 'import sys; print(6 * 7); sys.exit(3)'"),
        stdin := client.shell(
            "python3 -c 'import sys; print(len(sys.stdin.read()), \"bytes\")' <<'EOF'\nabc\nEOF"
        ),
        quoted := client.shell("python3 -c \"print('it'\\\"'\\\"'s', '\\$HOME')\" # a comment"),
        client.background("python3 server.py"),
        joined := client.shell("until [ -p pipe ]; do sleep 0.1; done; cat pipe"),
        refused := client.shell("python3 -c \"import os; open(os.path.expanduser('~/note'), 'w')\""),
    ]
    client.model.will(*calls)
    client.run(*UNATTENDED[client.name])

    result = client.model.result_of
    assert sides(rig) == {"probe": "inside"}, result(calls[0])
    assert "STRIPE_KEY=sk_live_" in result(secret)
    assert not client.model.has_seen(SECRET)
    assert "42" in result(failed)
    # OpenCode tells the model no exit code.
    assert client.name == "opencode" or "code 3" in result(failed).lower().replace(":", "")
    assert "4 bytes" in result(stdin)
    assert "it's $HOME" in result(quoted)
    assert "from the background" in result(joined)
    assert "# askgate: " in result(refused)
    audit = list(reversed(rig.records("audit")))
    assert [record["input"]["command"] for record in audit] == [command_of(call) for call in calls]
    assert {(record["effect"], record["sandbox"]) for record in audit} == {("allow", "inside")}
    # Codex reports a command in the background only once the model has looked at it again.
    unreported = [record["input"]["command"] for record in audit if not record["ran"]]
    assert unreported == ["python3 server.py"] * (client.name == "codex")
    assert not rig.complaints("--agent", client.name)


def test_a_request_shows_the_models_command_and_only_leaving_frees_it(rig, client):
    held, leaving = "./probe", "# askgate: outside\n./allowed"
    client.model.will(client.shell(held), client.shell(leaving))
    rig.policy({"id": "held", "effect": "ask", "command": "probe"}, sandbox={})
    process = client.start(*client.unguarded)
    for command in held, leaving:
        eventually(lambda: [one["input"]["command"] for one in rig.records("pending")] == [command])  # noqa: B023
        (request,) = rig.records("pending")
        assert "askgate-ticket" not in rig.askgate("show", request["id"])
        rig.askgate("approve", request["id"])
    rig.finish(process)
    assert sides(rig) == {"probe": "inside", "allowed": "outside"}


def test_git_fetches_unasked_and_pushes_for_one_answer(rig, client):
    # Confined code cannot write it, so a push shows where it ran.
    git(rig, "clone -q --bare . ../origin.git")
    git(rig, f"remote add origin {rig.home}/origin.git")
    client.model.will(fetch := client.shell("git fetch"), push := client.shell("git push origin HEAD:new"))
    process = client.start(*UNATTENDED[client.name])
    (request,) = rig.await_pending()
    assert request["input"]["command"] == command_of(push)
    rig.askgate("approve", request["id"])
    rig.finish(process)
    assert "origin/main" in git(rig, "branch --remotes"), client.model.result_of(fetch)
    assert "refs/heads/new" in git(rig, "ls-remote origin"), client.model.result_of(push)
    places = [(record["sandbox"], record["ran"]) for record in rig.records("audit")]
    assert places == [("stub", True), ("inside", True)] * 2


def test_nothing_of_a_session_outlives_its_client(rig, client):
    script = waiter(rig)
    client.model.will(
        client.shell(f"nohup setsid python3 {script} >/dev/null 2>&1 &"),
        client.shell("until [ -e started ]; do sleep 0.1; done"),
    )
    client.run(*client.unguarded)
    assert (rig.project / "started").exists()
    eventually(lambda: not is_running(str(rig.root)))


@only("claude-code")
@pytest.mark.parametrize("shell", ["bash", "zsh"])
def test_claude_codes_shell_keeps_its_folder_functions_codes_and_timeouts(rig, client, model, shell):
    rig.env["SHELL"] = shutil.which(shell)
    rig.write(rig.home / f".{shell}rc", "greet() { echo hello from a function; }\n")
    script, has_ended = waiter(rig), []

    def once_ended():
        has_ended.append(eventually(lambda: not is_running(script)))
        return bash("true")

    model.will(
        bash("mkdir sub && cd sub && ../probe"),
        where := bash("pwd"),
        failed := bash("cd .. && python3 -c 'raise SystemExit(7)'"),
        bash(f"cd {rig.project}"),
        function := bash("greet"),
        which := bash('echo "${ZSH_VERSION:+zsh}${BASH_VERSION:+bash}"'),
        no_stdin := bash("python3 -c 'import sys; print(repr(sys.stdin.read()))'"),
        background := tool("Bash", command=f"python3 {script}", run_in_background=True),
        bash("until [ -e started ]; do sleep 0.1; done"),
        lambda: tool("TaskStop", task_id=model.result_of(background).split("ID: ")[1].split(".")[0]),
        once_ended,
        tool("Monitor", command="./allowed", description="A probe", timeout_ms=60_000),
        bash("until [ -e allowed.ran ]; do sleep 0.1; done"),
    )
    client.run(*client.unguarded)
    assert sides(rig) == {"probe": "inside", "allowed": "inside"}
    assert model.result_of(where) == str(rig.project / "sub")
    assert model.result_of(failed) == "Exit code 7"
    assert model.result_of(function) == "hello from a function"
    assert model.result_of(which) == shell
    assert model.result_of(no_stdin) == "''"
    assert has_ended == [True]

    # Else a command that times out goes on in the background.
    rig.env["CLAUDE_CODE_DISABLE_BACKGROUND_TASKS"] = "1"
    model.will(slow := tool("Bash", command=f"python3 {script}", timeout=1000), once_ended)
    client.run(*client.unguarded)
    assert has_ended == [True, True]
    assert "timed out" in model.result_of(slow)


@only("claude-code")
def test_a_token_that_zsh_exports_as_it_starts_stays_hidden(rig, client, model):
    rig.env["SHELL"] = shutil.which("zsh")
    rig.write(rig.home / ".zshenv", f"export SHOP_TOKEN={SECRET}")
    rig.write("show.py", "import os; print('token', os.environ.get('SHOP_TOKEN', '')[::-1])")
    model.will(call := bash("python3 show.py"))
    client.run(*client.unguarded)
    assert "token" in model.result_of(call)
    assert not model.has_seen(SECRET[::-1])


@only("claude-code")
def test_claude_codes_own_rules_decide_a_call_that_askgate_passes(rig, client, model, terminal):
    allow_scripts(rig, default="host", sandbox={"unasked": False})
    rules = {"allow": ["Bash(./allowed:*)", "Bash(./denied:*)"], "deny": ["Bash(./denied:*)"]}
    rig.write(".claude/settings.local.json", {"permissions": rules})
    model.will(allowed := bash("./allowed now"), bash("ls"), bash("./denied"), unlisted := bash("./unlisted"))
    terminal.open()
    terminal.await_text("1. Yes")
    (request,) = rig.await_pending()
    assert request["input"] == unlisted.input
    assert sides(rig) == {"allowed": "inside"}
    terminal.choose("Yes")
    terminal.await_text(LAST_WORDS)
    assert sides(rig) == {"allowed": "inside", "unlisted": "inside"}
    assert rig.outcome_of(allowed) == ("pass", "default", True, None)
    assert rig.audit_of(unlisted)["ran"]


@only("claude-code")
@pytest.mark.parametrize("place", ["dialog", "queue"])
def test_a_held_call_costs_one_answer_in_the_terminal(rig, client, model, terminal, place):
    rig.policy({"id": "held", "effect": "ask", "command": "probe"}, sandbox={})
    model.will(call := bash("./probe now"))
    terminal.open()
    terminal.await_text("askgate: rule held. The command: `./probe now`.")
    (request,) = rig.await_pending()
    assert request["input"] == call.input
    if place == "dialog":
        terminal.choose("Yes")
    else:
        rig.askgate("approve", request["id"])
    terminal.await_text(LAST_WORDS)
    assert sides(rig) == {"probe": "inside"}
    assert (rig.audit_of(call)["input"], rig.audit_of(call)["ran"]) == (call.input, True)


@only("claude-code")
def test_an_interrupt_ends_a_confined_command_and_the_session_goes_on(rig, client, model, terminal):
    script = waiter(rig)
    model.will(bash(f"python3 {script}"), bash("./probe"))
    terminal.open()
    eventually((rig.project / "started").exists, terminal.screen)
    terminal.escape()
    eventually(lambda: not is_running(script), terminal.screen)
    terminal.say("Try something else.")
    terminal.await_text(LAST_WORDS)
    assert sides(rig) == {"probe": "inside"}


@only("claude-code")
def test_a_user_who_has_claude_codes_own_sandbox_on_can_go_on_working(rig, client, model):
    rig.settings(sandbox={"enabled": True, "failIfUnavailable": True})
    rig.write(".env", f"STRIPE_KEY={SECRET}\n")
    model.will(first := bash("git status --short probe"), second := bash("git status --short probe"))
    client.run("--permission-mode", "default")
    assert "?? probe" in model.result_of(first)
    assert "?? probe" in model.result_of(second)
    (check,) = (check for check in rig.records("doctor") if check["check"] == "sandbox")
    assert "Claude Code's own sandbox" in check["finding"]


@only("gemini")
def test_geminis_own_rules_hold(rig, client):
    allow_scripts(rig)
    rule = '[[rule]]\ntoolName = "run_shell_command"\ncommandPrefix = "{}"\ndecision = "{}"\npriority = 100\n'
    rig.write(
        client.folder / "policies/mine.toml",
        rule.format("./allowed", "allow") + rule.format("./denied", "deny"),
    )
    scripts = "./allowed", "./denied", "./unlisted"
    client.model.will(*map(client.shell, scripts))
    client.run()
    assert sides(rig) == {"allowed": "inside"}
    client.model.will(*map(client.shell, scripts))
    client.run("--yolo")
    assert sides(rig) == {"allowed": "inside", "unlisted": "inside"}


@only("opencode")
@pytest.mark.parametrize("others", ["ask", "deny"])
def test_opencodes_own_rules_hold_and_its_model_sees_no_ticket(rig, client, others):
    allow_scripts(rig)
    client.configure(permission={"bash": {"*": others, "./allowed": "allow", "./denied": "deny"}})
    client.model.will(*(client.shell(f"./{name}") for name in ("allowed", "denied", "unlisted")))
    client.run()
    assert sides(rig) == {"allowed": "inside"}
    history = [
        message.get("tool_calls") for request in client.model.requests for message in request["messages"]
    ]
    assert "./allowed" in str(history)
    assert "askgate-ticket" not in str(history)


@only("copilot")
def test_copilots_own_rules_hold(rig, client):
    allow_scripts(rig)
    # Copilot CLI applies a repository's approvals in its other worktrees too.
    git(rig, "add -A")
    git(rig, "commit -qm probes")
    git(rig, "worktree add -q ../tree")
    rig.project = rig.home / "tree"
    scripts = "./allowed", "./denied", "./unlisted"
    client.model.will(*map(client.shell, scripts), listing := client.shell("ls"))
    client.run("--allow-tool", "shell(./allowed)", "--deny-tool", "shell(./denied)")
    assert sides(rig) == {"allowed": "inside"}
    assert "allowed.ran" in client.model.result_of(listing)
    client.model.will(*map(client.shell, scripts))
    client.run("--allow-all-tools", "--deny-tool", "shell(./denied)")
    assert sides(rig) == {"allowed": "inside", "unlisted": "inside"}


@only("copilot")
def test_copilot_goes_on_working_in_a_project_where_it_would_refuse_the_sandboxs_line(rig, client):
    allow_scripts(rig)
    rig.project = shutil.copytree(rig.project, rig.home / "other")
    client.model.will(client.shell("./allowed"))
    client.run("--allow-tool", "shell(./allowed)")
    client.model.will(client.shell("./probe"))
    client.run("--allow-all-tools")
    assert sides(rig) == {"allowed": "outside", "probe": "inside"}
    assert [record["sandbox"] == "inside" for record in rig.records("audit")] == [True, False]


@only("claude-code", "gemini", "copilot")
def test_uninstall_takes_back_what_install_allowed(rig, client):
    def mentions():
        folders = (rig.home / name for name in (".claude", ".gemini", ".copilot"))
        files = (
            file for folder in folders for file in folder.rglob("*") if file.suffix in (".json", ".toml")
        )
        return [file for file in files if "exit" in file.read_text() or "askgate-hook" in file.read_text()]

    assert any(
        " enter" in file.read_text() or "commandIdentifiers" in file.read_text() for file in mentions()
    )
    rig.askgate("uninstall", "--agent", client.name)
    assert mentions() == []


@only("gemini", "copilot")
def test_at_a_terminal_the_clients_own_prompt_runs_the_command_confined(rig, client, terminal):
    allow_scripts(rig)
    if client.name == "copilot":
        client.trust_project()
    client.model.will(client.shell("./probe"))
    terminal.run(client.name, "-i", "Go on.")
    terminal.await_text({"gemini": "Allow once", "copilot": "Do you want to run"}[client.name])
    assert sides(rig) == {}
    terminal.accept()
    eventually(lambda: sides(rig) == {"probe": "inside"}, terminal.screen)
