"""askgate's table of tools, against the types that the client ships."""

import json
import re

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


def tools():
    """Each tool's name, with its fields and their descriptions."""
    for kind, body in re.findall(r"(?ms)^export (?:interface|type) (\w+)Input\b(.*?)(?=^export |\Z)", TYPES):
        if name := NAMES.get(kind, kind):
            yield name, re.findall(r"(?s)(?:/\*\*((?:(?!\*/).)*)\*/\s*)?(\w+)\??:", body)


def effect(rig, tool, tool_input):
    (judged,) = rig.records("explain", "--tool", tool, "--input", json.dumps(tool_input))
    return judged["effect"]


def test_every_tool_is_known(rig):
    names = [name for name, _ in tools()]
    assert len(names) > 40
    # Only a built-in tool answers to its name in another letter case.
    rig.policy({"id": "all", "effect": "deny", "tool": [name.upper() for name in names]})
    assert [name for name in names if effect(rig, name, {}) != "deny"] == []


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
