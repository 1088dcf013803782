//! `policy diff`.

use serde_json::{Value, json};

use super::policy;
use crate::support::{Output, Sandbox};

fn diff(sandbox: &Sandbox, old: &Value, new: &Value, flags: &[&str]) -> Output {
    sandbox.write("old.json", old.to_string());
    sandbox.write("new.json", new.to_string());
    sandbox.run(&[&["policy", "diff", "old.json", "new.json"], flags].concat())
}

#[track_caller]
fn assert_direction(sandbox: &Sandbox, old: Value, new: Value, expected: &str) {
    let output = diff(sandbox, &old, &new, &["--json"]);
    assert_eq!(output.lines()[0]["direction"], expected, "{old} to {new}");
    assert_eq!(output.code, Some((expected == "looser").into()));
}

#[test]
fn letting_more_people_approve_is_looser() {
    let sandbox = Sandbox::new();
    let with = |approvers: Value, others_only: bool| {
        policy(
            json!([{ "id": "r", "effect": "ask", "command": "make", "approvers": approvers, "others_only": others_only }]),
        )
    };
    for (loose, tight) in [
        (with(Value::Null, false), with(json!("lee"), false)),
        (with(json!(["lee", "dana"]), false), with(json!("lee"), false)),
        (with(json!("lee"), false), with(json!("lee"), true)),
    ] {
        assert_direction(&sandbox, tight.clone(), loose.clone(), "looser");
        assert_direction(&sandbox, loose, tight, "tighter");
    }
}

#[test]
fn a_rule_that_says_less_is_looser_in_a_deny_and_tighter_in_an_allow() {
    let sandbox = Sandbox::new();
    for (wide, narrow) in [
        (json!({ "command": "git" }), json!({ "command": "git push" })),
        (json!({ "command": ["ls", "rm"] }), json!({ "command": "ls" })),
        (json!({ "command": "make" }), json!({ "command": "make", "exact": true })),
        (json!({ "command": "rm", "flags": "-r|-R" }), json!({ "command": "rm", "flags": ["-r", "!-i"] })),
        (json!({ "path": "./**" }), json!({ "path": "./src/**", "access": "read" })),
        (json!({ "path": "*.key" }), json!({ "path": ["*.key", "!a.key"] })),
        (json!({ "host": "*.a.org" }), json!({ "host": "docs.a.org", "tool": "WebFetch" })),
        (json!({ "tool": "mcp__a__*" }), json!({ "tool": "mcp__a__b" })),
        (
            json!({ "tool": "T", "input": { "x": { "enum": ["a", "b"] } } }),
            json!({ "tool": "T", "input": { "x": { "const": "a" }, "y": { "const": 1 } } }),
        ),
    ] {
        for (effect, shrunk, grown) in [("deny", "looser", "tighter"), ("allow", "tighter", "looser")] {
            let with = |keys: &Value| {
                let mut rule = keys.clone();
                (rule["id"], rule["effect"]) = ("r".into(), effect.into());
                policy(json!([rule]))
            };
            assert_direction(&sandbox, with(&wide), with(&narrow), shrunk);
            assert_direction(&sandbox, with(&narrow), with(&wide), grown);
        }
    }
}

#[test]
fn what_only_looks_tighter_is_a_loosening() {
    let sandbox = Sandbox::new();
    let allowing = |command: &str| policy(json!([{ "id": "r", "effect": "allow", "command": command }]));
    assert_direction(&sandbox, allowing("uv run"), allowing("uv run pytest"), "looser");
    let denying = |rules: Value| json!({ "version": 1, "default": "deny", "rules": rules });
    assert_direction(
        &sandbox,
        denying(json!([])),
        denying(json!([{ "id": "r", "effect": "ask", "tool": "A" }])),
        "looser",
    );
}

#[test]
fn settings_have_a_direction_too() {
    let sandbox = Sandbox::new();
    for (key, old, new, expected) in [
        ("default", json!("ask"), json!("pass"), "looser"),
        ("default", json!("ask"), json!("deny"), "tighter"),
        ("default", json!("ask"), json!(null), "looser"),
        ("require_schema", json!(true), json!(false), "looser"),
        ("expires_after", json!("1h"), json!("2h"), "looser"),
        ("expires_after", json!("1h"), json!(null), "tighter"),
        ("wrappers", json!([]), json!(["rtk"]), "looser"),
        ("notify", json!([]), json!(["say"]), "looser"),
    ] {
        assert_direction(
            &sandbox,
            json!({ "version": 1, key: old }),
            json!({ "version": 2, key: new }),
            expected,
        );
    }
}

