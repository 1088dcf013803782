use super::{ids, policy, run};
use crate::support::Sandbox;

#[test]
fn several_requests_are_answered_at_once() {
    for (verb, decision) in [("approve", "allow"), ("deny", "deny")] {
        let sandbox = Sandbox::with_policy(policy());
        let hooks = ["a", "b"].map(|id| sandbox.start_hook(&["--ask", "wait"], &sandbox.bash(id, "make")));
        sandbox.await_pending(2);
        let answered = sandbox.run(&[verb, "a", "b", "--json"]).ok();
        assert_eq!(answered.stderr, "");
        let decisions: Vec<_> = answered.lines().iter().map(|record| record["decision"].clone()).collect();
        assert_eq!(decisions, [decision; 2]);
        assert_eq!(hooks.map(|hook| hook.finish().decision()), [decision; 2]);
    }
}

#[test]
fn a_settled_or_unknown_id_is_reported_and_stops_no_other() {
    let sandbox = Sandbox::with_policy(policy());
    for id in ["first", "second"] {
        run(&sandbox, id, "make");
    }
    let denial = &sandbox.records(&["deny", "first"])[0];
    let settled = format!("is already settled: denied by {} at 20", denial["actor"].as_str().unwrap());
    sandbox
        .run(&["approve", "first", "nothing", "second"])
        .fails(1, &[&settled, r#"no request has the id "nothing""#]);
    assert_eq!(sandbox.records(&["show", "first"])[0]["status"], "denied");
    assert_eq!(sandbox.records(&["show", "second"])[0]["status"], "approved");
}

#[test]
fn an_answer_that_nobody_waits_for_says_so_and_is_kept() {
    let sandbox = Sandbox::with_policy(policy());
    let event = sandbox.bash("call", "make");
    let hook = sandbox.start_hook(&["--ask", "wait"], &event);
    sandbox.await_pending(1);
    drop(hook);
    sandbox.run(&["approve", "call"]).fails(0, &["nobody waits for apr_"]);
    assert!(ids(&sandbox, &["pending"]).is_empty());
    assert_eq!(sandbox.hook(&["--ask", "wait"], &event).decision(), "allow");
}

#[test]
fn the_inbox_without_a_terminal_names_the_commands_to_use() {
    let refused = Sandbox::new().run(&["inbox"]).fails(1, &["needs a terminal", "askgate pending"]);
    assert_eq!(refused.stdout, "");
}
