//! The hook, `explain` and those who look at a request come to one verdict.

use serde_json::json;

use crate::support::{HOOK, Running, Sandbox};

#[test]
fn explain_knows_the_clients_own_denies() {
    let sandbox = Sandbox::new();
    assert_eq!(sandbox.effect_of("git push"), "ask");
    sandbox.write("../.claude/settings.json", r#"{ "permissions": { "deny": ["Bash(git push:*)"] } }"#);
    assert!(sandbox.hook(&[], &sandbox.bash("1", "git push")).reason().contains("host_denied"));
    let explained = sandbox.records(&["explain", "git push"]).remove(0);
    assert_eq!([&explained["effect"], &explained["reason_code"]], ["deny", "host_denied"]);
}

#[test]
fn a_request_is_judged_again_in_the_hooks_environment_and_not_the_approvers() {
    let sandbox = Sandbox::with_rules(json!([]));
    let (home, tmp) = (
        sandbox.write(sandbox.root.join("elsewhere/notes"), ""),
        sandbox.write(sandbox.root.join("scratch/notes"), ""),
    );
    let mut hook = sandbox.program(HOOK);
    hook.args(["--ask", "dialog", "--home"]).arg(home.parent().unwrap()).env("TMPDIR", tmp.parent().unwrap());
    let event = sandbox.bash("call", "DEPLOY_KEY=x; cat ~/notes $TMPDIR/notes");
    assert_eq!(
        Running::start(hook.env("DEPLOY_KEY", "hunter2"), event.to_string()).finish().decision(),
        "ask"
    );

    let shown = sandbox.run(&["show", "call"]).ok().stdout;
    for action in
        [format!("read {}", home.display()), format!("read {}", tmp.display()), "set DEPLOY_KEY".into()]
    {
        assert!(shown.contains(&action), "{action} in {shown}");
    }
    let stored = "SELECT context FROM requests";
    let context: String =
        rusqlite::Connection::open(sandbox.db()).unwrap().query_row(stored, [], |row| row.get(0)).unwrap();
    assert!(!context.contains("hunter2"), "{context}");
}
