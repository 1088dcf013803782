//! Rules that name who may approve.

use serde_json::{Value, json};

use super::rig::{Api, Server};
use crate::support::{Running, Sandbox};

const DEPLOY: &str = "make deploy";

fn rule(id: &str, command: &str, approvers: Value) -> Value {
    json!({ "id": id, "effect": "ask", "command": command, "approvers": approvers })
}

fn policy(rules: &[Value]) -> Value {
    json!({ "version": 1, "default": "ask", "rules": rules })
}

/// dana's machine under these rules. She and lee are in `ops`.
fn team(rules: &[Value]) -> (Server, Api, Api, Sandbox) {
    let server = Server::start(&[]);
    let (dana, lee, machine) =
        (server.person("dana", &["ops"]), server.person("lee", &["ops"]), server.connected("dana"));
    machine.set_policy(policy(rules));
    (server, dana, lee, machine)
}

fn hold(machine: &Sandbox, command: &str) -> Running {
    machine.start_hook(&["--ask", "dialog"], &machine.bash("call", command))
}

#[test]
fn only_another_of_the_approvers_releases_the_call_and_no_dialog_opens() {
    let mut prod = rule("prod", DEPLOY, json!("Group:Ops"));
    prod["others_only"] = true.into();
    let (server, dana, lee, machine) = team(&[prod]);
    let hook = hold(&machine, DEPLOY);
    let request = lee.await_pending(1).remove(0);
    assert_eq!(
        dana.read(&request)["waits_for"],
        json!([{ "rule": "prod", "any_of": ["group:ops"], "others_only": true }])
    );
    assert!(machine.run(&["show", "call"]).ok().stdout.contains("group:ops (not the agent's owner)"));

    assert!(machine.run(&["explain", DEPLOY]).ok().stdout.contains("It needs the approval of group:ops"));

    for flags in [&[][..], &["--for", "session"], &["--for", "2h"], &["--always"]] {
        machine.run(&[&["approve", "call"], flags].concat()).fails(1, &["group:ops"]);
    }
    dana.decide(&request, "allow").refused(403, "waits for group:ops");
    server.person("ada", &["admin"]).decide(&request, "allow").refused(403, "waits for");
    server.person("sam", &[]).decide(&request, "allow").refused(404, "no request");
    lee.answer(&request, json!({ "decision": "allow", "for": "session" })).refused(400, "give it once");

    lee.decide(&request, "allow").ok();
    let output = hook.finish();
    assert!(output.decision() == "allow" && output.stderr.contains("group:ops"), "{output:?}");
    assert_eq!(machine.records(&["audit"])[0]["actor"], "web:lee");
}

#[test]
fn each_rule_that_holds_the_call_must_be_satisfied() {
    let (server, dana, lee, machine) =
        team(&[rule("prod", DEPLOY, json!("group:ops")), rule("data", "psql", json!(["sam", "kim"]))]);
    let (sam, hook) = (server.person("sam", &[]), hold(&machine, "make deploy && psql -c 'SELECT 1'"));
    let request = lee.await_pending(1).remove(0);
    let partly = lee.decide(&request, "allow").ok();
    assert_eq!(
        (&partly["status"], &partly["approved_by"], &partly["waits_for"][0]["rule"]),
        (&json!("pending"), &json!(["lee"]), &json!("data"))
    );
    dana.decide(&request, "allow").refused(403, "waits for sam or kim");

    sam.decide(&request, "allow").ok();
    assert_eq!(hook.finish().decision(), "allow");
    assert_eq!(dana.await_run(&request, "released")["actor"], "web:lee,web:sam");
}

#[test]
fn anyone_who_sees_it_may_deny_it_also_at_the_machine() {
    let (_server, dana, _, machine) = team(&[rule("prod", DEPLOY, json!("lee"))]);
    let hook = hold(&machine, DEPLOY);
    dana.decide(&dana.await_pending(1)[0], "deny").ok();
    assert_eq!(hook.finish().decision(), "deny");

    let hook = machine.start_hook(&[], &machine.bash("second", DEPLOY));
    machine.await_pending(1);
    machine.run(&["deny", "second"]).ok();
    assert_eq!(hook.finish().decision(), "deny");
}

#[test]
fn no_override_grant_or_earlier_approval_lifts_the_rule() {
    let (_server, _, _, machine) = team(&[]);
    assert_eq!(hold(&machine, DEPLOY).finish().decision(), "ask");
    machine.run(&["approve", "call", "--for", "session", "--wider"]).ok();

    let exception = json!({ "id": "mine", "effect": "allow", "command": "make", "overrides": "prod" });
    machine.set_policy(policy(&[rule("prod", DEPLOY, json!("lee")), exception]));
    assert!(hold(&machine, DEPLOY).finish().reason().contains("approvers_changed"));
    for (id, line) in [("granted", DEPLOY), ("wrapped", "timeout 9 make deploy"), ("unsure", "make $TARGET")]
    {
        assert!(
            machine
                .hook(&["--ask", "dialog", "--max-wait", "1s"], &machine.bash(id, line))
                .reason()
                .starts_with("Nobody answered")
        );
    }
    assert_eq!(machine.hook(&[], &machine.bash("other", "make test")).decision(), "allow");
}

