//! `policy suggest` and `approve --always`.

use std::sync::atomic::{AtomicU32, Ordering};

use serde_json::{Value, json};

use crate::read_json;
use crate::support::{Output, Running, Sandbox};

fn sandbox() -> Sandbox {
    Sandbox::with_rules(json!([{ "id": "ask-push", "effect": "ask", "command": "git push" }]))
}

/// Queues a shell line, and returns its id.
fn ask(sandbox: &Sandbox, line: &str) -> String {
    static NEXT: AtomicU32 = AtomicU32::new(0);
    let id = format!("call-{}", NEXT.fetch_add(1, Ordering::Relaxed));
    assert_eq!(sandbox.hook(&["--ask", "dialog"], &sandbox.bash(&id, line)).decision(), "ask");
    id
}

fn answer(sandbox: &Sandbox, verb: &str, times: usize, line: &str) {
    for _ in 0..times {
        sandbox.run(&[verb, &ask(sandbox, line)]).ok();
    }
}

fn always(sandbox: &Sandbox, line: &str) -> Output {
    sandbox.run(&["approve", "--always", &ask(sandbox, line)])
}

#[test]
fn what_was_approved_again_and_again_and_never_denied_is_suggested() {
    let sandbox = sandbox();
    answer(&sandbox, "approve", 3, "make docs");
    answer(&sandbox, "approve", 1, "make docs");
    answer(&sandbox, "approve", 1, "make docs && make once");
    answer(&sandbox, "approve", 2, "make twice");
    answer(&sandbox, "approve", 3, "git push");
    answer(&sandbox, "approve", 3, "login --token hunter2");
    answer(&sandbox, "approve", 3, "make release");
    answer(&sandbox, "deny", 1, "make clean; make release");
    // Its rule is a prefix, which would also allow the call that was denied.
    answer(&sandbox, "approve", 3, "echo $USER");
    answer(&sandbox, "deny", 1, "echo no");

    let output = sandbox.run(&["policy", "suggest", "--json"]).ok();
    let rule = json!({ "id": "allow-make-docs", "effect": "allow", "command": "make docs", "exact": true });
    assert_eq!(output.lines(), [json!({ "saves": 4, "rule": rule })]);
    assert!(output.stderr.contains("3 approved requests came from ask-push"), "{output:?}");
    assert_eq!(sandbox.records(&["policy", "suggest", "--min", "2"]).len(), 2);
    assert_eq!(sandbox.effect_of("make docs"), "ask");

    for _ in 0..2 {
        sandbox.run(&["policy", "suggest", "--apply"]).ok();
        assert_eq!(read_json(sandbox.policy())["version"], 2);
    }
    assert_eq!(["make docs", "make docs all"].map(|line| sandbox.effect_of(line)), ["allow", "ask"]);
}

#[test]
fn a_rule_from_always_allows_the_call_that_it_came_from() {
    let sandbox = sandbox();
    let lines = [
        "CI=1 make 'a b' > 'out[1].txt'",
        "curl https://a.org/b | wc -l",
        "./run.sh \"it's\"",
        "cat ~/n*tes",
        "grep 'a*' README.md > copy",
    ];
    for line in lines {
        always(&sandbox, line).ok();
        assert_eq!(sandbox.effect_of(line), "allow", "{line}");
    }
    assert_eq!(read_json(sandbox.policy())["version"], 1 + lines.len());
    assert_eq!(sandbox.effect_of("curl https://b.org/b"), "ask");
    sandbox.run(&["policy", "check", "--strict"]).ok();
}

#[test]
fn a_rule_from_always_allows_no_more_than_was_approved() {
    for (approved, neighbour) in [
        ("mkdir -p ~/notes", "rm ~/notes/a"),
        ("mkdir -p ~/notes", "echo x > ~/notes/a"),
        ("cp ~/a ~/b", "cp ~/b ~/a"),
        ("PATH=./bin ls", "PATH=/tmp ls"),
    ] {
        let sandbox = Sandbox::new();
        always(&sandbox, approved).ok();
        assert_eq!([approved, neighbour].map(|line| sandbox.effect_of(line)), ["allow", "ask"], "{approved}");
    }
}

#[test]
fn always_says_what_stands_in_the_way_and_still_approves_once() {
    let sandbox = sandbox();
    always(&sandbox, "git push").fails(1, &["approved this once", "ask-push stands in the way"]);
    always(&sandbox, "$TOOL").fails(1, &["no rule can cover"]);
    always(&sandbox, "login --token hunter2").fails(1, &["credential"]);
    assert_eq!(sandbox.records(&["pending"]), Vec::<Value>::new());
    assert_eq!(read_json(sandbox.policy())["version"], 1);
}

#[test]
fn a_request_that_was_not_approved_leaves_no_rule() {
    let sandbox = sandbox();
    let id = ask(&sandbox, "make");
    sandbox.run(&["deny", &id]).ok();
    sandbox.run(&["approve", "--always", &id]).fails(1, &["already settled"]);
    assert_eq!(sandbox.effect_of("make"), "ask");
}

#[test]
fn rules_that_are_added_at_once_all_arrive() {
    let sandbox = sandbox();
    let lines = ["make a", "make b", "make c", "make d"];
    let ids = lines.map(|line| ask(&sandbox, line));
    let approvals = ids.map(|id| Running::start(&mut sandbox.command(&["approve", "--always", &id]), ""));
    approvals.into_iter().for_each(|approval| drop(approval.finish().ok()));
    assert_eq!(lines.map(|line| sandbox.effect_of(line)), ["allow"; 4]);
}
