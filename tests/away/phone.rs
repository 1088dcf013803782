//! `askgate phone`, against the real ntfy server. No test names another server than its own.

use std::os::unix::fs::PermissionsExt;

use nix::sys::signal::{Signal, kill};
use serde_json::{Value, json};

use super::ntfy::{Ntfy, Phone, TOKEN, button, labels};
use super::{age, call, park, parked, sandbox, send};
use crate::server::faults::relay_of;
use crate::support::{Running, Sandbox, eventually, hold};

const WAITING: &str = "Waiting in project";
const PARKED: &str = "Parked in project";

fn paired(flags: &[&str]) -> (Ntfy, Sandbox, Phone) {
    let (ntfy, machine) = (Ntfy::start(flags), sandbox());
    let (phone, _) = ntfy.pair(&machine, None);
    (ntfy, machine, phone)
}

fn wait(machine: &Sandbox, line: &str) -> Running {
    machine.start_hook(&[], &call(machine, line))
}

fn text(message: &Value) -> &str {
    message["message"].as_str().unwrap()
}

/// Has one more call denied from the phone. Presses are taken in order, so the earlier ones have been by then.
fn await_earlier_presses(machine: &Sandbox, phone: &Phone) {
    let id = machine.records(&["show", &hold(machine, "other", "last")])[0]["id"].clone();
    machine.run(&["away"]).ok();
    phone.press(&eventually(|| phone.messages().into_iter().find(|one| one["sequence_id"] == id)), "Deny");
    eventually(|| parked(machine).iter().all(|parked| id != *parked).then_some(()));
}

#[test]
#[ignore = "needs ntfy"]
fn one_command_sets_it_up_and_each_button_answers() {
    let (ntfy, machine) = (Ntfy::start(&[]), sandbox());
    let (phone, steps) = ntfy.pair(&machine, None);
    assert!(["█", "\n1. Install", "\n3. Press"].iter().all(|part| steps.contains(part)), "{steps}");

    let hook = wait(&machine, "A_TOKEN=abcdef frob list '*bold*\u{202e}'");
    let message = phone.await_message(WAITING);
    let expected = format!(
        "Bash\n│ A_TOKEN=*** frob list '*bold*\\u{{202e}}'\n\nIn {}\nNo rule allows all of this call.",
        machine.project.display()
    );
    assert!(text(&message).starts_with(&expected) && message["content_type"].is_null(), "{message:#}");
    phone.press(&message, "Approve");
    assert_eq!(hook.finish().decision(), "allow");
    assert_eq!(machine.records(&["audit"])[0]["actor"], "phone:ntfy");
    assert!(labels(&phone.await_message("Approved in project")).is_empty());

    let hook = wait(&machine, "frob list");
    phone.press(&phone.await_message(WAITING), "Deny");
    assert!(hook.finish().reason().starts_with("A person refused"));
    phone.await_message("Denied in project");

    let hook = wait(&machine, "frob list");
    let message = phone.await_message(WAITING);
    assert_eq!(labels(&message), ["Approve", "Deny", "Approve for the session"]);
    phone.press(&message, "Approve for the session");
    assert_eq!([hook.finish().decision(), send(&machine, "frob list").decision()], ["allow", "allow"]);
    assert!(
        text(&message)
            .ends_with(&format!("\n+ {}", machine.records(&["grants"])[0]["allows"][0].as_str().unwrap()))
    );
    eventually(|| relay_of(&machine).is_none().then_some(()));

    let hook = wait(&machine, "make");
    let message = phone.await_message(WAITING);
    machine.run(&["phone", "--off"]).ok();
    eventually(|| relay_of(&machine).is_none().then_some(()));
    phone.press(&message, "Approve");
    machine.run(&["deny", message["sequence_id"].as_str().unwrap()]).ok();
    assert_eq!(hook.finish().decision(), "deny");
}

#[test]
#[ignore = "needs ntfy"]
fn a_parked_request_stays_on_the_phone_and_outlives_its_relay() {
    let (_ntfy, machine, phone) = paired(&[]);
    let hook = wait(&machine, "frob");
    let first = phone.await_message(WAITING);
    machine.run(&["away"]).ok();
    assert_eq!(hook.finish().decision(), "deny");
    let update = phone.await_message(PARKED);
    assert_eq!((&update["sequence_id"], &update["priority"]), (&first["sequence_id"], &json!(1)));
    machine.hook(&[], &json!({ "hook_event_name": "SessionEnd", "session_id": "session" })).ok();
    phone.await_message("Parked in project; its agent has gone");

    kill(relay_of(&machine).unwrap(), Signal::SIGKILL).unwrap();
    eventually(|| relay_of(&machine).is_none().then_some(()));
    phone.press(&first, "Approve");
    eventually(|| (machine.records(&["resume"])[0]["approved"][0] == first["sequence_id"]).then_some(()));
    assert!(text(&phone.await_message("Approved in project")).ends_with("askgate resume session"));
    assert_eq!(phone.messages().len(), 5, "the new relay has sent a message again");
    assert_eq!(send(&machine, "frob").decision(), "allow");
    assert_eq!(machine.records(&["audit"])[0]["actor"], "phone:ntfy");
}

