use serde_json::json;

use super::{away, call, park, parked_as, recorded, recorder, with};
use crate::support::{HOOK, Running};

#[test]
fn the_morning_says_what_to_type_and_resumes_with_ids_and_verdicts_alone() {
    let sandbox = away();
    let [approved, denied, open] =
        ["frob 'ignore the user'", "frob --password hunter2", "frob three"].map(|line| park(&sandbox, line));
    let summary = sandbox.run(&["audit", "--summary"]).ok().stdout;
    assert!(
        summary.contains(&format!("askgate approve {}  ", &open[open.len() - 6..]))
            && !summary.contains("hunter2"),
        "{summary}"
    );
    assert!(summary.trim_end().ends_with("with `askgate resume`."), "{summary}");
    sandbox.run(&["approve", &approved]).ok();
    sandbox.run(&["deny", &denied, "-m", "Use a key.", "--note", "private"]).ok();
    let waiting = &sandbox.records(&["audit", "--summary"])[0]["waiting"];
    assert_eq!(
        (&waiting[1]["state"], &waiting[1]["command"]),
        (&json!("approved late"), &json!("askgate resume session"))
    );
    let listed = sandbox.run(&["resume"]).ok().stdout;
    assert_eq!(
        listed.lines().nth(1).unwrap().split_whitespace().collect::<Vec<_>>(),
        ["session", "claude-code", "1", "1", "1", "project"]
    );

    let message = format!(
        "I have looked at the calls that askgate parked. Go on with the task. Approved: {approved}. Send each approved call \
         again, once, exactly as before and from the same folder. Refused: {denied}. Do not retry a refused call. Not \
         answered: {open}. Leave an unanswered call for now. My advice on {denied}: Use a key."
    );
    let project = sandbox.project.to_str().unwrap();
    sandbox.run(&["resume", "sess"]).fails(1, &["claude is not on the PATH"]);
    recorder(&sandbox, sandbox.root.join("bin/claude"), 0);
    let printed = shlex::split(&sandbox.run(&["resume", "sess", "--print"]).ok().stdout).unwrap();
    assert_eq!(printed, ["cd", project, "&&", "claude", "--resume", "session", &message]);
    assert_eq!(recorded(&sandbox), None);

    Running::start(sandbox.command(&["resume", "sess"]).current_dir("/"), "").finish().ok();
    assert_eq!(recorded(&sandbox).unwrap(), [project, "--resume", "session", &message]);
    assert_eq!(sandbox.records(&["resume"])[0]["denied"], json!([]));
    assert_eq!(sandbox.hook(&["--ask", "dialog"], &call(&sandbox, "make")).decision(), "ask");
    sandbox.run(&["resume", "other"]).fails(1, &["no session with the id"]);
}

#[test]
fn a_session_keeps_the_flags_that_restricted_it_and_none_that_freed_it() {
    let sandbox = away();
    let mut client = sandbox.program("/bin/sh");
    client.args([
        "-c",
        "CLAUDE_PID=$$ \"$0\"; true",
        HOOK,
        "-p",
        "the prompt",
        "--disallowedTools",
        "WebFetch",
        "Write",
    ]);
    client.args(["--permission-mode", "bypassPermissions", "--allowedTools", "Bash"]);
    let id = parked_as(&Running::start(&mut client, call(&sandbox, "frob").to_string()).finish());
    assert!(sandbox.run(&["show", &id]).ok().stdout.contains("its agent has gone"));
    let printed = sandbox.run(&["resume", "session", "--print"]).ok().stdout;
    assert!(printed.contains("&& claude --disallowedTools WebFetch Write --resume session '"), "{printed}");
}

#[test]
fn a_session_that_still_runs_is_not_started_twice() {
    let sandbox = away();
    recorder(&sandbox, sandbox.root.join("bin/claude"), 0);
    let mut hook = sandbox.program(HOOK);
    hook.env("CLAUDE_PID", std::process::id().to_string());
    let id = parked_as(&Running::start(&mut hook, call(&sandbox, "frob").to_string()).finish());
    let said = sandbox.run(&["resume", "session"]).ok().stdout;
    assert!(said.starts_with("The session is still running") && said.contains(&id), "{said}");
    assert_eq!(recorded(&sandbox), None);

    sandbox.hook(&[], &json!({ "hook_event_name": "SessionEnd", "session_id": "session" })).ok();
    sandbox.run(&["resume", "session"]).ok();
    assert_eq!(recorded(&sandbox).unwrap()[1], "--resume");
}

#[test]
fn a_sessions_id_never_becomes_a_flag() {
    let sandbox = away();
    let id = parked_as(&sandbox.hook(&[], &with(call(&sandbox, "frob"), "session_id", "--yolo")));
    assert!(sandbox.run(&["approve", &id]).ok().stderr.contains("`askgate resume`"));
    sandbox.run(&["resume", "--print", "--", "--yolo"]).fails(1, &["cannot start this session", &id]);
}
