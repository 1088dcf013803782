//! SIGKILL at any moment.

use std::thread;
use std::time::{Duration, Instant};

use super::{Moments, intact, rounds, sandbox};
use crate::support::{Output, Running};

fn kill(mut process: Running, after: Duration) -> Output {
    thread::sleep(after);
    process.child().kill().unwrap();
    process.finish()
}

fn allows(output: &Output) -> bool {
    output.stdout.contains(r#""permissionDecision":"allow""#)
}

#[test]
fn a_kill_loses_no_answer_and_allows_no_call_without_its_record() {
    let (sandbox, mut moments) = (sandbox(), Moments::new());
    let timed = |id: &str| {
        let start = Instant::now();
        sandbox.hook(&["--ask", "dialog"], &sandbox.bash(id, id)).ok();
        start.elapsed()
    };
    let (mut allowed, mut landed, mut sent) = (Vec::new(), 0, 0);

    while landed < rounds(50, 1000) {
        // The kills are spread over somewhat more than a run takes, which changes with the machine's load.
        let span = timed(&format!("timed_{sent}")) * 5 / 4;
        let (by_rule, by_person) = (format!("rule_{sent}"), format!("person_{sent}"));
        let mut run = |process| {
            let output = kill(process, moments.within(span));
            (landed, sent) = (landed + u32::from(output.code.is_none()), sent + 1);
            output
        };
        if allows(&run(sandbox.start_hook(&[], &sandbox.bash(&by_rule, "ls")))) {
            allowed.push(by_rule);
        }

        let call = sandbox.bash(&by_person, "deploy");
        assert!(!allows(&run(sandbox.start_hook(&["--ask", "dialog"], &call))));
        assert_eq!(sandbox.hook(&["--ask", "dialog"], &call).decision(), "ask");

        let approval = run(Running::start(&mut sandbox.command(&["approve", &by_person]), ""));
        if sandbox.records(&["show", &by_person])[0]["status"] != "approved" {
            assert_eq!(approval.stdout, "", "an approval that was reported is lost");
            sandbox.run(&["approve", &by_person]).ok();
        }

        let (killed, repeat) = (run(sandbox.start_hook(&[], &call)), sandbox.hook(&[], &call));
        assert!(!(allows(&killed) && allows(&repeat)), "{by_person} was allowed twice");
        assert!(allows(&repeat) || repeat.reason().contains("already_executed"), "{repeat:?}");
        allowed.push(by_person);
    }

    let db = intact(&sandbox);
    let half_written = "SELECT count(*) FROM requests LEFT JOIN decisions ON approval_id = id WHERE (status = 'approved') = (decision IS NULL)";
    assert_eq!(db.query_row(half_written, [], |row| row.get::<_, u32>(0)).unwrap(), 0);
    let audit = sandbox.records(&["audit", "--effect", "allow"]);
    for id in allowed {
        assert_eq!(audit.iter().filter(|record| record["tool_use_id"] == id).count(), 1, "{id}");
    }
    println!("{landed} of {sent} kills hit a running process");
}
