"""Checks that each case gets the same verdict through every agent's hook as through Claude Code's.

agent-cases.py ASKGATE CASES_FOLDER

A case is only judged, never run. One whose tool an agent lacks is left out for that agent.
"""

import json
import os
import runpy
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

Json = dict[str, Any]
# A tool's name and its input.
Use = tuple[str, Json]
# Lays out a case's folders under a root, and gives the home and the project.
MakeWorld = Callable[[Path, Json, str], tuple[Path, Path]]

FILES = "cases.jsonl", "faults.jsonl", "packs.jsonl"
REFERENCE = "claude"
# Seconds. It only ends a run that would hang.
PATIENCE = 60


def renamed(fields: Json, **sources: str) -> Json:
    """The fields that `sources` names, each under its keyword."""
    return {name: fields[source] for name, source in sources.items() if source in fields}


def marked(mark: str, text: str) -> list[str]:
    return [mark + line for line in text.splitlines()]


def as_patch(tool: str, fields: Json) -> str:
    if tool == "Write":
        body = [f"*** Add File: {fields['file_path']}", *marked("+", fields["content"])]
    else:
        changes = marked("-", fields["old_string"]) + marked("+", fields["new_string"])
        body = [f"*** Update File: {fields['file_path']}", "@@", *changes]
    return "\n".join(["*** Begin Patch", *body, "*** End Patch", ""])


def for_codex(tool: str, fields: Json) -> Use | None:
    match tool.split("__"):
        case ["Bash"]:
            return tool, renamed(fields, command="command")
        case ["Write" | "Edit"]:
            return "apply_patch", {"command": as_patch(tool, fields)}
        case ["Read"]:
            return "view_image", renamed(fields, path="file_path")
        case ["mcp", _, _]:
            return tool.replace("-", "_"), fields
    return None


def for_gemini(tool: str, fields: Json) -> Use | None:
    match tool.split("__"):
        case ["Bash"]:
            return "run_shell_command", renamed(fields, command="command")
        case ["Read"]:
            return "read_file", fields
        case ["Write"]:
            return "write_file", fields
        case ["Edit"]:
            same = {name: value for name, value in fields.items() if name != "replace_all"}
            return "replace", same | renamed(fields, allow_multiple="replace_all")
        case ["Grep"]:
            return "grep_search", renamed(fields, pattern="pattern", dir_path="path", include_pattern="glob")
        case ["Glob"]:
            return "glob", renamed(fields, pattern="pattern", dir_path="path")
        case ["WebFetch"]:
            return "web_fetch", {"prompt": f"{fields['prompt']}: {fields['url']}"}
        case ["StructuredOutput"]:
            return "complete_task", fields
        case ["mcp", server, name]:
            return f"mcp_{server}_{name}", fields
    return None


def for_copilot(tool: str, fields: Json) -> Use | None:
    match tool.split("__"):
        case ["Bash" | "PowerShell"]:
            return tool.lower(), renamed(fields, command="command")
        case ["Read"]:
            return "view", renamed(fields, path="file_path")
        case ["Write"]:
            return "create", renamed(fields, path="file_path", file_text="content")
        case ["Edit"]:
            return "edit", renamed(fields, path="file_path", old_str="old_string", new_str="new_string")
        case ["Grep" | "Glob"]:
            search = renamed(fields, pattern="pattern", paths="path", glob="glob", output_mode="output_mode")
            return tool.lower(), search
        case ["WebFetch"]:
            return "web_fetch", renamed(fields, url="url")
        case ["StructuredOutput"]:
            return "task_complete", fields
        case ["mcp", server, name]:
            return f"{server}-{name}", fields
    return None


def for_opencode(tool: str, fields: Json) -> Use | None:
    match tool.split("__"):
        case ["Bash"]:
            return "bash", renamed(fields, command="command")
        case ["Read" | "Write" | "Edit"]:
            edit = renamed(fields, oldString="old_string", newString="new_string", replaceAll="replace_all")
            return tool.lower(), renamed(fields, filePath="file_path", content="content") | edit
        case ["Grep" | "Glob"]:
            return tool.lower(), renamed(fields, pattern="pattern", path="path", include="glob")
        case ["WebFetch"]:
            return "webfetch", renamed(fields, url="url")
        case ["StructuredOutput"]:
            return tool, fields
        case ["mcp", server, name]:
            return f"{server}_{name}", fields
    return None


def for_pi(tool: str, fields: Json) -> Use | None:
    match tool.split("__"):
        case ["Bash" | "PowerShell"]:
            return tool.lower(), renamed(fields, command="command")
        case ["Read" | "Write"]:
            return tool.lower(), renamed(fields, path="file_path", content="content")
        case ["Edit"]:
            edit = renamed(fields, oldText="old_string", newText="new_string")
            return "edit", renamed(fields, path="file_path") | {"edits": [edit]}
        case ["Grep" | "Glob"]:
            search = renamed(fields, pattern="pattern", path="path", glob="glob")
            return "grep" if tool == "Grep" else "find", search
        case ["mcp", _, _]:
            return tool.replace("-", "_"), fields
    return None


AGENTS = {
    "codex": for_codex,
    "gemini": for_gemini,
    "copilot": for_copilot,
    "opencode": for_opencode,
    "pi": for_pi,
}


