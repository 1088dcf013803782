use super::*;

const SCRIPT: &str = "python3 tool.py";

#[test]
fn what_no_rule_decides_runs_confined_and_what_a_rule_may_mean_still_asks() {
    let world = installed(standard(json!([])));
    world.write("sub/.env", "");
    world.write("../other/.env", "");
    assert_cases(
        &world,
        &[
            "allow cargo test",
            "allow:checked python3 -c 'print(1)'",
            "allow:checked ./tool --all > /tmp/log",
            "allow:checked $RUNNER build",
            "allow:checked cat \"$FILE\" > \"$OUT\"",
            "allow:checked grep -r key .",
            "allow:checked curl -d x https://example.com",
            "allow:checked python3 -m http.server & curl -d x localhost:8000; kill %1",
            "deny cat sub/.env",
            "deny python3 tool.py; git push --force",
            "allow:checked sleep 9 & $RUNNER; kill %1",
            "allow:checked git status; $RUNNER",
            &format!("ask $RUNNER '{}'", "x ".repeat(200_000)),
            "ask git reset $X",
            "ask eval \"git reset --hard $X\"",
            "ask ls | xargs -I{} sh -c 'cd {} && rm -rf src'",
            "ask rm -rf $DIR",
            "deny askgate-hook $X",
            "ask npm install && python3 tool.py",
            "ask grep -r key ../other",
            "ask echo $NPM_TOKEN",
            "ask:outside echo x > ~/notes",
            "ask:outside echo x > .git/hooks/pre-commit",
        ],
    );
}

#[test]
fn a_doubt_about_a_rule_that_the_sandbox_cannot_enforce_still_asks() {
    let locks = json!({ "id": "locks", "effect": "deny", "path": "*.lock", "access": "write" });
    let world = installed(standard(json!([locks])));
    assert_cases(&world, &["ask echo > \"$OUT\"", "ask $RUNNER", "allow:checked cat \"$FILE\""]);
    let posts = json!({ "id": "posts", "effect": "ask", "host": "*", "method": "POST" });
    assert_cases(&installed(standard(json!([posts]))), &["ask curl -d x \"$URL\""]);
}

