//! Many processes at once.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::process::Stdio;
use std::thread;
use std::time::Duration;

use super::{Moments, intact, rounds, sandbox};
use crate::support::{Running, eventually};

#[test]
fn sixty_four_processes_share_a_database_that_does_not_exist_yet() {
    for _ in 0..rounds(1, 30) {
        let sandbox = sandbox();
        let mut command = sandbox.command(&["hook", "--ask", "dialog"]);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut hooks: Vec<_> = (0..64).map(|_| command.spawn().unwrap()).collect();
        // All have started and wait for the end of their input, so they set off together.
        for (number, hook) in hooks.iter_mut().enumerate() {
            let event = sandbox.bash(&number.to_string(), if number % 4 == 0 { "deploy" } else { "ls" });
            hook.stdin.as_mut().unwrap().write_all(event.to_string().as_bytes()).unwrap();
        }
        hooks.iter_mut().for_each(|hook| drop(hook.stdin.take()));
        for output in hooks.into_iter().map(|hook| hook.wait_with_output().unwrap()) {
            assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
        }

        let audit = sandbox.records(&["audit"]);
        let ids: BTreeSet<_> = audit.iter().map(|record| record["tool_use_id"].as_str()).collect();
        let delivered = audit.iter().filter(|record| record["wrote_back"] == true).count();
        assert_eq!(
            (audit.len(), ids.len(), delivered, sandbox.records(&["pending"]).len()),
            (64, 64, 48, 16)
        );
        intact(&sandbox);
    }
}

#[test]
fn approve_deny_and_expiry_race_to_one_outcome_and_at_most_one_allow() {
    let (sandbox, mut moments) = (sandbox(), Moments::new());
    let mut outcomes = BTreeMap::new();
    for id in (0..rounds(12, 300)).map(|round| format!("toolu_{round}")) {
        let waiters: Vec<Running> = (0..3)
            .map(|_| {
                sandbox.start_hook(&["--max-wait", "250ms"], &sandbox.bash(&id, &format!("deploy {id}")))
            })
            .collect();
        eventually(|| (sandbox.run(&["show", &id, "--json"]).code == Some(0)).then_some(()));
        let answers = thread::scope(|threads| {
            let (sandbox, id) = (&sandbox, &id);
            let racers = ["approve", "deny"].map(|answer| {
                let delay = moments.within(Duration::from_millis(400));
                threads.spawn(move || {
                    thread::sleep(delay);
                    sandbox.run(&[answer, id]).code == Some(0)
                })
            });
            racers.map(|racer| racer.join().unwrap())
        });
        let allows = waiters
            .into_iter()
            .map(|waiter| waiter.finish().decision())
            .filter(|decision| decision == "allow")
            .count();

        // After its expiry a request takes one late answer, and stays expired.
        let status = sandbox.records(&["show", &id])[0]["status"].as_str().unwrap().to_owned();
        let [is_approved, is_denied] = answers;
        assert!(is_approved != is_denied, "{id} took {answers:?}");
        assert!(
            [if is_approved { "approved" } else { "denied" }, "expired"].contains(&status.as_str()),
            "{id} is {status}"
        );
        assert!(allows <= usize::from(is_approved), "{id} is {status} with {allows} allows");
        let audit = sandbox.records(&["audit", "--effect", "allow"]);
        assert_eq!(audit.iter().filter(|record| record["tool_use_id"] == id).count(), allows, "{id}");
        *outcomes.entry((status, allows)).or_insert(0) += 1;
    }
    println!("(status, allows): {outcomes:?}");
}

#[test]
fn of_several_waiters_exactly_one_gets_the_approval() {
    let sandbox = sandbox();
    let waiters: Vec<Running> =
        (0..8).map(|_| sandbox.start_hook(&[], &sandbox.bash("toolu_1", "deploy"))).collect();
    sandbox.await_pending(1);
    sandbox.run(&["approve", "toolu_1"]).ok();
    let (allowed, refused): (Vec<_>, Vec<_>) =
        waiters.into_iter().map(Running::finish).partition(|output| output.decision() == "allow");
    assert_eq!(allowed.len(), 1);
    assert!(refused.iter().all(|output| output.reason().contains("already_executed")), "{refused:?}");
}
