//! `install`, `uninstall` and `doctor` with `--agent`.

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};

use super::{AGENTS, Session, denial};
use crate::support::{Running, Sandbox};

fn hooks_file(world: &Sandbox, agent: &str) -> PathBuf {
    world.home.join(match agent {
        "codex" => ".codex/hooks.json",
        "gemini" => ".gemini/settings.json",
        "opencode" => ".config/opencode/plugins/askgate.ts",
        "pi" => ".pi/agent/extensions/askgate.ts",
        _ => ".copilot/hooks/askgate.json",
    })
}

fn read(world: &Sandbox, agent: &str) -> Value {
    serde_json::from_str(&fs::read_to_string(hooks_file(world, agent)).unwrap()).unwrap()
}

fn gate_pointer(agent: &str) -> &str {
    match agent {
        "codex" => "/hooks/PreToolUse/0/hooks/0",
        "gemini" => "/hooks/BeforeTool/0/hooks/0",
        _ => "/hooks/preToolUse/0",
    }
}

fn failures(world: &Sandbox, args: &[&str]) -> String {
    let checks = world.run(&[&["doctor", "--json"], args].concat()).lines();
    checks
        .iter()
        .filter(|check| check["level"] == "fail")
        .map(|check| check["finding"].as_str().unwrap())
        .collect()
}

#[test]
fn the_registered_command_gates_and_outlasts_any_request() {
    let world = Sandbox::new();
    for (agent, field, day) in
        [("codex", "timeout", 86_400), ("gemini", "timeout", 86_400_000), ("copilot", "timeoutSec", 86_400)]
    {
        assert!(failures(&world, &["--agent", agent]).contains("not registered"));
        world.run(&["install", "--agent", agent]).ok();
        assert!(world.run(&["install", "--agent", agent]).ok().stdout.contains("Nothing to change"));
        let gate = read(&world, agent).pointer(gate_pointer(agent)).unwrap().clone();
        assert!((day + 1..1 << 31).contains(&gate[field].as_u64().unwrap()), "{gate}");

        let event = Session::start(&world, agent).shell("cat .env");
        let reply = Running::start(
            world.program("/bin/sh").args(["-c", gate["command"].as_str().unwrap()]),
            event.to_string(),
        );
        assert!(denial(&reply.finish()).unwrap().contains("deny-env-files"));
        assert_eq!(failures(&world, &["--agent", agent]), "");
    }
    assert_eq!(failures(&world, &[]), "");
    assert!(!world.home.join(".claude").exists());
    assert_eq!(std::fs::read_dir(world.home.join(".gemini/policies")).unwrap().count(), 1);
    for agent in AGENTS {
        world.run(&["uninstall", "--agent", agent]).ok();
        assert!(!hooks_file(&world, agent).exists());
    }
}

#[test]
fn geminis_settings_keep_their_comments_and_other_hooks() {
    let world = Sandbox::new();
    let own = "{\r\n  // Théme\r\n  \"ui\": { \"theme\": \"a // b\" }, /* why */\r\n  \"hooks\": {\r\n    \"AfterTool\": [{ \"hooks\": [{ \"command\": \"log\" }] }]\r\n  }\r\n}\r\n";
    let file = world.write(hooks_file(&world, "gemini"), format!("\u{feff}{own}"));
    for (command, has_ours) in [("install", true), ("uninstall", false)] {
        world.run(&[command, "--agent", "gemini"]).ok();
        let text = fs::read_to_string(&file).unwrap();
        assert!(
            text.starts_with(own.split("\"hooks\"").next().unwrap()) && text.contains("\"log\""),
            "{text}"
        );
        assert_eq!(
            (text.contains("askgate"), text.replace("\r\n", "").contains('\n')),
            (has_ours, false),
            "{text}"
        );
    }

    let inside = "{ \"hooks\": { /* mine */ } }";
    world.write(&file, inside);
    world.run(&["install", "--agent", "gemini"]).fails(1, &["settings.json", "comments", "would be lost"]);
    assert_eq!(fs::read_to_string(&file).unwrap(), inside);
}

#[test]
fn codex_trusts_the_hook_and_goes_on_trusting_the_users_own() {
    let world = Sandbox::new();
    let own = "# Mine\nmodel = \"mini\"\n";
    let config = world.write("../.codex/config.toml", own);
    world.run(&["install", "--agent", "codex"]).ok();
    let text = fs::read_to_string(&config).unwrap();
    assert!(text.starts_with(own) && text.matches("trusted_hash = \"sha256:").count() == 5, "{text}");

    // A hook that the user adds later stands behind askgate's, and moves up when that goes.
    let mut hooks = read(&world, "codex");
    hooks["hooks"]["PreToolUse"]
        .as_array_mut()
        .unwrap()
        .push(json!({ "hooks": [{ "type": "command", "command": "log" }] }));
    let file = world.write(hooks_file(&world, "codex"), hooks.to_string());
    let record = |place| {
        format!("\n[hooks.state.\"{}:pre_tool_use:{place}:0\"]\ntrusted_hash = \"theirs\"\n", file.display())
    };
    world.write(&config, text + &record(1));
    world.run(&["uninstall", "--agent", "codex"]).ok();
    assert_eq!(fs::read_to_string(&config).unwrap(), own.to_owned() + &record(0));
}

