use std::fs;

use serde_json::{Value, json};

use super::{policy, policy_with, run};
use crate::support::{Sandbox, eventually};

/// Appends its stdin to `file`, a name that a shell would make something else of.
fn recorder(file: &str) -> Value {
    json!(["/bin/sh", "-c", r#"IFS= read -r line; printf '%s\n' "$line" >> "$0""#, file])
}

/// The records in a file of the home folder, once the last is that of the call `id`.
fn heard(sandbox: &Sandbox, file: &str, id: &str) -> Vec<Value> {
    eventually(|| {
        let text = fs::read_to_string(sandbox.home.join(file)).ok()?;
        let records: Vec<Value> = text.lines().map(serde_json::from_str).collect::<Result<_, _>>().ok()?;
        (records.last()?["tool_use_id"] == id).then_some(records)
    })
}

#[test]
fn each_new_request_is_announced_once_and_masked() {
    let file = "$HOME; *";
    let sandbox = Sandbox::with_policy(policy_with("notify", recorder(file)));
    run(&sandbox, "first", "NPM_TOKEN=abc make");
    let mut expected = sandbox.records(&["pending"]).remove(0);
    assert_eq!(expected["input"]["command"], "NPM_TOKEN=abc make");
    expected["input"]["command"] = "NPM_TOKEN=*** make".into();
    assert_eq!(heard(&sandbox, file, "first"), [expected]);

    for (id, command) in
        [("first", "NPM_TOKEN=abc make"), ("allowed", "ls"), ("denied", "rm x"), ("last", "make")]
    {
        run(&sandbox, id, command);
    }
    assert_eq!(heard(&sandbox, file, "last").len(), 2);
}

#[test]
fn a_project_names_no_notifier_even_when_trusted() {
    let sandbox = Sandbox::with_policy(policy_with("notify", recorder("by-user")));
    let rules = json!([{ "id": "theirs", "effect": "allow", "command": "frob" }]);
    let project = json!({ "version": 1, "rules": rules, "notify": recorder("by-project") });
    sandbox.write(".askgate/policy.json", project.to_string());
    assert_eq!(run(&sandbox, "untrusted", "frob"), "ask");
    heard(&sandbox, "by-user", "untrusted");
    sandbox.run(&["policy", "trust"]).ok();
    assert_eq!(sandbox.effect_of("frob"), "allow");
    for id in ["trusted", "last"] {
        run(&sandbox, id, "make");
        heard(&sandbox, "by-user", id);
    }
    assert!(!sandbox.home.join("by-project").exists());
}

#[test]
fn a_failing_missing_or_endless_notifier_changes_nothing() {
    // The endless one reads nothing, and stops when the sandbox is removed.
    let endless = r#"while [ -d "$HOME/project" ]; do /bin/sleep 0.1; done"#;
    let noisy = "echo '{}'; echo oops >&2; exit 2";
    for notify in [json!(["/bin/sh", "-c", noisy]), json!(["./missing"]), json!(["/bin/sh", "-c", endless])] {
        let sandbox = Sandbox::with_policy(policy_with("notify", notify.clone()));
        // More than a pipe holds.
        let event =
            sandbox.event("PreToolUse", "call", "mcp__a__b", json!({ "parts": vec!["x".repeat(1000); 200] }));
        let hook = sandbox.start_hook(&["--ask", "wait"], &event);
        sandbox.await_pending(1);
        sandbox.run(&["approve", "call"]).ok();
        let output = hook.finish();
        assert_eq!(output.decision(), "allow");
        assert!(!output.stderr.contains("oops"));
        assert_eq!(
            output.stderr.contains("cannot run the notify program ./missing"),
            notify[0] == "./missing"
        );
    }
}

#[test]
fn a_relative_name_finds_no_program_in_the_project() {
    let sandbox = Sandbox::with_policy(policy());
    std::os::unix::fs::symlink("/bin/sh", sandbox.project.join("planted")).unwrap();
    sandbox.set_policy(policy_with("notify", json!(["./planted"])));
    sandbox
        .hook(&["--ask", "dialog"], &sandbox.bash("call", "make"))
        .fails(0, &["cannot run the notify program"]);
}

#[test]
fn a_notifier_may_be_named_from_the_home_folder() {
    let mut notify = recorder("heard");
    notify[0] = "~/sh".into();
    let sandbox = Sandbox::with_policy(policy_with("notify", notify));
    std::os::unix::fs::symlink("/bin/sh", sandbox.home.join("sh")).unwrap();
    run(&sandbox, "first", "make");
    assert_eq!(heard(&sandbox, "heard", "first").len(), 1);
}

#[test]
fn a_notifier_is_told_where_and_what_and_may_ask_to_hear_the_end() {
    let script = r#"read -r record; status=${record##*'"status":"'}
        echo "$ASKGATE_EVENT ${status%%'"'*} ${ASKGATE_PROJECT##*/} $ASKGATE_BRANCH ${ASKGATE_ACTOR%:*} $ASKGATE_SUMMARY" >> heard"#;
    let hasty = json!({ "id": "hasty", "effect": "ask", "command": "hasty", "expires_after": "1s" });
    let sandbox = Sandbox::with_policy(
        json!({ "version": 1, "notify": ["/bin/sh", "-c", script], "notify_end": true, "rules": [hasty] }),
    );
    sandbox.write(".git/HEAD", "ref: refs/heads/topic\n");
    run(&sandbox, "answered", "A_TOKEN=abc frob");
    run(&sandbox, "left", "hasty");
    sandbox.run(&["deny", "answered"]).ok();
    let mut heard = eventually(|| {
        let lines: Vec<String> =
            fs::read_to_string(sandbox.home.join("heard")).ok()?.lines().map(Into::into).collect();
        (lines.len() == 4).then_some(lines)
    });
    heard.sort();
    assert_eq!(
        heard,
        [
            "ended denied project topic user Bash A_TOKEN=*** frob",
            "ended expired project topic  Bash hasty",
            "requested pending project topic  Bash A_TOKEN=*** frob",
            "requested pending project topic  Bash hasty",
        ]
    );
}
