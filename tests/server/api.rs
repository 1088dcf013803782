//! Submitting, finding and deciding requests through the API.

use std::thread;

use serde_json::{Value, json};

use super::rig::{Api, Server, copy};
use crate::support::eventually;

fn started(flags: &[&str]) -> (Server, Api, Api) {
    let server = Server::start(flags);
    let (dana, ci) = (server.person("dana", &[]), server.machine("ci", "dana"));
    (server, dana, ci)
}

#[test]
fn a_repeated_submission_changes_nothing_and_another_under_its_id_is_refused() {
    let (server, dana, ci) = started(&[]);
    assert_eq!(ci.submit("apr_1", copy("make")).ok(), ci.submit("apr_1", copy("make")).ok());
    ci.submit("apr_1", copy("make deploy")).refused(409, "another request");
    server.machine("other", "dana").submit("apr_1", copy("make")).refused(409, "another request");
    assert_eq!(dana.list("").len(), 1);
}

#[test]
fn a_decision_names_the_digest_that_was_seen() {
    let (_server, dana, ci) = started(&[]);
    let (one, other) = (ci.submit("apr_1", copy("make")).ok(), ci.submit("apr_2", copy("make")).ok());
    dana.decide(&json!({ "id": "apr_1", "digest": other["digest"] }), "allow").refused(409, "digest");
    dana.call("POST /requests/apr_1/decision", json!({ "decision": "allow" })).refused(422, "digest");
    assert_eq!(
        dana.answer(&one, json!({ "decision": "allow", "actor": "web:lee" })).ok()["actor"],
        "web:dana"
    );
}

#[test]
fn of_answers_at_once_exactly_one_counts() {
    let (_server, dana, ci) = started(&[]);
    for round in 0..10 {
        let (request, dana) = (&ci.submit(&format!("apr_{round}"), copy("make")).ok(), &dana);
        let replies = thread::scope(|threads| {
            let answers =
                ["allow", "deny", "allow", "deny"].map(|it| threads.spawn(move || dana.decide(request, it)));
            answers.map(|answer| answer.join().unwrap())
        });
        let (won, lost): (Vec<_>, Vec<_>) = replies.into_iter().partition(|reply| reply.status == 200);
        assert!(won.len() == 1 && lost.iter().all(|reply| reply.status == 409), "{won:?} {lost:?}");
        assert_eq!(dana.read(request)["decision"], won[0].body["decision"]);
    }
}

#[test]
fn the_database_itself_keeps_a_decision_final() {
    let (server, dana, ci) = started(&[]);
    dana.decide(&ci.submit("apr_1", copy("make")).ok(), "deny").ok();
    ci.submit("apr_2", copy("make")).ok();
    ci.call("PUT /requests/apr_2/outcome", json!({ "status": "expired", "run": "not_run" })).ok();
    for (statement, words) in [
        ("UPDATE decisions SET decision = 'allow'", "never changes"),
        ("DELETE FROM decisions", "never changes"),
        ("UPDATE requests SET status = 'pending'", "opens again"),
        ("UPDATE requests SET digest = 'other'", "never changes"),
        ("INSERT INTO decisions VALUES ('apr_1', 'allow', 'web:dana', 'once', 0)", "only a pending"),
        ("INSERT INTO decisions VALUES ('apr_2', 'allow', 'web:dana', 'once', 0)", "only a pending"),
    ] {
        assert!(server.database.sql(statement).is_err_and(|why| why.contains(words)), "{statement}");
    }
}

