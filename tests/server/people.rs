//! Admins manage people and groups.

use serde_json::{Value, json};

use super::rig::{Api, Server, copy};

/// A request that needs one approval from each of these lists, and none from the agent's owner.
fn needing(approvers: &[&[&str]]) -> Value {
    let mut copy = copy("make");
    let needed =
        approvers.iter().map(|any_of| json!({ "rule": "prod", "any_of": any_of, "others_only": true }));
    copy["call"]["approvers"] = needed.collect();
    copy
}

fn link_by(maker: &Api, path: &str) -> String {
    maker.call(&format!("POST {path}"), Value::Null).ok()["url"].as_str().unwrap().into()
}

fn revoke(caller: &Api, id: &Value) -> super::rig::Reply {
    caller.call(&format!("DELETE /tokens/{}", id.as_str().unwrap()), Value::Null)
}

#[test]
fn removing_a_person_ends_their_sign_ins_links_tokens_and_requests_for_good() {
    let server = Server::start(&[]);
    let (ada, dana, laptop) =
        (server.person("ada", &["admin"]), server.person("dana", &["ops"]), server.machine("laptop", "dana"));
    let (script, link) = (
        server.api(&server.manage(&["token", "script", "--person", "dana"])),
        server.manage(&["invite", "dana"]),
    );
    let decided = laptop.submit("apr_1", copy("make")).ok();
    script.decide(&decided, "allow").ok();
    let open = laptop.submit("apr_2", copy("make")).ok();

    ada.call("DELETE /people/Dana", Value::Null).ok();
    assert_eq!(
        (&ada.read(&decided)["actor"], &ada.read(&open)["status"]),
        (&json!("web:dana"), &json!("expired"))
    );
    let outcome = &ada.read(&open)["outcome"];
    assert_eq!((&outcome["run"], &outcome["reason_code"]), (&json!("unknown"), &json!("machine_revoked")));
    assert_eq!(server.person("dana", &[]).get("/me").ok()["groups"], json!([]));
    server.api("").sign_in(&link).refused(401, "link");
    for gone in [dana, laptop, script] {
        gone.get("/me").refused(401, "revoked");
    }
}

#[test]
fn a_change_of_groups_counts_at_once() {
    let server = Server::start(&[]);
    let (ada, lee) = (server.person("ada", &["admin"]), server.person("lee", &["ops"]));
    let request = server.machine("ci", "group:ops").submit("apr_1", copy("make")).ok();
    ada.call("PUT /people/lee", json!({ "groups": ["Web"] })).ok();
    lee.decide(&request, "allow").refused(404, "no request");
    assert_eq!(
        ada.get("/people").ok()["people"][1],
        json!({ "name": "lee", "groups": ["web"], "claimed_groups": [] })
    );
}

#[test]
fn an_admin_cannot_lock_themselves_out_or_name_nobody() {
    let server = Server::start(&[]);
    let ada = server.person("ada", &["admin"]);
    ada.call("DELETE /people/ada", Value::Null).refused(409, "another admin");
    ada.call("PUT /people/ada", json!({ "groups": [] })).refused(409, "another admin");
    ada.call("PUT /people/group:ops", json!({ "groups": [] })).refused(400, "is no name");
    ada.call("POST /tokens", json!({ "name": "ci", "owner": "nobody" })).refused(404, "add them first");
}

#[test]
fn a_link_does_not_outlast_the_sign_in_that_made_it() {
    let server = Server::start(&[]);
    let dana = server.person("dana", &[]);
    server.database.sql("UPDATE tokens SET ends_at = created_at + 3600000").unwrap();
    let link = dana.call("POST /links", Value::Null).ok();
    let phone = server.api(dana.sign_in(link["url"].as_str().unwrap()).ok()["token"].as_str().unwrap());
    phone.get("/me").ok();
    server.database.sql("UPDATE tokens SET ends_at = ends_at - 3600000").unwrap();
    phone.get("/me").refused(401, "unknown");
}

