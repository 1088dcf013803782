//! `policy export`. What the client makes of an export is tested with the client, in `tests/e2e`.

use serde_json::{Value, json};

use crate::support::Sandbox;

/// The export of rules that are given without their ids.
fn export(mut rules: Value) -> Value {
    for (index, rule) in rules.as_array_mut().unwrap().iter_mut().enumerate() {
        rule["id"] = index.to_string().into();
    }
    Sandbox::with_rules(rules).run(&["policy", "export", "--json"]).json()
}

/// Each case is a rule's keys, its entries, and the note that it gets.
fn assert_cases(effect: &str, cases: Value) {
    for case in cases.as_array().unwrap() {
        let mut rule = case[0].clone();
        rule["effect"] = effect.into();
        let exported = export(json!([rule]));
        assert_eq!(
            (&exported["permissions"][effect], &exported["notes"][0]["fate"]),
            (&case[1], &case[2]),
            "{rule}"
        );
    }
}

#[test]
fn a_deny_that_the_client_cannot_say_grows() {
    assert_cases(
        "deny",
        json!([
            [{ "command": "git push" }, ["Bash(git push *)"]],
            [{ "command": "env", "exact": true }, ["Bash(env)"]],
            [{ "command": "rm", "flags": ["-r", "-f"] }, ["Bash(rm -*r*)", "Bash(rm * -*r*)"], "widened"],
            [{ "command": "rm", "flags": "!-i", "path": "~/**" }, ["Bash(rm *)"], "widened"],
            [{ "path": ".env" }, ["Read(//**/.env)", "Edit(//**/.env)"]],
            [{ "path": ["/etc/{a,b}", "~/c"], "access": "write" }, ["Edit(//etc/a)", "Edit(//etc/b)", "Edit(~/c)"]],
            [{ "path": ["*.key", "!a.key"], "access": "read" }, ["Read(//**/*.key)"], "widened"],
            [{ "path": "~/a/[!b]c", "access": "read" }, ["Read(~/a/*)"], "widened"],
            [{ "tool": "Read", "input": { "file_path": { "const": ".env" } } }, ["Read(./.env)"], "widened"],
            [{ "host": "*.a.org" }, ["WebFetch(domain:*.a.org)"]],
            [{ "host": "a*.b.org" }, ["WebFetch(domain:*.b.org)"], "widened"],
            [{ "tool": "mcp__a__b", "input": { "c": { "const": 1 } } }, ["mcp__a__b"], "widened"],
            [{ "tool": "mcp__a__{b,c}*" }, ["mcp__a__b*", "mcp__a__c*"]],
            [{ "prints": "*_UR?" }, ["Bash(*$*_UR*)", "Bash(printenv *_UR*)"], "widened"],
            [{ "command": "x", "subcommand": "{a,b}[-_]rm" }, ["Bash(x * a*rm *)", "Bash(x a*rm *)", "Bash(x * b*rm *)", "Bash(x b*rm *)"], "widened"],
            [{ "env": "LD_*" }, [], "left out"],
        ]),
    );
}

#[test]
fn an_allow_that_the_client_cannot_say_shrinks() {
    assert_cases(
        "allow",
        json!([
            [{ "command": "tool run" }, ["Bash(tool run *)"]],
            [{ "command": "cat" }, ["Bash(cat)"], "narrowed"],
            [{ "command": "git branch", "flags": "!-D" }, ["Bash(git branch)"], "narrowed"],
            [{ "command": "git push", "flags": "-n" }, [], "left out"],
            [{ "command": "echo '*'", "exact": true }, [], "left out"],
            [{ "path": "./**" }, ["Read(./**)", "Edit(./**)"]],
            [{ "path": "./src/**" }, [], "left out"],
            [{ "path": "*.md", "access": "read" }, ["Read(./**/*.md)"]],
            [{ "path": "./a.md" }, [], "left out"],
            [{ "path": ["./**", "!./a"] }, [], "left out"],
            [{ "path": "~/a/**", "access": "write" }, [], "left out"],
            [{ "host": "a.org" }, ["WebFetch(domain:a.org)"]],
            [{ "tool": "mcp__a__*" }, ["mcp__a__*"]],
            [{ "tool": "mcp__a" }, [], "left out"],
            [{ "tool": "mcp__a__b", "input": { "c": { "const": 1 } } }, [], "left out"],
        ]),
    );
    let wrapper = export(json!([{ "effect": "allow", "command": "timeout" }]));
    assert!(!wrapper["permissions"]["allow"].to_string().contains('*'), "{wrapper}");
}

#[test]
fn an_export_for_a_project_can_start_at_its_root() {
    let sandbox = Sandbox::with_rules(json!([{ "id": "a", "effect": "allow", "path": "./src/**" }]));
    let exported = sandbox.run(&["policy", "export", "--project"]).ok().json();
    assert_eq!(exported["permissions"]["allow"], json!(["Read(/src/**)", "Edit(/src/**)"]));
}

#[test]
fn an_allow_is_withheld_where_the_client_could_slip_past_a_deny() {
    let push = json!({ "effect": "deny", "command": "git push" });
    for (stop, allow, expected) in [
        (&push, json!({ "effect": "allow", "tool": "Bash" }), json!([])),
        (
            &push,
            json!({ "effect": "allow", "command": ["git", "git status"] }),
            json!(["Bash(git)", "Bash(git status *)"]),
        ),
        (
            &json!({ "effect": "deny", "path": ".env" }),
            json!({ "effect": "allow", "command": "tool" }),
            json!(["Bash(tool)"]),
        ),
        (
            &json!({ "effect": "ask", "env": "CI" }),
            json!({ "effect": "allow", "command": "tool" }),
            json!([]),
        ),
    ] {
        assert_eq!(export(json!([stop, allow]))["permissions"]["allow"], expected, "{stop} {allow}");
    }
}

#[test]
fn it_prints_settings_lists_the_rest_and_fails_on_a_lost_deny() {
    let rules = json!([{ "id": "preload", "effect": "deny", "env": "LD_*" }]);
    let sandbox = Sandbox::with_policy(json!({ "version": 1, "default": "deny", "rules": rules }));
    let output = sandbox.run(&["policy", "export"]).fails(1, &["preload: left out: deny LD_*"]);
    assert_eq!(
        output.json(),
        json!({ "permissions": { "deny": [], "ask": [], "allow": [], "defaultMode": "dontAsk" } })
    );
}

#[test]
fn an_entry_for_all_of_bash_stands_for_every_command() {
    let exported = export(json!([
        { "effect": "ask", "command": "deploy" },
        { "effect": "ask", "tool": "Bash", "input": { "run_in_background": { "const": true } } },
        { "effect": "deny", "command": "boom" },
    ]));
    let permissions = &exported["permissions"];
    assert_eq!((&permissions["ask"], &permissions["deny"]), (&json!(["Bash"]), &json!(["Bash(boom *)"])));
}