#[test]
#[ignore = "needs ntfy"]
fn a_forged_replayed_or_lapsed_button_approves_nothing() {
    let (_ntfy, machine, phone) = paired(&[]);
    machine.run(&["away"]).ok();
    let used = park(&machine, "frob");
    let replayed = button(&phone.await_message(PARKED), "Approve");
    phone.post(&replayed);
    phone.await_message("Approved in project");
    assert_eq!(send(&machine, "frob").decision(), "allow");

    let lapsed = park(&machine, "make");
    let old = phone.await_message(PARKED);
    age(&machine, 24);
    phone.press(&old, "Approve");

    let id = park(&machine, "frob");
    let message = eventually(|| phone.messages().into_iter().find(|one| one["sequence_id"] == id));
    let body = |button: &Value| button["body"].as_str().unwrap().to_owned();
    let (approve, deny) = (body(&button(&message, "Approve")), body(&button(&message, "Deny")));
    let unsigned = approve.rsplit_once(' ').unwrap().0;
    let forged = [
        body(&replayed),
        body(&replayed).replace(&used, &id),
        deny.replace("deny", "approve"),
        approve.replace("approve", "session:00"),
        unsigned.into(),
        format!("{unsigned} {}", "0".repeat(64)),
        approve[..approve.len() - 2].into(),
        "{\"not\": \"a press\"}".into(),
    ];
    forged.into_iter().for_each(|body| phone.post(&json!({ "url": replayed["url"], "body": body })));
    machine.run(&["away", "--end"]).ok();
    await_earlier_presses(&machine, &phone);
    assert_eq!(parked(&machine), [lapsed, id]);
}

#[test]
#[ignore = "needs ntfy"]
fn a_secret_files_values_stay_at_home_and_a_mask_hides_no_host() {
    let (_ntfy, machine, phone) = paired(&[]);
    machine.set_policy(json!({ "version": 1, "default": "ask", "include": ["standard"] }));
    let write = json!({ "file_path": machine.project.join(".env"), "content": "SALT=pepper42\nloose43\n" });
    let hidden = call(&machine, "API_TOKEN=other.example.com; frob https://$API_TOKEN/pepper");
    for event in [machine.event("PreToolUse", "write", "Write", write), hidden] {
        let hook = machine.start_hook(&[], &event);
        let message = phone.await_message(WAITING);
        assert_eq!(labels(&message), ["Deny"], "{message:#}");
        assert!(!["pepper42", "loose43"].iter().any(|value| message.to_string().contains(value)));
        phone.press(&message, "Deny");
        assert_eq!(hook.finish().decision(), "deny");
        phone.await_message("Denied in project");
    }
}

#[test]
#[ignore = "needs ntfy"]
fn a_call_that_cannot_be_shown_whole_can_only_be_denied() {
    let (mut ntfy, machine, phone) = paired(&[]);
    let only_denies = |line: &str| {
        let hook = wait(&machine, line);
        let message = phone.await_message(WAITING);
        assert_eq!(labels(&message), ["Deny"], "{message:#}");
        assert!(text(&message).contains("you can only deny it here") && message["attachment"].is_null());
        phone.press(&message, "Deny");
        assert_eq!(hook.finish().decision(), "deny");
        eventually(|| labels(phone.messages().last()?).is_empty().then_some(()));
    };
    only_denies(&format!("frob {}; frob tail", "é".repeat(2100)));
    only_denies("frob --password 'a; frob hidden'");
    ntfy.restart_with(&["--message-size-limit=1k"]);
    only_denies(&format!("frob {}", "x".repeat(1050)));
}

#[test]
#[ignore = "needs ntfy"]
fn a_call_with_a_dialog_goes_to_the_phone_after_a_minute() {
    let (_ntfy, machine, phone) = paired(&[]);
    hold(&machine, "session", "frob at the dialog");
    let hook = wait(&machine, "make");
    machine.run(&["deny", phone.await_message(WAITING)["sequence_id"].as_str().unwrap()]).ok();
    phone.await_message("Denied in project");
    assert!(
        phone.messages().iter().all(|one| !text(one).contains("frob")) && hook.finish().decision() == "deny"
    );

    let earlier = "UPDATE requests SET created_at = created_at - 55000";
    kill(relay_of(&machine).unwrap(), Signal::SIGKILL).unwrap();
    eventually(|| relay_of(&machine).is_none().then_some(()));
    rusqlite::Connection::open(machine.db()).unwrap().execute_batch(earlier).unwrap();
    machine.run(&["resume"]).ok();
    assert!(text(&phone.await_message(WAITING)).contains("frob at the dialog"));
}

