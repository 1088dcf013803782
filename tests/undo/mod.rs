//! Undo through the hook and the command line. `crates/undo` tests the saving and restoring themselves.

use std::process::Command;
use std::{env, fs};

use serde_json::{Value, json};

use crate::support::{Output, Running, Sandbox};

/// A repository with a clean, a changed, an untracked and an ignored file, under a policy with these keys too.
fn project(keys: Value) -> Sandbox {
    let mut policy = json!({ "version": 1, "include": ["standard"], "default": "allow" });
    policy.as_object_mut().unwrap().extend(keys.as_object().unwrap().clone());
    let sandbox = Sandbox::with_policy(policy);
    fs::create_dir(sandbox.root.join("bin")).unwrap();
    std::os::unix::fs::symlink(askgate_common::files::program("git").unwrap(), sandbox.root.join("bin/git"))
        .unwrap();
    sh(&sandbox, "git init -qb main; mkdir data; echo data/ > .gitignore; echo clean > clean; echo old > changed; git add -A
        git -c user.name=t -c user.email=t@t commit -qm c; echo new > changed; echo mine > notes; echo rows > data/db");
    sandbox
}

#[track_caller]
fn sh(sandbox: &Sandbox, script: &str) -> String {
    let mut shell = sandbox.program("/bin/sh");
    shell.env("PATH", env::var_os("PATH").unwrap()).args(["-ec", script]);
    Running::start(&mut shell, "").finish().ok().stdout.trim().to_owned()
}

fn finish(sandbox: &Sandbox, mut event: Value) {
    event["hook_event_name"] = "PostToolUse".into();
    assert_eq!(sandbox.hook(&[], &event).ok().stderr, "");
}

/// Has a call that does not show what it does run `script`.
#[track_caller]
fn run_script(sandbox: &Sandbox, session: &str, id: &str, script: &str) {
    let mut event = sandbox.bash(id, "cargo test");
    event["session_id"] = session.into();
    assert_eq!(sandbox.hook(&["--ask", "deny"], &event).decision(), "allow");
    sh(sandbox, script);
    finish(sandbox, event);
}

fn as_agent(sandbox: &Sandbox, session: &str, args: &[&str]) -> Output {
    let mut command: Command = sandbox.command(args);
    Running::start(command.env("CLAUDECODE", "1").env("CLAUDE_CODE_SESSION_ID", session), "").finish()
}

fn store(sandbox: &Sandbox) -> std::path::PathBuf {
    sandbox.home.join("askgate/askgate.db-undo")
}

#[test]
fn the_list_names_what_was_lost_and_its_id_restores_that() {
    let sandbox = project(json!({}));
    assert_eq!(sandbox.run(&["undo"]).ok().stdout, "No recent call has deleted or overwritten anything.\n");
    run_script(&sandbox, "s", "harmless", "touch made");
    run_script(&sandbox, "s", "wipe", "rm -r data; echo wiped > changed; touch junk");

    let list = sandbox.run(&["undo"]).ok().stdout;
    let row = list.lines().nth(1).unwrap();
    assert!(
        row.ends_with("Bash cargo test  deleted data/db; overwrote changed") && list.lines().count() == 3,
        "{list}"
    );
    let record = &sandbox.records(&["undo"])[0];
    assert_eq!(
        (&record["tool_use_id"], &record["deleted"]),
        (&json!("wipe"), &json!([sandbox.project.join("data/db")]))
    );

    let diff = sandbox.run(&["undo", "wipe", "changed", "--dry-run"]).ok().stdout;
    assert_eq!(
        diff,
        "restore   changed\n  @ line 1\n  - wiped\n  + new\nThis was a dry run, so nothing has changed.\n"
    );
    let restored = sandbox.run(&["undo", &row[..6]]).ok().stdout;
    assert!(
        restored.starts_with("restored  changed\nrestored  data\nrestored  data/db\nKept 1 new path;"),
        "{restored}"
    );
    assert_eq!(sh(&sandbox, "cat changed data/db; ls junk"), "new\nrows\njunk");

    sandbox.run(&["undo", restored.split_whitespace().last().unwrap()]).ok();
    assert_eq!(sh(&sandbox, "cat changed; test ! -e data"), "wiped");
}

#[test]
fn newer_work_is_left_with_exit_code_1_until_forced() {
    let sandbox = project(json!({}));
    run_script(&sandbox, "0123-long", "one", "echo agent > notes; git branch side; touch junk");
    run_script(&sandbox, "0123-long", "two", "git branch -D side");
    sh(&sandbox, "echo later > notes");
    let left = sandbox.run(&["undo", "--session", "0123", "--json"]).fails(1, &[]).json();
    let actions: Vec<_> =
        left["files"].as_array().unwrap().iter().map(|file| file["action"].as_str().unwrap()).collect();
    assert_eq!(
        (actions, &left["files"][1]["detail"]),
        (vec!["kept", "left", "restored"], &json!("it has changed since"))
    );
    sandbox.run(&["undo", "--session", "0123", "notes", "junk", "--force", "--remove-created"]).ok();
    assert_eq!(sh(&sandbox, "cat notes; test ! -e junk; git branch --list side"), "mine\n  side");
}

#[test]
fn a_wrong_id_or_path_is_explained() {
    let sandbox = project(json!({}));
    sandbox.run(&["undo", "call"]).fails(1, &["saved nothing yet"]);
    run_script(&sandbox, "s1", "idle", "true");
    run_script(&sandbox, "s1", "wipe", "rm notes");
    run_script(&sandbox, "s2", "wipe", "rm changed");
    sandbox.run(&["undo", "nothing"]).fails(1, &["no call has the id", "`askgate undo` lists"]);
    sandbox.run(&["undo", "idle"]).fails(1, &["nothing to undo for idle"]);
    sandbox.run(&["undo", "wipe"]).fails(1, &["fits several"]);
    sandbox.run(&["undo", "--session", "s"]).fails(1, &["fits several (s1, s2)"]);
    sandbox.run(&["undo", "--session", "s1", "clean"]).fails(1, &["none of these paths was changed"]);
}

#[test]
fn a_call_that_only_reads_or_is_denied_saves_nothing() {
    let sandbox = project(json!({}));
    let read =
        sandbox.event("PreToolUse", "read", "Read", json!({ "file_path": sandbox.project.join("notes") }));
    for event in [read, sandbox.bash("list", "ls -l && git status | grep -c x > /dev/null")] {
        assert_eq!(sandbox.hook(&[], &event).decision(), "allow");
        finish(&sandbox, event);
    }
    assert_eq!(sandbox.hook(&[], &sandbox.bash("own", "rm ~/askgate/policy.json")).decision(), "deny");
    assert!(!store(&sandbox).exists());
}

#[test]
fn passed_calls_edits_mcp_calls_and_writes_elsewhere_are_saved() {
    let sandbox = project(json!({ "default": "pass", "include": [] }));
    sh(&sandbox, "echo far > ../far; ln -s ../far link");
    let write = |name: &str| json!({ "file_path": sandbox.project.join(name), "content": "x" });
    for (id, tool, input, file) in [
        ("write", "Write", write("notes"), "notes"),
        ("through-link", "Write", write("link"), "../far"),
        ("mcp", "mcp__files__put", json!({}), "data/db"),
        ("elsewhere", "Bash", json!({ "command": "echo x > ../far" }), "../far"),
    ] {
        let (event, before) =
            (sandbox.event("PreToolUse", id, tool, input), sh(&sandbox, &format!("cat {file}")));
        assert_eq!(sandbox.hook(&[], &event).decision(), "pass", "{id}");
        sh(&sandbox, &format!("echo x > {file}"));
        finish(&sandbox, event);
        sandbox.run(&["undo", id]).ok();
        assert_eq!(sh(&sandbox, &format!("cat {file}")), before, "{id}");
    }
}

#[test]
fn a_request_says_what_would_be_lost_and_the_files_are_saved_again_when_it_is_approved() {
    let sandbox = project(json!({}));
    let event = sandbox.bash("rm", "rm changed clean");
    let hook = sandbox.start_hook(&["--ask", "wait"], &event);
    sandbox.await_pending(1);
    let shown = sandbox.run(&["show", "rm"]).ok().stdout;
    assert!(shown.contains("1 file with uncommitted changes; askgate can restore it"), "{shown}");
    sh(&sandbox, "echo an hour later | tee changed notes");
    sandbox.run(&["approve", "rm"]).ok();
    assert_eq!(hook.finish().decision(), "allow");
    sh(&sandbox, "rm changed clean");
    finish(&sandbox, event);
    sandbox.run(&["undo", "rm"]).ok();
    assert_eq!(sh(&sandbox, "cat changed clean notes"), "an hour later\nclean\nan hour later");
}

#[test]
fn a_call_that_is_approved_in_the_dialog_is_saved() {
    let sandbox = project(json!({}));
    let event = sandbox.bash("rm", "rm -r data");
    let asked = sandbox.hook(&["--ask", "dialog"], &event);
    assert!(asked.reason().contains("1 ignored file; askgate can restore it"), "{asked:?}");
    sh(&sandbox, "rm -r data");
    finish(&sandbox, event);
    sandbox.run(&["undo", "rm"]).ok();
    assert_eq!(sh(&sandbox, "cat data/db"), "rows");
}

#[test]
fn what_git_would_discard_in_another_checkout_is_saved() {
    let sandbox = project(json!({}));
    sh(&sandbox, "git clone -q . ../other; echo work > ../other/clean");
    let event = sandbox.bash("reset", "git -C ../other reset --hard");
    let asked = sandbox.hook(&["--ask", "dialog"], &event).reason();
    assert!(asked.contains("askgate can restore it"), "{asked}");
    sh(&sandbox, "git -C ../other reset --hard");
    finish(&sandbox, event);
    sandbox.run(&["undo", "reset"]).ok();
    assert_eq!(sh(&sandbox, "cat ../other/clean"), "work");
}

#[test]
fn the_other_clients_calls_are_saved_and_finished() {
    let sandbox = project(json!({}));
    let (cwd, input) = (&sandbox.project, json!({ "command": "cargo test" }));
    let named = |name: &str, tool: &str| json!({ "hook_event_name": name, "session_id": tool, "cwd": cwd, "tool_name": tool, "tool_input": input, "tool_use_id": "id" });
    let copilot =
        json!({ "sessionId": "c", "timestamp": 1, "cwd": cwd, "toolName": "bash", "toolArgs": input });
    for (agent, before, (field, value)) in [
        ("codex", named("PreToolUse", "Bash"), ("hook_event_name", json!("PostToolUse"))),
        ("gemini", named("BeforeTool", "run_shell_command"), ("hook_event_name", json!("AfterTool"))),
        ("copilot", copilot, ("toolResult", json!({}))),
    ] {
        let mut after = before.clone();
        after[field] = value;
        let start =
            json!({ "hook_event_name": "SessionStart", "session_id": before["session_id"], "cwd": cwd });
        if agent == "codex" {
            sandbox.hook(&["--agent", agent], &start).ok();
        }
        sandbox.hook(&["--agent", agent, "--ask", "deny"], &before).ok();
        sh(&sandbox, "echo agent > notes");
        sandbox.hook(&["--agent", agent], &after).ok();
        sandbox.run(&["undo", sandbox.records(&["undo"])[0]["id"].as_str().unwrap()]).ok();
        assert_eq!(sh(&sandbox, "cat notes"), "mine", "{agent}");
    }
}

#[test]
fn an_approval_lapses_if_the_promised_files_can_no_longer_be_saved() {
    let sandbox = project(json!({ "undo": { "file_size": "1MB" } }));
    let hook = sandbox.start_hook(&["--ask", "wait"], &sandbox.bash("rm", "rm notes"));
    sandbox.await_pending(1);
    sandbox.write("notes", vec![0; 2_000_000]);
    sandbox.run(&["approve", "rm"]).ok();
    assert!(hook.finish().reason().contains("(not_saved). Send the call again"));

    let asked = sandbox.hook(&["--ask", "dialog"], &sandbox.bash("again", "rm notes")).reason();
    assert!(asked.contains("could not save") && asked.contains("notes (larger than the limit"), "{asked}");
    let unsaved = json!({ "error": null, "files": [{ "path": sandbox.project.join("notes"), "reason": "too_large" }], "count": 1 });
    assert_eq!(sandbox.records(&["audit"])[0]["not_saved"], unsaved);
}

#[test]
fn deleting_the_sessions_own_files_asks_nothing() {
    let sandbox = project(json!({}));
    std::thread::sleep(std::time::Duration::from_millis(50));
    run_script(&sandbox, "session", "make", "mkdir scratch; echo a > scratch/a; mv notes moved");
    run_script(&sandbox, "other", "make", "echo b > theirs");
    for (line, expected) in [("rm -r scratch", "allow"), ("rm moved", "ask"), ("rm theirs", "ask")] {
        assert_eq!(
            sandbox.hook(&["--ask", "dialog"], &sandbox.bash(line, line)).decision(),
            expected,
            "{line}"
        );
    }
}

#[test]
fn if_saving_fails_a_deletion_asks_and_other_calls_go_on_with_a_remark() {
    let sandbox = project(json!({}));
    sandbox.write(store(&sandbox).join("undo.db"), [7; 5000]);
    let asked = sandbox.hook(&["--ask", "dialog"], &sandbox.bash("rm", "rm clean"));
    assert!(asked.decision() == "ask" && asked.reason().contains("move the folder away"), "{asked:?}");
    assert_eq!(sandbox.hook(&[], &sandbox.bash("test", "cargo test")).decision(), "allow");
    let record = &sandbox.records(&["audit"])[0];
    assert_eq!(record["remark"], "saving_failed");
    assert!(record["not_saved"]["error"].as_str().unwrap().contains("not a database"), "{record}");
    assert!(sandbox.run(&["doctor"]).stdout.contains("move the folder away"));
}

#[test]
fn the_summary_gives_the_command_that_restores_what_git_cannot() {
    let sandbox = project(json!({}));
    run_script(&sandbox, "work", "wipe", "rm clean notes data/db");
    let summary = sandbox.run(&["audit", "--summary"]).ok().stdout;
    assert!(
        summary.contains("askgate undo --session work --beyond-git  deleted data/db, notes\n"),
        "{summary}"
    );
    let lost = &sandbox.records(&["audit", "--summary"])[0]["losses"][0];
    sandbox.run(&lost["command"].as_str().unwrap().split(' ').skip(1).collect::<Vec<_>>()).ok();
    assert_eq!(sh(&sandbox, "cat notes data/db; test ! -e clean"), "mine\nrows");
    assert_eq!(sandbox.records(&["audit", "--summary"])[0]["losses"], json!([]));
}

#[test]
fn an_agent_lists_only_its_own_losses_and_restores_nothing() {
    let sandbox = project(json!({}));
    run_script(&sandbox, "own", "one", "rm notes");
    run_script(&sandbox, "other", "two", "rm changed");
    for args in [&["undo"][..], &["audit", "--summary"]] {
        let listed = as_agent(&sandbox, "own", args).ok().stdout;
        assert!(listed.contains("deleted notes") && !listed.contains("deleted changed"), "{listed}");
    }
    for args in [&["undo", "one"][..], &["undo", "one", "--dry-run"], &["undo", "--session", "other"]] {
        as_agent(&sandbox, "own", args).fails(1, &["an agent cannot restore"]);
    }
    assert!(!sandbox.project.join("notes").exists());
}

#[test]
fn self_protection_closes_restoring_and_the_store() {
    let sandbox = project(json!({}));
    run_script(&sandbox, "s", "one", "rm notes");
    for (line, expected) in [
        ("askgate undo", "allow"),
        ("askgate undo --all --json", "allow"),
        ("askgate undo --help", "allow"),
        ("askgate undo one", "deny"),
        ("askgate undo one --dry-run", "deny"),
        ("askgate undo --session=s", "deny"),
        ("askgate undo $ID", "deny"),
        ("env -i askgate undo", "ask"),
        ("strings ~/askgate/askgate.db-undo/undo.db", "deny"),
        ("cat ~/askgate/askgate.db-undo/objects/a/pack/pack-1.pack", "deny"),
        ("rm -r ~/askgate/askgate.db-undo/objects", "deny"),
    ] {
        assert_eq!(sandbox.effect_of(line), expected, "{line}");
    }
}

#[test]
fn only_the_users_policy_turns_undo_off() {
    let sandbox = project(json!({}));
    sandbox.write(".askgate/policy.json", json!({ "version": 1, "undo": false }).to_string());
    sandbox.run(&["policy", "trust"]).ok();
    run_script(&sandbox, "s", "one", "rm notes");
    sandbox.run(&["undo", "one"]).ok();

    let off = project(json!({ "undo": false }));
    run_script(&off, "s", "one", "rm notes");
    assert!(!store(&off).exists());
    assert!(
        off.hook(&["--ask", "dialog"], &off.bash("rm", "rm changed")).reason().contains("undo is turned off")
    );
}

#[test]
fn a_wrong_limit_is_explained() {
    for (undo, words) in [
        (json!("off"), "false, or an object"),
        (json!({ "size": "500" }), "no size of 1MB or more"),
        (json!({ "age": "6M" }), "minutes or months"),
        (json!({ "time": "0s" }), r#"write "undo": false"#),
        (json!({ "sise": "1GB" }), r#""size""#),
    ] {
        let checked = Sandbox::with_policy(json!({ "version": 1, "undo": undo })).run(&["policy", "check"]);
        assert!(
            checked.code == Some(1) && (checked.stdout.clone() + &checked.stderr).contains(words),
            "{checked:?}"
        );
    }
}

#[test]
fn maintenance_prunes_the_store_and_doctor_shows_its_size() {
    let sandbox = project(json!({ "undo": { "age": "1s" } }));
    sh(&sandbox, "head -c 3000000 /dev/urandom > big");
    let in_use = || {
        let checks = sandbox.run(&["doctor", "--json"]).lines();
        checks.into_iter().find(|check| check["check"] == "undo").unwrap().to_string()
    };
    run_script(&sandbox, "s", "one", "rm big");
    crate::support::eventually(|| {
        sandbox.run(&["hook", "--maintain"]).ok();
        in_use().contains("kB of 2.0 GB in use").then_some(())
    });
    sandbox.run(&["undo", "one"]).fails(1, &["too old"]);
}