#[test]
fn a_providers_groups_lapse_for_someone_who_stays_signed_in_by_a_link() {
    let mut server = Server::start(&[]);
    let dana = server.person("dana", &["web"]);
    server.database.sql("INSERT INTO claimed_members (person, group_name) VALUES ('dana', 'ops')").unwrap();
    assert_eq!(dana.get("/me").ok()["groups"], json!(["ops", "web"]));
    server.database.sql("UPDATE people SET claims_end_at = 1").unwrap();
    server.process = server.another(&[]);
    crate::support::eventually(|| {
        (dana.at(&server.process).get("/me").ok()["groups"] == json!(["web"])).then_some(())
    });
}

#[test]
fn a_change_from_a_stale_page_brings_back_no_person_and_no_right() {
    let server = Server::start(&[]);
    let (ada, lee) = (server.person("ada", &["admin"]), server.person("lee", &["admin", "ops"]));
    let stale = json!({ "groups": ["admin", "ops", "web"], "previous_groups": ["admin", "ops"] });
    ada.call("PUT /people/lee", json!({ "groups": ["ops"], "previous_groups": ["ops", "admin"] })).ok();
    ada.call("PUT /people/lee", stale.clone()).refused(409, "just changed");
    ada.call("PUT /people/lee", json!({ "groups": [], "is_new": true })).refused(409, "here already");
    assert_eq!(lee.get("/me").ok()["groups"], json!(["ops"]));

    ada.call("DELETE /people/lee", Value::Null).ok();
    ada.call("PUT /people/lee", stale).refused(409, "just removed");
    assert_eq!(ada.get("/people").ok()["people"].as_array().unwrap().len(), 1);
}

#[test]
fn revoking_a_link_that_has_been_used_since_signs_nobody_out() {
    let server = Server::start(&[]);
    let dana = server.person("dana", &[]);
    let link = link_by(&dana, "/links");
    let unused = dana.get("/tokens").ok()["tokens"][1].clone();
    let phone = server.api(dana.sign_in(&link).ok()["token"].as_str().unwrap());
    revoke(&dana, &unused["id"]).refused(404, "used or revoked");
    phone.get("/me").ok();
}

#[test]
fn unused_links_end_with_the_device_that_made_them_and_used_ones_stay() {
    let server = Server::start(&[]);
    let (ada, _) = (server.person("ada", &["admin"]), server.person("lee", &[]));
    let unused = [link_by(&ada, "/links"), link_by(&ada, "/people/lee/links")];
    let phone = server.api(ada.sign_in(&link_by(&ada, "/links")).ok()["token"].as_str().unwrap());
    let secret = json!({ "secret": unused[1].rsplit('/').next() });
    assert_eq!(server.api("").call("POST /sign-in/link", secret).ok(), json!({ "person": "lee" }));

    revoke(&phone, &ada.get("/me").ok()["token_id"]).ok();
    unused.iter().for_each(|link| server.api("").sign_in(link).refused(401, "was revoked"));
    phone.get("/me").ok();
}

#[test]
fn a_second_sign_in_ends_the_first_and_keeps_the_same_persons_links() {
    let server = Server::start(&[]);
    let first = server.person("dana", &[]);
    let (kept, link) = (link_by(&first, "/links"), link_by(&first, "/links"));
    let form = json!({ "secret": link.rsplit('/').next(), "device": "phone", "replaces": first.token });
    server.api("").call("POST /sign-in", form).ok();
    first.get("/me").refused(401, "revoked");
    server.api("").sign_in(&kept).ok();
}

