//! What `install` does to the policy's `sandbox` key and to the client's settings.

use super::*;

fn key(world: &Sandbox) -> Value {
    serde_json::from_str::<Value>(&fs::read_to_string(world.policy()).unwrap()).unwrap()["sandbox"].clone()
}

#[test]
#[ignore = "needs user namespaces"]
fn install_turns_it_on_and_changes_a_key_only_when_told_to() {
    let lists = json!({ "ports": [5432], "unasked": false });
    for (before, flags, after) in [
        (None, "", json!({})),
        (None, "--no-sandbox", json!(false)),
        (Some(Value::Null), "", json!({ "unasked": false })),
        (Some(Value::Null), "--observe", Value::Null),
        (Some(Value::Null), "--sandbox", json!({})),
        (Some(json!(false)), "", json!(false)),
        (Some(lists.clone()), "", lists.clone()),
        (Some(lists.clone()), "--sandbox", json!({ "ports": [5432] })),
        (Some(lists), "--no-sandbox", json!(false)),
    ] {
        let world = Sandbox::new();
        before.iter().for_each(|key| world.set_policy(json!({ "version": 1, "sandbox": key })));
        world.run(&["install"].into_iter().chain(flags.split_terminator(' ')).collect::<Vec<_>>()).ok();
        assert_eq!(key(&world), after, "{before:?} {flags}");
    }
}

#[test]
#[ignore = "needs user namespaces"]
fn a_starter_counts_as_a_new_policy_until_it_has_been_in_use() {
    for (was_used, after) in [(false, json!({})), (true, json!({ "unasked": false }))] {
        let world = Sandbox::new();
        world.run(&["policy", "init"]).ok();
        if was_used {
            world.hook(&[], &world.bash("1", "ls")).ok();
        }
        world.run(&["install"]).ok();
        assert_eq!(key(&world), after);
    }
}

#[test]
fn a_machine_that_cannot_confine_is_told_why_and_keeps_its_policy() {
    let world = Sandbox::new();
    program(&world, "bash", "echo no such shell >&2");
    world.run(&["install", "--sandbox"]).fails(1, &["nothing was installed", "no such shell"]);
    assert!(!world.policy().exists() && !world.home.join(".claude").exists());
    assert!(world.run(&["install"]).ok().stderr.contains("no walls hold"));
    assert_eq!(key(&world), Value::Null);
}

#[test]
fn install_takes_back_what_version_0_2_wrote_and_leaves_the_users_own() {
    let world = Sandbox::new();
    let old = json!({
        "sandbox": { "enabled": true, "failIfUnavailable": true, "filesystem": { "denyRead": ["~/notes", "~/.ssh"], "allowWrite": ["/tmp"] } },
        "askgateSandbox": {
            "added": { "/sandbox/filesystem/denyRead": ["~/.ssh"], "/sandbox/filesystem/allowWrite": ["/tmp"] },
            "switched": { "/sandbox/enabled": false, "/sandbox/failIfUnavailable": null },
            "made": ["/sandbox/filesystem/allowWrite"], "caches": [], "projects": [],
        },
    });
    let file = world.write("../.claude/settings.json", old.to_string());
    world.run(&["install"]).ok();
    let settings: Value = serde_json::from_str(&fs::read_to_string(file).unwrap()).unwrap();
    assert_eq!(settings["sandbox"], json!({ "enabled": false, "filesystem": { "denyRead": ["~/notes"] } }));
    assert_eq!(settings.get("askgateSandbox"), None);
}

#[test]
fn a_call_that_0_2_queued_for_the_clients_sandbox_does_not_run_unconfined() {
    let world = confined(standard(json!([{ "id": "held", "effect": "ask", "command": "deploy" }])));
    let event = world.bash("queued", "deploy");
    world.hook(&["--ask", "dialog"], &event).ok();
    let as_then = r#"UPDATE requests SET dispatch = '{"side":"inside","input":null,"note":null}'"#;
    assert_eq!(rusqlite::Connection::open(world.db()).unwrap().execute(as_then, []), Ok(1));

    world.run(&["approve", "queued"]).ok();
    assert!(world.hook(&[], &event).reason().contains("(sandbox_changed). Send the call again"));
    assert_cases(&world, &["ask:inside deploy"]);
}

#[test]
fn doctor_names_the_clients_own_sandbox_and_the_users_rules_that_are_no_walls() {
    let world =
        confined(standard(json!([{ "id": "locks", "effect": "deny", "path": "*.lock", "access": "write" }])));
    let said = world.run(&["doctor"]).stdout;
    assert!(said.contains("rule locks judges only") && !said.contains("rule ask-"), "{said}");
    world.write("../.claude/settings.json", r#"{ "sandbox": { "enabled": true } }"#);
    assert!(world.run(&["doctor"]).stdout.contains("only its walls hold"));
}

#[test]
fn settings_that_cannot_be_written_leave_the_policy_as_it_was() {
    let world = Sandbox::with_policy(json!({ "version": 1 }));
    world.write(world.home.join(".claude"), "");
    world.run(&["install", "--no-sandbox"]).fails(1, &["cannot write"]);
    assert_eq!(fs::read_to_string(world.policy()).unwrap(), r#"{"version":1}"#);
}

#[test]
fn what_no_sandbox_takes_is_refused_where_it_stands() {
    let rule = |keys: Value| json!({ "version": 1, "rules": [keys] });
    let own = |key: Value| json!({ "version": 1, "sandbox": key });
    for (policy, cure) in [
        (own(json!({ "hosts": ["https://example.com"] })), "without scheme"),
        (own(json!({ "hosts": ["*.com"] })), "is no host"),
        (own(json!({ "write": ["build"] })), "from / or ~/"),
        (own(json!({ "host": [] })), "did you mean \"hosts\""),
        (own(json!(true)), "false, or an object"),
        (rule(json!({ "id": "all", "effect": "allow", "sandbox": false })), "need a \"command\""),
        (rule(json!({ "id": "ls", "effect": "ask", "command": "ls", "sandbox": {} })), "only an allow"),
    ] {
        Sandbox::with_policy(policy).run(&["install"]).fails(1, &["policy.json:1:", cure]);
    }
}
