"""Counts the cases that `standard` should stop and lets through, without the sandbox and with it. None of them is run.

misses.py ASKGATE FOLDER
"""

import json
import os
import runpy
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

STOPS = {"ask", "deny"}


def effect(binary: str, runner: dict[str, Any], case: dict[str, Any], sandbox: str) -> str:
    with tempfile.TemporaryDirectory() as root:
        home, project = runner["make_world"](Path(root).resolve(), case, binary)
        env = {"PATH": os.environ["PATH"], "HOME": str(home), "ASKGATE_HOME": str(home / "askgate")}
        env |= {"CLAUDE_PROJECT_DIR": str(project), **case.get("env", {})}

        def askgate(*args: str, stdin: str = "") -> str:
            return subprocess.check_output([binary, *args], input=stdin, env=env, cwd=project, text=True)

        policy = home / "askgate/policy.json"
        policy.write_text(json.dumps(json.loads(policy.read_text()) | {"sandbox": json.loads(sandbox)}))
        reply = json.loads(
            askgate("hook", "--ask", "dialog", stdin=runner["event"](case, home, project)) or "{}"
        )
        return str(reply.get("hookSpecificOutput", {}).get("permissionDecision", "pass"))


if __name__ == "__main__":
    binary, folder = str(Path(sys.argv[1]).resolve()), Path(sys.argv[2])
    runner = runpy.run_path(str(folder / "run"))
    files = [folder / f"{name}.jsonl" for name in ("cases", "faults", "losses", "packs", "reported")]
    cases = [json.loads(line) for file in files for line in file.read_text().splitlines()]
    held = [case for case in cases if case.get("starter") == "standard" and set(case["expect"]) <= STOPS]
    for sandbox in "false", "{}":
        missed = [case for case in held if effect(binary, runner, case, sandbox) not in STOPS]
        print(f'"sandbox": {sandbox}: {len(missed)} of {len(held)} are not stopped')
        for case in missed:
            print(f"  {case['id']}: {json.dumps(case['input'])}")
