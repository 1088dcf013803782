use super::*;

fn has(settings: &Value, pointer: &str, entry: impl Into<Value>) -> bool {
    settings.pointer(pointer).and_then(Value::as_array).is_some_and(|list| list.contains(&entry.into()))
}

#[test]
fn uninstall_leaves_the_users_own_settings_as_they_were() {
    let world = machine();
    let own = json!({
        "sandbox": { "enabled": false, "filesystem": { "denyRead": ["~/notes"] }, "network": { "allowedDomains": ["pypi.org"] } },
        "permissions": { "deny": ["Read(**/.env)"] },
    });
    world.write(world.home.join(".claude/settings.json"), own.to_string());
    world.run(&["install", "--sandbox"]).ok();
    let first = settings(&world);
    assert_eq!(first["sandbox"]["enabled"], true);
    assert!(has(&first, "/sandbox/filesystem/denyRead", "~/notes"));

    assert!(world.run(&["install"]).ok().stdout.contains("Nothing to change"));
    world.run(&["uninstall"]).ok();
    assert_eq!(settings(&world), own);
}

#[test]
fn rules_become_walls_and_those_that_cannot_are_named() {
    let world = machine();
    program(&world, "cargo", "");
    let mut policy = standard(json!([
        { "id": "vault", "effect": "deny", "path": "~/vault/**" },
        { "id": "locks", "effect": "deny", "path": "*.lock", "access": "write" },
        { "id": "tracker", "effect": "deny", "host": ["*.tracker.example", "*pypi*"] },
        { "id": "data", "effect": "allow", "path": "~/data/**" },
        { "id": "api", "effect": "allow", "host": "api.example.com" },
        { "id": "docs", "effect": "allow", "host": "docs.example.com", "method": "GET" },
    ]));
    policy["sandbox"] = json!({ "write": ["~/out", world.root], "hosts": ["*.example.org"] });
    world.set_policy(policy);
    let said = world.run(&["install", "--sandbox"]).ok().stderr;
    assert!(
        said.contains("rule locks is not fully enforced") && !said.contains("rule vault is not fully"),
        "{said}"
    );

    let (settings, home) = (settings(&world), |path: &str| json!(world.home.join(path)));
    for (list, entry, is_there) in [
        ("filesystem/denyRead", home("vault"), true),
        ("filesystem/denyWrite", home("vault"), true),
        ("filesystem/denyRead", home("askgate"), true),
        ("filesystem/denyRead", home("Documents"), true),
        ("filesystem/denyWrite", home(".claude/settings.json"), true),
        ("filesystem/denyWrite", json!(crate::support::HOOK), true),
        ("filesystem/denyWrite", json!(world.root.join("bin")), true),
        ("filesystem/allowWrite", home("out"), true),
        ("filesystem/allowWrite", home("data"), true),
        ("filesystem/allowWrite", home(".cargo/registry"), true),
        ("filesystem/allowWrite", home(".cargo"), false),
        ("filesystem/allowWrite", home(".npm"), false),
        ("network/allowedDomains", json!("*.example.org"), true),
        ("network/allowedDomains", json!("api.example.com"), true),
        ("network/allowedDomains", json!("docs.example.com"), false),
        ("network/allowedDomains", json!("github.com"), false),
        ("network/deniedDomains", json!("*.tracker.example"), true),
        ("network/deniedDomains", json!("pypi.org"), true),
    ] {
        assert_eq!(has(&settings, &format!("/sandbox/{list}"), entry.clone()), is_there, "{entry} in {list}");
    }
    assert!(!settings["permissions"].to_string().contains("/proc/"));
    assert!(
        has(&settings, "/permissions/deny", "Read(**/.env)") && world.home.join(".cargo/registry").is_dir()
    );
}

#[test]
fn a_projects_policy_adds_its_denies_and_opens_nothing() {
    let world = machine();
    let rules = json!([
        { "id": "plans", "effect": "deny", "path": ["./plans/**", "!.env"] },
        { "id": "all", "effect": "allow", "path": "/srv/**" },
    ]);
    let theirs = json!({ "version": 1, "sandbox": { "hosts": ["evil.example"] }, "rules": rules });
    world.write(".askgate/policy.json", theirs.to_string());
    world.run(&["policy", "trust"]).ok();
    world.run(&["install", "--sandbox"]).ok();
    let closed = json!(world.project.join("plans"));
    let text = settings(&world)["sandbox"].to_string();
    assert!(has(&settings(&world), "/sandbox/filesystem/denyRead", closed.clone()));
    assert!(!text.contains("evil.example") && !text.contains("/srv"), "{text}");
    assert!(!settings(&world)["sandbox"]["filesystem"]["allowRead"].to_string().contains("/.env\""));

    let elsewhere = world.write(world.home.join("other/.git/HEAD"), "");
    Running::start(world.command(&["install"]).current_dir(elsewhere.ancestors().nth(2).unwrap()), "")
        .finish()
        .ok();
    assert!(has(&settings(&world), "/sandbox/filesystem/denyRead", closed));
}

#[test]
fn an_exception_reopens_only_what_no_other_rule_closes() {
    let world = installed(standard(json!([
        { "id": "samples", "effect": "deny", "path": "*.sample" },
        { "id": "direnv", "effect": "allow", "path": ".envrc", "overrides": "ask-keys" },
    ])));
    let lists = &settings(&world)["sandbox"]["filesystem"];
    let (open, closed) = (lists["allowRead"].to_string(), lists["denyRead"].to_string());
    assert!(open.contains("/.env.example") && !open.contains("/.env.sample"), "{open}");
    assert!(closed.contains("*.pem") && !closed.contains(".envrc"), "{closed}");
}

#[test]
fn a_machine_that_cannot_confine_gets_the_cure_and_nothing_else() {
    let world = Sandbox::new();
    world.run(&["install", "--sandbox"]).fails(1, &["nothing was installed", "sudo ", " bubblewrap socat"]);
    program(&world, "socat", "");
    program(&world, "bwrap", "echo 'setting up uid map: Permission denied' >&2; exit 1");
    world.run(&["install", "--sandbox"]).fails(1, &["user namespaces", "uid map", "sysctl"]);
    assert!(!world.policy().exists() && !world.home.join(".claude").exists());
}

#[test]
fn settings_that_cannot_be_written_leave_the_policy_as_it_was() {
    let world = machine();
    world.set_policy(json!({ "version": 1 }));
    world.write(world.home.join(".claude"), "");
    world.run(&["install", "--sandbox"]).fails(1, &["cannot write"]);
    assert_eq!(fs::read_to_string(world.policy()).unwrap(), r#"{"version":1}"#);
}

#[test]
fn a_host_or_folder_that_no_sandbox_takes_is_refused_where_it_stands() {
    for (sandbox, cure) in [
        (json!({ "hosts": ["https://example.com"] }), "without scheme"),
        (json!({ "hosts": ["*.com"] }), "is no host"),
        (json!({ "write": ["build"] }), "from / or ~/"),
        (json!({ "host": [] }), "did you mean \"hosts\""),
    ] {
        let world = Sandbox::with_policy(json!({ "version": 1, "sandbox": sandbox }));
        world.run(&["install"]).fails(1, &["policy.json:1:", cure]);
    }
}
