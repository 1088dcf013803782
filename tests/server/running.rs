//! What those who run a server need: settings, health, metrics, the log, stopping, and the export.

use std::thread;

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use super::rig::{Server, copy};
use crate::support::{Running, Sandbox, eventually};

#[test]
fn the_log_metrics_and_export_tell_of_a_decision_and_hold_no_input() {
    let mut server = Server::start(&["--log-format", "json", "--metrics", "127.0.0.1:0"]);
    let (dana, ci) = (server.person("dana", &[]), server.machine("ci", "dana"));
    let request = ci.submit("apr_1", copy("make private-target")).ok();
    ci.submit("apr_1", copy("make private-target again")).refused(409, "another");
    dana.answer(&request, json!({ "decision": "deny", "message": "No private-target." })).ok();
    dana.list("text=private-target");
    let open = ci.submit("apr_2", copy("make")).ok();

    let log = |server: &Server| -> Vec<Value> {
        server.process.log().lines().map(|line| line.parse().unwrap()).collect()
    };
    let address =
        log(&server).into_iter().find(|line| line["message"] == "serving metrics").unwrap()["listen"].clone();
    let metrics = || dana.text(&format!("http://{}/metrics", address.as_str().unwrap()));
    for line in [
        "askgate_pending_requests 1",
        r#"askgate_decisions_total{decision="deny"} 1"#,
        r#"askgate_http_replies_total{route="/api/v1/requests/{id}",status="409"} 1"#,
    ] {
        assert!(metrics().lines().any(|it| it == line), "{line} in {}", metrics());
    }
    assert_eq!(dana.text(&format!("{}/healthz", server.process.url)), "ok\n");

    let exported = server.manage(&["export", "--since", "1h"]);
    let record: Value = exported.parse().unwrap();
    assert_eq!(
        (&record["approval_id"], &record["actor"], &record["digest"]),
        (&request["id"], &json!("web:dana"), &request["digest"])
    );
    assert_eq!(server.manage(&["export", "--since", "2999-01-01"]), "");
    assert!(!(server.process.log() + &metrics() + &exported).contains("private-target"));

    // At a signal, those who wait are let go with a reply, and not cut off.
    let seen = ci.get("/requests/apr_2").headers["etag"].to_str().unwrap().to_owned();
    thread::scope(|threads| {
        let route = format!("GET /requests/{}?wait=25", open["id"].as_str().unwrap());
        let poll = threads.spawn(move || ci.send(&route, &[("if-none-match", &seen)], &Value::Null));
        eventually(|| metrics().contains("askgate_watchers 1").then_some(()));
        assert_eq!(server.process.stop(Signal::SIGTERM), Some(0));
        assert_eq!(poll.join().unwrap().status, 304);
    });
    let answered = log(&server).into_iter().find(|line| line["message"] == "answered").unwrap();
    assert_eq!((&answered["request"], &answered["by"]), (&json!("apr_1"), &json!("dana")));
}

#[test]
fn settings_come_from_the_environment_too() {
    let sandbox = Sandbox::new();
    let (mut invite, file) = (sandbox.command(&["serve", "invite", "dana"]), sandbox.root.join("team.db"));
    invite.env("ASKGATE_PUBLIC_URL", "https://askgate.example").env("ASKGATE_DATABASE", &file);
    assert!(
        Running::start(&mut invite, "")
            .finish()
            .ok()
            .stdout
            .starts_with("https://askgate.example/#/sign-in/")
    );
    assert!(file.exists());
}

#[test]
fn a_bad_setting_is_refused_without_showing_a_password() {
    let sandbox = Sandbox::new();
    let nowhere = format!("postgres://me:hunter2@localhost/db?host={}", sandbox.root.display());
    let sso = [
        "--oidc-issuer",
        "http://sso.example",
        "--oidc-client-id",
        "askgate",
        "--oidc-allow",
        "@example.com",
    ];
    for (flags, code, words) in [
        (&["--database", &nowhere][..], 1, "localhost/db"),
        (&["--database", "mysql://me:hunter2@localhost/db"], 1, "write postgres://"),
        (&["--database", &nowhere, "--database-password-file", "missing"], 1, "missing: no such file"),
        (&sso[..4], 2, "--oidc-allow"),
        (&sso, 1, "use https"),
    ] {
        assert!(!sandbox.run(&[&["serve"], flags].concat()).fails(code, &[words]).stderr.contains("hunter2"));
    }
}
