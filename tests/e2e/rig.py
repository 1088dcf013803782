"""A throw-away home and project in which the real client, askgate and a scripted model meet."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from model import Call, Json, Model

HERE = Path(__file__).resolve().parent
REPOSITORY = HERE.parent.parent
ASKGATE = Path(os.environ.get("ASKGATE_BIN", REPOSITORY / "target/debug/askgate")).resolve()
CLIENT = HERE / "node_modules/.bin/claude"
API_KEY = "sk-ant-not-a-key-the-model-is-scripted"
# Seconds. It only ends a test that would hang.
PATIENCE = 90

T = TypeVar("T")


def eventually(look: Callable[[], T | None], what: Callable[[], str] = lambda: "it never happened") -> T:
    """Polls until `look` gives something true."""
    deadline = time.monotonic() + PATIENCE
    while not (found := look()):
        assert time.monotonic() < deadline, what()
        time.sleep(0.1)
    return found


class Rig:
    def __init__(self, root: Path, model: Model) -> None:
        self.root, self.model = root, model
        self.home, self.project = root / "home", root / "home/project"
        self.binary = root / "bin/askgate"
        self.hook = root / "bin/askgate-hook"
        self.policy_file = self.home / "askgate/policy.json"
        self.settings_file = self.home / ".claude/settings.json"
        self._processes: list[subprocess.Popen[str]] = []

        for folder in self.project, self.binary.parent, root / "tmp":
            folder.mkdir(parents=True)
        shutil.copy(ASKGATE, self.binary)
        shutil.copy(ASKGATE.with_name(self.hook.name), self.hook)
        (root / "bin/claude").symlink_to(CLIENT)
        # All that a process of the rig inherits.
        self.env = {
            "HOME": str(self.home),
            "PATH": f"{root / 'bin'}{os.pathsep}{os.environ['PATH']}",
            "TMPDIR": str(root / "tmp"),
            "LANG": "C.UTF-8",
            "SHELL": "/bin/bash",
            "ASKGATE_HOME": str(self.policy_file.parent),
            "ANTHROPIC_BASE_URL": model.url,
            "ANTHROPIC_API_KEY": API_KEY,
            "CLAUDE_CODE_TMPDIR": str(root / "tmp"),
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "DISABLE_AUTOUPDATER": "1",
            # Without this the client refuses bypassPermissions to root, as which containers run tests.
            "IS_SANDBOX": "1",
        }
        first_run_is_done = {
            "hasCompletedOnboarding": True,
            "customApiKeyResponses": {"approved": [API_KEY[-20:]]},
            "projects": {str(self.project): {"hasTrustDialogAccepted": True}},
        }
        self.write(self.home / ".claude.json", first_run_is_done)

    def close(self) -> None:
        for process in self._processes:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.communicate()

    def write(self, path: str | Path, contents: str | Json) -> Path:
        """Writes a file and its folders. A relative path is in the project."""
        file = self.project / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(contents if isinstance(contents, str) else json.dumps(contents))
        return file

    def lines(self, path: str) -> list[str]:
        """The lines of a file in the project; none if it does not exist."""
        file = self.project / path
        return file.read_text().splitlines() if file.exists() else []

    def policy(self, *rules: Json, **keys: Any) -> None:
        """Writes the user's policy. Its default is `ask` unless given."""
        self.write(self.policy_file, {"version": 1, "default": "ask", "rules": list(rules)} | keys)

    def settings(self, **keys: Any) -> None:
        """Sets top-level keys in the user's settings."""
        old = json.loads(self.settings_file.read_text()) if self.settings_file.exists() else {}
        self.write(self.settings_file, old | keys)

    def add_hook(self, event: str, command: str) -> None:
        """Registers a shell command as a hook beside askgate's."""
        hooks = json.loads(self.settings_file.read_text())["hooks"]
        hooks.setdefault(event, []).append({"hooks": [{"type": "command", "command": command}]})
        self.settings(hooks=hooks)

    def spawn(self, *words: str | Path) -> subprocess.Popen[str]:
        """Starts a program in the project. It and its children end with the test at the latest."""
        process = subprocess.Popen(
            words,
            cwd=self.project,
            env=self.env,
            text=True,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
        )
        self._processes.append(process)
        return process

    def finish(self, process: subprocess.Popen[str], code: int = 0) -> str:
        """Waits for a process, checks its exit code, and gives its stdout."""
        stdout, stderr = process.communicate(timeout=PATIENCE)
        self._processes.remove(process)
        assert process.returncode == code, f"{process.args!r} exited {process.returncode}\n{stdout}\n{stderr}"
        return stdout

    def askgate(self, *args: str, code: int = 0) -> str:
        return self.finish(self.spawn(self.binary, *args), code)

    def records(self, *args: str) -> list[Json]:
        """What an askgate command prints with `--json`."""
        return [json.loads(line) for line in self.askgate(*args, "--json").splitlines()]

    def complaints(self, *flags: str) -> list[Json]:
        """The checks of `doctor` that are not ok, except that a rig has no desktop."""
        checks = self.records("doctor", *flags)
        return [check for check in checks if check["level"] != "ok" and check["check"] != "notification"]

    def await_pending(self, count: int = 1) -> list[Json]:
        """The pending requests, once there are exactly `count`."""
        pending: list[Json] = []

        def look() -> bool:
            pending[:] = self.records("pending")
            return len(pending) == count

        eventually(look, lambda: f"expected {count} pending, found {pending}")
        return pending

    def audit_of(self, call: Call) -> Json:
        """The one audit record of a call."""
        (record,) = (record for record in self.records("audit") if record["tool_use_id"] == call.id)
        return record

    def outcome_of(self, call: Call) -> tuple[str, str | None, bool | None, str | None]:
        """What the audit says of a call: its effect, the reason, whether it ran, and any remark."""
        record = self.audit_of(call)
        return record["effect"], record["reason_code"], record["ran"], record["remark"]

    def status_of(self, call: Call) -> str:
        (request,) = self.records("show", call.id)
        return str(request["status"])

    def start_client(self, *flags: str, prompt: str = "Go on.") -> subprocess.Popen[str]:
        """Starts the client headless."""
        return self.spawn("claude", "--print", prompt, *flags)

    def run_client(self, *flags: str, prompt: str = "Go on.") -> str:
        return self.finish(self.start_client(*flags, prompt=prompt))