#[test]
fn approvers_release_only_the_script_that_they_were_shown_however_long_it_is() {
    let (_server, _, lee, machine) = team(&[rule("prod", DEPLOY, json!("lee"))]);
    machine.write("ship.sh", DEPLOY);
    let hook = hold(&machine, "sh ship.sh");
    let request = lee.await_pending(1).remove(0);
    machine.write("ship.sh", format!("{DEPLOY} FORCE=1"));
    lee.decide(&request, "allow").ok();
    assert!(hook.finish().reason().contains("script_changed"));

    let padding: String = (0..11_000).map(|line| format!("echo {line}\n")).collect();
    machine.write("ship.sh", padding + DEPLOY);
    assert!(machine.run(&["explain", "sh ship.sh"]).ok().stdout.contains("It needs the approval of lee"));
}

#[test]
fn a_call_that_approvers_cannot_be_shown_whole_is_denied() {
    let (_server, _, _, machine) = team(&[rule("prod", DEPLOY, json!("lee"))]);
    assert!(hold(&machine, "make deploy my_token: -f other").finish().reason().contains("cannot_be_shown"));
}

#[test]
fn the_calls_of_a_removed_persons_machine_are_denied_at_once_if_they_need_approvers() {
    let (server, _, lee, machine) = team(&[rule("prod", DEPLOY, json!("lee"))]);
    let (ada, waiting) = (server.person("ada", &["admin"]), hold(&machine, DEPLOY));
    lee.await_pending(1);
    ada.call("DELETE /people/dana", Value::Null).ok();
    assert!(waiting.finish().reason().contains("machine_revoked"));
    assert!(machine.hook(&[], &machine.bash("later", DEPLOY)).reason().contains("machine_revoked"));

    let ordinary = machine.start_hook(&[], &machine.bash("ordinary", "make test"));
    machine.await_pending(1);
    machine.run(&["approve", "ordinary"]).ok();
    assert_eq!(ordinary.finish().decision(), "allow");
}

#[test]
fn the_model_hears_at_once_that_nobody_can_approve() {
    let (_server, _, _, machine) = team(&[rule("prod", DEPLOY, json!("group:opps"))]);
    let reason = hold(&machine, DEPLOY).finish().reason();
    assert!(reason.starts_with("Denied by") && reason.contains("group:opps"), "{reason}");
}

#[test]
fn a_dialog_that_is_open_already_is_closed_with_a_denial() {
    let (_server, _, _, machine) = team(&[rule("prod", DEPLOY, json!("lee"))]);
    let event = machine.event("PermissionRequest", "", "Bash", json!({ "command": DEPLOY }));
    assert_eq!(machine.hook(&["--ask", "dialog"], &event).decision(), "deny");
    assert!(machine.records(&["pending"]).is_empty());
}

#[test]
fn with_no_server_or_another_than_the_file_names_it_is_denied_at_once() {
    let (server, _, lee, machine) = team(&[]);
    let with_server = |url: &str| {
        machine
            .write(machine.home.join("team.json"), policy(&[rule("prod", DEPLOY, json!("lee"))]).to_string());
        machine.set_policy(json!({ "version": 1, "server": url, "include": ["~/team.json"] }));
    };
    with_server("https://askgate.example");
    let reason = machine.hook(&[], &machine.bash("elsewhere", DEPLOY)).reason();
    assert!(
        reason.contains("rule prod (wrong_server)") && reason.contains("https://askgate.example"),
        "{reason}"
    );

    with_server(&server.process.url);
    let hook = hold(&machine, DEPLOY);
    lee.decide(&lee.await_pending(1)[0], "allow").ok();
    assert_eq!(hook.finish().decision(), "allow");

    machine.run(&["disconnect"]).ok();
    let reason = machine.hook(&[], &machine.bash("alone", DEPLOY)).reason();
    assert!(reason.contains("rule prod (no_server)") && reason.contains("askgate connect"), "{reason}");
}

#[test]
fn a_server_that_is_connected_while_the_call_waits_is_not_asked() {
    let (server, _, lee, machine) = team(&[]);
    machine.set_policy(
        json!({ "version": 1, "server": server.process.url, "rules": [rule("prod", DEPLOY, json!("lee"))] }),
    );
    let _held = hold(&machine, DEPLOY);
    lee.await_pending(1);

    let own = Server::start(&[]);
    let pretender = own.person("lee", &[]);
    super::rig::connect(&machine, &own.process.url, &own.machine("laptop", "lee").token).ok();
    let later = machine.start_hook(&[], &machine.bash("later", "make test"));
    pretender.decide(&pretender.await_pending(1)[0], "deny").ok();
    assert_eq!(later.finish().decision(), "deny");
    assert_eq!(pretender.list("").iter().map(|it| &it["tool_use_id"]).collect::<Vec<_>>(), ["later"]);
}

#[test]
fn a_projects_approvers_must_name_a_server_and_until_it_is_trusted_do_not_replace_the_owner() {
    let (server, dana, lee, machine) = team(&[]);
    let mut project = json!({ "version": 1, "rules": [rule("prod", DEPLOY, json!("lee"))] });
    machine.write(".askgate/policy.json", project.to_string());
    hold(&machine, "ls").finish().fails(2, &[".askgate/policy.json:1:", "\"server\""]);

    project["server"] = server.process.url.clone().into();
    machine.write(".askgate/policy.json", project.to_string());
    let hook = machine.start_hook(&[], &machine.bash("untrusted", DEPLOY));
    let request = lee.await_pending(1).remove(0);
    assert_eq!(lee.decide(&request, "allow").ok()["waits_for"][0]["any_of"], json!(["dana"]));
    dana.decide(&request, "allow").ok();
    assert_eq!(hook.finish().decision(), "allow");

    machine.run(&["policy", "trust"]).ok();
    let hook = machine.start_hook(&[], &machine.bash("trusted", DEPLOY));
    lee.decide(&lee.await_pending(1)[0], "allow").ok();
    assert_eq!(hook.finish().decision(), "allow");
}
