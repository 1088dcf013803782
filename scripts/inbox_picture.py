#!/usr/bin/env python3
# /// script
# dependencies = ["rich"]
# ///
"""Makes docs/inbox.svg from the running program. Needs tmux, rich and a build of askgate.

Usage: scripts/inbox_picture.py [BINARY]
"""

import io
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from rich.console import Console
from rich.terminal_theme import TerminalTheme
from rich.text import Text
from scene import hold_calls

REPOSITORY = Path(__file__).resolve().parent.parent
COLUMNS, ROWS = 100, 26
PALETTE = ["1b1f27", "f47067", "7bd88f", "e5c07b", "6cb6ff", "dcbdfb", "56d4dd", "d8dee9", "5c6675"]
# Unlike rich's own, it fetches no font and draws no window.
TEMPLATE = """\
<svg viewBox="0 0 {width} {terminal_height}" xmlns="http://www.w3.org/2000/svg" role="img">
<title>askgate inbox, with four requests waiting</title>
<style>
text {{ font: {char_height}px Menlo, "DejaVu Sans Mono", Consolas, monospace; }}
{styles}
</style>
<defs>{lines}</defs>
<rect width="100%" height="100%" rx="10" fill="#1b1f27"/>
<g transform="translate(18 12) scale(.98 .95)">{backgrounds}{matrix}</g>
</svg>
"""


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


def render(screen: str) -> str:
    colours = [(red, green, blue) for red, green, blue in map(bytes.fromhex, PALETTE)]
    theme = TerminalTheme(colours[0], colours[7], colours[:8], [colours[8], *colours[1:8]])
    console = Console(file=io.StringIO(), record=True, width=COLUMNS)
    console.print(Text.from_ansi(screen.removesuffix("\n")), no_wrap=True)
    return console.export_svg(theme=theme, code_format=TEMPLATE, unique_id="inbox")


if __name__ == "__main__":
    askgate = Path(sys.argv[1] if len(sys.argv) > 1 else REPOSITORY / "target/debug/askgate").resolve()
    (REPOSITORY / "docs/inbox.svg").write_text(render(capture(askgate)), encoding="utf-8")
