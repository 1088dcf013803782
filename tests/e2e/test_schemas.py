"""`schemas sync` on the configuration that the real client writes, and the client's calls after it."""

import json
import re
from contextlib import closing

import pytest
from mcp_server import TOKEN, McpServer
from model import tool
from rig import HERE

# The published reference server, @modelcontextprotocol/server-filesystem.
FILESYSTEM = HERE / "node_modules/.bin/mcp-server-filesystem"
PULL_REQUEST = {"type": "object", "properties": {"base": {"type": "string"}}, "required": ["base"]}
ALLOW_MCP = {"id": "mcp", "effect": "allow", "tool": "mcp__*"}


@pytest.fixture
def forge():
    odd = ["repo.search", "naïve name", "x" * 70]
    tools = [{"name": name, "inputSchema": PULL_REQUEST} for name in ["open_pr", *odd]]
    with closing(McpServer(tools)) as server:
        yield server


def add_server(rig, name, scope, entry):
    rig.finish(rig.spawn("claude", "mcp", "add-json", "--scope", scope, name, json.dumps(entry)))


def stored(rig):
    return {record["tool_name"] for record in rig.records("schemas", "list")}


def offered(model, server):
    """The client names MCP tools to the model in text, and sends their schemas only on demand."""
    return set(re.findall(rf"mcp__{server}__[\w-]+", json.dumps(model.requests)))


@pytest.mark.parametrize("scope", ["user", "local", "project"])
def test_a_published_servers_tools_are_stored_under_the_clients_names(scope, rig, model):
    add_server(rig, "files", scope, {"command": str(FILESYSTEM), "args": ["${HOME}/project"]})
    if scope == "project":
        assert [line["status"] for line in rig.records("schemas", "sync")] == ["skipped"]
        rig.write(".claude/settings.local.json", {"enabledMcpjsonServers": ["files"]})
    assert {line["status"] for line in rig.records("schemas", "sync")} == {"added"}
    assert {line["status"] for line in rig.records("schemas", "sync")} == {"unchanged"}

    rig.askgate("install")
    rig.policy(ALLOW_MCP, require_schema=True)
    invalid = tool("mcp__files__write_file", path=[str(rig.project / "a")], content="x")
    model.will(invalid, tool("mcp__files__write_file", path=str(rig.project / "b"), content="x"))
    rig.run_client()
    assert stored(rig) == offered(model, "files")
    assert "schema_invalid" in model.result_of(invalid)
    assert rig.lines("b") == ["x"]


def test_an_invalid_call_reaches_its_server_only_until_its_schema_is_stored(forge, rig, model):
    entry = {"type": "http", "url": "${FORGE}", "headers": {"Authorization": "${FORGE_TOKEN}"}}
    rig.env |= {"FORGE": forge.url, "FORGE_TOKEN": TOKEN}
    rig.write(".mcp.json", {"mcpServers": {"my forge.v2": entry}})
    rig.settings(enableAllProjectMcpServers=True)
    rig.askgate("install")
    rig.policy(ALLOW_MCP)
    name = "mcp__my_forge_v2__open_pr"

    model.will(tool(name, base=["main"]))
    rig.run_client()
    assert forge.calls == [{"base": ["main"]}]

    forge.calls.clear()
    rig.askgate("schemas", "sync")
    assert stored(rig) == offered(model, "my_forge_v2")
    model.will(invalid := tool(name, base=["main"]), tool(name, base="topic"))
    rig.run_client()
    assert forge.calls == [{"base": "topic"}]
    assert '"base" is not of type "string"' in model.result_of(invalid)
    assert (rig.audit_of(invalid)["reason_code"], rig.audit_of(invalid)["approval_id"]) == (
        "schema_invalid",
        None,
    )


@pytest.mark.parametrize("is_up", [True, False])
def test_a_failure_over_http_is_reported_without_the_urls_secrets(is_up, forge, rig):
    add_server(rig, "forge", "user", {"type": "http", "url": f"{forge.url}?key=hunter2"})
    if not is_up:
        forge.close()
    report = rig.askgate("schemas", "sync", code=1)
    assert report.startswith("failed   server forge") and "hunter2" not in report
    assert ("403" if is_up else "refused") in report