#[test]
fn history_is_filtered_and_paged() {
    let (server, dana, ci) = started(&[]);
    dana.decide(&ci.submit("apr_1", copy("git push")).ok(), "allow").ok();
    dana.decide(&server.machine("laptop", "dana").submit("apr_2", copy("echo 100%'")).ok(), "deny").ok();
    ci.submit("apr_3", copy("make")).ok();
    for (query, expected) in [
        ("", "321"),
        ("ended=true", "21"),
        ("status=APPROVED", "1"),
        ("actor=Dana&machine=lap", "2"),
        ("text=PUSH", "1"),
        ("text=shop", "321"),
        ("text=push++shop", "1"),
        ("text=shop+push+force", ""),
        ("repository=Shop&ended=true", "21"),
        ("repository=bash", ""),
        ("since=2001-01-01T00:00:00Z&until=2999-01-01T00:00:00Z", "321"),
        ("since=2999-01-01T00:00:00Z", ""),
        ("until=2001-01-01T00:00:00Z", ""),
        ("text=session", ""),
        ("text=%25'", "2"),
        ("text=%00", ""),
        ("limit=1&before=apr_3", "2"),
    ] {
        let found: String = dana.list(query).iter().map(|it| &it["id"].as_str().unwrap()[4..]).collect();
        assert_eq!(found, expected, "{query}");
    }
    assert_eq!(dana.get("/requests?limit=2").ok()["has_more"], true);
}

#[test]
fn a_watcher_waits_for_a_change_and_a_revoked_one_hears_no_more() {
    let (_server, dana, ci) = started(&[]);
    let watch = |seconds: u8, change: &dyn Fn() -> Value| {
        let seen = dana.get("/requests").headers["etag"].to_str().unwrap().to_owned();
        let route = format!("GET /requests?wait={seconds}");
        thread::scope(|threads| {
            let watcher = threads.spawn(|| dana.send(&route, &[("if-none-match", &seen)], &Value::Null));
            change();
            watcher.join().unwrap()
        })
    };
    assert_eq!(watch(1, &|| Value::Null).status, 304);
    assert_eq!(watch(25, &|| ci.submit("apr_1", copy("make")).ok()).ok()["requests"][0]["id"], "apr_1");
    let sign_out = format!("DELETE /tokens/{}", dana.get("/me").ok()["token_id"].as_str().unwrap());
    watch(25, &|| dana.call(&sign_out, Value::Null).ok()).refused(401, "revoked");
}

#[test]
fn inputs_are_dropped_after_the_set_time_and_the_decision_stays() {
    let (mut server, dana, ci) = started(&[]);
    let ended = ci.submit("apr_1", copy("make first-target")).ok();
    dana.answer(&ended, json!({ "decision": "deny", "message": "Not first-target." })).ok();
    ci.call(
        "PUT /requests/apr_1/outcome",
        json!({ "status": "denied", "actor": "web:dana", "run": "not_run" }),
    )
    .ok();
    let open = ci.submit("apr_2", copy("make second-target")).ok();

    server.process = server.another(&["--keep-inputs", "0s"]);
    eventually(|| (!server.database.contents().contains("first-target")).then_some(()));
    let dana = dana.at(&server.process);
    let ended = dana.read(&ended);
    assert_eq!(
        (&ended["summary"], &ended["detail"], &ended["actor"]),
        (&Value::Null, &Value::Null, &json!("web:dana"))
    );
    assert_eq!(dana.read(&open)["summary"], "make second-target");
}

#[test]
fn what_is_past_a_limit_or_malformed_is_refused_in_words() {
    let (_server, dana, ci) = started(&[]);
    let with = |field: &str, value: Value| {
        let mut copy = copy("make");
        *copy.pointer_mut(field).unwrap() = value;
        ci.submit("apr_1", copy)
    };
    with("/call/detail/folder", "x".repeat(1 << 20).into()).refused(413, "1 MiB");
    with("/call/heading/summary", "x".repeat(20_000).into()).refused(400, "16 KiB");
    with("/seconds_left", 100_000.into()).refused(400, "at most a day");
    with("/call/heading", json!({})).refused(422, "session_id");
    ci.submit("a%27b", copy("make")).refused(400, "an id has");
    dana.get("/requests?status=open").refused(400, "not one of pending");
    dana.get("/nothing").refused(404, "openapi.json");

    let request = ci.submit("apr_1", copy("make")).ok();
    dana.answer(&request, json!({ "decision": "deny", "message": "x".repeat(2001) })).refused(400, "shorten");
    dana.answer(&request, json!({ "decision": "allow", "for": "session" })).refused(400, "give it once");
}