#[test]
#[ignore = "needs ntfy"]
fn a_server_that_is_down_changes_no_verdict_and_is_caught_up_with() {
    let (mut ntfy, machine, phone) = paired(&[]);
    ntfy.stop();
    assert_eq!(send(&machine, "ls").decision(), "allow");
    let (here, there) = (machine.start_hook(&[], &machine.bash("here", "make")), wait(&machine, "frob"));
    machine.await_pending(2);
    machine.run(&["approve", "here"]).ok();
    assert_eq!(here.finish().decision(), "allow");
    let checks = machine.run(&["doctor", "--json"]);
    assert!(
        checks.lines().iter().any(|check| check["check"] == "phone" && check["level"] == "warn"),
        "{checks:#?}"
    );
    assert!(!checks.stdout.contains(phone.topic.rsplit('/').next().unwrap()));

    ntfy.restart();
    let message = phone.await_message(WAITING);
    assert_eq!(phone.messages().len(), 2, "a request that had ended was sent");
    // The press comes while the relay's stream is dropped, so only the cache has it.
    let relay = relay_of(&machine).unwrap();
    kill(relay, Signal::SIGSTOP).unwrap();
    ntfy.restart();
    phone.press(&message, "Approve");
    kill(relay, Signal::SIGCONT).unwrap();
    assert_eq!(there.finish().decision(), "allow");
}

#[test]
#[ignore = "needs ntfy"]
fn a_rate_limit_delays_messages_and_loses_none() {
    let (mut ntfy, machine, phone) = paired(&[]);
    machine.run(&["away"]).ok();
    ntfy.stop();
    let ids = ["frob 1", "frob 2", "frob 3", "frob 4"].map(|line| park(&machine, line));
    ntfy.restart_with(&[
        "--visitor-request-limit-burst=4",
        "--visitor-request-limit-replenish=2s",
        "--log-level=debug",
        "--log-file=log",
    ]);
    // The phone shares the relay's address and its limit, so it must not poll yet.
    eventually(|| (ntfy.cached() == 1 + ids.len()).then_some(()));
    let refusals = ntfy.log().matches("http_status=429").count();
    assert!((1..=4).contains(&refusals), "{}", ntfy.log());
    ntfy.restart_with(&[]);
    assert_eq!(
        phone.messages()[1..].iter().map(|one| &one["sequence_id"]).collect::<Vec<_>>(),
        ids.iter().collect::<Vec<_>>()
    );
}

#[test]
#[ignore = "needs ntfy"]
fn a_closed_server_takes_a_token_that_no_agent_can_read() {
    let (ntfy, machine) = (Ntfy::closed(), sandbox());
    machine.run(&["phone", "--ntfy", &ntfy.url]).fails(1, &["stdin holds no token", "ntfy token add"]);
    Running::start(&mut machine.command(&["phone", "--ntfy", &ntfy.url]), "tk_wrong")
        .finish()
        .fails(1, &["refuses: unauthorized"]);
    let (phone, steps) = ntfy.pair(&machine, Some(TOKEN));
    assert!(steps.contains("The buttons carry your token") && !steps.contains(TOKEN));
    let hook = wait(&machine, "frob");
    phone.press(&phone.await_message(WAITING), "Approve");
    assert_eq!(hook.finish().decision(), "allow");

    let file = machine.home.join("askgate/askgate.db-phone");
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    for line in ["cat ~/askgate/askgate.db-phone", "echo {} > ~/askgate/askgate.db-phone"] {
        assert_eq!(machine.effect_of(line), "deny", "{line}");
    }
}

#[test]
fn only_a_person_sets_it_up_and_the_public_server_needs_a_yes() {
    let machine = sandbox();
    for line in ["askgate phone", "askgate phone --off"] {
        assert_eq!(machine.effect_of(line), "deny", "{line}");
    }
    Running::start(machine.command(&["phone", "--off"]).env("CLAUDECODE", "1"), "")
        .finish()
        .fails(1, &["a session cannot"]);

    // Should the question ever be skipped, this proxy takes the connection in the public server's place.
    let proxy = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    proxy.set_nonblocking(true).unwrap();
    for answer in ["", "\n", "no\n"] {
        let mut command =
            machine.command(&["phone", "--proxy", &format!("http://{}", proxy.local_addr().unwrap())]);
        let said = Running::start(&mut command, answer).finish().fails(1, &["nothing was sent"]).stdout;
        assert!(said.contains(
            "Its operator, and anyone who learns your topic, can read those calls and answer them."
        ));
    }
    assert!(proxy.accept().is_err());
}
