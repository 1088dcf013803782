"""The sessions and calls that the pictures in the docs show."""

import json
import subprocess
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

# Each project's branch, and the first prompt of its session.
SESSIONS = {
    "shop": ("retry-payments", "Retry a payment once when the bank times out"),
    "website": ("main", "Make the product photos load faster"),
    "billing": ("vat", "Add VAT to the invoices"),
}
# A repository on the branch $1, with one commit that its remote lacks.
REPOSITORY = """
git init -q -b "$1" && git remote add origin https://example.com/shop.git
git config user.name dana && git config user.email dana@example.com
mkdir .husky src && echo 'npm test' > .husky/pre-commit
git add . && git commit -qm Start && git update-ref "refs/remotes/origin/$1" HEAD
echo '// retry' > src/payments.rs && git add . && git commit -qm 'Retry failed payments'
"""
SHIP = "cargo test 2>&1 | tail -20 && git push"
CALLS: list[tuple[str, str, dict[str, str]]] = [
    ("shop", "Bash", {"command": SHIP, "description": "Test and push the fix"}),
    ("website", "Bash", {"command": "npm install sharp"}),
    ("billing", "Edit", {"file_path": ".husky/pre-commit", "old_string": "npm test", "new_string": "true"}),
    ("billing", "mcp__github__create_pull_request", {"base": "main", "head": "vat"}),
]


def hold_calls(binary: Path, env: dict[str, str], stack: ExitStack) -> Iterator[int]:
    """Starts a hook for each call, and yields how many wait. They end with the stack."""
    projects = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="src-", dir="/tmp")))
    for project, (branch, prompt) in SESSIONS.items():
        git = projects / project / ".git"
        git.parent.mkdir()
        subprocess.run(["sh", "-ec", REPOSITORY, "sh", branch], cwd=git.parent, env=env, check=True)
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
        file = projects / f"call-{count}.json"
        file.write_text(json.dumps(event))
        words = [str(binary), "hook", "--ask", "wait"]
        with file.open() as stdin:
            hook = subprocess.Popen(words, env=env, stdin=stdin, stderr=subprocess.DEVNULL)
        stack.enter_context(hook)
        stack.callback(hook.kill)
        yield count