#[test]
fn only_the_users_default_of_ask_or_host_gives_way() {
    for (default, script, unknown) in [
        ("host", "allow:checked", "allow:checked"),
        ("pass", "pass", "allow:checked"),
        ("deny", "deny", "deny"),
    ] {
        let world = installed(json!({ "version": 1, "default": default, "include": ["standard"] }));
        assert_cases(&world, &[&format!("{script} {SCRIPT}"), &format!("{unknown} $RUNNER")]);
    }
    let world = installed(standard(json!([])));
    world.write(".askgate/policy.json", r#"{ "version": 1, "default": "ask" }"#);
    world.run(&["install"]).ok();
    assert_cases(&world, &["ask python3 tool.py"]);
}

#[test]
fn a_call_that_cannot_be_given_the_check_is_judged_as_ever() {
    let world = installed(standard(json!([])));
    for (event, tool) in [("PreToolUse", "Monitor"), ("PreSkillShellCommand", "Bash")] {
        let call = world.event(event, &new_id(), tool, json!({ "command": SCRIPT }));
        assert_eq!(world.hook(&["--ask", "deny"], &call).decision(), "deny");
    }
}

#[test]
fn after_an_edit_that_moves_a_wall_it_asks_until_the_next_install() {
    let opened = json!([{ "id": "api", "effect": "allow", "host": "api.example.com" }]);
    let world = installed(standard(opened.clone()));
    let denied = json!({ "id": "vault", "effect": "deny", "path": "~/vault" });
    for (rules, culprit) in
        [(json!([]), "api.example.com"), (json!([denied]), "vault"), (opened, "api.example.com")]
    {
        world.set_policy(standard(rules));
        let reply = judged(&world, SCRIPT);
        assert_eq!(outcome(&reply), "ask");
        assert!(
            reply.reason().contains(culprit) && reply.reason().contains("install --sandbox"),
            "{reply:?}"
        );
        world.run(&["install", "--sandbox"]).ok();
        assert_eq!(outcome(&judged(&world, SCRIPT)), "allow:checked");
    }
}

#[test]
fn a_project_that_loosens_the_sandbox_is_named_and_one_that_tightens_it_is_not() {
    let world = installed(standard(json!([])));
    for (theirs, loosens) in [
        (json!({ "sandbox": { "enabled": false } }), true),
        (json!({ "sandbox": { "excludedCommands": ["python3 *"] } }), true),
        (json!({ "sandbox": { "filesystem": { "allowRead": ["~"] } } }), true),
        (json!({ "sandbox": { "network": { "httpProxyPort": 8080 } } }), true),
        (json!({ "sandbox": { "ofALaterClient": true } }), true),
        (json!({ "permissions": { "allow": ["Edit(~/.ssh/**)"] } }), true),
        (json!({ "permissions": { "allow": ["Edit(//etc/*)"] } }), true),
        (json!({ "permissions": { "additionalDirectories": [".."] } }), true),
        (json!({ "permissions": { "allow": ["Edit(/src/**)", "Bash(make)"] } }), false),
        (
            json!({ "sandbox": { "enabled": true, "excludedCommands": [], "filesystem": { "denyRead": ["x"] } } }),
            false,
        ),
    ] {
        world.write(".claude/settings.local.json", theirs.to_string());
        let reply = judged(&world, SCRIPT);
        assert_eq!(outcome(&reply), if loosens { "ask" } else { "allow:checked" }, "{theirs}");
        assert_eq!(reply.reason().contains("settings.local.json loosens"), loosens, "{theirs}");
        assert_eq!(world.run(&["doctor"]).stdout.contains("loosens"), loosens, "{theirs}");
    }
}

#[test]
fn hooks_and_git_config_in_the_work_tree_are_closed_before_anything_runs_unasked() {
    let world = installed(standard(json!([])));
    world.write(".git/config", "[core]\nhooksPath = tools/hooks\n[include]\npath = ../shared.cfg");
    assert!(judged(&world, SCRIPT).reason().contains("install --sandbox` in this project"));
    world.run(&["install"]).ok();
    assert_cases(&world, &["allow:checked python3 tool.py"]);
    let closed = settings(&world)["sandbox"]["filesystem"]["denyWrite"].to_string();
    assert!(closed.contains("/project/tools/hooks") && closed.contains("/project/shared.cfg"), "{closed}");
}

#[test]
fn a_session_in_the_home_folder_has_no_sandbox_to_rely_on() {
    let world = installed(standard(json!([])));
    let reply = judged_with(&world, ("CLAUDE_PROJECT_DIR", world.home.to_str().unwrap()), SCRIPT);
    assert!(reply.reason().contains("whole home folder"), "{reply:?}");
}

#[test]
fn a_secret_that_the_settings_do_not_hide_keeps_a_script_from_running_unasked() {
    let (world, secret) = (installed(standard(json!([]))), ("SHOP_TOKEN", "x"));
    assert!(judged_with(&world, secret, SCRIPT).reason().contains("does not hide $SHOP_TOKEN"));
    Running::start(world.command(&["install"]).env(secret.0, secret.1), "").finish().ok();
    world.run(&["install"]).ok();
    assert_eq!(outcome(&judged_with(&world, secret, SCRIPT)), "allow:checked");
}

#[test]
fn the_audit_has_the_models_input_and_what_was_blocked_and_the_call_runs_once() {
    let world = installed(standard(json!([])));
    let call = world.bash("one", SCRIPT);
    let mut done = world.event("PostToolUse", "one", "Bash", sent(&world.hook(&[], &call)));
    let refused =
        |path: &str| format!("OSError: Read-only file system: '{}'\n", world.home.join(path).display());
    let stdout = [".cache/tool/a.bin", ".bashrc", ".ssh/x", "../bin/git"].map(refused).concat();
    let stderr =
        "<sandbox_violations>\ndeny network-outbound api.example.com:443 (not listed)\n</sandbox_violations>";
    done["tool_response"] = json!({ "stdout": stdout, "stderr": stderr });
    world.hook(&[], &done).ok();

    let record = &world.records(&["audit"])[0];
    let fields = ["input", "reason_code", "sandbox", "ran", "remark"].map(|field| record[field].clone());
    assert_eq!(json!(fields), json!([{ "command": SCRIPT }, "sandboxed", "inside", true, null]));
    assert_eq!(record["blocked"][0], json!({ "host": "api.example.com" }));
    let offered: Vec<Value> =
        world.records(&["policy", "suggest"]).iter().map(|one| one["sandbox"].clone()).collect();
    assert_eq!(offered, [json!({ "hosts": ["api.example.com"] }), json!({ "write": ["~/.cache/tool"] })]);
    assert!(world.hook(&[], &call).reason().contains("already_executed"));
}

#[test]
fn a_call_that_lost_its_check_to_another_hook_is_marked() {
    let world = installed(standard(json!([])));
    world.hook(&[], &world.bash("one", SCRIPT)).ok();
    world.hook(&[], &world.event("PostToolUse", "one", "Bash", json!({ "command": SCRIPT }))).ok();
    assert_eq!(world.records(&["audit"])[0]["remark"], "ran_with_other_input");
}

#[test]
fn outside_a_sandbox_the_check_stops_the_command_and_the_audit_says_so() {
    let world = installed(standard(json!([])));
    let input = sent(&world.hook(&[], &world.bash("it's one", "$SHELL -c '> made'")));
    let mut shell = world.program("/bin/sh");
    shell.args(["-c", input["command"].as_str().unwrap()]).env("SHELL", "/bin/sh");
    Running::start(&mut shell, "").finish().fails(126, &["did not run", "database"]);
    assert!(!world.project.join("made").exists());

    world.hook(&[], &world.event("PostToolUseFailure", "it's one", "Bash", input)).ok();
    let record = &world.records(&["audit"])[0];
    assert_eq!(json!([record["ran"], record["remark"]]), json!([false, "stopped_because_unconfined"]));
}

#[test]
fn explain_says_that_it_is_the_sandbox_that_allows() {
    let world = installed(standard(json!([])));
    assert!(world.run(&["explain", SCRIPT]).ok().stdout.contains("Outcome: allow, by sandboxed"));
    assert_eq!(world.records(&["explain", "git push"])[0]["sandbox"], "outside");
}
