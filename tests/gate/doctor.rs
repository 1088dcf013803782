//! `doctor`, and the help that a stranger reads.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use super::install::{client, read, settings};
use crate::support::{Running, Sandbox, eventually};

fn installed(flags: &[&str]) -> Sandbox {
    let sandbox = Sandbox::new();
    client(&sandbox, "2.1.358");
    sandbox.run(&[&["install"], flags].concat()).ok();
    sandbox.hook(&[], &sandbox.bash("1", "ls")).ok();
    sandbox
}

fn edit(sandbox: &Sandbox, change: impl FnOnce(&mut Value)) {
    let mut keys = read(&settings(sandbox));
    change(&mut keys);
    sandbox.write(settings(sandbox), keys.to_string());
}

/// Checks that one finding of this level has the words, and a cure.
#[track_caller]
fn assert_finds(sandbox: &Sandbox, level: &str, words: &str) {
    let output = sandbox.run(&["doctor", "--json"]);
    let is_it = |check: &Value| {
        check["level"] == level
            && check["finding"].as_str().unwrap().contains(words)
            && check["cure"].is_string()
    };
    assert!(output.lines().iter().any(is_it), "{words}: {output:#?}");
    assert_eq!(output.code, Some(i32::from(level == "fail")), "{output:#?}");
}

#[test]
fn a_sound_installation_passes_and_its_audit_is_left_alone() {
    let sandbox = installed(&[]);
    let checks = sandbox.records(&["doctor"]);
    // A test has no desktop.
    assert!(
        checks.iter().all(|check| check["level"] == "ok" || check["check"] == "notification"),
        "{checks:#?}"
    );
    assert!(checks.iter().any(|check| check["check"] == "round trip"));
    assert_eq!(sandbox.records(&["audit"]).len(), 1);
}

#[test]
fn it_finds_each_fault_in_the_registration() {
    type Change = fn(&mut Value);
    let faults: [(Change, &str); 8] = [
        (|hooks| *hooks = json!({}), "not registered"),
        (|hooks| hooks["PostToolUse"] = json!([]), "PostToolUse is not registered"),
        (|hooks| hooks["PreToolUse"] = json!([hooks["PreToolUse"][0], hooks["PreToolUse"][0]]), "2 times"),
        (|hooks| hooks["PreToolUse"][0]["matcher"] = json!("Bash"), "some calls only"),
        (|hooks| hooks["PreToolUse"][0]["hooks"][0]["timeout"] = json!(60), "times out"),
        (|hooks| hooks["PreToolUse"][0]["hooks"][0]["onFailure"] = json!(null), "onFailure"),
        (
            |hooks| hooks["PreToolUse"][0]["hooks"][0]["command"] = json!("/gone/askgate-hook"),
            "/gone/askgate-hook",
        ),
        (|hooks| hooks["PreToolUse"][0]["hooks"][0]["args"][0] = json!("--unheard-of"), "--unheard-of"),
    ];
    for (change, words) in faults {
        let sandbox = installed(&[]);
        edit(&sandbox, |keys| change(&mut keys["hooks"]));
        assert_finds(&sandbox, "fail", words);
    }
}

