//! `schemas sync`, against MCP servers that are shell scripts.

use std::fs;

use nix::sys::signal::kill;
use nix::unistd::Pid;
use serde_json::{Value, json};

use super::assert_says;
use crate::support::{Running, Sandbox, eventually};

/// Answers each `tools/list` with its next argument.
const SERVER: &str = r#"
while read -r line; do
    id=${line#*\"id\":}; id=${id%%[,\}]*}
    case $line in
    *'"initialize"'*) result='{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"t","version":"1"}}' ;;
    *'"tools/list"'*) result=$1; shift ;;
    *) continue ;;
    esac
    printf '{"jsonrpc":"2.0","id":%s,"result":%s}\n' "$id" "$result"
done"#;

fn script(text: &str) -> Value {
    json!({ "command": "/bin/sh", "args": ["-c", text] })
}

fn paged(pages: &[Value]) -> Value {
    let args =
        ["${CLAUDE_PROJECT_DIR}/server.sh".to_owned()].into_iter().chain(pages.iter().map(Value::to_string));
    json!({ "command": "/bin/sh", "args": args.collect::<Vec<_>>() })
}

fn tool(name: &str) -> Value {
    json!({ "name": name, "inputSchema": { "type": "object" } })
}

fn offering(name: &str) -> Value {
    paged(&[json!({ "tools": [tool(name)] })])
}

fn configure(sandbox: &Sandbox, user: Value, local: Value) {
    sandbox.write("server.sh", SERVER);
    let config = json!({ "mcpServers": user, "projects": { sandbox.project.to_str().unwrap(): local } });
    sandbox.write(sandbox.home.join(".claude.json"), config.to_string());
}

/// Each line of the report as `status subject`.
fn sync(sandbox: &Sandbox) -> Vec<String> {
    let brief = |line: &Value| {
        let subject = line["tool_name"].as_str().or(line["source"].as_str());
        format!("{} {}", line["status"].as_str().unwrap(), subject.unwrap())
    };
    sandbox.run(&["schemas", "sync", "--json"]).lines().iter().map(brief).collect()
}

#[test]
fn a_tool_that_its_server_marks_as_read_only_runs_unasked_until_the_mark_is_gone() {
    let sandbox = Sandbox::with_policy(json!({ "version": 1, "include": ["standard"] }));
    let offer = |is_read_only: bool| {
        let mut orders = tool("orders");
        orders["annotations"] = json!({ "readOnlyHint": is_read_only });
        configure(
            &sandbox,
            json!({ "s": paged(&[json!({ "tools": [orders, tool("refund")] })]) }),
            json!({}),
        );
        sync(&sandbox)
    };
    let decide = |id: &str, name: &str| {
        let event = sandbox.event("PreToolUse", id, name, json!({ "customer": 7 }));
        sandbox.hook(&["--ask", "dialog"], &event).decision().to_owned()
    };
    offer(true);
    assert_eq!([decide("1", "mcp__s__orders"), decide("2", "mcp__s__refund")], ["allow", "ask"]);
    assert_eq!(offer(false), ["changed mcp__s__orders", "unchanged mcp__s__refund"]);
    assert_eq!(decide("3", "mcp__s__orders"), "ask");
}

#[test]
fn it_reads_every_page_and_reports_what_changed() {
    let sandbox = Sandbox::new();
    let pages =
        [json!({ "tools": [tool("a"), tool("b")], "nextCursor": "2" }), json!({ "tools": [tool("c.d")] })];
    configure(&sandbox, json!({ "s": paged(&pages) }), json!({}));
    assert_eq!(sync(&sandbox), ["added mcp__s__a", "added mcp__s__b", "added mcp__s__c_d"]);

    let changed = json!({ "name": "b", "inputSchema": { "required": ["x"] } });
    configure(&sandbox, json!({ "s": paged(&[json!({ "tools": [tool("a"), changed] })]) }), json!({}));
    let report = "changed  mcp__s__b\nremoved  mcp__s__c_d\nserver s: 2 stored, 1 of them unchanged\n";
    assert_eq!(sandbox.run(&["schemas", "sync"]).ok().stdout, report);
    assert!(sandbox.run(&["schemas", "list"]).ok().stdout.contains("mcp__s__b"));
}

#[test]
fn floats_and_big_numbers_in_a_schema_are_stored_as_they_came() {
    let sandbox = Sandbox::new();
    let schema =
        r#"{"properties":{"n":{"minimum":-0.25,"maximum":123456789012345678901234567890,"default":7}}}"#;
    let schema: Value = serde_json::from_str(schema).unwrap();
    configure(
        &sandbox,
        json!({ "s": paged(&[json!({ "tools": [{ "name": "t", "inputSchema": schema }] })]) }),
        json!({}),
    );
    sandbox.run(&["schemas", "sync"]).ok();
    assert_eq!(sandbox.records(&["schemas", "list"])[0]["schema"], schema);
}

