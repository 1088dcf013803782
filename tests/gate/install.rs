//! `install` and `uninstall`.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::support::{BINARY, HOOK, Running, Sandbox};

const OTHERS: &str = r#"{
    "model": "opus",
    "hooks": {
        "Stop": [],
        "PreToolUse": [
            {
                "matcher": "Bash",
                "hooks": [
                    {
                        "type": "command",
                        "command": "echo askgate hook"
                    }
                ]
            }
        ]
    },
    "big": 12345678901234567890123
}
"#;

pub fn settings(sandbox: &Sandbox) -> PathBuf {
    sandbox.home.join(".claude/settings.json")
}

pub fn read(path: &Path) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

/// Puts a program on the sandbox's PATH that tells its version as the client does.
pub fn client(sandbox: &Sandbox, version: &str) {
    let script = sandbox
        .write(sandbox.root.join("bin/claude"), format!("#!/bin/sh\necho '{version} (Claude Code)'\n"));
    fs::set_permissions(script, Permissions::from_mode(0o755)).unwrap();
}

#[test]
fn it_registers_a_hook_that_blocks_on_failure_and_outlasts_any_request() {
    let sandbox = Sandbox::new();
    client(&sandbox, "2.1.358");
    sandbox.run(&["install", "--ask", "wait"]).ok();
    let hook = &read(&settings(&sandbox))["hooks"]["PreToolUse"][0]["hooks"][0];
    assert_eq!([&hook["command"], &hook["onFailure"]], [HOOK, "block"]);
    assert_eq!(
        hook["args"],
        json!([
            "--max-wait",
            "24h",
            "--policy",
            sandbox.policy(),
            "--db",
            sandbox.db(),
            "--home",
            sandbox.home,
            "--tmp",
            sandbox.root.join("tmp"),
            "--ask",
            "wait",
            "--registered-in",
            "user"
        ])
    );
    assert!(hook["timeout"].as_u64().unwrap() > 24 * 3600);
    // Whether it gets a sandbox depends on the machine.
    let written = fs::read_to_string(sandbox.policy()).unwrap().replace("  \"sandbox\": {},\n", "");
    assert_eq!(written, askgate_policy::STANDARD);
}

#[test]
fn it_keeps_what_else_is_there_and_uninstall_restores_it() {
    for original in [OTHERS.to_owned(), OTHERS.replace('\n', "\r\n")] {
        let sandbox = Sandbox::new();
        let file = sandbox.write(settings(&sandbox), &original);
        sandbox.run(&["install"]).ok();
        let installed = fs::read_to_string(&file).unwrap();
        assert_eq!(read(&file)["hooks"]["PreToolUse"][0]["matcher"], "Bash");
        assert_eq!(fs::read_to_string(file.with_extension("json.bak")).unwrap(), original);

        assert!(sandbox.run(&["install"]).ok().stdout.contains("Nothing to change"));
        assert_eq!(fs::read_to_string(&file).unwrap(), installed);
        sandbox.run(&["uninstall"]).ok();
        assert_eq!(fs::read_to_string(&file).unwrap(), original);
    }
}

#[test]
fn it_replaces_a_hook_that_was_registered_by_hand() {
    let sandbox = Sandbox::new();
    let group = |command| json!({ "hooks": [{ "type": "command", "command": command }] });
    let file = sandbox.write(
        settings(&sandbox),
        json!({ "hooks": { "PreToolUse": [group("askgate hook"), group("lint")] } }).to_string(),
    );
    sandbox.run(&["install"]).ok();
    let groups = read(&file)["hooks"]["PreToolUse"].take();
    assert_eq!(
        (groups.as_array().unwrap().len(), &groups[0]["hooks"][0]["onFailure"], &groups[1]),
        (2, &json!("block"), &group("lint"))
    );
}