#[test]
fn a_machine_whose_requests_go_to_a_group_is_still_its_persons() {
    let server = Server::start(&[]);
    let [ada, dana, _lee] =
        [("ada", "admin"), ("dana", "ops"), ("lee", "ops")].map(|(it, group)| server.person(it, &[group]));
    server.manage(&["invite", "dana", "--group", "web"]);
    let by_page = dana.call("POST /tokens", json!({ "name": "laptop", "owner": "group:web" })).ok();
    let by_command = server.manage(&["token", "desktop", "--owner", "group:web", "--person", "dana"]);
    let machines = [by_page["token"].as_str().unwrap(), &by_command].map(|token| server.api(token));
    dana.call("POST /tokens", json!({ "name": "x", "owner": "group:web", "person": "lee" }))
        .refused(403, "only an admin");

    ada.call("PUT /people/dana", json!({ "groups": ["ops"] })).ok();
    for (id, machine) in ["apr_1", "apr_2"].iter().zip(&machines) {
        let request = machine.submit(id, needing(&[&["group:ops"]])).ok();
        assert_eq!((&request["owner"], &request["person"]), (&json!("group:web"), &json!("dana")));
        dana.decide(&request, "allow").refused(403, "not the agent's owner");
    }
    ada.call("DELETE /people/dana", Value::Null).ok();
    machines.iter().for_each(|machine| machine.get("/me").refused(401, "revoked"));
}

#[test]
fn a_partial_approval_ends_with_its_givers_right_to_give_it() {
    for (route, body) in [("DELETE /people/lee", Value::Null), ("PUT /people/lee", json!({ "groups": [] }))] {
        let server = Server::start(&[]);
        let [ada, lee, kim] =
            [("ada", "admin"), ("lee", "ops"), ("kim", "ops")].map(|(it, group)| server.person(it, &[group]));
        let request =
            server.machine("laptop", "dana").submit("apr_1", needing(&[&["group:ops"], &["ada"]])).ok();
        lee.decide(&request, "allow").ok();
        ada.call(route, body).ok();
        let partly = ada.decide(&request, "allow").ok();
        assert_eq!(
            (&partly["status"], &partly["approved_by"]),
            (&json!("pending"), &json!(["ada"])),
            "{route}"
        );
        assert_eq!(kim.decide(&request, "allow").ok()["actor"], "web:ada,web:kim");
    }
}

#[test]
fn a_request_that_nobody_can_approve_is_denied_at_once_and_one_for_its_owner_is_not() {
    let server = Server::start(&[]);
    let (ada, _dana, _lee) =
        (server.person("ada", &["admin"]), server.person("dana", &["web"]), server.person("lee", &["ops"]));
    let laptop = server.machine("laptop", "dana");
    for (id, approver) in [("apr_1", "group:opps"), ("apr_2", "group:web"), ("apr_3", "dana")] {
        let request = laptop.submit(id, needing(&[&["lee"], &[approver]])).ok();
        assert_eq!((&request["status"], &request["actor"]), (&json!("denied"), &json!("askgate:server")));
        assert!(request["decision"]["message"].as_str().unwrap().contains(approver), "{request}");
    }
    let waiting = laptop.submit("apr_4", needing(&[&["group:ops"]])).ok();
    assert_eq!(waiting["status"], "pending");
    ada.call("DELETE /people/lee", Value::Null).ok();
    assert_eq!(ada.read(&waiting)["status"], "denied");
    assert_eq!(server.machine("ci", "group:empty").submit("apr_5", copy("make")).ok()["status"], "pending");
}

#[test]
fn a_name_may_have_an_apostrophe_and_a_bad_one_is_refused_in_plain_words() {
    let server = Server::start(&[]);
    let ada = server.person("ada", &["admin"]);
    assert_eq!(server.person("O'Brien@example.com", &[]).get("/me").ok()["owner"], "o'brien@example.com");
    for (route, body) in [
        ("PUT /people/a%20b", json!({ "groups": [] })),
        ("PUT /people/lee", json!({ "groups": ["a b"] })),
        ("POST /tokens", json!({ "name": "ci", "owner": "group:a b" })),
        ("POST /tokens", json!({ "name": "ci", "person": "a b" })),
    ] {
        let error = ada.call(route, body).body["error"].as_str().unwrap().to_owned();
        assert!(error.starts_with(r#""a b" is no name"#) && !error.contains("column"), "{error}");
    }
}
