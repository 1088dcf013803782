use std::io::{BufRead, BufReader};
use std::sync::mpsc::{self, Receiver};

use serde_json::{Value, json};

use super::{policy, policy_with, present, run};
use crate::support::{Running, Sandbox, eventually};

struct Follower {
    _process: Running,
    lines: Receiver<String>,
}

impl Follower {
    fn start(sandbox: &Sandbox, args: &[&str]) -> Self {
        let mut process = Running::start(&mut sandbox.command(&[args, &["--follow"]].concat()), "");
        let stdout = BufReader::new(process.child().stdout.take().unwrap());
        let (send, lines) = mpsc::channel();
        std::thread::spawn(move || stdout.lines().map_while(Result::ok).try_for_each(|line| send.send(line)));
        Self { _process: process, lines }
    }

    fn line(&self) -> String {
        eventually(|| self.lines.try_recv().ok())
    }

    /// The next record's `tool_use_id` and one more field.
    fn next(&self, field: &str) -> String {
        let record: Value = serde_json::from_str(&self.line()).unwrap();
        ["tool_use_id", field].map(|field| record[field].as_str().unwrap()).join(" ")
    }
}

#[test]
fn pending_prints_each_request_once() {
    let sandbox = Sandbox::with_policy(policy());
    run(&sandbox, "old", "make");
    let follower = Follower::start(&sandbox, &["pending", "--json"]);
    assert_eq!(follower.next("status"), "old pending");
    run(&sandbox, "allowed", "ls");
    run(&sandbox, "new", "make");
    assert_eq!(follower.next("status"), "new pending");
    sandbox.run(&["deny", "old"]).ok();
    run(&sandbox, "last", "make");
    assert_eq!(follower.next("status"), "last pending");
}

#[test]
fn the_audit_prints_a_call_again_when_its_effect_changes() {
    let sandbox = Sandbox::with_policy(policy());
    for id in ["a", "b", "c"] {
        run(&sandbox, id, "ls");
    }
    let follower = Follower::start(&sandbox, &["audit", "--json", "--limit", "2"]);
    assert_eq!([follower.next("effect"), follower.next("effect")], ["b allow", "c allow"]);
    run(&sandbox, "held", "make");
    assert_eq!(follower.next("effect"), "held ask");
    run(&sandbox, "later", "rm x");
    assert_eq!(follower.next("effect"), "later deny");
    sandbox.run(&["deny", "held"]).ok();
    assert_eq!(follower.next("effect"), "held deny");

    // The client wants a person for a call that was allowed.
    let asked = sandbox.event("PermissionRequest", "", "Bash", json!({ "command": "ls" }));
    let _hook = sandbox.start_hook(&["--ask", "dialog"], &asked);
    assert_eq!(follower.next("effect"), "c ask");
    sandbox.run(&["approve", "c"]).ok();
    assert_eq!(follower.next("effect"), "c allow");
}

#[test]
fn a_followed_filter_sees_a_call_that_comes_to_match_it() {
    let sandbox = Sandbox::with_policy(policy_with("expires_after", json!("1s")));
    run(&sandbox, "first", "rm x");
    let follower = Follower::start(&sandbox, &["audit", "--effect", "deny", "--tool", "B*"]);
    assert!(follower.line().starts_with("TIME "));
    assert!(follower.line().ends_with("Bash rm x"));
    run(&sandbox, "allowed", "ls");
    present(&sandbox, &sandbox.bash("lapses", "make"));
    let line = follower.line();
    assert!(line.contains("approval_expired") && line.ends_with("Bash make"), "{line}");
}
