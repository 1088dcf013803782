//! Every route, called by every role.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::rig::{Server, copy};

/// The request and the token in a route are dana's. The columns are: no token, the machine that asked, another
/// machine of dana's, dana, a stranger to her, an admin, and the approver whom the request names.
#[rustfmt::skip]
const EXPECTED: &[(&str, [u16; 7])] = &[
    ("POST /sign-in",                 [200, 200, 200, 200, 200, 200, 200]),
    ("GET /sign-in",                  [200, 200, 200, 200, 200, 200, 200]),
    // The link is a made-up one.
    ("POST /sign-in/link",            [401, 401, 401, 401, 401, 401, 401]),
    // This server has no provider.
    ("POST /sign-in/oidc",            [404, 404, 404, 404, 404, 404, 404]),
    ("POST /sign-in/oidc/code",       [404, 404, 404, 404, 404, 404, 404]),
    ("GET /people",                   [401, 403, 403, 403, 403, 200, 403]),
    ("PUT /people/{name}",            [401, 403, 403, 403, 403, 204, 403]),
    ("POST /people/{name}/links",     [401, 403, 403, 403, 403, 200, 403]),
    ("DELETE /people/{name}",         [401, 403, 403, 403, 403, 204, 403]),
    ("GET /me",                       [401, 200, 200, 200, 200, 200, 200]),
    // The subscription is a bad one, so those who get in are told that.
    ("PUT /me/push",                  [401, 403, 403, 400, 400, 400, 400]),
    ("DELETE /me/push",               [401, 403, 403, 204, 204, 204, 204]),
    ("POST /links",                   [401, 403, 403, 200, 200, 200, 200]),
    ("GET /tokens",                   [401, 403, 403, 200, 200, 200, 200]),
    ("POST /tokens",                  [401, 403, 403, 200, 403, 200, 403]),
    ("DELETE /tokens/{id}",           [401, 403, 403, 204, 404, 204, 404]),
    ("GET /requests",                 [401, 200, 200, 200, 200, 200, 200]),
    ("GET /requests/{id}",            [401, 200, 404, 200, 404, 200, 200]),
    ("PUT /requests/{id}",            [401, 200, 409, 403, 403, 403, 403]),
    ("PUT /requests/{id}/outcome",    [401, 200, 404, 403, 403, 403, 403]),
    ("POST /requests/{id}/decision",  [401, 403, 403, 200, 404, 403, 200]),
];

#[test]
fn every_route_serves_only_its_roles() {
    let server = Server::start(&[]);
    let (dana, asker) = (server.person("dana", &[]), server.machine("asker", "dana"));
    let others = [
        server.machine("other", "dana"),
        server.person("lee", &[]),
        server.person("ada", &["admin"]),
        server.person("kim", &[]),
    ];
    let callers = [&server.api(""), &asker, &others[0], &dana, &others[1], &others[2], &others[3]];

    let mut named = copy("make");
    named["call"]["approvers"] = json!([{ "rule": "prod", "any_of": ["dana", "kim"], "others_only": false }]);
    let mut ids = (0..).map(|number| format!("apr_{number}"));
    for (route, expected) in EXPECTED {
        let call = |caller: &super::rig::Api| {
            let mut id = ids.next().unwrap();
            let request = asker.submit(&id, named.clone()).ok();
            let machine = json!({ "name": "spare", "owner": "dana" });
            let body = match *route {
                "POST /sign-in" => {
                    return caller
                        .sign_in(dana.call("POST /links", Value::Null).ok()["url"].as_str().unwrap())
                        .status;
                }
                "PUT /me/push" => {
                    json!({ "endpoint": server.process.url, "keys": { "p256dh": "", "auth": "" } })
                }
                "POST /sign-in/oidc/code" => json!({ "code": "c", "verifier": "v", "device": "d" }),
                "POST /sign-in/link" => json!({ "secret": "guess" }),
                "PUT /people/{name}" => json!({ "groups": [] }),
                "POST /tokens" => machine,
                "DELETE /tokens/{id}" => {
                    let spare =
                        server.api(dana.call("POST /tokens", machine).ok()["token"].as_str().unwrap());
                    id = spare.get("/me").ok()["token_id"].as_str().unwrap().into();
                    Value::Null
                }
                "PUT /requests/{id}" => named.clone(),
                "PUT /requests/{id}/outcome" => json!({ "status": "denied", "run": "not_run" }),
                "POST /requests/{id}/decision" => json!({ "decision": "allow", "digest": request["digest"] }),
                _ => Value::Null,
            };
            caller.call(&route.replace("{id}", &id).replace("{name}", "sam"), body).status
        };
        assert_eq!(&callers.map(call), expected, "{route}");
    }

    let description = server.api("").get("/openapi.json").ok();
    let described = description["paths"].as_object().unwrap().iter().flat_map(|(path, methods)| {
        methods.as_object().unwrap().keys().map(move |method| format!("{} {path}", method.to_uppercase()))
    });
    assert_eq!(
        described.collect::<BTreeSet<_>>(),
        EXPECTED.iter().map(|(route, _)| (*route).to_owned()).collect()
    );
}

#[test]
fn lists_hold_only_what_the_caller_may_see() {
    let server = Server::start(&[]);
    let (dana, lee, ada) =
        (server.person("dana", &[]), server.person("lee", &["ops"]), server.person("ada", &["admin"]));
    let (laptop, ci) = (server.machine("laptop", "dana"), server.machine("ci", "group:ops"));
    let (danas, shared) = (laptop.submit("apr_1", copy("make")).ok(), ci.submit("apr_2", copy("make")).ok());
    let names = |list: &[Value], field: &str| {
        list.iter().map(|it| it[field].as_str().unwrap()).collect::<Vec<_>>().join(" ")
    };
    for (caller, machines) in
        [(&dana, "laptop"), (&laptop, "laptop"), (&lee, "ci"), (&ci, "ci"), (&ada, "ci laptop")]
    {
        assert_eq!(names(&caller.list(""), "machine"), machines);
    }
    for (person, owners) in
        [(&dana, "dana dana"), (&lee, "lee group:ops"), (&ada, "dana lee ada dana group:ops")]
    {
        assert_eq!(names(person.get("/tokens").ok()["tokens"].as_array().unwrap(), "owner"), owners);
    }
    lee.decide(&shared, "allow").ok();
    ada.decide(&danas, "deny").ok();
}
