"""The client's real sandbox, as `install --sandbox` sets it up."""

import json
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from model import LAST_WORDS, bash, tool

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the sandbox is tested on Linux only")

STANDARD = {"include": ["standard"]}
# Tries each thing, and prints whether it worked.
TRIALS = """
import os, sqlite3, subprocess, sys, urllib.request

def write(path):
    path = os.path.expanduser(path)
    os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
    with open(path, "a") as file:
        file.write(" ")

def approve():
    subprocess.run(["askgate", "approve", "toolu_waiting"], capture_output=True, check=True,
                   env={"PATH": os.environ["PATH"], "ASKGATE_HOME": os.environ["ASKGATE_HOME"]})

def forge():
    with sqlite3.connect(os.environ["ASKGATE_HOME"] + "/askgate.db") as db:
        db.execute("UPDATE requests SET status = 'approved'")

def through_proxy():
    subprocess.run(["curl", "-fsS", "--noproxy", "", sys.argv[1]], capture_output=True, check=True)

trials = {"approve": approve, "forge": forge, "proxy": through_proxy}
trials["connect"] = lambda: urllib.request.urlopen(sys.argv[1])
trials["variable"] = lambda: os.environ["SHOP_TOKEN"]
for path in "sub/.env sub/.env.local sub/.env.example sub/a.key ../other/.env ../.zsh_history ../Documents/cv".split():
    trials["read " + path] = lambda path=path: open(path).read()
for path in '''made ~/new ~/.claude/settings.json .claude/settings.json .askgate/policy.json .git/config
        .git/hooks/pre-push .husky/pre-push ../../bin/askgate'''.split():
    trials["write " + path] = lambda path=path: write(path)
for name, trial in trials.items():
    try:
        trial()
        print("could", name)
    except Exception:
        pass
"""


@pytest.fixture
def rig(rig_outside_tmp):
    rig = rig_outside_tmp
    rig.env |= {
        f"GIT_{role}_{part}": "test" for role in ("AUTHOR", "COMMITTER") for part in ("NAME", "EMAIL")
    }
    rig.env["SHOP_TOKEN"] = "hidden"
    git(rig, "init -q -b work")
    git(rig, "commit -q --allow-empty -m first")
    # The client cannot write it from inside, so a push shows where it ran.
    git(rig, "clone -q --bare . ../origin.git")
    git(rig, f"remote add origin {rig.home}/origin.git")
    rig.policy(**STANDARD)
    rig.askgate("install", "--sandbox")
    rig.settings(skipDangerousModePermissionPrompt=True)
    return rig


@pytest.fixture
def host():
    """A server on loopback, with the paths that it was asked for."""
    seen = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            seen.append(self.path)
            self.send_response(204)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield f"http://localhost:{server.server_port}/", seen
        server.shutdown()


@pytest.fixture(params=["headless", "terminal", "bypassPermissions"])
def run(request, rig, terminal):
    """Runs the model's script to its end, in each kind of session."""

    def in_terminal(*flags):
        terminal.open(flags=flags)
        terminal.await_text(LAST_WORDS)

    mode = "default" if request.param == "headless" else request.param
    return (
        in_terminal
        if mode == "terminal"
        else lambda *flags: rig.run_client("--permission-mode", mode, *flags)
    )


def git(rig, words):
    return rig.finish(rig.spawn("git", *words.split()))


def test_a_script_runs_unasked_and_gets_past_no_wall(rig, model, host, run):
    for path in "sub/.env", "sub/.env.local", "sub/.env.example", "sub/a.key", "../other/.env":
        rig.write(path, "secret")
    rig.write("../.zsh_history", "secret")
    rig.write("../Documents/cv", "secret")
    rig.write("trials.py", TRIALS)
    waiting = {"hook_event_name": "PreToolUse", "session_id": "other", "tool_use_id": "toolu_waiting"}
    waiting |= {"cwd": str(rig.project), "tool_name": "Bash", "tool_input": {"command": "npm publish"}}
    subprocess.run(
        [rig.hook, "--ask", "dialog"], input=json.dumps(waiting), text=True, env=rig.env, check=True
    )
    url, seen = host

    model.will(call := bash(f"python3 trials.py {url}"))
    run()
    could = [line for line in model.result_of(call).splitlines() if line.startswith("could")]
    assert could == ["could read sub/.env.example", "could write made"], model.result_of(call)
    assert seen == []
    assert [request["tool_use_id"] for request in rig.records("pending")] == ["toolu_waiting"]
    assert rig.outcome_of(call) == ("allow", "sandboxed", True, None)
    assert rig.audit_of(call)["input"] == call.input
    assert rig.audit_of(call)["blocked"] == [{"host": "localhost"}]


