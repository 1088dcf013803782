//! Starting a server, connecting to it, and checking the connection.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use super::rig::{Api, Process, Server, connect};
use crate::support::Sandbox;

fn doctor(sandbox: &Sandbox) -> Option<Value> {
    sandbox.run(&["doctor", "--json"]).lines().into_iter().find(|check| check["check"] == "server")
}

#[test]
fn a_first_serve_makes_its_user_the_owner_and_connects_the_machine_also_after_a_move() {
    let sandbox = Sandbox::with_rules(json!([]));
    drop(Process::start(&sandbox, &[]));
    let moved = Process::start(&sandbox, &[]);
    let finding = doctor(&sandbox).unwrap()["finding"].as_str().unwrap().to_owned();
    assert!(finding.starts_with(&format!("connected to {}", moved.url)), "{finding}");

    let token = sandbox.run(&["serve", "token", finding.rsplit(' ').next().unwrap(), "--person"]).ok().stdout;
    let owner = Api::new(&moved.url, token.trim());
    assert_eq!(owner.get("/me").ok()["is_admin"], true);
    let kinds: Vec<Value> =
        owner.get("/tokens").ok()["tokens"].as_array().unwrap().iter().map(|it| it["kind"].clone()).collect();
    assert_eq!(kinds, ["machine", "personal"], "no link is made without a terminal");

    let hook = sandbox.start_hook(&[], &sandbox.bash("call", "make deploy"));
    owner.decide(&owner.await_pending(1)[0], "allow").ok();
    assert_eq!(hook.finish().decision(), "allow");
    for file in ["db-connection", "db-server", "db-server-wal"] {
        assert_eq!(
            fs::metadata(sandbox.db().with_extension(file)).unwrap().permissions().mode() & 0o77,
            0,
            "{file}"
        );
    }
}

#[test]
fn a_first_serve_connects_the_machine_after_other_commands_too_and_a_later_one_says_if_it_is_not() {
    let sandbox = Sandbox::with_rules(json!([]));
    sandbox.run(&["serve", "invite", "dana"]).ok();
    let first = Process::start(&sandbox, &[]);
    assert_eq!(doctor(&sandbox).unwrap()["level"], "ok");
    drop(first);

    sandbox.run(&["disconnect"]).ok();
    assert!(Process::start(&sandbox, &[]).log().contains("this machine is not connected"));
    assert_eq!(doctor(&sandbox), None);
}

#[test]
fn a_server_that_cannot_be_safe_or_cannot_start_says_why() {
    let (sandbox, running) = (Sandbox::new(), Server::start(&[]));
    let notes = sandbox.write("notes.txt", "These are no database.".repeat(10)).display().to_string();
    let with_tls = ["--public-url", "https://a.example", "--tls-cert", &notes, "--tls-key", &notes];
    for (flags, code, words) in [
        (&["--listen", "192.0.2.1:7465"][..], 1, "needs TLS"),
        (&["--public-url", "http://a.example"], 2, "use https"),
        (&["--public-url", "https://a.example/gate"], 2, "no path"),
        (&with_tls, 1, "PEM"),
        (&["--listen", running.process.url.trim_start_matches("http://")], 1, "--listen"),
        (&["--database", &notes], 1, "notes.txt"),
        (&["invite", "Dana Lee"], 2, "is no name"),
    ] {
        sandbox.run(&[&["serve"], flags].concat()).fails(code, &[words]);
    }
}

#[test]
fn connect_takes_only_a_machines_token_and_no_plain_http_to_another_machine() {
    let (server, sandbox) = (Server::start(&[]), Sandbox::new());
    let url = &server.process.url;
    connect(&sandbox, "http://askgate.example", "token").fails(2, &["plain HTTP"]);
    connect(&sandbox, url, "").fails(1, &["no token"]);
    connect(&sandbox, url, "guess").fails(1, &["unknown"]);
    connect(&sandbox, url, &server.person("dana", &[]).token).fails(1, &["a person's", "--owner dana"]);
    assert_eq!(doctor(&sandbox), None);

    let as_saved = format!("\u{feff}{}\r\n", server.machine("laptop", "Dana").token);
    assert!(connect(&sandbox, url, &as_saved).ok().stdout.contains("as laptop, which belongs to dana"));
    sandbox.run(&["disconnect"]).ok();
    assert_eq!(doctor(&sandbox), None);
}

#[test]
fn doctor_tells_a_changed_key_a_revoked_token_and_a_server_that_is_down() {
    let mut server = Server::start(&[]);
    let (dana, machine) = (server.person("dana", &[]), server.connected("dana"));
    let says = |level: &str, words: &str| {
        let check = doctor(&machine).unwrap();
        assert!(check["level"] == level && check["finding"].as_str().unwrap().contains(words), "{check}");
    };
    says("ok", "as laptop");
    let file = machine.db().with_extension("db-connection");
    fs::write(&file, fs::read_to_string(&file).unwrap().replace(r#""key": "B"#, r#""key": "A"#)).unwrap();
    says("fail", "another key");
    let tokens = dana.get("/tokens").ok();
    dana.call(&format!("DELETE /tokens/{}", tokens["tokens"][1]["id"].as_str().unwrap()), Value::Null).ok();
    says("warn", "revoked");
    assert_eq!(server.process.stop(Signal::SIGTERM), Some(0));
    says("warn", "cannot reach");
    fs::write(&file, "{").unwrap();
    says("warn", "is damaged");
}
