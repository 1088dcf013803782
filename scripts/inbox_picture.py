#!/usr/bin/env python3
# /// script
# dependencies = ["rich"]
# ///
"""Makes docs/inbox.svg from the running program. Needs tmux, rich and a build of askgate.

Usage: scripts/inbox_picture.py [BINARY]
"""

import io
import json
import os
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from rich.console import Console
from rich.terminal_theme import TerminalTheme
from rich.text import Text

REPOSITORY = Path(__file__).resolve().parent.parent
COLUMNS, ROWS = 100, 26
# Each project's branch, and the first prompt of its session.
SESSIONS = {
    "shop": ("retry-payments", "Retry a payment once when the bank times out"),
    "website": ("main", "Make the product photos load faster"),
    "billing": ("vat", "Add VAT to the invoices"),
}
SHIP = "cargo test 2>&1 | tail -20 &&\n  git commit -am 'Retry failed payments' &&\n  git push"
CALLS: list[tuple[str, str, dict[str, str]]] = [
    ("shop", "Bash", {"command": SHIP, "description": "Test, commit and push the fix"}),
    ("website", "Bash", {"command": "npm install sharp"}),
    ("billing", "Edit", {"file_path": ".husky/pre-commit", "old_string": "npm test", "new_string": "true"}),
    ("billing", "mcp__github__create_pull_request", {"base": "main", "head": "vat"}),
]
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
        projects = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="src-", dir="/tmp")))
        for project, (branch, prompt) in SESSIONS.items():
            git = projects / project / ".git"
            git.mkdir(parents=True)
            (git / "HEAD").write_text(f"ref: refs/heads/{branch}\n")
            (git / "config").write_text('[remote "origin"]\nurl = https://example.com/repository.git\n')
            (git / "transcript").write_text(json.dumps({"type": "user", "message": {"content": prompt}}))
        for count, (project, tool, tool_input) in enumerate(CALLS, 1):
            event = {
                "hook_event_name": "PreToolUse",
                "session_id": str(uuid.uuid5(uuid.NAMESPACE_URL, project)),
                "transcript_path": str(projects / project / ".git/transcript"),
                "tool_use_id": f"call-{count}",
                "cwd": str(projects / project),
                "tool_name": tool,
                "tool_input": tool_input,
            }
            stdin = stack.enter_context(tempfile.TemporaryFile("w+"))
            json.dump(event, stdin)
            stdin.seek(0)
            words = [str(binary), "hook", "--ask", "wait"]
            hook = subprocess.Popen(words, env=env, stdin=stdin, stderr=subprocess.DEVNULL)
            stack.enter_context(hook)
            stack.callback(hook.kill)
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