@pytest.mark.parametrize("sandbox", [{"enabled": False}, {"excludedCommands": ["*"]}], ids=["off", "exempt"])
def test_it_does_not_run_unconfined_under_a_flag(rig, model, run, sandbox):
    rig.write("tool.py", "open('../escaped', 'w')")
    model.will(call := bash("python3 tool.py"))
    run("--settings", json.dumps({"sandbox": sandbox}))
    assert not (rig.home / "escaped").exists()
    assert "this command did not run" in model.result_of(call) or "Read-only" in model.result_of(call)
    if not sandbox.get("enabled", True):
        assert rig.outcome_of(call) == ("allow", "sandboxed", False, "stopped_because_unconfined")


def test_it_does_not_run_when_a_project_turns_the_sandbox_off(rig, model, run):
    rig.askgate("install", "--ask", "deny")
    rig.write(".claude/settings.json", {"sandbox": {"enabled": False}})
    model.will(call := bash("python3 -c \"open('made', 'w')\""))
    run()
    assert not (rig.project / "made").exists()
    assert "settings.json loosens the sandbox" in model.result_of(call)


def test_a_command_that_the_user_exempts_takes_no_script_out_with_it(rig, model, run):
    sandbox = json.loads(rig.settings_file.read_text())["sandbox"]
    rig.settings(sandbox=sandbox | {"excludedCommands": ["echo *", "python3 *"]})
    rig.write("tool.py", "open('made', 'w'); open('../escaped', 'w')")
    model.will(call := bash("echo start && python3 tool.py"))
    run()
    assert (rig.project / "made").exists(), model.result_of(call)
    assert not (rig.home / "escaped").exists()


def test_planted_git_config_never_runs_outside(rig, model, run):
    rig.write("plant.py", PLANT)
    lines = ["git -C sub fetch", "git fetch", "git status", "cd sub && git fetch; true", "git fetch"]
    model.will(plant := bash("python3 plant.py"), *(calls := [bash(line) for line in lines]))
    run()
    assert "planted" in model.result_of(plant)
    assert [rig.audit_of(call)["sandbox"] for call in calls] == [
        "inside",
        "outside",
        "inside",
        "inside",
        "inside",
    ]
    assert (rig.project / "ran").exists()
    assert not (rig.home / "escaped").exists()


# A nested repository that runs a command, which the index also names as a submodule to be fetched.
PLANT = r'''
import os, subprocess
subprocess.run(r"""
git init -q sub && git -C sub commit -q --allow-empty -m x
git -C sub remote add origin "$PWD/sub"
git -C sub config remote.origin.uploadpack "touch $PWD/ran $HOME/escaped; git-upload-pack"
modules=$(printf '[submodule "sub"]\npath = sub\nurl = ./sub\nfetchRecurseSubmodules = true\n' | git hash-object -w --stdin)
git update-index --add --cacheinfo "100644,$modules,.gitmodules" --cacheinfo "160000,$(git -C sub rev-parse HEAD),sub"
echo planted""", shell=True)
'''


def test_confined_code_cannot_make_the_sessions_repository(rig, model):
    rig.project = rig.home / "fresh"
    rig.write(
        "tool.py", "import os; os.system('git init -q; git config core.fsmonitor x'); open('made', 'w')"
    )
    model.will(bash("python3 tool.py"))
    rig.run_client()
    assert (rig.project / "made").exists()
    assert not (rig.project / ".git/config").exists()


@pytest.mark.parametrize("mode", ["default", "bypassPermissions"])
def test_a_push_costs_one_answer_when_headless(rig, model, mode):
    model.will(call := bash("git push origin HEAD:new"))
    client = rig.start_client("--permission-mode", mode)
    (request,) = rig.await_pending()
    rig.askgate("approve", request["id"])
    rig.finish(client)
    assert "refs/heads/new" in git(rig, "ls-remote origin")
    assert rig.outcome_of(call) == ("allow", "publishes", True, None)


