"""The client's terminal UI, in a tmux server of its own."""

import contextlib
import os
import re
import signal
import subprocess
import time
from collections.abc import Sequence

from rig import Rig, eventually


class Terminal:
    def __init__(self, rig: Rig) -> None:
        self._rig = rig
        self._pid: int | None = None

    def open(self, mode: str = "default", prompt: str = "Go on.", flags: Sequence[str] = ()) -> None:
        self.run("claude", *flags, "--permission-mode", mode, prompt)

    def run(self, *client: str) -> None:
        # The shell outlives the client, so that the client's end is not also a hang-up for its hooks.
        size = ["-x", "200", "-y", "50"]
        shell = ["sh", "-c", '"$@"; echo The client is gone.; read -r _', "sh"]
        self._pid = int(self._tmux("new-session", "-dPF", "#{pane_pid}", *size, *shell, *client))

    def close(self) -> None:
        if self._pid is not None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self._pid, signal.SIGKILL)
            self.hang_up()

    def hang_up(self) -> None:
        self._tmux("kill-server", check=False)

    def kill_client(self) -> None:
        (client,) = _children(self._pid)
        os.kill(client, signal.SIGKILL)

    def has_hook_running(self) -> bool:
        (client,) = _children(self._pid)
        return bool(_children(client, "askgate"))

    def screen(self, *flags: str) -> str:
        return self._tmux("capture-pane", "-p", *flags)

    def await_text(self, text: str) -> None:
        eventually(lambda: text in self.screen(), lambda: f"{text!r} is not on this screen:\n{self.screen()}")

    def choose(self, label: str) -> None:
        """Picks the option of the open dialog that reads `label`."""
        option = re.compile(rf"(\d)\. {label} *$", re.MULTILINE)
        self._press(eventually(lambda: option.search(self.screen()), self.screen)[1])

    def accept(self) -> None:
        """Picks the option that the open dialog starts on."""
        self._press("Enter")

    def escape(self) -> None:
        self._press("Escape")

    def say(self, prompt: str) -> None:
        self._tmux("send-keys", "-l", prompt)
        self.await_text(prompt)
        self._tmux("send-keys", "Enter")

    def paste(self, prompt: str) -> None:
        """Sends a prompt that is too long to be found on one row."""
        self._tmux("send-keys", "-l", prompt)
        self._press("Enter")

    def _press(self, key: str) -> None:
        # A dialog ignores keys for a moment after it opens, and nothing on the screen shows for how long.
        time.sleep(1)
        self._tmux("send-keys", key)

    def _tmux(self, *args: str, check: bool = True) -> str:
        rig = self._rig
        words = ["tmux", "-u", "-f", os.devnull, "-S", str(rig.root / "tmux"), *args]
        return subprocess.run(
            words, cwd=rig.project, env=rig.env, capture_output=True, text=True, check=check
        ).stdout


def _children(parent: int | None, *name: str) -> list[int]:
    found = subprocess.run(["pgrep", "-P", str(parent), *name], capture_output=True, check=False)
    return [int(pid) for pid in found.stdout.split()]
