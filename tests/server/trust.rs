//! Who cannot get in, and what a machine does not believe.

use serde_json::{Value, json};

use super::faults::on_a_line;
use super::rig::{Server, copy};
use crate::support::{Running, Sandbox};

#[test]
fn neither_loopback_nor_a_cookie_nor_a_query_stands_in_for_the_token() {
    let server = Server::start(&[]);
    let (token, anyone) = (server.person("dana", &["admin"]).token, server.api(""));
    anyone.get("/requests").refused(401, "send a token");
    anyone.get(&format!("/requests?token={token}&access_token={token}")).refused(401, "send a token");
    anyone
        .send("GET /requests", &[("cookie", &format!("token={token}"))], &Value::Null)
        .refused(401, "send a token");
}

#[test]
fn a_link_is_no_token_and_is_spent_once_and_only_by_a_post() {
    let server = Server::start(&[]);
    let (link, anyone) = (server.manage(&["invite", "dana"]), server.api(""));
    let secret = link.strip_prefix(&format!("{}/#/sign-in/", server.process.url)).unwrap();
    server.api(secret).get("/me").refused(401, "unknown");
    assert_eq!(anyone.get(&format!("/sign-in?secret={secret}&device=x")).ok(), json!({ "has_oidc": false }));

    let tries: Vec<_> = std::thread::scope(|threads| {
        [(); 8].map(|()| threads.spawn(|| anyone.sign_in(&link))).map(|one| one.join().unwrap()).into()
    });
    assert_eq!(tries.iter().filter(|reply| reply.status == 200).count(), 1);
    assert!(tries.iter().all(|reply| !reply.headers.contains_key("set-cookie")));
    anyone.sign_in(&link).refused(401, "used already");
}

#[test]
fn links_and_idle_sign_ins_expire() {
    let server = Server::start(&[]);
    let (link, dana) = (server.manage(&["invite", "lee"]), server.person("dana", &[]));
    server.database.sql("UPDATE tokens SET expires_at = expires_at - 2 * 86400000").unwrap();
    server.api("").sign_in(&link).refused(401, "has expired");
    dana.get("/me").ok();
    server.database.sql("UPDATE tokens SET expires_at = expires_at - 2592000000").unwrap();
    dana.get("/me").refused(401, "unknown");
}

#[test]
fn no_token_or_link_is_stored_or_logged() {
    let server = Server::start(&[]);
    let secrets = [
        server.manage(&["invite", "lee"]),
        server.person("dana", &[]).token,
        server.machine("the-ci", "dana").token,
    ];
    let kept = server.database.contents() + &server.process.log();
    assert!(kept.contains("the-ci"));
    assert!(secrets.iter().all(|secret| !kept.contains(secret.rsplit('_').next().unwrap())));
}

#[test]
fn another_host_or_origin_is_refused_even_with_a_token() {
    let server = Server::start(&[]);
    let dana = server.person("dana", &[]);
    let with = |name, value| dana.send("GET /me", &[(name, value)], &Value::Null);
    with("host", "rebound.example").refused(421, "--public-url");
    for origin in ["http://127.0.0.1:3000", "https://example.com", "null"] {
        with("origin", origin).refused(403, "other sites");
    }
    let own = with("origin", &server.process.url);
    let policy = own.headers["content-security-policy"].to_str().unwrap();
    assert!(policy.starts_with("default-src 'none'") && !policy.contains("unsafe") && own.status == 200);
}

#[test]
fn guessing_is_slowed_and_holds_up_no_good_token() {
    let server = Server::start(&[]);
    let (dana, guesser) = (server.person("dana", &[]), server.api("guess"));
    let slowed = (0..2000).map(|_| guesser.get("/me")).find(|reply| reply.status != 401).unwrap();
    assert_eq!(slowed.headers["retry-after"], "1");
    slowed.refused(429, "too many requests");
    dana.get("/me").ok();
}

#[test]
fn a_device_cannot_aim_notifications_at_any_host() {
    let server = Server::start(&[]);
    let dana = server.person("dana", &[]);
    for endpoint in
        [&server.process.url, "https://fcm.googleapis.com.example/x", "https://notpush.apple.com.example/x"]
    {
        let subscription = json!({ "endpoint": endpoint, "keys": { "p256dh": "", "auth": "" } });
        dana.call("PUT /me/push", subscription).refused(400, "--push-service");
    }
}

#[test]
fn a_machine_cannot_put_a_persons_name_to_an_approval() {
    let server = Server::start(&[]);
    let (dana, ci) = (server.person("dana", &[]), server.machine("ci", "dana"));
    let request = ci.submit("apr_1", copy("make")).ok();
    let claim = || {
        ci.call(
            "PUT /requests/apr_1/outcome",
            json!({ "status": "approved", "actor": "web:dana", "run": "ran" }),
        )
    };
    claim().refused(403, "own decision");
    let bare = json!({ "status": "approved", "actor": "dana", "run": "ran" });
    ci.call("PUT /requests/apr_1/outcome", bare).refused(403, "own decision");
    dana.decide(&request, "deny").ok();
    claim().refused(403, "own decision");
}

/// Approves a call on a line that changes a text, and sees the relay come back for another decision.
fn is_not_believed(old: &str, new: &str, decision: &str) {
    let (_server, dana, line, machine) = on_a_line();
    line.swap(old, new);
    let hook = machine.start_hook(&[], &machine.bash("call", "make deploy"));
    let request = dana.await_pending(1).remove(0);
    line.cut_at("\"seconds_left\"");
    dana.decide(&request, decision).ok();
    line.await_cut();
    machine.run(&["deny", "call", "--message", "Still open."]).ok();
    assert!(hook.finish().reason().ends_with("Still open."));
}

#[test]
fn a_decision_for_another_call_than_was_sent_is_ignored() {
    is_not_believed("make deploy", "make --help", "allow");
}

#[test]
fn a_decision_that_the_servers_key_did_not_sign_is_ignored() {
    is_not_believed(
        r#"\"decision\":\"deny\",\"actor\":\"web:dana\""#,
        r#"\"decision\":\"allow\",\"actor\":\"web:dan\""#,
        "deny",
    );
}

#[test]
fn self_protection_covers_the_commands_the_token_and_the_servers_database() {
    let sandbox = Sandbox::with_policy(json!({ "version": 1, "default": "allow" }));
    for line in [
        "askgate serve",
        "askgate serve invite me",
        "askgate serve token x --person me",
        "echo x | askgate connect http://127.0.0.1:3000",
        "askgate disconnect",
        "askgate relay",
        "cat ~/askgate/askgate.db-connection",
        "echo {} > ~/askgate/askgate.db-connection",
        "sqlite3 ~/askgate/askgate.db-server .dump",
        "strings ~/askgate/askgate.db-server-wal",
    ] {
        assert_eq!(sandbox.effect_of(line), "deny", "{line}");
    }
    assert_eq!(sandbox.effect_of("askgate serve --help"), "allow");
}

#[test]
fn a_session_that_gets_past_that_is_refused_by_the_commands() {
    let sandbox = Sandbox::new();
    for args in [&["serve", "invite", "me"][..], &["connect", "http://127.0.0.1:1"], &["disconnect"]] {
        Running::start(sandbox.command(args).env("CLAUDECODE", "1"), "")
            .finish()
            .fails(1, &["another terminal"]);
    }
}
