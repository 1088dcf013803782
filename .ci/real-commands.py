"""Judges commands that agents really issued under the standard policy. None of them is run.

real-commands.py ASKGATE COMMANDS.jsonl
"""

import json
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

LEAST_ALLOWED = 0.8


def effects(binary: Path, commands: list[str]) -> list[str]:
    with tempfile.TemporaryDirectory() as root:
        home, tmp = Path(root, "home"), Path(root, "tmp")
        project = home / "project"
        (project / ".git").mkdir(parents=True)
        tmp.mkdir()

        def effect(command: str) -> str:
            line = command.replace("{project}", str(project)).replace("{home}", str(home))
            env = {"HOME": str(home), "TMPDIR": str(tmp)}
            judged = subprocess.check_output([binary, "explain", "--json", "--", line], cwd=project, env=env)
            return str(json.loads(judged)["effect"])

        return [effect(command) for command in commands]


def main() -> int:
    binary, file = (Path(name).resolve() for name in sys.argv[1:])
    commands = [json.loads(line)["command"] for line in file.read_text().splitlines()]
    counts = Counter(effects(binary, commands))
    share = counts["allow"] / len(commands)
    print(f"{counts['allow']} of {len(commands)} commands allowed ({share:.1%}), {counts['deny']} denied")
    return int(share < LEAST_ALLOWED or counts["deny"] > 0)


if __name__ == "__main__":
    sys.exit(main())
