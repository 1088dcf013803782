//! Requests that nobody watches: how long they live, what the model hears, and which are never made.

use serde_json::json;

use super::grants::decide;
use crate::support::{Sandbox, hold, send};

fn minutes_to_live(sandbox: &Sandbox, line: &str) -> i64 {
    sandbox.hook(&["--ask", "dialog", "--max-wait", "3h"], &sandbox.bash(line, line)).ok();
    let request = sandbox.records(&["show", line]).remove(0);
    let [made, ends] = ["created_at", "expires_at"]
        .map(|field| request[field].as_str().unwrap().parse::<jiff::Timestamp>().unwrap());
    ends.duration_since(made).as_mins()
}

#[test]
fn the_most_pressing_rule_sets_the_lifetime_and_a_project_can_only_shorten_it() {
    let rule =
        |command, time| json!({ "id": command, "effect": "ask", "command": command, "expires_after": time });
    let rules = [rule("long", "2h"), rule("short", "2m"), rule("longest", "24h")];
    let sandbox = Sandbox::with_policy(json!({ "version": 1, "expires_after": "10m", "rules": rules }));
    sandbox.write(
        ".askgate/policy.json",
        json!({ "version": 1, "rules": [rule("theirs", "1h"), rule("hasty", "1m")] }).to_string(),
    );
    let lines = ["other", "long", "long; short", "longest", "theirs", "hasty"];
    assert_eq!(lines.map(|line| minutes_to_live(&sandbox, line)), [10, 120, 2, 180, 10, 1]);

    sandbox.set_policy(json!({ "version": 1, "rules": [{ "id": "a", "effect": "allow", "command": "a", "expires_after": "1h" }] }));
    sandbox.run(&["explain", "a"]).fails(1, &["only an ask can have"]);
}

#[test]
fn the_model_is_told_whether_a_person_refused_or_nobody_answered() {
    let sandbox = Sandbox::with_rules(
        json!([{ "id": "hasty", "effect": "ask", "command": "hasty", "expires_after": "50ms" }]),
    );
    let expired = sandbox.hook(&["--ask", "wait"], &sandbox.bash("late", "hasty")).reason();
    assert!(expired.starts_with("Nobody answered") && expired.contains("Go on with other work"), "{expired}");

    sandbox.run(&["away", "--end"]).ok();
    let hook = sandbox.start_hook(&["--ask", "wait"], &sandbox.bash("refused", "frob"));
    sandbox.await_pending(1);
    sandbox.run(&["deny", "refused"]).ok();
    assert_eq!(hook.finish().reason(), "A person refused this call. Do not retry it.");
    let codes: Vec<_> =
        sandbox.records(&["audit"]).iter().map(|record| record["reason_code"].clone()).collect();
    assert_eq!(codes, ["default", "approval_expired"]);
}

#[test]
fn what_the_client_will_refuse_is_not_queued() {
    let sandbox = Sandbox::with_rules(json!([]));
    let denying = |entries| format!("\u{feff}{}", json!({ "permissions": { "deny": entries } }));
    sandbox.write(sandbox.home.join(".claude/settings.json"), denying(json!(["Bash(frob deploy:*)"])));
    sandbox.write(".claude/settings.local.json", denying(json!(["mcp__shop", "WebFetch(domain:a.example)"])));
    assert_eq!(decide(&sandbox, "a", "frob build && frob deploy now"), "deny");
    for (tool, input) in
        [("mcp__shop__order", json!({})), ("WebFetch", json!({ "url": "https://a.example/x" }))]
    {
        assert_eq!(send(&sandbox, "a", tool, input).1, "deny");
    }
    assert_eq!(
        (sandbox.records(&["audit", "--rule", "host_denied"]).len(), sandbox.records(&["pending"]).len()),
        (3, 0)
    );
    hold(&sandbox, "a", "frob build");
    assert_eq!(send(&sandbox, "a", "mcp__shopping__order", json!({})).1, "ask");
}
