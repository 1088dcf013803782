"""askgate's tables of tools, against the tools that the clients offer a model and the types that Claude Code ships."""

import json
import re
import subprocess

import pytest
from agent_models import TextCall
from model import LAST_WORDS
from rig import HERE

TYPES = (HERE / "node_modules/@anthropic-ai/claude-code/sdk-tools.d.ts").read_text()
# The tools whose input type has another name. `Mcp` stands for any server's tool.
NAMES = {
    "FileEdit": "Edit",
    "FileRead": "Read",
    "FileWrite": "Write",
    "ListMcpResources": "ListMcpResourcesTool",
    "ReadMcpResource": "ReadMcpResourceTool",
    "ReadMcpResourceDir": "ReadMcpResourceDirTool",
    "Mcp": None,
}
# Fields that sound like a path, and name no file that the tool opens.
NOT_OPENED = {
    ("Projects", "path"),  # a document on the server
    ("ReportFindings", "file"),  # a label
    ("EnterWorktree", "name"),
}
# The tools that rules can name, and that the types lack.
UNTYPED = ["ListAgents", "SendMessage", "Skill", "StructuredOutput", "TaskOutput", "ToolSearch"]
UNTYPED += ["BashOutput", "KillShell"]
# Each family of models gets other tools.
MODELS = {
    "gemini": ["gemini-2.5-pro", "gemini-3-pro-preview"],
    "copilot": ["claude-sonnet-4.5", "gemini-3-pro-preview", "gpt-5.4"],
    "opencode": ["scripted/any", "scripted/gpt-5.5"],
    "pi": ["any"],
}
# No hook sees Codex's script tool, and its shell tool reaches a hook under another name.
CODEX_HOOK_NAMES = {"exec": [], "exec_command": ["Bash"]}


def tools():
    """Each tool's name, with its fields and their descriptions."""
    for kind, body in re.findall(r"(?ms)^export (?:interface|type) (\w+)Input\b(.*?)(?=^export |\Z)", TYPES):
        if name := NAMES.get(kind, kind):
            yield name, re.findall(r"(?s)(?:/\*\*((?:(?!\*/).)*)\*/\s*)?(\w+)\??:", body)


def effect(rig, tool, tool_input):
    (judged,) = rig.records("explain", "--tool", tool, "--input", json.dumps(tool_input))
    return judged["effect"]


def deny_known_tools(rig, names):
    # Only a built-in tool answers to its name in another letter case.
    rig.policy({"id": "known", "effect": "deny", "tool": [name.upper() for name in names]})


def offered(entries, namespace=""):
    """The namespace and name of each tool in these parts of a request, in any API's format."""
    for entry in entries:
        if group := entry.get("tools") or entry.get("functionDeclarations"):
            yield from offered(group, entry.get("name", ""))
        else:
            yield namespace, entry.get(entry.get("type"), entry).get("name") or entry["type"]


def offered_in(requests):
    parts = (part for request in requests for part in [request, *request.get("input", [])])
    return {tool for part in parts for tool in offered(part.get("tools", []))}


def is_known(rig, agent, name):
    """Whether the hook takes the agent's tool for one that rules can name."""
    if agent.name == "copilot":
        event = {"sessionId": "test", "toolName": name, "toolArgs": {}}
    elif agent.name in ("opencode", "pi"):
        event = {"event": "before_tool", "session": "test", "id": name, "tool": name, "input": {}}
        event["folder"] = str(rig.project)
    else:
        event = {"session_id": "test", "tool_use_id": name, "tool_name": name, "tool_input": {}}
        event["hook_event_name"] = "BeforeTool" if agent.name == "gemini" else "PreToolUse"
    reply = subprocess.run(
        [rig.hook, "--agent", agent.name, "--ask", "deny"],
        input=json.dumps(event | {"cwd": str(rig.project)}),
        env=rig.env,
        text=True,
        capture_output=True,
        check=False,
    )
    return "Denied by rule known" in reply.stdout


def test_every_tool_in_claude_codes_types_or_requests_is_known(rig, model, terminal):
    # Else the client names some tools only when the model searches for them.
    rig.env["ENABLE_TOOL_SEARCH"] = "false"
    for family in "haiku", "sonnet", "opus":
        rig.run_client("--permission-mode", "default", "--model", family)
    terminal.open()
    terminal.await_text(LAST_WORDS)
    typed, requested = {name for name, _ in tools()}, {name for _, name in offered_in(model.requests)}
    assert len(typed) > 40
    assert requested > {"Bash", "AskUserQuestion", "WebFetch"}
    deny_known_tools(rig, typed | requested)
    assert {name for name in typed | requested if effect(rig, name, {}) != "deny"} == set()


@pytest.mark.parametrize("agent", MODELS, indirect=True)
def test_every_tool_that_an_agent_offers_is_known(rig, agent):
    for name in MODELS[agent.name]:
        agent.run(*agent.unguarded, "--model", name, *["--tools", "*"] * (agent.name == "pi"))
    names = {name for _, name in offered_in(agent.model.requests)}
    assert len(names) > 8
    deny_known_tools(rig, [name for name, _ in tools()] + UNTYPED + ["PowerShell"])
    assert {name for name in [*names, "invented"] if not is_known(rig, agent, name)} == {"invented"}


@pytest.mark.parametrize("agent", ["codex"], indirect=True)
def test_every_tool_that_codex_offers_is_known(rig, agent):
    models = json.loads(rig.finish(rig.spawn("codex", "debug", "models")))["models"]
    # The newest model of each kind, since the list starts with the newest.
    kinds = {(one.get("tool_mode"), one.get("multi_agent_version")): one["slug"] for one in reversed(models)}
    found = set()
    for (mode, _), name in kinds.items():
        # Some tools are in no request, and a model finds them from a script.
        listing = TextCall("exec", {}, text='text(ALL_TOOLS.map(tool => `<${tool.name}>`).join(""))')
        agent.model.will(*[listing] if mode else [])
        agent.run(*agent.unguarded, "--enable", "goals", "--model", name)
        found |= set(re.findall(r"<(?:(\w+)__)?(\w+)>", agent.model.result_of(listing) or ""))
    found |= offered_in(agent.model.requests)
    assert found > {("goals", "get_goal"), ("collaboration", "spawn_agent"), ("", "web_search")}

    deny_known_tools(rig, [name for name, _ in tools()] + UNTYPED)
    unknown = set()
    for namespace, name in found:
        # A hook gets some names with their namespace in front, and some without.
        spellings = CODEX_HOOK_NAMES.get(name, [namespace + name, name])
        if spellings and not any(is_known(rig, agent, spelling) for spelling in spellings):
            unknown.add((namespace, name))
    assert unknown == set()


def test_every_path_field_meets_the_rules_on_paths(rig):
    rig.policy({"id": "vault", "effect": "deny", "path": "vault", "access": ["list", "read", "write"]})
    fields = {
        (name, field)
        for name, described in tools()
        for about, field in described
        if re.search(r"(?i)path|file|dir|folder|root|cwd|uri", field) or re.search(r"\b[Pp]ath to\b", about)
    }
    assert len(fields) > 12
    for name, field in fields - NOT_OPENED:
        path = f"{'file://' if field == 'uri' else ''}{rig.project}/vault"
        assert effect(rig, name, {field: [path] if field.endswith("s") else path}) == "deny", (name, field)


def test_an_allow_on_a_path_does_not_allow_its_upload(rig):
    rig.policy({"id": "project", "effect": "allow", "path": "./**"})
    assert effect(rig, "Artifact", {"action": "upload_asset", "file_path": f"{rig.project}/a.png"}) == "ask"
