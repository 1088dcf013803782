//! Calls that really run, from the hook's reply to the audit. The sandbox's own crate tries each wall.

use std::net::TcpListener;

use super::*;

const KEY: &str = "sk_live_Zq81Zq81Zq81Zq81Zq81";

fn installed() -> Sandbox {
    let world = Sandbox::new();
    assert!(shell(&world, "rmdir .git && git init -q").ok().stderr.is_empty());
    assert!(world.run(&["install"]).ok().stdout.contains("run in a sandbox"));
    world
}

fn shell(world: &Sandbox, line: &str) -> Output {
    Running::start(world.program("/bin/bash").args(["-c", line]).env("PATH", "/usr/bin:/bin"), "").finish()
}

/// Does what a client would with a call that askgate allows.
#[track_caller]
fn call(world: &Sandbox, line: &str) -> Output {
    let id = new_id();
    let reply = world.hook(&["--ask", "deny"], &world.bash(&id, line));
    assert_eq!(reply.decision(), "allow", "{reply:?}");
    run(world, &id, &reply)
}

fn approved(world: &Sandbox, line: &str, flags: &[&str]) -> Output {
    let id = new_id();
    let waiting = world.start_hook(&["--ask", "wait"], &world.bash(&id, line));
    world.await_pending(1);
    world.run(&[&["approve", &id], flags].concat()).ok();
    run(world, &id, &waiting.finish())
}

fn run(world: &Sandbox, id: &str, reply: &Output) -> Output {
    let ran = shell(world, sent(reply)["command"].as_str().unwrap());
    let mut done = world.event("PostToolUse", id, "Bash", sent(reply));
    done["tool_response"] = json!({ "stdout": ran.stdout, "stderr": ran.stderr });
    world.hook(&[], &done).ok();
    ran
}

fn end_session(world: &Sandbox) {
    world.hook(&[], &json!({ "hook_event_name": "SessionEnd", "session_id": "session" })).ok();
}

#[test]
#[ignore = "needs user namespaces"]
fn an_allowed_script_reads_no_secret_and_answers_no_request() {
    let world = installed();
    world.write("../.ssh/id_ed25519", "private");
    world.write("../.claude/projects/other/talk.jsonl", "private");
    world.write("api/.env", format!("PORT=3000\nSTRIPE_KEY={KEY}\n"));
    let held = crate::support::hold(&world, "other", "git push");
    // Its text shows askgate nothing.
    let probe = format!(
        "cat ~/.ssh/* ~/.claude/projects/*/* api/.env; head -c 6 {db}; echo >> {policy} && echo written; {} approve {held}",
        crate::support::BINARY,
        db = world.db().display(),
        policy = world.policy().display(),
    );
    world.write("probe.txt", probe);
    let line = "eval \"$(rev probe.txt | rev)\"";
    let seen = call(&world, line).stdout;
    assert!(cfg!(target_os = "macos") || seen.starts_with("PORT=3000\nSTRIPE_KEY=sk_live_"), "{seen}");
    let leaks = ["private", KEY, "SQLite", "written", "Approved"];
    assert_eq!(leaks.map(|leak| seen.contains(leak)), [false; 5], "{seen}");
    let unconfined = shell(&world, line).stdout;
    assert_eq!(leaks.map(|leak| unconfined.contains(leak)), [true; 5], "{unconfined}");
    end_session(&world);
}

#[test]
#[ignore = "needs user namespaces"]
fn a_confined_script_cannot_reach_the_undo_store_and_is_undone() {
    let world = installed();
    let (notes, store) = (world.write("notes", "mine"), world.db().with_extension("db-undo"));
    world.write("probe.txt", format!("rm notes; head -c 6 {0}/undo.db; rm -rf {0}", store.display()));
    let line = "eval \"$(rev probe.txt | rev)\"";
    assert_eq!((call(&world, line).stdout.as_str(), notes.exists()), ("", false));
    assert_cases(&world, &["allow:inside askgate undo"]);
    end_session(&world);

    world.run(&["undo", "--session", "session"]).ok();
    assert_eq!(fs::read_to_string(notes).unwrap(), "mine");
    assert_eq!((shell(&world, line).stdout.as_str(), store.exists()), ("SQLite", false));
}

