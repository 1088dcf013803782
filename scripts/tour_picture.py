#!/usr/bin/env python3
# /// script
# dependencies = ["rich"]
# ///
"""Makes docs/tour.svg, the README's picture. Needs git, rich, user namespaces and a build of askgate.

The script plays the client: it sends each of the agent's commands to the hook, and runs what the hook allows.

Usage: scripts/tour_picture.py [BINARY]
"""

import json
import os
import subprocess
import sys
import tempfile
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from terminal_svg import COLUMNS, render

REPOSITORY = Path(__file__).resolve().parent.parent
PROJECT = """
git init -q -b main . && git init -q --bare "$TMPDIR/shop.git" && git remote add origin "$TMPDIR/shop.git"
git config user.name me && git config user.email me@example.com
echo 'print(open(".env").read().strip())' > app.py
echo 'import os; os.remove("notes.txt")' > tidy.py
echo .env > .gitignore && git add . && git commit -qm 'Start the shop'
echo API_TOKEN=my-real-secret-token > .env && echo 'Ideas that git does not have' > notes.txt
git config push.default current && askgate install
"""


class Tour:
    def __init__(self, binary: Path, root: Path) -> None:
        self.project, self.session = root / "home/shop", str(uuid.uuid4())
        self.project.mkdir(parents=True)
        (root / "tmp").mkdir()
        self.env = {
            "HOME": str(root / "home"),
            "TMPDIR": str(root / "tmp"),
            "PATH": f"{binary.parent}{os.pathsep}{os.defpath}",
            "LANG": "C.UTF-8",
        }
        self.lines: list[str] = []
        self.run("bash", "-ec", PROJECT)

    def run(self, *words: str, stdin: str = "") -> str:
        return subprocess.check_output(words, cwd=self.project, env=self.env, input=stdin, encoding="utf-8")

    def hook(self, event: str, **fields: object) -> str:
        common = {"hook_event_name": event, "session_id": self.session, "cwd": str(self.project)}
        return self.run("askgate", "hook", "--ask", "wait", stdin=json.dumps(common | fields))

    def call(self, command: str) -> str:
        """Runs a command as the agent, once the hook has allowed it, and gives its output."""
        call = {"tool_name": "Bash", "tool_use_id": str(uuid.uuid4())}
        reply = json.loads(self.hook("PreToolUse", **call, tool_input={"command": command}))
        allowed = reply["hookSpecificOutput"]["updatedInput"]
        output = self.run("bash", "-c", allowed["command"])
        self.hook("PostToolUse", **call, tool_input=allowed)
        return output

    def first_id(self, command: str) -> str:
        """The id in the first row that an askgate command lists, once there is one."""
        for _ in range(300):
            if listed := self.run("askgate", command, "--json"):
                return str(json.loads(listed.splitlines()[0])["id"])[-6:]
            time.sleep(0.1)
        sys.exit(f"askgate {command} lists nothing")

    def heading(self, title: str, text: str) -> None:
        self.lines += ["", f"\x1b[1;32m{title}\x1b[0m  {text}"]

    def show(self, who: str, command: str, output: str = "") -> None:
        colour = 35 if who == "agent" else 34
        self.lines.append(f"  \x1b[{colour}m{who:>5} $\x1b[0m \x1b[1m{command}\x1b[0m")
        self.lines += [f"{'':10}{line}"[: COLUMNS - 1] for line in output.splitlines()]

    def agent(self, command: str) -> None:
        self.show("agent", command, self.call(command))

    def you(self, command: str) -> None:
        self.show("you", command, self.run(*command.split()))

    def play(self) -> str:
        self.heading("Confined", "A script runs with no prompt, and gets a placeholder for your secret.")
        self.you("cat .env")
        self.agent("python3 app.py")
        self.heading("Undoable", "A script deletes a file that git never had.")
        self.agent("python3 tidy.py")
        self.you(f"askgate undo {self.first_id('undo')}")
        self.heading("Asked rarely", "A push waits for your answer, from any terminal or your phone.")
        push = "git push -q"
        with ThreadPoolExecutor() as background:
            waiting = background.submit(self.call, push)
            self.show("agent", push)
            request = self.first_id("pending")
            self.you("askgate pending")
            self.you(f"askgate approve {request}")
            waiting.result()
        self.hook("SessionEnd")
        return "\n".join(self.lines[1:])


if __name__ == "__main__":
    askgate = Path(sys.argv[1] if len(sys.argv) > 1 else REPOSITORY / "target/debug/askgate").resolve()
    with tempfile.TemporaryDirectory(dir="/var/tmp", ignore_cleanup_errors=True) as folder:
        screen = Tour(askgate, Path(folder)).play()
    picture = render(screen, "A confined script, an undo, and a push that waits for approval")
    (REPOSITORY / "docs/tour.svg").write_text(picture, encoding="utf-8")