#[test]
fn local_beats_project_beats_user() {
    let sandbox = Sandbox::new();
    let user = json!({ "a": offering("user"), "b": offering("user"), "c": offering("user"), "off": offering("user") });
    let local = json!({ "mcpServers": { "c": offering("local") }, "enableAllProjectMcpServers": true, "disabledMcpServers": ["off"] });
    configure(&sandbox, user, local);
    sandbox.write(
        ".mcp.json",
        json!({ "mcpServers": { "b": offering("project"), "c": offering("project") } }).to_string(),
    );
    assert_eq!(
        sync(&sandbox),
        ["added mcp__a__user", "added mcp__b__project", "added mcp__c__local", "skipped server off"]
    );
}

#[test]
fn only_the_user_can_enable_a_projects_server() {
    let enabling = json!({ "enabledMcpjsonServers": ["p"] });
    let trusted = json!({ "hasTrustDialogAccepted": true });
    for (local, file, starts) in [
        (json!({}), None, false),
        (trusted.clone(), None, false),
        (trusted.clone(), Some(".claude/settings.json"), false),
        (json!({}), Some(".claude/settings.local.json"), false),
        (json!({ "disabledMcpjsonServers": ["p"] }), Some("../.claude/settings.json"), false),
        (trusted, Some(".claude/settings.local.json"), true),
        (json!({}), Some("../.claude/settings.json"), true),
        (enabling.clone(), None, true),
    ] {
        let sandbox = Sandbox::new();
        configure(&sandbox, json!({}), local.clone());
        let project =
            json!({ "mcpServers": { "p": script(": > started") }, "enableAllProjectMcpServers": true });
        sandbox.write(".mcp.json", project.to_string());
        file.map(|file| sandbox.write(file, enabling.to_string()));
        let report = sync(&sandbox);
        assert_eq!(sandbox.project.join("started").exists(), starts, "{local} {file:?} {report:?}");
    }
}

#[test]
fn variables_are_filled_in() {
    let sandbox = Sandbox::new();
    let mut server = paged(&[json!({ "tools": [tool("${TOOL}-${UNSET:-default}")] })]);
    server["command"] = "${SHELL_AT}/sh".into();
    server["args"] = json!(["-c", r#"eval "$SCRIPT""#, "server", server["args"][1]]);
    server["env"] = json!({ "SCRIPT": "${GIVEN}" });
    configure(&sandbox, json!({ "s": server }), json!({}));
    let mut command = sandbox.command(&["schemas", "sync", "--json"]);
    command.env("SHELL_AT", "/bin").env("TOOL", "given").env("GIVEN", SERVER);
    assert_eq!(Running::start(&mut command, "").finish().ok().json()["tool_name"], "mcp__s__given-default");
}

#[test]
fn a_server_that_fails_keeps_its_schemas_and_stops_no_other() {
    let sandbox = Sandbox::new();
    configure(&sandbox, json!({ "crashes": offering("kept") }), json!({}));
    sync(&sandbox);
    let servers = json!({
        "absent": { "command": "no-such-program" },
        "crashes": script("echo no token given >&2"),
        "legacy": { "type": "sse" },
        "malformed": { "command": ["x"] },
        "unset": { "command": "${NOT_SET}" },
        "works": offering("t"),
    });
    configure(&sandbox, servers, json!({}));
    let report = sandbox.run(&["schemas", "sync", "--json"]).fails(1, &[]).lines();
    for (line, words) in
        report.iter().zip(["cannot start", "no token given", "schemas add", "malformed", "${NOT_SET}"])
    {
        assert_says(&line["reason"], words);
    }
    assert_eq!(report[5]["status"], "added");
    assert_eq!(sandbox.records(&["schemas", "list"]).len(), 2);
}

#[test]
fn a_silent_server_is_given_up_on_and_ended() {
    let sandbox = Sandbox::new();
    configure(&sandbox, json!({ "silent": script("echo $$ > pid; exec /bin/sleep 600") }), json!({}));
    let report = sandbox.run(&["schemas", "sync", "--json", "--timeout", "2s"]).fails(1, &[]).json();
    assert_says(&report["reason"], "did not answer within 2s");
    let pid = fs::read_to_string(sandbox.project.join("pid")).unwrap().trim().parse().unwrap();
    eventually(|| kill(Pid::from_raw(pid), None).err());
}

#[test]
fn a_broken_configuration_is_named() {
    let sandbox = Sandbox::new();
    sandbox.write(".mcp.json", "{\n// none\n}");
    sandbox.run(&["schemas", "sync"]).fails(1, &[".mcp.json:2:1", "no comments"]);
}