#[test]
fn loosenings_come_first_and_an_unchanged_version_is_noted() {
    let sandbox = Sandbox::new();
    let old = policy(json!([
        { "id": "name", "effect": "deny", "command": "dd" },
        { "id": "push", "effect": "ask", "command": "git push" },
        { "id": "secrets", "effect": "deny", "path": ".env" },
    ]));
    let mut new = policy(json!([
        { "id": "root", "effect": "deny", "command": "sudo" },
        { "id": "disks", "effect": "deny", "command": "dd" },
        { "id": "push", "effect": "allow", "command": "git push" },
    ]));
    let expected = "\
looser   push     ask to allow; allows git push; no longer asks about git push
looser   secrets  removed; no longer denies .env
tighter  root     added; denies sudo
neutral  disks    renamed from name
note     version  still 1, though the content changed
";
    assert_eq!(diff(&sandbox, &old, &new, &[]).fails(1, &[]).stdout, expected);
    new["version"] = 2.into();
    assert!(!diff(&sandbox, &old, &new, &[]).stdout.contains("version"));
    assert_eq!(diff(&sandbox, &old, &old, &[]).ok().stdout, "No rule or setting differs.\n");
}

#[test]
fn a_replay_lists_changed_outcomes_and_owns_up_to_masked_input() {
    let old = policy(json!([{ "id": "ls", "effect": "allow", "command": "ls" }]));
    let sandbox = Sandbox::with_policy(old.clone());
    let lines = ["make", "make", "ls", "pwd", "tool --token hunter2"];
    for (id, line) in lines.iter().enumerate() {
        sandbox.hook(&["--ask", "deny"], &sandbox.bash(&id.to_string(), line)).ok();
    }
    let write = json!({ "file_path": sandbox.project.join("a"), "content": "private" });
    sandbox.hook(&["--ask", "deny"], &sandbox.event("PreToolUse", "w", "Write", write)).ok();
    // The queue has this one whole.
    sandbox.hook(&["--ask", "dialog"], &sandbox.bash("q", "other --token hunter2")).ok();

    let new = policy(json!([
        { "id": "run", "effect": "allow", "command": ["make", "other --token hunter2"] },
        { "id": "write", "effect": "allow", "path": "./a" },
    ]));
    let lines = diff(&sandbox, &old, &new, &["--replay", "--json"]).fails(1, &[]).lines();
    let calls: Vec<Value> = (lines.iter().filter(|line| line["kind"] == "call"))
        .map(|call| {
            json!([
                call["input"]["command"],
                call["old"]["effect"],
                call["new"]["effect"],
                call["times"],
                call["exact"]
            ])
        })
        .collect();
    let expected = json!([
        ["other --token ***", "ask", "allow", 1, true],
        [null, "ask", "allow", 1, true],
        ["make", "ask", "allow", 2, true],
        ["ls", "allow", "ask", 1, true],
        ["tool --token ***", "ask", "ask", 1, false],
    ]);
    assert_eq!(json!(calls), expected);
    let said = diff(&sandbox, &old, &new, &["--replay"]).stdout;
    assert!(said.contains("Replayed 6 distinct calls; the outcome changes for 4.\nA ? marks"), "{said}");
}

#[test]
fn keeping_less_of_the_audit_is_looser() {
    let sandbox = Sandbox::new();
    let with = |retention: &Value| json!({ "version": 1, "retention": retention });
    for (more, less) in [
        (json!({ "age": "unlimited" }), json!({ "age": "30d" })),
        (json!({ "size": "1GB" }), json!({ "size": "900MB" })),
        (json!({ "age": "unlimited", "size": "unlimited" }), Value::Null),
        (Value::Null, json!({ "age": "90d" })),
    ] {
        assert_direction(&sandbox, with(&more), with(&less), "looser");
        assert_direction(&sandbox, with(&less), with(&more), "tighter");
    }
}

#[test]
fn a_change_to_what_is_included_or_excepted_counts_by_what_it_does() {
    let sandbox = Sandbox::new();
    let with = |keys: Value| {
        let mut policy = json!({ "version": 1, "include": ["guard"] });
        policy.as_object_mut().unwrap().extend(keys.as_object().unwrap().clone());
        policy
    };
    let lift = json!({ "id": "lift", "effect": "allow", "command": "git push", "overrides": "ask-publish" });
    sandbox.write("lift.json", json!({ "version": 1, "rules": [lift] }).to_string());
    let asking = |id: &str| {
        with(json!({ "rules": [{ "id": id, "effect": "ask", "command": "deploy" },
        { "id": "x", "effect": "allow", "command": "deploy", "overrides": "lifted" }] }))
    };
    for (old, new) in [
        (with(json!({})), with(json!({ "disable": ["ask-install"] }))),
        (with(json!({})), with(json!({ "include": [] }))),
        // Beside `guard`, the file's exception reaches nothing.
        (with(json!({ "include": ["guard", "lift.json"] })), with(json!({ "rules": [lift] }))),
        (asking("firm"), asking("lifted")),
    ] {
        assert_direction(&sandbox, old, new, "looser");
    }
    assert_direction(&sandbox, with(json!({ "disable": ["ask-install"] })), with(json!({})), "tighter");
}
