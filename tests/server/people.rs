//! Admins manage people and groups.

use serde_json::{Value, json};

use super::rig::{Server, copy};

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
    server.database.sql("INSERT INTO claimed_members VALUES ('dana', 'ops')").unwrap();
    assert_eq!(dana.get("/me").ok()["groups"], json!(["ops", "web"]));
    server.database.sql("UPDATE people SET claims_end_at = 1").unwrap();
    server.process = server.another(&[]);
    crate::support::eventually(|| {
        (dana.at(&server.process).get("/me").ok()["groups"] == json!(["web"])).then_some(())
    });
}
