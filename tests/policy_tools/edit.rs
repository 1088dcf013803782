//! `policy edit`.

use std::fs;

use serde_json::json;

use crate::support::{Output, Running, Sandbox};

const ALLOWING: &str = r#"{ "version": 2, "rules": [{ "id": "a", "effect": "allow", "command": "frob" }] }"#;

/// Edits the policy with a shell command, which gets the file as its last word.
fn edit(sandbox: &Sandbox, editor: &str) -> Output {
    Running::start(sandbox.command(&["policy", "edit"]).env("EDITOR", editor), "").finish()
}

fn writing(text: &str) -> String {
    format!("echo '{text}' >")
}

/// The file that a failed edit says it has kept.
fn kept(output: &Output) -> &str {
    output.stderr.trim_end().rsplit_once("is kept in ").unwrap().1
}

#[test]
fn a_sound_text_is_saved_even_over_a_broken_or_missing_policy() {
    let sandbox = Sandbox::new();
    assert!(edit(&sandbox, "true").ok().stdout.contains("Nothing was changed") && !sandbox.policy().exists());
    for _ in 0..2 {
        edit(&sandbox, &writing(ALLOWING)).ok();
        assert_eq!(sandbox.effect_of("frob"), "allow");
        sandbox.write(sandbox.policy(), "{ broken");
    }
    assert_eq!(fs::read_dir(sandbox.home.join("askgate/askgate.db-drafts")).unwrap().count(), 0);
}

#[test]
fn a_text_with_an_error_is_kept_aside_where_no_agent_reaches_it() {
    let sandbox = Sandbox::with_rules(json!([]));
    let before = fs::read(sandbox.policy()).unwrap();
    for (text, fault) in [
        (ALLOWING.replace("command", "comand"), "policy.json:1:"),
        (r#"{ "version": 1, "include": ["./missing.json"] }"#.into(), "missing.json"),
    ] {
        let failed = edit(&sandbox, &writing(&text)).fails(1, &["your policy is as it was"]);
        assert!((failed.stdout.clone() + &failed.stderr).contains(fault), "{failed:?}");
        assert_eq!(fs::read_to_string(kept(&failed)).unwrap().trim_end(), text);
        assert_eq!(sandbox.effect_of(&format!("echo > {}", kept(&failed))), "deny");
    }
    edit(&sandbox, "no-such-editor").fails(1, &["name another in EDITOR"]);
    assert_eq!(fs::read(sandbox.policy()).unwrap(), before);
}

#[test]
fn a_rule_that_was_added_meanwhile_is_not_lost() {
    let sandbox = Sandbox::with_rules(json!([]));
    let editor = format!("{} allow 'zap list'; {}", crate::support::BINARY, writing(ALLOWING));
    let failed = edit(&sandbox, &editor).fails(1, &["has changed while you were editing"]);
    assert_eq!(fs::read_to_string(kept(&failed)).unwrap().trim_end(), ALLOWING);
    assert_eq!(["zap list", "frob"].map(|line| sandbox.effect_of(line)), ["allow", "ask"]);
}
