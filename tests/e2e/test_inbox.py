"""`askgate inbox` in a real terminal."""

import json
import os
import shlex
import signal
import sqlite3
import subprocess
import time
from contextlib import closing

import pytest
from rig import eventually

# Notes the terminal's settings before and after the inbox, and outlives it.
SHELL = """stty -g > before; sh -c 'echo $$ > pid; exec askgate inbox'; code=$?
stty -g > after; echo "Exit $code."; read -r _"""


class Pane:
    """The inbox at 80 by 24, in a tmux server of its own."""

    def __init__(self, rig):
        self.rig = rig
        self.tmux("new-session", "-d", "-x", "80", "-y", "24", "sh", "-c", SHELL)
        self.await_text("No request is waiting.")
        self.pid = int(rig.lines("pid")[0])

    def tmux(self, *args):
        socket = self.rig.root / "inbox"
        return self.rig.finish(self.rig.spawn("tmux", "-u", "-f", os.devnull, "-S", socket, *args))

    def screen(self):
        return self.tmux("capture-pane", "-p")

    def await_text(self, text):
        eventually(lambda: text in self.screen(), self.screen)

    def begin(self, key, prompt):
        """Presses a key until the request has been on screen long enough for it to count."""

        def is_prompting():
            self.tmux("send-keys", key)
            return prompt in self.screen()

        eventually(is_prompting, self.screen)

    def assert_restored(self, code):
        self.await_text(f"Exit {code}.")
        assert self.rig.lines("after") == self.rig.lines("before")
        assert self.tmux("display-message", "-p", "#{alternate_on} #{cursor_flag}") == "0 1\n"


@pytest.fixture
def pane(rig):
    pane = Pane(rig)
    yield pane
    subprocess.run(["tmux", "-S", rig.root / "inbox", "kill-server"], capture_output=True, check=False)


def ask(rig, command):
    event = {
        "hook_event_name": "PreToolUse",
        "session_id": "session",
        "tool_use_id": command,
        "cwd": str(rig.project),
        "tool_name": "Bash",
        "tool_input": {"command": command},
    }
    return rig.spawn("sh", "-c", f"printf %s {shlex.quote(json.dumps(event))} | askgate hook --ask wait")


def reply(rig, hook):
    return json.loads(rig.finish(hook))["hookSpecificOutput"]


def test_requests_come_in_live_and_each_hook_gets_its_own_answer(rig, pane):
    first = ask(rig, "npm publish")
    pane.await_text("run npm publish")
    second = ask(rig, "git push")
    pane.await_text("Pending 2")

    pane.begin("a", "Approve ")
    pane.tmux("send-keys", "Enter", "a", "Enter", "a", "Enter")
    assert reply(rig, first)["permissionDecision"] == "allow"

    pane.tmux("send-keys", "Down")
    pane.begin("d", "Deny ")
    pane.tmux("send-keys", "C-u")
    # As keys, the line break would send half of the message.
    pane.tmux("set-buffer", "Open a\npull request.")
    pane.tmux("paste-buffer", "-p")
    pane.tmux("send-keys", "Enter")
    assert reply(rig, second)["permissionDecisionReason"].endswith(" Open a pull request.")

    pane.tmux("send-keys", "Tab")
    pane.await_text("approved Bash npm publish")
    pane.tmux("send-keys", "q")
    pane.assert_restored(0)


def test_a_new_request_rings_the_bell_and_is_counted_in_the_title(rig, pane):
    def state():
        return pane.tmux("display-message", "-p", "#{window_bell_flag} #{pane_title}").strip()

    assert state() == "0 askgate"
    ask(rig, "npm publish")
    eventually(lambda: state() == "1 (1) askgate", state)
    rig.askgate("deny", "npm publish")
    eventually(lambda: state() == "1 askgate", state)


@pytest.mark.parametrize("name", ["SIGTERM", "SIGINT", "SIGHUP"])
def test_a_signal_restores_the_terminal(pane, name):
    os.kill(pane.pid, signal.Signals[name])
    pane.assert_restored(128 + signal.Signals[name])


def test_an_error_restores_the_terminal_and_stays_readable(rig, pane):
    with closing(sqlite3.connect(rig.home / "askgate/askgate.db")) as db:
        db.execute("DROP TABLE decisions")
    pane.assert_restored(1)
    assert "askgate: cannot use the database" in pane.screen()


def test_it_ends_with_its_terminal(pane):
    pane.tmux("kill-server")

    def has_ended():
        state = subprocess.run(["ps", "-o", "stat=", "-p", str(pane.pid)], capture_output=True, check=False)
        return state.stdout.strip()[:1] in (b"", b"Z")

    eventually(has_ended)


def test_a_call_is_undone_from_the_history(rig, pane):
    notes = rig.write("notes.txt", "the only copy\n")
    rig.policy()
    hook = ask(rig, "rm notes.txt")
    pane.begin("a", "Approve")
    pane.tmux("send-keys", "Enter")
    assert reply(rig, hook)["permissionDecision"] == "allow"
    notes.unlink()

    pane.tmux("send-keys", "Tab")
    pane.await_text("u undo")
    pane.begin("u", "+ the only copy")
    assert not notes.exists()
    time.sleep(1)  # Enter counts only once the diff has been on screen for a moment.
    pane.tmux("send-keys", "Enter")
    pane.await_text("Restored 1 path.")
    assert notes.read_text() == "the only copy\n"