#[test]
fn it_writes_through_a_symlink_and_keeps_the_mode() {
    let sandbox = Sandbox::new();
    let real = sandbox.write("../dotfiles/settings.json", "\u{feff}{}");
    fs::set_permissions(&real, Permissions::from_mode(0o600)).unwrap();
    fs::create_dir(sandbox.home.join(".claude")).unwrap();
    symlink("../dotfiles/settings.json", settings(&sandbox)).unwrap();
    sandbox.run(&["install"]).ok();
    assert!(settings(&sandbox).is_symlink() && read(&real)["hooks"].is_object());
    assert_eq!(fs::metadata(real).unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn a_file_that_it_cannot_parse_is_left_untouched() {
    for (text, reason) in [
        ("{\n  // mine\n}", "settings.json:2:3: JSON has no comments"),
        (r#"{"hooks": []}"#, "must be an object"),
        ("[]", "expected a map"),
    ] {
        let sandbox = Sandbox::new();
        let file = sandbox.write(settings(&sandbox), text);
        sandbox.run(&["install"]).fails(1, &[reason]);
        assert_eq!(fs::read_to_string(file).unwrap(), text);
    }
}

#[test]
fn a_dry_run_writes_nothing() {
    let sandbox = Sandbox::new();
    assert!(sandbox.run(&["install", "--dry-run"]).ok().json()["hooks"]["PreToolUse"].is_array());
    assert!(!settings(&sandbox).exists() && !sandbox.policy().exists() && !sandbox.db().exists());
}

#[test]
fn each_scope_has_its_file_and_only_one_has_the_hook() {
    let sandbox = Sandbox::new();
    for (flag, file) in [("--project", ".claude/settings.json"), ("--local", ".claude/settings.local.json")] {
        sandbox.run(&["install", flag]).ok();
        assert!(read(&sandbox.project.join(file))["hooks"].is_object());
        sandbox.run(&["install"]).fails(1, &[file, &format!("askgate uninstall {flag}")]);
        sandbox.run(&["uninstall", flag]).ok();
    }
    let elsewhere = sandbox.root.join("config");
    Running::start(sandbox.command(&["install"]).env("CLAUDE_CONFIG_DIR", &elsewhere), "").finish().ok();
    assert!(elsewhere.join("settings.json").exists() && !settings(&sandbox).exists());
}

#[test]
fn a_client_that_fails_open_is_refused() {
    for version in ["2.1.100", "2.1.294", "unknown"] {
        let sandbox = Sandbox::new();
        client(&sandbox, version);
        sandbox.run(&["install"]).fails(1, &["nothing was installed", "claude update"]);
        assert!(!settings(&sandbox).exists() && !sandbox.policy().exists());
        sandbox.run(&["uninstall"]).ok();
    }
}

#[test]
fn the_event_for_skills_is_registered_only_for_a_client_that_knows_it() {
    for (version, is_known) in [("2.1.295", false), ("2.1.332", true), ("3.0.0-beta", true)] {
        let sandbox = Sandbox::new();
        client(&sandbox, version);
        let hooks = sandbox.run(&["install", "--dry-run"]).ok().json()["hooks"].take();
        assert_eq!(hooks.get("PreSkillShellCommand").is_some(), is_known, "{version}");
    }
}

#[test]
fn without_a_client_the_hook_is_a_shell_line_that_keeps_odd_paths() {
    let sandbox = Sandbox::new();
    let policy = sandbox.write("it's $HOME/policy.json", r#"{"version": 1, "default": "deny"}"#);
    sandbox.run(&["install", "--policy", policy.to_str().unwrap()]).ok();
    let line = read(&settings(&sandbox))["hooks"]["PreToolUse"][0]["hooks"][0]["command"].take();
    let mut shell = sandbox.program("/bin/sh");
    shell.args(["-c", line.as_str().unwrap()]);
    assert_eq!(Running::start(&mut shell, sandbox.bash("1", "ls").to_string()).finish().decision(), "deny");
}

#[test]
fn it_will_not_register_a_broken_policy() {
    let sandbox = Sandbox::with_policy(json!({ "version": "one" }));
    sandbox.run(&["install"]).fails(1, &["policy.json:1:"]);
    assert!(!settings(&sandbox).exists());
}

#[test]
fn under_sudo_the_managed_hook_is_not_pointed_at_roots_files() {
    let sandbox = Sandbox::new();
    let root = nix::unistd::User::from_uid(0.into()).unwrap().unwrap();
    // Not in the test's own home, which is root's too when the checkout is.
    let elsewhere = tempfile::tempdir_in("/tmp").unwrap();
    let policy = elsewhere.path().join("policy.json");
    let install = |db: &Path| {
        let mut command = sandbox.command(&["install", "--managed", "--dry-run"]);
        command.arg("--policy").arg(&policy).arg("--db").arg(db);
        Running::start(command.env("SUDO_UID", "1000"), "").finish()
    };
    install(&root.dir.join("askgate.db")).fails(1, &["under sudo", "--db"]);
    install(&elsewhere.path().join("askgate.db")).ok();
}

#[test]
fn installing_again_keeps_the_earlier_choices() {
    let sandbox = Sandbox::new();
    let install = |flags: &[&str]| {
        let mut command = sandbox.command(&[&["install"], flags].concat());
        let said = Running::start(command.env_remove("ASKGATE_HOME"), "").finish().ok().stderr;
        (read(&settings(&sandbox))["hooks"].to_string(), said)
    };
    let (first, _) = install(&["--policy", "strict.json", "--db", "own.db", "--ask", "deny"]);
    let (again, said) = install(&[]);
    assert_eq!(again, first);
    assert!(said.contains("--ask deny is kept"), "{said}");
    assert_eq!(install(&["--ask", "wait"]).0, first.replace("--ask deny", "--ask wait"));
}

#[test]
fn settings_with_a_key_twice_are_left_alone() {
    let sandbox = Sandbox::new();
    let text = "{\"hooks\": {\"Stop\": []},\n \"hooks\": {}}";
    sandbox.write(settings(&sandbox), text);
    sandbox.run(&["install"]).fails(1, &["settings.json:2:2", "given twice"]);
    assert_eq!(fs::read_to_string(settings(&sandbox)).unwrap(), text);
}

#[test]
fn a_registration_of_the_first_release_is_replaced_and_keeps_its_choices() {
    let sandbox = Sandbox::new();
    client(&sandbox, "2.1.358");
    let old = json!({ "type": "command", "command": BINARY, "args": ["hook", "--ask", "wait"] });
    sandbox.write(settings(&sandbox), json!({ "hooks": { "PreToolUse": [{ "hooks": [old] }] } }).to_string());
    assert!(sandbox.run(&["doctor"]).fails(1, &[]).stdout.contains("run `askgate install`"));

    sandbox.run(&["install"]).ok();
    let groups = read(&settings(&sandbox))["hooks"]["PreToolUse"].take();
    assert_eq!((groups.as_array().unwrap().len(), &groups[0]["hooks"][0]["command"]), (1, &json!(HOOK)));
    assert!(groups.to_string().contains(r#""--ask","wait""#));
}

#[test]
fn it_needs_the_hook_beside_it() {
    let sandbox = Sandbox::new();
    let alone = sandbox.root.join("askgate");
    fs::hard_link(BINARY, &alone).unwrap();
    Running::start(sandbox.program(&alone).arg("install"), "")
        .finish()
        .fails(1, &["askgate-hook is missing"]);
}
