//! What holds for any policy. The vocabulary is small, so that rules overlap and calls meet them.

use std::cell::Cell;

use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use proptest::test_runner::{Config, RngSeed, TestRunner};
use serde_json::{Value, json};

use super::{effects, read_json};
use crate::support::Sandbox;

const FROM_LOOSEST: [&str; 4] = ["allow", "pass", "ask", "deny"];

fn runner(cases: u32) -> TestRunner {
    TestRunner::new(Config {
        cases,
        rng_seed: RngSeed::Fixed(6),
        failure_persistence: None,
        max_shrink_iters: 200,
        ..Config::default()
    })
}

fn one_of(values: Value) -> BoxedStrategy<Value> {
    select(values.as_array().unwrap().clone()).boxed()
}

fn some_of(items: &'static [&str]) -> BoxedStrategy<Value> {
    subsequence(items, 1..=2).prop_map(|items| json!(items)).boxed()
}

/// For each kind of rule, its keys and their values. Null stands for an absent key.
fn keys_of(kind: usize) -> Vec<(&'static str, BoxedStrategy<Value>)> {
    let paths = one_of(json!([
        "./**",
        "./src/**",
        "./src/a.key",
        "*.key",
        "a.key",
        "/**",
        "~/**",
        "./../b",
        ["./src", "./b"],
        ["./**", "!*.key"],
        ["*.key", "!a.key"],
        ["./b", "!./src", "./**"],
        ["/**", "!./**", "./src/**"]
    ]));
    let access = one_of(json!([null, "read", "write", "list", ["read", "list"]]));
    let tool = ("tool", one_of(json!([null, null, null, "Bash", "bash", "B*", ["Read", "WebFetch"]])));
    let flags = one_of(json!([null, null, "-f", "-f|-n", "!-f", "!-f|-n", ["-f", "!-n"]]));
    let exact = ("exact", one_of(json!([null, null, true])));
    let condition = |condition: Value| json!({ "x": condition });
    let conditions = json!([
        { "const": "a" }, { "enum": ["a", "b"] }, { "enum": ["a", 1] }, { "glob": "*" }, { "later": 1 },
        { "not": { "const": "a" } }, { "not": { "enum": ["a", "b"] } }
    ]);
    let input = prop_oneof![1 => Just(Value::Null), 4 => one_of(conditions).prop_map(condition)].boxed();
    match kind {
        0 => vec![
            ("command", some_of(&["git", "git push", "git push -f", "git status"])),
            ("flags", flags),
            exact,
            tool,
        ],
        1 => vec![("command", some_of(&["timeout", "timeout 1 make", "make", "rtk", "rtk make"])), exact],
        2 => vec![
            ("command", some_of(&["cp", "cat"])),
            ("path", prop_oneof![Just(Value::Null), paths].boxed()),
        ],
        3 => vec![("path", paths), ("access", access), tool],
        4 => vec![("host", some_of(&["*", "*.a.org", "b.a.org", "A.org"])), tool],
        5 => vec![("env", some_of(&["*", "A_*", "A_B"]))],
        _ => vec![("tool", some_of(&["*", "mcp__a__*", "mcp__a__b", "Bash"])), ("input", input)],
    }
}

/// A rule, and the same with one key drawn anew.
fn rule_and_variant() -> impl Strategy<Value = (Value, Value)> {
    (0..7_usize).prop_flat_map(|kind| {
        let keys =
            [("effect", one_of(json!(["allow", "allow", "ask", "deny"])))].into_iter().chain(keys_of(kind));
        let (names, values): (Vec<_>, Vec<_>) = keys.unzip();
        (values.clone(), values, 0..names.len()).prop_map(move |(old, other, changed)| {
            let rule = |values: &[Value]| {
                let keys = names.iter().zip(values).filter(|(_, value)| !value.is_null());
                keys.map(|(name, value)| (*name, value.clone()))
                    .chain([("id", json!("r"))])
                    .collect::<Value>()
            };
            let mut new = old.clone();
            new[changed] = other[changed].clone();
            (rule(&old), rule(&new))
        })
    })
}

