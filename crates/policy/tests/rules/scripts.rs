//! What a project's scripts do, and the commands that are handed on.

use askgate_analysis::Memory;
use askgate_policy::Layers;
use serde_json::json;

use crate::{assert_cases, call, rules};

fn layers() -> Layers {
    rules(
        "ask",
        json!([
            { "id": "boom", "effect": "deny", "command": "boom" },
            { "id": "key", "effect": "deny", "path": "./many/4999" },
            { "id": "deploy", "effect": "ask", "command": "deploy" },
            { "id": "tools", "effect": "allow", "command": ["ls", "cp", "echo", "npm run named*", "ssh", "git fetch"] },
            { "id": "project", "effect": "allow", "path": "./**" },
        ]),
    )
}

#[test]
fn a_package_script_is_judged_by_its_text() {
    let scripts = json!({ "scripts": {
        "list": "ls src", "odd": "frob", "bad": "ls && boom", "test": "npm run bad", "loop": "npm run loop",
        "preearly": "boom", "early": "ls", "late": "ls", "postlate": "boom",
        "named": "$TOOL x", "named-bad": "boom", "named-asked": "deploy", "unnamed": "$TOOL x",
    }});
    assert_cases(
        &layers(),
        &Memory::project([format!("package.json = {scripts}").as_str()]),
        &[
            "allow npm run list",
            "allow yarn run list",
            "ask npm run odd",
            "ask npm run missing",
            "ask npm run loop",
            "ask npm run list --workspace other",
            "deny npm run bad",
            "deny npm test",
            "deny npm run early",
            "deny npm run late",
            "allow npm run named",
            "deny npm run named-bad",
            "ask npm run named-asked",
            "ask npm run unnamed",
        ],
    );
}

#[test]
fn a_shell_script_is_judged_by_its_text_unless_the_line_changes_it() {
    let env = Memory::project([
        "list.sh = #!/bin/sh\nls \"$1\"",
        "bad.sh = #!/bin/bash\nboom",
        "run.sh = \"$@\"",
        "snake.py = #!/usr/bin/env python3\nls",
        "../outside.sh = ls",
    ]);
    assert_cases(
        &layers(),
        &env,
        &[
            "allow ./list.sh src",
            "allow bash list.sh src",
            "ask ./list.sh /etc",
            "deny ./bad.sh",
            "deny source bad.sh",
            "deny sh run.sh boom",
            "ask cp bad.sh list.sh && ./list.sh src",
            "ask ./snake.py",
            "ask ../outside.sh",
        ],
    );
}

/// The effect and the reason of `npm run named`, which a rule allows by its name, if it runs this script.
fn behind_allowed_name(script: &str, more: &[String]) -> String {
    let files = [r#"package.json = {"scripts": {"named": "./x.sh"}}"#.to_owned(), format!("x.sh = {script}")];
    let env = Memory::project(more.iter().chain(&files).map(String::as_str));
    let decision = layers().ruling(&call("Bash", json!({ "command": "npm run named" }), &env)).decision;
    format!("{} {}", decision.effect, decision.rule_id.or(decision.reason_code).unwrap())
}

#[test]
fn a_limit_inside_an_allowed_script_is_asked_about() {
    let padding = |length| "x".repeat(length);
    let many: Vec<String> = (0..5_000).map(|number| format!("many/{number}")).collect();
    for script in [
        format!("{}boom", "ls a\n".repeat(9_000)),
        format!("# {}\nboom", padding(1 << 20)),
        format!("{}boom{}", "( ".repeat(9), " )".repeat(9)),
        format!("{}boom", "env ".repeat(40)),
        format!("echo $(echo '{}'; boom)", ")".repeat(70)),
        format!("x='boom #{}'; eval \"$x\"", padding(70_000)),
        format!("x=boom.{}; ${{x%.*}}", padding(2_000)),
        format!("find . {} -exec boom ';'", "! ".repeat(40)),
        "make {1..40}".to_owned(),
        "for a in {1..200}; do for b in {1..200}; do :; done; done; boom".to_owned(),
        "ls {1..5000}".to_owned(),
        "cp many/* out".to_owned(),
    ] {
        let more = if script.contains("many") { &many[..] } else { &[] };
        assert_eq!(behind_allowed_name(&script, more), "ask limit_reached", "{script:.40}");
    }
    assert_eq!(behind_allowed_name("$TOOL x", &[]), "allow tools");
}

#[test]
fn a_deny_is_found_in_a_large_manifest_many_scripts_deep_and_in_any_package() {
    let manifest = |padding: usize| {
        let chain = (0..10).map(|step| (format!("named{step}"), json!(format!("npm run named{}", step + 1))));
        let mut scripts: serde_json::Map<_, _> = chain.collect();
        scripts.extend([("named10".into(), "boom".into()), ("named-all".into(), "pnpm -r run x".into())]);
        let keys = json!({ "scripts": scripts, "workspaces": ["apps/**"], "about": "x".repeat(padding) });
        format!("package.json = {keys}")
    };
    let mut files: Vec<String> = (0..600).map(|number| format!("apps/{number}/")).collect();
    files.extend([manifest(300_000), r#"apps/z/deep/package.json = {"scripts": {"x": "boom"}}"#.into()]);
    let env = Memory::project(files.iter().map(String::as_str));
    assert_cases(&layers(), &env, &["deny npm run named0", "deny npm run named-all"]);
    assert_cases(&layers(), &Memory::project([manifest(1 << 20).as_str()]), &["ask npm run named10"]);
}

#[test]
fn a_large_program_that_is_no_shell_script_reaches_no_limit() {
    for start in ["#!/usr/bin/env node\n", "\x7fELF\0"] {
        assert_eq!(behind_allowed_name(&(start.to_owned() + &"x".repeat(2 << 20)), &[]), "allow tools");
    }
}

#[test]
fn a_command_that_is_handed_on_meets_denies_and_asks_and_needs_no_allow() {
    assert_cases(
        &layers(),
        &Memory::project([]),
        &[
            "allow ssh box frob",
            "ask ssh box deploy",
            "deny ssh box 'cd /srv && boom'",
            "deny docker exec -it web boom",
            "deny kubectl exec web -- sh -c boom",
            "deny tmux new-session -d boom",
            "deny parallel boom ::: a b",
            "deny GIT_SSH_COMMAND=boom git fetch",
        ],
    );
}
