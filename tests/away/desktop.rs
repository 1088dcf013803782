use askgate_gate::notify::desktop::PROGRAM;
use serde_json::{Value, json};

use super::{call, recorded, recorder, sandbox};
use crate::support::{HOOK, Running, Sandbox, eventually, hold};

fn with_desktop(status: u8) -> Sandbox {
    let sandbox = sandbox();
    recorder(&sandbox, sandbox.root.join("bin").join(PROGRAM), status);
    sandbox
}

fn check(sandbox: &Sandbox) -> Value {
    let mut doctor = sandbox.command(&["doctor", "--json"]);
    let checks = Running::start(doctor.env("DBUS_SESSION_BUS_ADDRESS", "disabled:"), "").finish().lines();
    checks.into_iter().find(|check| check["check"] == "notification").unwrap()
}

#[test]
fn a_request_raises_a_notification_with_the_call_as_masked_text() {
    let sandbox = with_desktop(0);
    hold(&sandbox, "session", "A_TOKEN=abc frob '<b>$(id) & \\074\u{202e}'");
    let shown = if cfg!(target_os = "macos") {
        r"Bash A_TOKEN=*** frob '<b>$(id) & \074\u{202e}'"
    } else {
        r"Bash A_TOKEN=*** frob '&lt;b&gt;$(id) &amp; \\074\\u{202e}'"
    };
    let words = eventually(|| recorded(&sandbox));
    assert_eq!(
        words[words.len() - 2..],
        ["askgate: a call is waiting in project", &format!("{shown}\nAnswer in `askgate inbox`.")]
    );
    assert_eq!(check(&sandbox)["finding"], "a waiting call is sent to your desktop");
}

#[test]
fn only_the_users_policy_turns_it_off() {
    let sandbox = with_desktop(0);
    let report = sandbox.home.join("askgate/askgate.db-desktop");
    sandbox.set_policy(json!({ "version": 1, "notify_desktop": false }));
    hold(&sandbox, "session", "frob");
    assert!(!report.exists());
    assert_eq!(check(&sandbox)["level"], "warn");

    sandbox.set_policy(json!({ "version": 1 }));
    sandbox.write(".askgate/policy.json", json!({ "version": 1, "notify_desktop": false }).to_string());
    hold(&sandbox, "session", "make");
    assert!(report.exists());
}

#[test]
fn a_program_that_the_agent_could_have_planted_is_not_run() {
    let sandbox = sandbox();
    recorder(&sandbox, format!(".venv/bin/{PROGRAM}"), 0);
    std::os::unix::fs::symlink(sandbox.project.join(".venv/bin"), sandbox.home.join("linked")).unwrap();
    let path = format!(".venv/bin:{0}/project/.venv/bin:{0}/linked", sandbox.home.display());
    let mut hook = sandbox.program(HOOK);
    hook.args(["--ask", "dialog"]).env("PATH", path);
    assert_eq!(Running::start(&mut hook, call(&sandbox, "frob").to_string()).finish().decision(), "ask");
    assert!(!sandbox.home.join("askgate/askgate.db-desktop").exists());
}

#[test]
fn doctor_warns_when_nothing_would_tell_the_person() {
    let finding = |sandbox: &Sandbox| check(sandbox)["finding"].as_str().unwrap().to_owned();
    assert_eq!(
        finding(&sandbox()),
        format!("nothing tells you when a call waits, since {PROGRAM} is not installed")
    );

    let sandbox = with_desktop(3);
    hold(&sandbox, "session", "frob");
    eventually(|| finding(&sandbox).ends_with("failed with status 3 at the last request").then_some(()));
    sandbox.set_policy(json!({ "version": 1, "notify": ["/bin/sh"] }));
    assert_eq!(finding(&sandbox), "a waiting call is sent to your notify program");
}
