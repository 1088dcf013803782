//! A held call goes to the server, and its answer comes back.

use std::fs;
use std::io::Write;
use std::process::Stdio;

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use super::faults::relay_of;
use super::rig::{Api, Server};
use crate::support::{Running, Sandbox, eventually};

fn connected() -> (Server, Api, Sandbox) {
    let server = Server::start(&[]);
    let (dana, machine) = (server.person("dana", &[]), server.connected("dana"));
    (server, dana, machine)
}

/// What the server shows of a call.
fn shown(tool: &str, input: Value) -> (Server, Api, Value) {
    let (server, dana, machine) = connected();
    machine.hook(&["--ask", "dialog"], &machine.event("PreToolUse", "call", tool, input)).ok();
    let request = dana.await_pending(1).remove(0);
    (server, dana, request)
}

#[test]
fn an_approval_releases_the_call_and_both_sides_know_who_gave_it_and_that_it_ran() {
    let (_server, dana, machine) = connected();
    let hook = machine.start_hook(&[], &machine.bash("call", "make deploy"));
    let request = dana.await_pending(1).remove(0);
    assert_eq!((&request["machine"], &request["repository"]), (&json!("laptop"), &json!("project")));
    assert_eq!(request["detail"]["reasons"], json!(["No rule allows all of this call."]));

    dana.decide(&request, "allow").ok();
    assert_eq!(hook.finish().decision(), "allow");
    assert_eq!(machine.records(&["audit"])[0]["actor"], "web:dana");
    dana.await_run(&request, "released");
    machine
        .hook(&[], &machine.event("PostToolUse", "call", "Bash", json!({ "command": "make deploy" })))
        .ok();
    assert_eq!(dana.await_run(&request, "ran")["actor"], "web:dana");
    eventually(|| relay_of(&machine).is_none().then_some(()));
}

#[test]
fn the_model_reads_a_denials_message() {
    let (_server, dana, machine) = connected();
    let hook = machine.start_hook(&[], &machine.bash("call", "make deploy"));
    dana.answer(&dana.await_pending(1)[0], json!({ "decision": "deny", "message": "Use\nstaging." })).ok();
    assert_eq!(hook.finish().reason(), "A person refused this call. Do not retry it. Use staging.");
}

#[test]
fn an_approval_for_the_session_grants_what_was_shown_and_covers_those_that_wait() {
    let (_server, dana, machine) = connected();
    let first = machine.start_hook(&[], &machine.bash("first", "docker compose logs web"));
    let request = dana.await_pending(1).remove(0);
    let second = machine.start_hook(&[], &machine.bash("second", "docker compose logs db"));
    let covered = dana.await_pending(2).remove(1);

    dana.answer(&request, json!({ "decision": "allow", "for": "session" })).ok();
    assert_eq!([first.finish().decision(), second.finish().decision()], ["allow", "allow"]);
    let grant = machine.records(&["grants"]).remove(0);
    assert_eq!((&grant["allows"], &grant["actor"]), (&request["offer"], &json!("web:dana")));
    assert_eq!(dana.await_run(&covered, "released")["actor"], "askgate:grant");
    assert_eq!(machine.hook(&[], &machine.bash("third", "docker compose logs api")).decision(), "allow");
}

#[test]
fn a_grant_that_would_now_reach_further_than_was_shown_is_not_given() {
    let (_server, dana, machine) = connected();
    let hook = machine.start_hook(&[], &machine.bash("call", "docker compose logs"));
    let request = dana.await_pending(1).remove(0);
    machine.set_policy(
        json!({ "version": 2, "rules": [{ "id": "careful", "effect": "ask", "command": "docker" }] }),
    );
    dana.answer(&request, json!({ "decision": "allow", "for": "session" })).ok();
    assert_eq!(hook.finish().decision(), "allow");
    assert!(machine.records(&["grants"]).is_empty());
}

#[test]
fn the_local_policy_can_still_turn_an_approval_to_a_deny() {
    let (_server, dana, machine) = connected();
    let hook = machine.start_hook(&[], &machine.bash("call", "make deploy"));
    let request = dana.await_pending(1).remove(0);
    let rule = json!({ "id": "no", "effect": "deny", "command": "make", "reason_code": "frozen" });
    machine.set_policy(json!({ "version": 2, "rules": [rule] }));
    dana.decide(&request, "allow").ok();
    assert_eq!(hook.finish().decision(), "deny");
    assert_eq!(dana.await_run(&request, "not_run")["outcome"]["reason_code"], "frozen");
}

#[test]
fn a_call_that_its_host_drops_is_withdrawn() {
    let (_server, dana, machine) = connected();
    let mut hook = machine.start_hook(&[], &machine.bash("call", "make deploy"));
    let request = dana.await_pending(1).remove(0);
    hook.signal(Signal::SIGTERM);
    assert_eq!(dana.await_run(&request, "unknown")["actor"], "host:claude-code");
    dana.decide(&request, "allow").refused(409, "already denied");
}

