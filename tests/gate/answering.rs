//! What a person sees and types.

use serde_json::json;

use super::{pull_request, sandbox, search, with};
use crate::support::{Running, Sandbox};

fn queue(sandbox: &Sandbox, event: &serde_json::Value) -> String {
    assert_eq!(sandbox.hook(&["--ask", "dialog"], event).decision(), "ask");
    sandbox.records(&["show", event["tool_use_id"].as_str().unwrap()])[0]["id"].as_str().unwrap().to_owned()
}

#[test]
fn a_request_record_has_exactly_the_documented_fields() {
    let sandbox = sandbox();
    let id = queue(&sandbox, &pull_request(&sandbox, "toolu_1"));
    let record = &sandbox.records(&["pending"])[0];
    let expected = json!({
        "id": id, "session_id": "session", "tool_use_id": "toolu_1", "tool_name": "mcp__github__create_pull_request",
        "input": { "base": "main" }, "matched_rule": "ask-pr-main", "policy_version": 1, "status": "pending",
        "created_at": record["created_at"], "expires_at": record["expires_at"],
    });
    assert_eq!(*record, expected);
}

/// `.ci/run` names another copy of the schema, where it has one.
#[test]
fn every_printed_request_fits_the_released_schema() {
    let sandbox = sandbox();
    let released =
        concat!(env!("CARGO_MANIFEST_DIR"), "/tests/reliability/released/0.2.0/request.schema.json");
    let file = std::env::var_os("ASKGATE_REQUEST_SCHEMA").unwrap_or(released.into());
    let schema = serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap();
    let validator = jsonschema::options().should_validate_formats(true).build(&schema).unwrap();
    for id in ["pending", "approved", "denied"] {
        queue(&sandbox, &sandbox.bash(id, "no rule names this"));
    }
    sandbox.run(&["approve", "approved"]).ok();
    sandbox.run(&["deny", "denied"]).ok();
    sandbox.hook(&["--max-wait", "1ms"], &pull_request(&sandbox, "expired")).ok();
    for status in ["pending", "approved", "denied", "expired"] {
        let record = &sandbox.records(&["show", status])[0];
        assert_eq!(record["status"], status);
        validator.validate(record).unwrap();
    }
    validator.validate(&sandbox.records(&["pending"])[0]).unwrap();
}

#[test]
fn any_unique_start_or_end_of_an_id_will_do() {
    let sandbox = sandbox();
    let id = queue(&sandbox, &pull_request(&sandbox, "toolu_1"));
    queue(&sandbox, &pull_request(&sandbox, "toolu_2"));
    for part in [&id[..22], &id[4..22], &id[22..], &id[22..].to_lowercase()] {
        assert_eq!(sandbox.records(&["show", part])[0]["id"], id, "{part}");
    }
    sandbox.run(&["approve", "apr_"]).fails(1, &["several requests", &id]);
    for nonsense in ["", "%", "' OR 1=1 --"] {
        sandbox.run(&["approve", nonsense]).fails(1, &["no request", "askgate pending"]);
    }
}

#[test]
fn the_actor_comes_from_the_uid() {
    let sandbox = sandbox();
    let id = queue(&sandbox, &pull_request(&sandbox, "toolu_1"));
    let decision =
        Running::start(sandbox.command(&["deny", &id, "--json"]).env("USER", "forged"), "").finish().json();
    let uid = nix::unistd::Uid::current();
    let name = nix::unistd::User::from_uid(uid).unwrap().map_or(uid.to_string(), |user| user.name);
    assert_eq!(decision["actor"], format!("user:{name}"));
}

#[test]
fn a_session_cannot_approve_its_own_request() {
    let sandbox = sandbox();
    let id = queue(&sandbox, &pull_request(&sandbox, "toolu_1"));
    let approve = |session| {
        Running::start(sandbox.command(&["approve", &id]).env("CLAUDE_CODE_SESSION_ID", session), "").finish()
    };
    approve("session").fails(1, &["its own request", "another terminal"]);
    approve("another").ok();
}

#[test]
fn a_command_cannot_hide_part_of_itself_from_the_approver() {
    let sandbox = sandbox();
    let id = queue(&sandbox, &sandbox.bash("toolu_\x1b[2J", "wipe \r\x1b[2K\u{202e}\u{9b}ls"));
    for args in [&["pending"][..], &["show", &id], &["show", &id, "--json"], &["audit"], &["deny", &id]] {
        let shown = sandbox.run(args).ok().stdout;
        assert!(
            shown.contains("wipe") && !shown.contains(['\r', '\x1b', '\u{202e}', '\u{9b}']),
            "{args:?}: {shown:?}"
        );
    }
}

#[test]
fn show_gives_the_folder_and_what_the_call_would_do() {
    let sandbox = sandbox();
    let folder = sandbox.project.join("sub");
    let shown = sandbox
        .run(&["show", &queue(&sandbox, &with(sandbox.bash("1", "cat notes"), "cwd", json!(folder)))])
        .ok()
        .stdout;
    assert!(
        shown.contains(&format!("Folder   {}\n", folder.display())) && shown.contains("sub/notes"),
        "{shown}"
    );
}

#[test]
fn the_audit_lists_the_latest_first_and_each_filter_narrows_it() {
    let sandbox = sandbox();
    sandbox.hook(&[], &search(&sandbox, "1")).ok();
    sandbox.hook(&["--ask", "deny"], &pull_request(&sandbox, "2")).ok();
    sandbox.hook(&[], &with(search(&sandbox, "3"), "session_id", "other")).ok();
    for (filter, expected) in [
        (&[][..], "321"),
        (&["--limit", "2"], "32"),
        (&["--session", "session"], "21"),
        (&["--tool", "mcp__docs__search"], "31"),
        (&["--effect", "deny"], "2"),
        (&["--rule", "allow-docs-search", "--session", "other"], "3"),
        (&["--since", "1h"], "321"),
        (&["--since", "2999-01-01"], ""),
    ] {
        let records = sandbox.records(&[&["audit"], filter].concat());
        assert_eq!(
            records.iter().map(|record| record["tool_use_id"].as_str().unwrap()).collect::<String>(),
            expected,
            "{filter:?}"
        );
    }
    sandbox.run(&["audit", "--since", "lately"]).fails(2, &["2h"]);
}

#[test]
fn a_listing_ends_quietly_when_its_reader_has_gone() {
    let sandbox = sandbox();
    sandbox.hook(&[], &search(&sandbox, "1")).ok();
    for args in [&["audit"][..], &["audit", "--json"]] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output = sandbox.command(args).stdout(writer).output().unwrap();
        assert_eq!((output.status.code(), output.stderr), (Some(0), Vec::new()));
    }
}