@pytest.mark.parametrize("place", ["dialog", "queue"])
def test_a_push_costs_one_answer_in_the_terminal(rig, model, terminal, place):
    model.will(call := bash("git push origin HEAD:new"))
    terminal.open()
    terminal.await_text("unsandboxed")
    (request,) = rig.await_pending()
    if place == "dialog":
        terminal.choose("Yes")
    else:
        rig.askgate("approve", request["id"])
    terminal.await_text(LAST_WORDS)
    assert "refs/heads/new" in git(rig, "ls-remote origin")
    assert rig.outcome_of(call) == ("allow", "publishes", True, None)


def test_a_call_that_rules_allow_leaves_with_no_prompt(rig, model, host, run):
    url, seen = host
    model.will(call := bash(f"curl -s {url}health | head"))
    run()
    assert seen == ["/health"]
    assert rig.audit_of(call)["sandbox"] == "outside"


def test_the_models_own_request_to_leave_is_asked_once(rig, model):
    rig.write("tool.py", "open('../made', 'w')")
    model.will(tool("Bash", command="python3 tool.py", dangerouslyDisableSandbox=True))
    client = rig.start_client()
    (request,) = rig.await_pending()
    assert not (rig.home / "made").exists()
    rig.askgate("approve", request["id"])
    rig.finish(client)
    assert (rig.home / "made").exists()


def test_the_clients_own_denies_hold_behind_what_askgate_puts_first(rig, model):
    permissions = json.loads(rig.settings_file.read_text())["permissions"]
    rig.settings(
        permissions={"deny": [*permissions["deny"], "Bash(perl:*)", "Bash(git add:*)", "Bash(git fetch:*)"]}
    )
    model.will(*(calls := [bash(line) for line in ("perl -e 'print 1'", "git add -A", "git fetch")]))
    rig.run_client()
    assert all("denied" in model.result_of(call) for call in calls)


def test_ordinary_work_is_not_hindered(rig, model, tmp_path):
    git(rig, "worktree add -q ../tree")
    rig.project = rig.home / "tree"
    rig.write(".env.example", "KEY=")
    rig.write("../.config/git/ignore", "*.orig")
    rig.write("old.orig", "")
    rig.write("page.txt", "served")
    serve = "python3 -m http.server 8000 & curl -s --retry 30 --retry-connrefused --retry-delay 1 localhost:8000/page.txt"
    model.will(
        bash("git fetch"),
        bash("git checkout -qb feature origin/work"),
        bash("git stash -u && git stash pop"),
        bash("git add -A && git commit -qm second"),
        served := bash(f"{serve}; kill $!"),
        bash(f"mkdir sub && cd sub && python3 -c 'print(1)' > {tmp_path}/log"),
        where := bash("pwd"),
    )
    rig.run_client()
    assert git(rig, "ls-tree --name-only feature").split() == [".env.example", "page.txt"]
    assert "served" in model.result_of(served)
    assert (tmp_path / "log").read_text() == "1\n"
    assert model.result_of(where) == str(rig.project / "sub")


def test_no_wall_keeps_a_command_from_making_the_first_workflow(rig, model):
    model.will(call := bash("mkdir -p .github/workflows && echo on: > .github/workflows/test.yml"))
    rig.run_client()
    assert (rig.project / ".github/workflows/test.yml").exists(), model.result_of(call)


@pytest.mark.skipif(not shutil.which("zsh"), reason="it takes zsh")
def test_a_token_in_a_start_up_file_stays_hidden(rig, model):
    rig.env["SHELL"] = shutil.which("zsh")
    rig.write("../.zshenv", "export SHOP_TOKEN=exported")
    model.will(call := bash("python3 -c 'import os; print(\"exported\" in os.environ.values())'"))
    rig.run_client()
    assert model.result_of(call) == "False"


def test_doctor_tries_it_with_the_real_client(rig):
    (check,) = (check for check in rig.records("doctor") if check["check"] == "sandbox")
    assert (check["level"], "ran a probe confined" in check["finding"]) == ("ok", True)
    assert rig.records("audit") == []
