//! Identical calls, which PermissionRequest does not tell apart.

use serde_json::json;

use super::{DIALOG, HOST, sandbox};

#[test]
fn each_dialog_waits_on_the_request_that_it_shows() {
    let sandbox = sandbox();
    sandbox.propose("a", "git push").ok();
    let proposed = sandbox.start_hook(DIALOG, &sandbox.bash("b", "git push"));
    sandbox.await_pending(2);
    let first = sandbox.open_dialog("a", "git push");
    assert_eq!(proposed.finish().decision(), "ask");
    let second = sandbox.open_dialog("b", "git push");

    sandbox.run(&["approve", "a"]).ok();
    assert_eq!(first.finish().decision(), "allow");
    sandbox.run(&["deny", "b"]).ok();
    assert_eq!(second.finish().decision(), "deny");
}

#[test]
fn a_twin_whose_dialog_never_opens_neither_blocks_a_call_nor_lends_it_an_approval() {
    let sandbox = sandbox();
    sandbox.propose("dropped", "git push").ok();
    sandbox.run(&["approve", "dropped"]).ok();
    let hook = sandbox.hold("retry");
    sandbox.run(&["deny", "retry"]).ok();
    assert_eq!(hook.finish().decision(), "deny");
}

#[test]
fn when_dialogs_were_crossed_the_audit_names_the_call_that_ran() {
    for is_denied_first in [false, true] {
        let sandbox = sandbox();
        for id in ["a", "b"] {
            assert_eq!(sandbox.propose(id, "make").decision(), "allow");
        }
        // The hook behind the dialog of `a` comes first, and takes the newest call.
        let (behind_a, behind_b) = (sandbox.open_dialog("b", "make"), sandbox.open_dialog("a", "make"));
        let approval = sandbox.records(&["approve", "b"]).remove(0);
        assert_eq!(behind_a.finish().decision(), "allow");
        if !is_denied_first {
            sandbox.report_run("a", "make");
        }
        sandbox.run(&["deny", "a"]).ok();
        assert_eq!(behind_b.finish().decision(), "deny");
        if is_denied_first {
            sandbox.report_run("a", "make");
        }

        let outcome = ["effect", "ran", "remark"];
        assert_eq!(sandbox.audited("a", &outcome), json!(["allow", true, null]));
        assert_eq!(sandbox.audited("a", &["approval_id"])[0], approval["approval_id"]);
        assert_eq!(sandbox.audited("b", &outcome), json!(["deny", false, null]));
    }
}

#[test]
fn an_interrupted_call_gets_no_credit_for_its_retry() {
    let sandbox = sandbox();
    let hook = sandbox.hold("interrupted");
    sandbox.run(&["approve", "interrupted"]).ok();
    hook.finish().ok();

    let _hook = sandbox.hold("retry");
    sandbox.report_run("retry", "git push");
    assert_eq!(sandbox.audited("retry", &["actor", "ran"]), json!([HOST, true]));
    assert_eq!(sandbox.audited("interrupted", &["ran"]), json!([null]));
}
