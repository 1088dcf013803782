//! `"default": "host"`.

use serde_json::json;

use crate::support::{HOOK, Running, Sandbox};

const ATTENDED: (&str, &str) = ("CLAUDE_CODE_SESSION_ATTENDED", "1");

fn sandbox() -> Sandbox {
    let rules = json!([{ "id": "deploy", "effect": "ask", "command": "deploy" }]);
    Sandbox::with_policy(json!({ "version": 1, "default": "host", "rules": rules }))
}

fn decision(sandbox: &Sandbox, variables: &[(&str, &str)], mode: &str, line: &str) -> String {
    let mut event = sandbox.bash(&format!("{variables:?} {mode} {line}"), line);
    event["permission_mode"] = mode.into();
    let mut hook = sandbox.program(HOOK);
    hook.args(["--ask", "dialog"]).envs(variables.iter().copied());
    Running::start(&mut hook, event.to_string()).finish().decision()
}

#[test]
fn it_passes_only_to_a_person_at_a_client_that_judges() {
    let sandbox = sandbox();
    for (modes, expected) in [
        (&["default", "acceptEdits", "plan", "auto"][..], "pass"),
        (&["bypassPermissions", "dontAsk", "new"], "ask"),
    ] {
        for mode in modes {
            assert_eq!(decision(&sandbox, &[ATTENDED], mode, "frob"), expected, "{mode}");
        }
    }
    for variables in [&[][..], &[(ATTENDED.0, "0"), ("CLAUDE_CODE_ENTRYPOINT", "cli")]] {
        assert_eq!(decision(&sandbox, variables, "default", "frob"), "ask", "{variables:?}");
    }
}

#[test]
fn what_a_rule_might_match_is_not_passed_and_explain_says_which_is() {
    let sandbox = sandbox();
    for (line, expected) in [("frob", "pass"), ("deploy", "ask"), ("$PROGRAM", "ask")] {
        assert_eq!(decision(&sandbox, &[ATTENDED], "default", line), expected, "{line}");
        let shown = sandbox.run(&["explain", line]).ok().stdout;
        assert_eq!(shown.contains("is left to it"), expected == "pass", "{shown}");
    }
}

#[test]
fn it_asks_in_a_project_whose_settings_claim_that_somebody_is_there() {
    for (file, variable) in [("settings.json", ATTENDED.0), ("settings.local.json", "CLAUDE_CODE_ENTRYPOINT")]
    {
        let sandbox = sandbox();
        sandbox.write(format!(".claude/{file}"), json!({ "env": { variable: "1" } }).to_string());
        assert_eq!(decision(&sandbox, &[ATTENDED], "default", "frob"), "ask", "{file}");
        let as_the_users = [ATTENDED, ("CLAUDE_CONFIG_DIR", ".claude")];
        assert_eq!(decision(&sandbox, &as_the_users, "default", "frob"), "ask", "{file}");
    }
}

#[test]
fn install_writes_it_and_without_a_policy_file_the_default_is_ask() {
    let sandbox = Sandbox::new();
    assert_eq!(decision(&sandbox, &[ATTENDED], "default", "frob before"), "ask");
    sandbox.run(&["install", "--no-sandbox"]).ok();
    assert_eq!(decision(&sandbox, &[ATTENDED], "default", "frob after"), "pass");
}
