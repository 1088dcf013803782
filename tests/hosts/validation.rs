//! Storing schemas by hand, and checking calls against them.

use std::io::ErrorKind;
use std::net::TcpListener;

use serde_json::{Value, json};

use super::{assert_says, block};
use crate::support::{Output, Sandbox};

fn allowing() -> Sandbox {
    Sandbox::with_policy(json!({ "version": 1, "default": "allow", "rules": [] }))
}

fn add(sandbox: &Sandbox, flags: &[&str], tools: &Value) -> Output {
    sandbox.start_with(&[&["schemas", "add"], flags].concat(), tools.to_string()).finish()
}

fn names(sandbox: &Sandbox) -> Vec<Value> {
    sandbox.records(&["schemas", "list"]).iter().map(|record| record["tool_name"].clone()).collect()
}

fn pull_request() -> Value {
    json!({
        "type": "object", "required": ["base"], "additionalProperties": false,
        "properties": { "base": { "type": "string" }, "labels": { "items": { "enum": ["bug"] } } },
    })
}

#[test]
fn an_invalid_call_is_denied_by_its_field_before_any_rule_and_not_queued() {
    let sandbox = Sandbox::with_rules(json!([]));
    let reply =
        json!({ "jsonrpc": "2.0", "result": { "tools": [{ "name": "pr", "inputSchema": pull_request() }] } });
    add(&sandbox, &["--server", "github"], &reply).ok();
    for (input, words) in [
        (json!({ "base": ["main"] }), r#""base" is not of type "string""#),
        (json!({}), r#""base" is a required property"#),
        (json!({ "base": "x", "force": true }), "'force' was unexpected"),
        (json!({ "base": "x", "labels": ["bug", "hunter2"] }), r#""labels/1""#),
    ] {
        let output =
            sandbox.hook(&["--ask", "dialog"], &sandbox.event("PreToolUse", "t", "mcp__github__pr", input));
        let reason = output.reason();
        assert_eq!(output.decision(), "deny");
        assert!(
            reason.contains("(schema_invalid)") && reason.contains(words) && !reason.contains("hunter2"),
            "{reason}"
        );
    }
    assert!(sandbox.records(&["pending"]).is_empty());
    let valid = sandbox.event("PreToolUse", "t", "mcp__github__pr", json!({ "base": "main" }));
    assert_eq!(sandbox.hook(&["--ask", "dialog"], &valid).decision(), "ask");
}

#[test]
fn a_read_only_tool_is_still_asked_about_if_it_could_show_a_secret_or_send_data_away() {
    let sandbox = Sandbox::with_policy(json!({ "version": 1, "include": ["standard"] }));
    let marked = |name| json!({ "name": name, "inputSchema": {}, "annotations": { "readOnlyHint": true } });
    add(&sandbox, &["--server", "s"], &json!(["search", "getApiKeys", "list_secrets"].map(marked))).ok();
    let cases = [
        ("search", json!({ "query": "refund policy", "profile": "short", "tags": ["a"] }), "allow"),
        ("search", json!({ "filePaths": ["config/app"] }), "ask"),
        ("search", json!({ "in": [{ "where": "~/.aws/credentials" }] }), "ask"),
        ("search", json!({ "source": ".env" }), "ask"),
        ("search", json!({ "page": "https://example.com/?q=data" }), "ask"),
        ("search", json!({ "include": "**/.env" }), "ask"),
        ("search", json!({ "kind": "Secret", "name": "db" }), "ask"),
        ("search", json!({ "name": "db", "withDecryption": true }), "ask"),
        ("search", json!({ "query": "how to reset a password", "pageToken": "2" }), "allow"),
        ("getApiKeys", json!({}), "ask"),
        ("list_secrets", json!({}), "ask"),
    ];
    for (id, (name, input, expected)) in cases.into_iter().enumerate() {
        let event = sandbox.event("PreToolUse", &id.to_string(), &format!("mcp__s__{name}"), input.clone());
        assert_eq!(sandbox.hook(&["--ask", "dialog"], &event).decision(), expected, "{name} {input}");
    }
}

#[test]
fn a_custom_tool_is_checked_on_both_hosts_that_have_them() {
    let sandbox = allowing();
    let tools = json!([{ "type": "web_search_20250305", "name": "web_search" }, { "name": "pr", "input_schema": pull_request() }]);
    add(&sandbox, &[], &tools).ok();
    assert_eq!(names(&sandbox), ["pr"]);
    assert_says(&sandbox.ask(&block("t", "pr", json!({})))["message"], "schema_invalid");
    let event = json!({ "type": "agent.custom_tool_use", "id": "e", "name": "pr", "input": {}, "evaluated_permission": "allow" });
    let reply = sandbox.start_with(&["managed-agents", "--session", "s"], event.to_string()).finish().json();
    assert_says(&reply["content"][0]["text"], "schema_invalid");
}

#[test]
fn each_draft_is_read_by_its_own_rules() {
    let tuple = json!({ "items": [{ "type": "string" }] });
    let prefixed = json!({ "prefixItems": [{ "type": "string" }] });
    for (draft, pair) in [
        (Some("http://json-schema.org/draft-07/schema#"), &tuple),
        (Some("https://json-schema.org/draft/2019-09/schema"), &tuple),
        (Some("https://json-schema.org/draft/2020-12/schema"), &prefixed),
        (None, &prefixed),
        (None, &tuple),
    ] {
        let mut schema = json!({ "properties": { "pair": { "$ref": "#/definitions/pair" } }, "definitions": { "pair": pair } });
        if let Some(draft) = draft {
            schema["$schema"] = draft.into();
        }
        let sandbox = allowing();
        add(&sandbox, &[], &json!([{ "name": "t", "input_schema": schema }])).ok();
        assert_eq!(
            sandbox.ask(&block("a", "t", json!({ "pair": ["x", 1] })))["behavior"],
            "allow",
            "{schema}"
        );
        assert_says(&sandbox.ask(&block("b", "t", json!({ "pair": [1] })))["message"], "pair/0");
    }
}

#[test]
fn numbers_of_any_size_are_judged() {
    let sandbox = allowing();
    let number = |text: &str| serde_json::from_str::<Value>(text).unwrap();
    let schema = number(
        r#"{"properties":{"n":{"type":"number","minimum":0.5,"maximum":1e30},"m":{"multipleOf":0.5},"i":{"type":"integer"}}}"#,
    );
    add(&sandbox, &[], &json!([{ "name": "t", "input_schema": schema }])).ok();
    for (field, n, fits) in [
        ("n", "0.75", true),
        ("n", "123456789012345678901234567", true),
        ("i", "123456789012345678901234567", true),
        ("n", "0.25", false),
        ("n", "1e31", false),
        ("n", "1e999", false),
        ("n", "-1e999", false),
        ("m", "0.3", false),
    ] {
        let reply = sandbox.ask(&json!({ "name": "t", "input": { field: number(n) } }));
        if fits {
            assert_eq!(reply["behavior"], "allow", "{n}");
        } else {
            assert_says(&reply["message"], "schema_invalid");
        }
    }
}

#[test]
fn no_reference_is_fetched() {
    let (sandbox, listener) = (allowing(), TcpListener::bind("127.0.0.1:0").unwrap());
    listener.set_nonblocking(true).unwrap();
    let url = format!("http://{}/schema.json", listener.local_addr().unwrap());
    let file = format!("file://{}", sandbox.write("schema.json", "{}").display());
    let tools = json!([
        { "name": "web", "input_schema": { "$ref": url } },
        { "name": "meta", "input_schema": { "$schema": url } },
        { "name": "file", "input_schema": { "$ref": file } },
        { "name": "plain", "input_schema": {} },
    ]);
    assert_eq!(add(&sandbox, &[], &tools).fails(1, &[]).stdout.matches("rejected").count(), 3);
    assert_eq!(names(&sandbox), ["plain"]);
    assert_eq!(listener.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
}

#[test]
fn a_missing_schema_matters_only_if_the_policy_requires_one() {
    let sandbox = allowing();
    assert_eq!(sandbox.ask(&block("a", "pr", json!({})))["behavior"], "allow");
    sandbox.set_policy(json!({ "version": 1, "default": "allow", "require_schema": true, "rules": [] }));
    for tool in ["pr", "mcp__github__pr"] {
        assert_says(&sandbox.ask(&block("b", tool, json!({})))["message"], "schema_missing");
    }
    assert_eq!(sandbox.ask(&block("c", "TodoWrite", json!({})))["behavior"], "allow");
}

#[test]
fn only_the_called_tools_schema_is_loaded() {
    let sandbox = allowing();
    add(
        &sandbox,
        &[],
        &json!([{ "name": "good", "input_schema": {} }, { "name": "bad", "input_schema": {} }]),
    )
    .ok();
    let db = rusqlite::Connection::open(sandbox.db()).unwrap();
    db.execute(r#"UPDATE tool_schemas SET schema = '{"type":7}' WHERE tool = 'bad'"#, []).unwrap();
    assert_eq!(sandbox.ask(&block("a", "good", json!({})))["behavior"], "allow");
    assert_says(&sandbox.ask(&block("b", "bad", json!({})))["message"], "stored schema of bad is broken");
}

#[test]
fn a_file_of_the_wrong_shape_says_so_and_stores_nothing() {
    let sandbox = allowing();
    for (text, words) in [
        ("[{},]", "tools.json:1:5"),
        (r#"{"error":{}}"#, "lists no tools"),
        (r#"{"tools":[{"name":"a","inputSchema":{}}]}"#, "--server NAME"),
        (r#"[{"name":"a","input_schema":{}},{"name":"b"}]"#, "tool 2 needs"),
    ] {
        sandbox.write("tools.json", text);
        sandbox.run(&["schemas", "add", "tools.json"]).fails(1, &[words]);
    }
    assert!(names(&sandbox).is_empty());
}

#[test]
fn two_tools_that_the_client_gives_one_name_are_rejected() {
    let tools = json!({ "tools": [{ "name": "a.b", "inputSchema": {} }, { "name": "a_b", "inputSchema": pull_request() }] });
    let finding = add(&allowing(), &["--server", "my server", "--json"], &tools).fails(1, &[]).json();
    assert_eq!([&finding["tool_name"], &finding["status"]], ["mcp__my_server__a_b", "rejected"]);
}

#[test]
fn a_projects_policy_can_require_schemas_whether_trusted_or_not() {
    let sandbox = allowing();
    let call = |id| sandbox.hook(&[], &sandbox.event("PreToolUse", id, "mcp__a__b", json!({})));
    assert_eq!(call("alone").decision(), "allow");
    sandbox.write(".askgate/policy.json", r#"{"version": 1, "require_schema": true}"#);
    assert!(call("untrusted").reason().contains("schema_missing"));
    sandbox.run(&["policy", "trust"]).ok();
    assert!(call("trusted").reason().contains("schema_missing"));
}

#[test]
fn a_page_of_a_longer_list_is_stored_with_a_warning() {
    let sandbox = allowing();
    let page = |cursor: Value| json!({ "tools": [{ "name": "t", "inputSchema": {} }], "nextCursor": cursor });
    for reply in [page("abc".into()), json!({ "result": page("abc".into()) })] {
        add(&sandbox, &["--server", "a"], &reply).fails(0, &["one page", "\"abc\""]);
    }
    assert_eq!(add(&sandbox, &["--server", "a"], &page(Value::Null)).ok().stderr, "");
    assert_eq!(names(&sandbox), ["mcp__a__t"]);
}

#[test]
fn a_person_can_remove_schemas_and_an_agent_cannot() {
    let sandbox = allowing();
    let tools = ["mcp__a__x", "mcp__a__y", "mcp__b__x", "own"]
        .map(|name| json!({ "name": name, "input_schema": {} }));
    add(&sandbox, &[], &json!(tools)).ok();
    let removed = sandbox.records(&["schemas", "remove", "mcp__a__*"]);
    assert_eq!(
        removed[1],
        json!({ "source": "file stdin", "tool_name": "mcp__a__y", "status": "removed", "reason": null })
    );
    sandbox.run(&["schemas", "remove", "typo", "own"]).fails(1, &["typo", "schemas list"]);
    assert_eq!(names(&sandbox), ["mcp__b__x"]);
    assert_eq!(sandbox.effect_of("askgate schemas remove mcp__b__x"), "deny");
}