@dataclass(frozen=True)
class World:
    """One case's folders, in which each host has a session of its own name."""

    askgate: Path
    case: Json
    home: Path
    project: Path

    def start(self, host: str, *words: str | Path, stdin: str = "") -> subprocess.CompletedProcess[str]:
        env = {"PATH": os.environ["PATH"], "HOME": str(self.home), "ASKGATE_HOME": str(self.home / "askgate")}
        if host != "codex":
            env["CLAUDE_PROJECT_DIR"] = str(self.project)
        env |= self.case.get("env", {})
        return subprocess.run(
            words,
            input=stdin,
            env=env,
            cwd=self.project,
            text=True,
            capture_output=True,
            timeout=PATIENCE,
            check=False,
        )

    def events(self, host: str, use: Use) -> list[Json]:
        """What a host sends, up to the event that comes before the call."""
        name, fields = use
        cwd = str(self.project / self.case.get("cwd", "."))
        if host in ("opencode", "pi"):
            event = {"event": "before_tool", "session": host, "id": host, "folder": str(self.project)}
            workdir = renamed(self.case, workdir="cwd")
            return [event | {"tool": name, "input": fields | workdir}]
        if host == "copilot":
            return [{"sessionId": host, "timestamp": 1, "cwd": cwd, "toolName": name, "toolArgs": fields}]
        session = {"session_id": host, "transcript_path": str(self.home / "transcript")}
        call = session | {"cwd": cwd, "tool_name": name, "tool_input": fields}
        if host == "gemini":
            _, *names = self.case["tool"].split("__")
            mcp = {"mcp_context": {"server_name": names[0], "tool_name": names[1]}} if names else {}
            return [call | mcp | {"hook_event_name": "BeforeTool", "timestamp": "2026-01-01T00:00:00.000Z"}]
        before = call | {"hook_event_name": "PreToolUse", "tool_use_id": host, "permission_mode": "default"}
        start = session | {"hook_event_name": "SessionStart", "cwd": str(self.project), "source": "startup"}
        return [start, before] if host == "codex" else [before]

    def is_blocked(self, host: str, use: Use) -> bool:
        """Sends a call to the hook, with nobody to approve it."""
        hook = self.askgate.with_name("askgate-hook")
        flags = [] if host == REFERENCE else ["--agent", host]
        for event in self.events(host, use):
            text = json.dumps(event)
            for name, folder in ("{home}", self.home), ("{project}", self.project):
                text = text.replace(name, str(folder))
            reply = self.start(host, hook, *flags, "--ask", "deny", stdin=text)
        answer = json.loads(reply.stdout or "{}")
        nested = answer.get("hookSpecificOutput", {})
        return reply.returncode == 2 or "deny" in (answer.get("decision"), nested.get("permissionDecision"))

    def verdicts(self) -> dict[str, str]:
        """What each host that has the case's tool made of it."""
        own = self.case["tool"], self.case["input"]
        uses = {REFERENCE: own} | {host: translate(*own) for host, translate in AGENTS.items()}
        # Pi runs every call in the project's root.
        if "cwd" in self.case:
            del uses["pi"]
        blocked = {host: self.is_blocked(host, use) for host, use in uses.items() if use}
        audit = self.start(REFERENCE, self.askgate, "audit", "--json")
        audit.check_returncode()
        records = [json.loads(line) for line in audit.stdout.splitlines()]
        return {
            host: verdict([record for record in records if record["session_id"] == host], is_blocked)
            for host, is_blocked in blocked.items()
        }


def verdict(records: list[Json], is_blocked: bool) -> str:
    """The audit's word on a call. A fault is put in words too, and so equals no verdict."""
    if len(records) != 1:
        return f"fault: {len(records)} records"
    effect = str(records[0]["effect"])
    if is_blocked != (effect == "deny"):
        return f"fault: the reply is not the audit's {effect}"
    return "ask" if records[0]["reason_code"] == "no_approver" else effect


def judge(askgate: Path, make_world: MakeWorld, case: Json) -> dict[str, str]:
    with tempfile.TemporaryDirectory() as root:
        return World(askgate, case, *make_world(Path(root).resolve(), case, str(askgate))).verdicts()


def main() -> int:
    askgate, folder = (Path(name).resolve() for name in sys.argv[1:])
    make_world = runpy.run_path(str(folder / "run"))["make_world"]
    cases = [json.loads(line) for name in FILES for line in (folder / name).read_text().splitlines()]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        judged = list(pool.map(partial(judge, askgate, make_world), cases))

    has_failed = False
    for host in AGENTS:
        agreed, differing = Counter[str](), 0
        for case, verdicts in zip(cases, judged, strict=True):
            got, wanted = verdicts.get(host), verdicts[REFERENCE]
            if got == wanted and not wanted.startswith("fault"):
                agreed[wanted] += 1
            # Codex may run a line in sh, which has no `declare`, so a value that bash leaves in doubt is sure.
            elif (host, got, wanted) == ("codex", "deny", "ask") and "declare " in json.dumps(case["input"]):
                agreed["deny in sh"] += 1
            elif got:
                differing += 1
                print(f"{case['id']}: {host} {got}, Claude Code {wanted}: {json.dumps(case['input']):.200}")
        ran = agreed.total() + differing
        effects = ", ".join(f"{count} {effect}" for effect, count in sorted(agreed.items()))
        print(
            f"{host}: {agreed.total()} of {ran} the same ({effects}), {len(cases) - ran} for tools it lacks"
        )
        has_failed |= differing > 0 or ran == 0
    return int(has_failed)


if __name__ == "__main__":
    sys.exit(main())
