//! Parked requests in the web inbox.

use serde_json::{Value, json};

use super::rig::{Api, Server, copy};
use crate::support::{Sandbox, eventually};

fn park(machine: &Sandbox, id: &str, line: &str) {
    assert_eq!(machine.hook(&[], &machine.bash(id, line)).decision(), "deny");
}

#[track_caller]
fn await_open(person: &Api, id: &str, flag: &str) -> Value {
    let is_it = |request: &Value| request["tool_use_id"] == id && request[flag] == true;
    person.read(&eventually(|| person.list("open=true").into_iter().find(is_it)))
}

#[test]
fn a_request_that_ran_out_is_approved_there_and_its_call_runs_once() {
    let server = Server::start(&[]);
    let (dana, machine) = (server.person("dana", &[]), server.connected("dana"));
    let hook = machine.start_hook(&[], &machine.bash("night", "make deploy"));
    dana.await_pending(1);
    machine.run(&["away"]).ok();
    assert_eq!(hook.finish().decision(), "deny");
    let request = await_open(&dana, "night", "is_parked");
    assert_eq!((&request["status"], &request["has_agent_gone"]), (&json!("expired"), &json!(false)));
    assert!(dana.list("status=pending").is_empty());
    machine.hook(&[], &json!({ "hook_event_name": "SessionEnd", "session_id": "session" })).ok();
    await_open(&dana, "night", "has_agent_gone");

    dana.decide(&request, "allow").ok();
    dana.decide(&request, "deny").refused(409, "already approved");
    assert_eq!(dana.await_run(&request, "held")["actor"], "web:dana");
    let mut event = machine.bash("morning", "make deploy");
    assert_eq!(machine.hook(&[], &event).decision(), "allow");
    event["hook_event_name"] = "PostToolUse".into();
    machine.hook(&[], &event).ok();
    assert_eq!(dana.await_run(&request, "ran")["status"], "approved");
    assert_eq!(machine.records(&["audit"])[0]["actor"], "web:dana");
    park(&machine, "again", "make deploy");
}

#[test]
fn a_request_that_is_parked_at_once_gets_there_and_leaves_when_it_is_answered_here() {
    let server = Server::start(&[]);
    let (dana, machine) = (server.person("dana", &[]), server.connected("dana"));
    machine.run(&["away"]).ok();
    park(&machine, "night", "make deploy");
    let request = await_open(&dana, "night", "is_parked");
    assert!(request["detail"]["input"].is_array() && request["offer"][0].is_string(), "{request:#}");
    machine.run(&["deny", "night"]).ok();
    eventually(|| dana.list("open=true").is_empty().then_some(()));
    dana.decide(&request, "allow").refused(409, "already denied");
}

#[test]
fn a_parked_request_still_needs_its_approvers() {
    let server = Server::start(&[]);
    let (dana, lee, machine) =
        (server.person("dana", &[]), server.person("lee", &[]), server.connected("dana"));
    let rule = json!({ "id": "prod", "effect": "ask", "command": "make", "approvers": ["lee"], "expires_after": "1s" });
    machine.set_policy(json!({ "version": 1, "server": server.process.url, "rules": [rule] }));
    park(&machine, "night", "make deploy");
    // A request that ran out says nothing of the approvers, so the next one waits too.
    assert!(machine.hook(&[], &machine.bash("later", "make other")).reason().starts_with("Nobody answered"));

    let request = await_open(&lee, "night", "is_parked");
    machine.run(&["approve", "night"]).fails(1, &["needs the approval of lee"]);
    dana.decide(&request, "allow").refused(403, "waits for lee");
    lee.decide(&request, "allow").ok();
    lee.await_run(&request, "held");
    assert_eq!(machine.hook(&[], &machine.bash("morning", "make deploy")).decision(), "allow");
}

#[test]
fn parking_ends_with_time_and_with_its_machine() {
    let server = Server::start(&[]);
    let (dana, laptop) = (server.person("dana", &[]), server.machine("laptop", "dana"));
    let report = |id: &str, status: &str| {
        laptop.call(
            &format!("PUT /requests/{id}/outcome"),
            json!({ "status": status, "run": "not_run", "is_parked": true }),
        )
    };
    let [old, revoked] = ["apr_old", "apr_revoked"].map(|id| laptop.submit(id, copy("make")).ok());
    report("apr_old", "denied").refused(400, "only an expired request");
    for id in ["apr_old", "apr_revoked"] {
        assert_eq!(report(id, "expired").ok()["is_parked"], true);
    }
    server
        .database
        .sql("UPDATE requests SET parked_until = parked_until - 259200000 WHERE id = 'apr_old'")
        .unwrap();
    dana.decide(&old, "allow").refused(409, "already expired");
    dana.call(
        &format!("DELETE /tokens/{}", laptop.get("/me").ok()["token_id"].as_str().unwrap()),
        Value::Null,
    )
    .ok();
    dana.decide(&revoked, "allow").refused(409, "already expired");
}