/// A policy, and the same after one edit.
fn policy_and_variant() -> impl Strategy<Value = (Value, Value)> {
    let default = || one_of(json!(["allow", "pass", "ask", "deny", null]));
    let others = prop::collection::vec(rule_and_variant().prop_map(|(rule, _)| rule), 0..4);
    let wrappers = one_of(json!([[], ["rtk"]]));
    (rule_and_variant(), others, default(), default(), wrappers, 0..10).prop_map(
        |((rule, variant), others, default, other_default, wrappers, edit)| {
            let policy = |rule: Option<&Value>, default: &Value| {
                let rules: Vec<&Value> = others.iter().chain(rule).collect();
                json!({ "version": 1, "default": default, "wrappers": wrappers, "rules": rules })
            };
            let whole = policy(Some(&rule), &default);
            match edit {
                0 => (whole, policy(None, &default)),
                1 => (policy(None, &default), whole),
                2 => (whole, policy(Some(&rule), &other_default)),
                _ => (whole, policy(Some(&variant), &default)),
            }
        },
    )
}

fn calls() -> Vec<Value> {
    let mut calls: Vec<Value> = Vec::new();
    let programs = [
        "git",
        "git push",
        "git status",
        "git -C src push",
        "timeout 1 make",
        "rtk make",
        "A_B=1 make",
        "A_C=1 git",
    ];
    for program in programs {
        calls.extend(
            ["", " -f", " -n", " -fn a", " $X", "; other"].map(|rest| json!(format!("{program}{rest}"))),
        );
    }
    for path in ["src/a.key", "src/b", "b", "c.key", "../b", "/etc/a.key", "$X", "link"] {
        calls.extend(
            ["cat", "cp src/b", "ls", "grep -r a", ">"].map(|start| json!(format!("{start} {path}"))),
        );
        calls.extend(["Read", "Write"].map(|tool| json!([tool, { "file_path": path }])));
    }
    calls.extend(["cp -r src b", "cat src/*", "$X"].map(Value::from));
    for host in ["a.org", "b.a.org", "c.a.org", "b.org"] {
        calls.extend([
            json!(format!("curl {host}")),
            json!(["WebFetch", { "url": format!("https://{host}") }]),
        ]);
    }
    for input in [
        json!({}),
        json!({ "x": "a" }),
        json!({ "x": "b" }),
        json!({ "x": "c" }),
        json!({ "x": 1 }),
        json!({ "x": 2 }),
    ] {
        calls.extend(["mcp__a__b", "mcp__a__c", "mcp__b__b"].map(|tool| json!([tool, input])));
    }
    calls
}

fn furnished() -> Sandbox {
    let sandbox = Sandbox::new();
    ["src/a.key", "src/b", "c.key"].into_iter().for_each(|file| drop(sandbox.write(file, "")));
    std::os::unix::fs::symlink("src/a.key", sandbox.project.join("link")).unwrap();
    sandbox
}

#[test]
fn fmt_changes_no_decision_and_settles_at_once() {
    let (sandbox, calls) = (furnished(), calls());
    let result = runner(20).run(&policy_and_variant(), |(policy, _)| {
        let file = sandbox.write("p.json", policy.to_string());
        sandbox.run(&["policy", "fmt", "p.json"]).ok();
        sandbox.run(&["policy", "fmt", "--check", "p.json"]).ok();
        prop_assert_eq!(effects(&sandbox, &policy, &calls), effects(&sandbox, &read_json(file), &calls));
        Ok(())
    });
    result.unwrap();
}

#[test]
fn where_diff_finds_no_loosening_no_call_is_judged_more_loosely() {
    let cases = std::env::var("PROPTEST_CASES").map_or(100, |cases| cases.parse().unwrap());
    let (sandbox, calls, tightened) = (furnished(), calls(), Cell::new(0));
    let strictness = |effect: &String| FROM_LOOSEST.iter().position(|known| known == effect);
    let result = runner(cases).run(
        &policy_and_variant().prop_filter("unchanged", |(old, new)| old != new),
        |(old, new)| {
            sandbox.write("old.json", old.to_string());
            sandbox.write("new.json", new.to_string());
            for (old, new, files) in
                [(&old, &new, ["old.json", "new.json"]), (&new, &old, ["new.json", "old.json"])]
            {
                let diff = sandbox.run(&[&["policy", "diff"][..], &files].concat());
                prop_assert_eq!(&diff.stderr, "");
                if diff.code == Some(0) {
                    let (before, after) = (effects(&sandbox, old, &calls), effects(&sandbox, new, &calls));
                    for ((before, after), call) in before.iter().zip(&after).zip(&calls) {
                        prop_assert!(
                            strictness(after) >= strictness(before),
                            "{call}: {before} to {after}\n{old}\n{new}"
                        );
                    }
                    tightened.set(tightened.get() + u32::from(before != after));
                }
            }
            Ok(())
        },
    );
    result.unwrap();
    assert!(
        tightened.get() > cases / 8,
        "only {} edits were accepted and changed an outcome",
        tightened.get()
    );
}