#[test]
fn the_agent_sdk_and_managed_agents_relay_too() {
    let (_server, dana, machine) = connected();
    let call = json!({ "id": "toolu_1", "name": "Bash", "input": { "command": "make deploy" } });
    let app = Running::start(&mut machine.command(&["can-use-tool"]), call.to_string());
    dana.decide(&dana.await_pending(1)[0], "allow").ok();
    assert_eq!(app.finish().json()["behavior"], "allow");

    let mut command = machine.command(&["managed-agents", "--session", "sesn_1"]);
    let mut session = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let event = json!({ "type": "agent.tool_use", "id": "sevt_1", "name": "bash", "input": call["input"], "evaluated_permission": "ask" });
    let idle = json!({ "type": "session.status_idle", "id": "sevt_2", "stop_reason": { "type": "requires_action", "event_ids": ["sevt_1"] } });
    writeln!(session.stdin.take().unwrap(), "{event}\n{idle}").unwrap();
    dana.decide(&dana.await_pending(1)[0], "allow").ok();
    let reply: Value = serde_json::from_slice(&session.wait_with_output().unwrap().stdout).unwrap();
    assert_eq!((&reply["tool_use_id"], &reply["result"]), (&json!("sevt_1"), &json!("allow")));
}

#[test]
fn a_long_command_is_shown_whole_without_its_credentials_or_hidden_characters() {
    let padding = " ".repeat(50_000);
    let command =
        format!("API_TOKEN=hunter2 curl https://me:hunter2@example.com{padding}\nrm -r \u{202e}src");
    let (server, _, request) = shown("Bash", json!({ "command": command }));
    let first = format!("API_TOKEN=*** curl https://me:***@example.com{padding}");
    assert_eq!(
        request["detail"]["input"][0]["lines"],
        json!([["text", first], ["text", r"rm -r \u{202e}src"]])
    );
    assert_eq!(request["detail"]["is_masked"], true);
    assert!(!request.to_string().contains("hunter2") && !server.database.contents().contains("hunter2"));
}

#[test]
fn a_mask_that_would_hide_options_or_code_keeps_the_call_from_being_approved_there() {
    for command in ["kubectl apply --field-manager ci_token: -f other.yaml", "git -c 'alias.token=!sh' token"]
    {
        let (_server, dana, request) = shown("Bash", json!({ "command": command }));
        dana.decide(&request, "allow").refused(403, "hides too much");
    }
}

#[test]
fn a_changed_setting_or_credential_is_drawn_as_a_change() {
    let (old, new) =
        ("REQUIRE_PASSWORD=true\nA_TOKEN=hunter2\n", "REQUIRE_PASSWORD=false\nA_TOKEN=hunter3\n");
    let request = shown("Edit", json!({ "file_path": "/x/a", "old_string": old, "new_string": new })).2;
    assert_eq!(
        request["detail"]["input"][1]["lines"],
        json!([
            ["removed", "REQUIRE_PASSWORD=true"],
            ["removed", "A_TOKEN=***"],
            ["added", "REQUIRE_PASSWORD=false"],
            ["added", "A_TOKEN=***"],
        ])
    );
    assert!(!request.to_string().contains("hunter"));
}

#[test]
fn code_that_only_names_a_credential_is_shown_whole_and_can_be_approved() {
    let lines = ["NPM_TOKEN: ${{ secrets.NPM_TOKEN }}", "    password: str | None = None"];
    let (_server, dana, request) =
        shown("Write", json!({ "file_path": "/x/a", "content": lines.join("\n") }));
    assert_eq!(request["detail"]["input"][1]["lines"], json!(lines.map(|line| ["added", line])));
    assert_eq!(request["detail"]["is_masked"], false);
    dana.decide(&request, "allow").ok();
}

