//! An approval runs the scripts that the person was asked about, or nothing.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::json;

use crate::support::{Output, Sandbox};

/// Holds the line, makes a change, approves, and returns the hook's reply.
fn approve_after(sandbox: &Sandbox, line: &str, change: impl FnOnce()) -> Output {
    let hook =
        sandbox.start_hook(&["--ask", "wait"], &sandbox.bash(&ulid::Ulid::generate().to_string(), line));
    let request = sandbox.await_pending(1).remove(0);
    change();
    sandbox.run(&["approve", request["id"].as_str().unwrap()]).ok();
    hook.finish()
}

#[test]
fn a_script_that_changes_while_its_request_waits_does_not_run() {
    let sandbox = Sandbox::with_rules(json!([]));
    sandbox.write("outer.sh", "./inner.sh");
    for (line, file, text) in [
        ("python3 a.py", "a.py", &b"print(1)"[..]),
        ("python3 latin.py", "latin.py", b"print('\xe9')"),
        ("sh outer.sh", "inner.sh", b"frob"),
        ("git checkout main && ./deploy.sh > \"$LOG\"", "deploy.sh", b"frob"),
        ("npm run frob", "package.json", br#"{"scripts": {"frob": "frob"}}"#),
    ] {
        sandbox.write(file, text);
        assert_eq!(approve_after(&sandbox, line, || {}).decision(), "allow", "{line}");
        let reason =
            approve_after(&sandbox, line, || _ = sandbox.write(file, [text, b" "].concat())).reason();
        assert!(
            reason.contains("(script_changed). Send the call again") && reason.contains(file),
            "{reason}"
        );
    }
}

#[test]
fn a_script_that_appears_or_whose_link_is_moved_has_changed_too() {
    let sandbox = Sandbox::with_rules(json!([]));
    assert_eq!(
        approve_after(&sandbox, "python3 new.py", || _ = sandbox.write("new.py", "")).decision(),
        "deny"
    );

    let link = sandbox.project.join("link.py");
    symlink("new.py", &link).unwrap();
    let moved =
        || fs::remove_file(&link).and_then(|()| symlink(sandbox.write("other.py", "1"), &link)).unwrap();
    assert_eq!(approve_after(&sandbox, "python3 link.py", moved).decision(), "deny");
}

#[test]
fn a_changed_script_gets_no_grant_and_closes_its_dialog() {
    let sandbox = Sandbox::with_rules(json!([]));
    sandbox.write("a.py", "print(1)");
    assert_eq!(sandbox.hook(&["--ask", "dialog"], &sandbox.bash("call", "python3 a.py")).decision(), "ask");
    let at_dialog = sandbox.event("PermissionRequest", "", "Bash", json!({ "command": "python3 a.py" }));
    let dialog = sandbox.start_hook(&["--ask", "dialog"], &at_dialog);
    sandbox.write("a.py", "print(2)");
    assert!(dialog.finish().reason().contains("script_changed"));

    assert!(sandbox.run(&["show", "call"]).ok().stdout.contains("a.py has changed since"));
    sandbox.run(&["approve", "call", "--for", "session"]).fails(1, &["a.py has changed since"]);
    assert!(sandbox.records(&["grants"]).is_empty());
}

#[test]
fn a_call_whose_sql_or_makefile_changes_does_not_run_either() {
    for (line, file) in [
        ("psql -f drop.sql", "drop.sql"),
        ("cat drop.sql | psql", "drop.sql"),
        ("sqlite3 app.db '.read drop.sql'", "drop.sql"),
        ("bash < deploy.sh", "deploy.sh"),
        ("make deploy", "Makefile"),
        ("make deploy", "rules/more.mk"),
        ("make -C api deploy", "api/GNUmakefile"),
        ("make -f other.mk deploy", "other.mk"),
    ] {
        let sandbox = Sandbox::with_rules(json!([]));
        sandbox.write(file, "select 1;\n");
        sandbox.write("Makefile", "include rules/more.mk\n");
        let reason = approve_after(&sandbox, line, || drop(sandbox.write(file, "changed"))).reason();
        assert!(reason.contains("script_changed"), "{line}: {reason}");
    }
}