#[test]
fn a_broken_file_is_named_and_nothing_is_written() {
    for (agent, file, text) in [
        ("codex", ".codex/config.toml", "{ broken"),
        ("codex", ".codex/config.toml", "hooks = true"),
        ("codex", ".codex/hooks.json", "{ broken"),
        ("gemini", ".gemini/settings.json", "{ broken"),
    ] {
        let world = Sandbox::new();
        world.write(world.home.join(file), text);
        world.run(&["install", "--agent", agent]).fails(1, &[file]);
        assert!(!world.policy().exists());
        assert_eq!(fs::read_dir(world.home.join(format!(".{agent}"))).unwrap().count(), 1);
    }
}

#[test]
fn doctor_finds_what_would_let_calls_slip_by() {
    for (agent, file, text) in [
        ("codex", ".codex/config.toml", "[features]\nhooks = false"),
        ("gemini", ".gemini/settings.json", r#"{ "hooksConfig": { "disabled": ["askgate"] } }"#),
        ("copilot", ".claude/settings.local.json", r#"{ "disableAllHooks": true }"#),
    ] {
        let world = Sandbox::new();
        world.run(&["install", "--agent", agent]).ok();
        world.write(file, text);
        assert!(failures(&world, &[]).contains(&format!("{file} turns askgate's hook off")), "{agent}");

        let mut hooks = read(&world, agent);
        hooks.pointer_mut(gate_pointer(agent)).unwrap()
            [if agent == "copilot" { "timeoutSec" } else { "timeout" }] = 5.into();
        world.write(hooks_file(&world, agent), hooks.to_string());
        assert!(failures(&world, &[]).contains("missing or altered"), "{agent}");
    }
}

#[test]
fn a_plain_install_mentions_the_clients_that_it_does_not_gate() {
    let world = Sandbox::new();
    world.write("../.gemini/settings.json", "{}");
    world.run(&["install", "--agent", "codex"]).ok();
    let said = world.run(&["install"]).ok().stdout;
    assert!(
        said.contains("askgate install --agent gemini") && said.matches("--agent").count() == 1,
        "{said}"
    );
}

#[test]
fn a_plain_uninstall_names_the_hooks_that_remain() {
    let world = Sandbox::new();
    for agent in ["claude", "gemini", "pi"] {
        world.run(&["install", "--agent", agent]).ok();
    }
    let said = world.run(&["uninstall"]).ok().stderr;
    let named = AGENTS.map(|agent| said.contains(&format!("askgate uninstall --agent {agent}`")));
    assert_eq!(named, [false, true, false, false, true], "{said}");
}

#[test]
fn a_plugin_is_written_checked_and_removed_and_an_edited_one_is_kept() {
    for agent in ["opencode", "pi"] {
        let world = Sandbox::new();
        let (file, install) = (hooks_file(&world, agent), ["install", "--agent", agent]);
        world.run(&[&install[..], &["--ask", "deny"]].concat()).ok();
        assert!(world.run(&install).ok().stdout.contains("Nothing to change"));
        let text = fs::read_to_string(&file).unwrap();
        assert!(text.contains(r#""--ask","deny""#));
        world.write(&file, format!("\u{feff}{}", text.replace('\n', "\r\n")));
        assert_eq!(failures(&world, &[]), "");

        world.write(&file, text.replace("code !== 0", "false"));
        assert!(failures(&world, &[]).contains("missing or altered"));
        assert!(world.run(&install).ok().stdout.contains("askgate.ts.bak"));
        assert_eq!(failures(&world, &[]), "");
        assert!(!world.run(&["uninstall", "--agent", agent]).ok().stdout.contains(".bak"));
        assert!(!file.exists());
    }
}

#[test]
fn doctor_finds_a_setting_that_leaves_pis_extension_out() {
    let world = Sandbox::new();
    world.run(&["install", "--agent", "pi"]).ok();
    for (entry, is_off) in [("-extensions/askgate.ts", true), ("!ask*", true), ("!other.ts", false)] {
        world.write("../.pi/agent/settings.json", json!({ "extensions": [entry] }).to_string());
        assert_eq!(failures(&world, &[]).contains("turns askgate's hook off"), is_off, "{entry}");
    }
}

#[test]
fn claude_codes_own_flags_are_refused_and_a_dry_run_writes_nothing() {
    let world = Sandbox::new();
    for flags in [&["--project"][..], &["--ask", "dialog"]] {
        world.run(&[&["install", "--agent", "codex"], flags].concat()).fails(1, &[]);
    }
    assert!(
        world.run(&["install", "--agent", "Codex", "--dry-run"]).ok().json()["hooks"]["SessionStart"]
            .is_array()
    );
    assert!(!world.home.join(".codex").exists() && !world.policy().exists());
}