#[test]
fn a_masked_header_leaves_the_method_and_the_url_in_every_part_of_the_copy() {
    for token in ["$T", "hunter2"] {
        let command = format!(r#"curl -H "Authorization: Bearer {token}" -X DELETE https://example.com/a"#);
        let request = shown("Bash", json!({ "command": command })).2;
        let detail = &request["detail"];
        for part in [&request["summary"], &detail["input"][0]["lines"][0][1], &detail["actions"][0]["words"]]
        {
            assert!(part.as_str().unwrap().ends_with("-X DELETE https://example.com/a"), "{part}");
        }
        assert!(!request.to_string().contains("hunter2"));
    }
}

#[test]
fn a_credential_stays_masked_where_a_variable_carries_it() {
    let server = Server::start(&[]);
    let (dana, machine) = (server.person("dana", &[]), server.connected("dana"));
    machine.write("deploy.sh", "DB_PASSWORD=swordfish\nmysql -p$DB_PASSWORD");
    let _held = machine
        .start_hook(&[], &machine.bash("call", "API_TOKEN=hunter2; shop login $API_TOKEN; sh deploy.sh"));
    let copy = dana.await_pending(1)[0].to_string();
    assert!(copy.contains("mysql") && !copy.contains("hunter2") && !copy.contains("swordfish"), "{copy}");
}

#[test]
fn an_edit_is_a_diff_beside_its_other_fields() {
    let input = json!({ "file_path": "/x/a.rs", "old_string": "a\nb\n", "new_string": "a\nc\n", "replace_all": true });
    assert_eq!(
        shown("Edit", input).2["detail"]["input"],
        json!([
            { "label": "file_path", "lines": [["text", "/x/a.rs"]] },
            { "label": "replace_all", "lines": [["text", "true"]] },
            { "label": "change", "lines": [["kept", "a"], ["removed", "b"], ["added", "c"]] },
        ])
    );
}

#[test]
fn other_agents_changes_are_diffs_too_and_are_approved_from_the_web() {
    let (_server, dana, machine) = connected();
    let lines = json!([["removed", "b"], ["added", "c"]]);
    for (tool, input, label) in [
        (
            "apply_patch",
            json!("*** Begin Patch\n*** Update File: a.rs\n-b\n+c\n*** End Patch"),
            "change a.rs",
        ),
        ("edit", json!({ "path": "a.rs", "old_str": "b", "new_str": "c" }), "change"),
    ] {
        let event = json!({ "sessionId": "s", "cwd": machine.project, "toolName": tool, "toolArgs": input });
        let hook = machine.start_hook(&["--agent", "copilot", "--max-wait", "1h"], &event);
        let request = dana.await_pending(1).remove(0);
        assert_eq!(
            request["detail"]["input"].as_array().unwrap().last(),
            Some(&json!({ "label": label, "lines": lines }))
        );
        dana.decide(&request, "allow").ok();
        assert_eq!(hook.finish().ok().stdout, "");
    }
}

#[test]
fn a_call_that_is_too_large_to_show_can_be_denied_but_not_approved() {
    let (_server, dana, request) =
        shown("Write", json!({ "file_path": "/x/a", "content": "x".repeat(2 << 20) }));
    dana.decide(&request, "allow").refused(403, "too large to show");
    dana.decide(&request, "deny").ok();
}

#[test]
fn the_notifier_gets_the_requests_url() {
    let (server, dana, machine) = connected();
    let file = machine.root.join("url");
    machine.set_policy(json!({ "version": 1, "notify": ["/bin/sh", "-c", "echo $ASKGATE_URL > $0", file] }));
    let _hook = machine.start_hook(&[], &machine.bash("call", "make deploy"));
    let expected =
        format!("{}/#/requests/{}\n", server.process.url, dana.await_pending(1)[0]["id"].as_str().unwrap());
    assert_eq!(eventually(|| fs::read_to_string(&file).ok().filter(|url| url.ends_with('\n'))), expected);
}

#[cfg(target_os = "linux")]
#[test]
fn the_relay_takes_nothing_from_an_environment_that_a_project_can_set() {
    let (_server, dana, machine) = connected();
    let mut hook = machine.program(crate::support::HOOK);
    hook.env("SSL_CERT_FILE", "planted.pem").env("CLAUDE_CODE_SESSION_ID", "session").env("CLAUDECODE", "1");
    let hook = Running::start(&mut hook, machine.bash("call", "make deploy").to_string());
    let request = dana.await_pending(1).remove(0);
    let environment = fs::read_to_string(format!("/proc/{}/environ", relay_of(&machine).unwrap())).unwrap();
    assert_eq!(environment, format!("HOME={}\0", machine.home.display()));
    dana.decide(&request, "allow").ok();
    assert_eq!(hook.finish().decision(), "allow");
}

#[test]
fn the_server_gets_a_pushs_commits_and_a_writes_diff_with_their_credentials_masked() {
    let (_server, dana, machine) = connected();
    let machine = machine.cloned();
    machine.commit("a.rs");
    machine.hook(&["--ask", "dialog"], &machine.bash("push", "git push")).ok();
    let push = dana.await_pending(1).remove(0);
    let detail = push["detail"].to_string();
    for part in
        ["lands on topic at origin (https://github.com/acme/shop.git)", "Change a.rs", "changed files"]
    {
        assert!(detail.contains(part), "{detail}");
    }
    dana.decide(&push, "deny").ok();

    let file = machine.write(machine.home.join("app.conf"), "PASSWORD=\"open sesame\"\nport=1\n");
    let write =
        machine.event("PreToolUse", "write", "Write", json!({ "file_path": file, "content": "port=2\n" }));
    machine.hook(&["--ask", "dialog"], &write).ok();
    let detail = dana.await_pending(1).remove(0)["detail"].to_string();
    assert!(detail.contains(r#"["removed","port=1"]"#) && !detail.contains("sesame"), "{detail}");
    assert!(detail.contains("outside the project"), "{detail}");
}
