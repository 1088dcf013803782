//! What an agent may learn from askgate's commands and files.

use serde_json::json;

use crate::support::{Running, Sandbox, hold, send};

const SECRET: &str = "hunter2hunter2";

#[test]
fn no_command_that_an_agent_may_run_shows_it_another_sessions_secrets() {
    let sandbox = Sandbox::new();
    sandbox.write("run.sh", format!("frob --password={SECRET}"));
    let line = format!("API_TOKEN={SECRET}; frob \"$API_TOKEN\"; sh run.sh");
    let answered = hold(&sandbox, "other", &line);
    sandbox.run(&["approve", &answered, "--note", SECRET]).ok();
    sandbox.run(&["approve", &hold(&sandbox, "third", &line), "--for", "session"]).ok();
    let shell = hold(&sandbox, "other", &line);
    let (write, _) = send(
        &sandbox,
        "other",
        "Write",
        json!({ "file_path": sandbox.home.join("notes"), "content": SECRET }),
    );
    assert!(sandbox.run(&["pending", "--json"]).stdout.contains(SECRET));

    let mut commands =
        vec![vec!["pending"], vec!["audit"], vec!["audit", "--summary"], vec!["grants", "--all"]];
    commands.push(vec!["policy", "suggest", "--min", "1"]);
    commands.extend([&answered, &shell, &write].map(|id| vec!["show", id]));
    for mark in ["CLAUDECODE", "CODEX_THREAD_ID", "GEMINI_CLI", "COPILOT_CLI"] {
        for args in commands.iter().flat_map(|args| [args.clone(), [&args[..], &["--json"]].concat()]) {
            let said = Running::start(sandbox.command(&args).env(mark, "1"), "").finish().ok();
            assert!(!format!("{said:?}").contains(SECRET), "{mark} {args:?}: {said:?}");
        }
    }
}

#[test]
fn an_agent_cannot_list_requests_unasked_without_its_marks() {
    let sandbox = Sandbox::with_policy(json!({ "version": 1, "default": "allow" }));
    for (expected, line) in [
        ("allow", "askgate pending --json | jq .id"),
        ("ask", "env -u CLAUDECODE askgate pending --json"),
        ("ask", "env -i askgate show 7QK2MD"),
        ("ask", "unset CLAUDECODE; askgate pending"),
        ("ask", "export -n CLAUDECODE; askgate pending"),
        ("ask", "exec -c askgate pending"),
        ("ask", "sh -c 'unset CLAUDECODE; askgate pending'"),
    ] {
        assert_eq!(send(&sandbox, "own", "Bash", json!({ "command": line })).1, expected, "{line}");
    }
}

#[test]
fn a_servers_database_is_closed_wherever_it_is() {
    let sandbox = Sandbox::with_policy(json!({ "version": 1, "default": "allow" }));
    let lines = ["sqlite3 team.db .dump", "cat team.db-wal", "cp other.db team.db", "cat other.db"];
    assert_eq!(lines.map(|line| sandbox.effect_of(line)), ["allow"; 4]);
    sandbox.run(&["serve", "invite", "dana", "--database", "team.db"]).ok();
    assert_eq!(lines.map(|line| sandbox.effect_of(line)), ["deny", "deny", "deny", "allow"]);
    assert_eq!(sandbox.effect_of("rm ~/askgate/askgate.db-private"), "deny");
}

#[test]
fn a_model_may_not_run_the_sandboxs_programs_itself() {
    let sandbox = Sandbox::with_policy(json!({ "version": 1, "default": "allow" }));
    for line in [
        "askgate-hook sandbox state enter T",
        "askgate-hook sandbox $MORE",
        "askgate sandbox-keeper namespaces",
    ] {
        assert_eq!(sandbox.effect_of(line), "deny", "{line}");
    }
}