#[test]
fn it_finds_each_fault_around_it() {
    type Change = fn(&Sandbox);
    let faults: [(Change, &str, &str); 9] = [
        (
            |it| drop(it.write(".claude/settings.local.json", r#"{"disableAllHooks": true}"#)),
            "fail",
            "settings.local.json",
        ),
        (|it| drop(it.write(".claude/settings.json", "{")), "fail", "settings.json:1:"),
        (|it| it.set_policy(json!({ "version": 1, "rulez": [] })), "fail", "did you mean"),
        (|it| fs::set_permissions(it.db(), Permissions::from_mode(0o644)).unwrap(), "fail", "644"),
        (|it| client(it, "2.1.200"), "fail", "2.1.200"),
        (|it| fs::remove_file(it.root.join("bin/claude")).unwrap(), "warn", "no Claude Code"),
        (|it| drop(it.write(".askgate/policy.json", r#"{"version": 1}"#)), "warn", "not trusted"),
        (
            |it| {
                drop(it.write(
                    ".claude/settings.json",
                    r#"{"hooks": {"PreToolUse": [{"hooks": [{"command": "rewrite"}]}]}}"#,
                ))
            },
            "warn",
            "rewrite",
        ),
        (|it| fs::remove_file(it.db()).unwrap(), "warn", "never"),
    ];
    for (change, level, words) in faults {
        let sandbox = installed(&[]);
        change(&sandbox);
        assert_finds(&sandbox, level, words);
    }
}

#[test]
fn it_says_when_the_policy_is_not_enforced() {
    assert_finds(&installed(&["--observe"]), "warn", "not enforced");
}

#[test]
fn every_command_has_an_example_in_its_help() {
    fn check(sandbox: &Sandbox, command: &[&str]) -> usize {
        let help = sandbox.run(&[command, &["--help"]].concat()).ok().stdout;
        assert!(help.contains("Example"), "{command:?}");
        // The top page has a heading for each group of commands.
        let first_heading = if command.is_empty() { "Answer requests:" } else { "Commands:" };
        let listed = help
            .lines()
            .skip_while(|line| *line != first_heading)
            .take_while(|line| !["Arguments:", "Options:"].contains(line))
            .filter_map(|line| line.strip_prefix("  ")?.split_whitespace().next());
        1 + listed
            .filter(|name| *name != "help")
            .map(|name| check(sandbox, &[command, &[name]].concat()))
            .sum::<usize>()
    }
    assert!(check(&Sandbox::new(), &[]) > 20);
}

#[test]
fn completions_and_the_man_page_know_the_commands() {
    let sandbox = Sandbox::new();
    for args in [&["completions", "bash"][..], &["completions", "zsh"], &["completions", "fish"], &["man"]] {
        let text = sandbox.run(args).ok().stdout;
        assert!(text.contains("approve") && text.contains("reason"), "{args:?}");
    }
}

#[test]
fn it_finds_a_notifier_that_cannot_run() {
    let sandbox = installed(&[]);
    sandbox.set_policy(json!({ "version": 1, "notify": ["~/notify.sh"] }));
    assert_finds(&sandbox, "warn", "notifies with ~/notify.sh");
}

#[test]
fn a_redirection_in_the_registered_line_is_no_argument() {
    let sandbox = installed(&[]);
    let line = format!("{} 2>>log", crate::support::HOOK);
    edit(&sandbox, |keys| {
        keys["hooks"]["PreToolUse"][0]["hooks"][0] = json!({ "command": line, "onFailure": "block" })
    });
    sandbox.run(&["doctor"]).ok();
}

#[test]
fn it_knows_which_setting_of_disable_all_hooks_wins() {
    for (user, project, local, is_off) in [
        (Some(true), Some(false), None, true),
        (Some(true), None, Some(false), false),
        (None, Some(true), Some(false), false),
        (Some(false), Some(true), None, true),
        (None, Some(false), Some(true), true),
    ] {
        let sandbox = installed(&[]);
        let keys = |value: Option<bool>| value.map_or(json!({}), |value| json!({ "disableAllHooks": value }));
        edit(&sandbox, |all| all.as_object_mut().unwrap().extend(keys(user).as_object().unwrap().clone()));
        sandbox.write(".claude/settings.json", keys(project).to_string());
        sandbox.write(".claude/settings.local.json", keys(local).to_string());
        let said = sandbox.run(&["doctor", "--json"]).stdout;
        assert_eq!(said.contains("turns all hooks off"), is_off, "{user:?} {project:?} {local:?}");
        assert_eq!(sandbox.run(&["install"]).ok().stderr.contains("no hook runs"), is_off);
    }
}

#[test]
fn in_a_subfolder_the_roots_local_settings_apply_and_its_shared_ones_do_not() {
    let in_subfolder = |sandbox: &Sandbox| {
        let folder = sandbox.write("sub/file", "").with_file_name("");
        Running::start(sandbox.command(&["doctor", "--json"]).current_dir(folder), "").finish()
    };
    in_subfolder(&installed(&["--local"])).ok();

    let sandbox = installed(&["--project"]);
    assert!(sandbox.run(&["install", "--project"]).ok().stderr.contains("only in sessions that start in"));
    assert_finds(&sandbox, "warn", "only in sessions that start in");
    assert!(in_subfolder(&sandbox).fails(1, &[]).stdout.contains("only in sessions that start in"));
}

#[test]
fn it_reports_a_notifier_that_failed_until_it_works_again() {
    let sandbox = installed(&[]);
    sandbox.set_policy(json!({ "version": 1, "notify": ["/bin/sh", "-c", "[ -e mended ] || exit 7"] }));
    let complains = || sandbox.run(&["doctor", "--json"]).stdout.contains("failed with status 7");
    assert!(!complains());
    sandbox.hook(&["--ask", "dialog"], &sandbox.bash("first", "make")).ok();
    eventually(|| complains().then_some(()));
    assert_finds(&sandbox, "warn", "failed with status 7");
    sandbox.write(sandbox.home.join("mended"), "");
    sandbox.hook(&["--ask", "dialog"], &sandbox.bash("second", "make")).ok();
    assert!(!complains());
}

#[test]
fn it_says_how_to_bound_a_database_of_an_earlier_release() {
    let sandbox = installed(&[]);
    assert!(sandbox.run(&["doctor", "--json"]).stdout.contains("keeps 90 days and 500.0 MB"));
    rusqlite::Connection::open(sandbox.db()).unwrap().execute_batch("PRAGMA application_id = 0").unwrap();
    assert_finds(&sandbox, "warn", "keeps any age and any size");
}