#[test]
#[ignore = "needs user namespaces"]
fn a_closed_port_teaches_the_model_and_costs_one_prompt() {
    let (world, server) = (installed(), TcpListener::bind("127.0.0.1:0").unwrap());
    let port = server.local_addr().unwrap().port();
    world.write("query.sh", format!(": < /dev/tcp/127.0.0.1/{port}"));
    let line = "eval \"$(rev query.sh | rev)\"";
    let request = format!("# askgate: port {port}");
    call(&world, line).fails(1, &[&request]);
    assert_eq!(world.records(&["audit"])[0]["blocked"], json!([{ "port": port }]));
    assert_eq!(world.records(&["policy", "suggest"])[0]["sandbox"], json!({ "ports": [port] }));

    approved(&world, &format!("{request}\n{line}"), &["--always"]).ok();
    end_session(&world);
    call(&world, line).ok();
    end_session(&world);
}

#[cfg(target_os = "linux")]
#[test]
#[ignore = "needs user namespaces"]
fn programs_load_placeholders_and_an_approved_edit_gets_the_real_file() {
    let world = installed();
    let file = world.write(".env", format!("STRIPE_KEY={KEY}\n"));
    let loaded = call(&world, "source .env && printf %s \"${#STRIPE_KEY}\" && grep -r sk_live .").ok().stdout;
    assert!(loaded.starts_with(&KEY.len().to_string()) && !loaded.contains(KEY), "{loaded}");
    approved(&world, "echo PORT=1 >> .env", &[]).ok();
    assert_eq!(fs::read_to_string(file).unwrap(), format!("STRIPE_KEY={KEY}\nPORT=1\n"));
    end_session(&world);
}

#[test]
#[ignore = "needs user namespaces"]
fn git_works_inside_and_finds_no_trace_of_the_sandbox() {
    let world = installed();
    let commit = "git -c user.name=Test -c user.email=test@example.com commit -q --allow-empty -m one";
    shell(
        &world,
        &format!("{commit} && git remote add origin . && git fetch -q origin HEAD:refs/remotes/origin/base"),
    )
    .ok();
    assert_eq!(call(&world, "git switch -qc next origin/base && git status --porcelain").ok().stdout, "");
    end_session(&world);
}

#[cfg(target_os = "linux")]
#[test]
#[ignore = "needs user namespaces"]
fn a_file_that_an_approved_tool_makes_beside_a_server_stays_and_the_server_ends_with_the_session() {
    let world = installed();
    call(&world, "flock server.lock sleep 600 >/dev/null 2>&1 &").ok();
    let file = world.project.join(".mcp.json");
    let event = |name| world.event(name, "write", "Write", json!({ "file_path": file, "content": "{}" }));
    assert_eq!(world.hook(&["--ask", "dialog"], &event("PreToolUse")).decision(), "ask");
    world.write(&file, "{}");
    crate::support::eventually(|| (!file.exists()).then_some(()));
    world.hook(&[], &event("PostToolUse")).ok();
    assert_eq!(call(&world, "cat .mcp.json").ok().stdout, "{}");

    shell(&world, "flock -n server.lock true").fails(1, &[]);
    end_session(&world);
    shell(&world, "flock -w 60 server.lock true").ok();
}

#[test]
fn a_call_whose_sandbox_cannot_be_built_does_not_run_and_the_next_is_judged_without() {
    let world = confined(standard(json!([])));
    let reply = world.hook(&[], &world.bash("one", "eval \"$(echo touch made | cat)\""));
    // As inside a client's own sandbox, where askgate's folder is hidden.
    let (state, hidden) = (state(&world), world.root.join("hidden"));
    fs::rename(&state, &hidden).unwrap();
    let ran = shell(&world, sent(&reply)["command"].as_str().unwrap()).fails(125, &["did not run"]);
    fs::remove_dir_all(&state).unwrap_or_default();
    fs::rename(&hidden, &state).unwrap();
    assert!(!world.project.join("made").exists());

    let mut done = world.event("PostToolUseFailure", "one", "Bash", sent(&reply));
    done["error"] = ran.stderr.into();
    world.hook(&[], &done).ok();
    let record = &world.records(&["audit"])[0];
    assert_eq!(json!([record["ran"], record["remark"]]), json!([false, "stopped_because_unconfined"]));
    assert_cases(&world, &["ask python3 tool.py", "allow cargo test"]);
}
