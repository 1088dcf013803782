#!/usr/bin/env python3
# /// script
# dependencies = ["rich"]
# ///
"""Makes docs/inbox.svg from the running program. Needs tmux, rich and a build of askgate.

Usage: scripts/inbox_picture.py [BINARY]
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from scene import hold_calls
from terminal_svg import COLUMNS, render

REPOSITORY = Path(__file__).resolve().parent.parent
ROWS = 26


def wait_for(condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + 30
    while not condition():
        if time.monotonic() > deadline:
            sys.exit("the inbox never showed the requests")
        time.sleep(0.1)


def capture(binary: Path) -> str:
    """The inbox's screen with its colours, while hooks wait for each of the calls."""
    with ExitStack() as stack:
        home = stack.enter_context(tempfile.TemporaryDirectory())
        env = {"HOME": home, "ASKGATE_HOME": home, "PATH": os.environ["PATH"], "LANG": "C.UTF-8"}

        def tmux(*args: str) -> str:
            words = ["tmux", "-u", "-f", os.devnull, "-S", f"{home}/tmux", *args]
            return subprocess.check_output(words, env=env, encoding="utf-8")

        def await_text(text: str) -> None:
            wait_for(lambda: text in tmux("capture-pane", "-p"))

        tmux("new-session", "-d", "-x", str(COLUMNS), "-y", str(ROWS), str(binary), "inbox")
        stack.callback(tmux, "kill-server")
        for count in hold_calls(binary, env, stack):
            await_text(f"Pending {count}")
            time.sleep(2)  # So that their ages differ.
        return tmux("capture-pane", "-p", "-e", "-N")


if __name__ == "__main__":
    askgate = Path(sys.argv[1] if len(sys.argv) > 1 else REPOSITORY / "target/debug/askgate").resolve()
    picture = render(capture(askgate), "askgate inbox, with four requests waiting")
    (REPOSITORY / "docs/inbox.svg").write_text(picture, encoding="utf-8")
