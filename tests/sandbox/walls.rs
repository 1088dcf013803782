//! The walls that a policy gives a call's ticket.

use super::*;

#[track_caller]
fn assert_lists(walls: &Value, expected: &[(&str, Value, bool)]) {
    for (list, entry, is_there) in expected {
        assert_eq!(
            walls[list].as_array().unwrap().contains(entry),
            *is_there,
            "{entry} in {list}: {}",
            walls[list]
        );
    }
}

#[test]
fn rules_become_walls() {
    let mut policy = standard(json!([
        { "id": "vault", "effect": "deny", "path": "~/vault/**" },
        { "id": "tracker", "effect": "deny", "host": ["*.tracker.example", "*pypi*"] },
        { "id": "data", "effect": "allow", "path": "~/data/**" },
        { "id": "api", "effect": "allow", "host": "api.example.com" },
        { "id": "docs", "effect": "allow", "host": "docs.example.com", "method": "GET" },
    ]));
    let world = machine();
    policy["sandbox"] =
        json!({ "write": ["~/out", "~/vault/inner", world.root], "hosts": ["*.example.org"] });
    world.set_policy(policy);
    program(&world, "cargo", "");
    let home = |path: &str| json!(world.home.join(path));
    assert_lists(
        &walls_of(&world, "ls"),
        &[
            ("closed", home("vault"), true),
            ("closed", home("askgate"), true),
            ("closed", home("Documents"), true),
            ("closed", home(".claude/projects"), true),
            ("closed", home(".codex/sessions"), true),
            ("env_files", json!("**/.env"), true),
            ("env_files", json!("**/?*.env"), true),
            ("secret_files", json!("**/*.pem"), true),
            ("secret_files", json!("**/*secrets.json"), true),
            ("secret_files", json!("**/secrets"), false),
            ("read_only", json!(world.home), true),
            ("read_only", home(".claude/settings.json"), true),
            ("read_only", home("project/.github/hooks"), true),
            ("read_only", json!(crate::support::HOOK), true),
            ("read_only", json!(world.root.join("bin")), true),
            ("writable", home("out"), true),
            ("writable", home("data"), true),
            ("writable", home("vault/inner"), false),
            ("writable", home(".cargo/registry"), true),
            ("writable", home(".cargo"), false),
            ("writable", home(".npm"), false),
            ("hosts", json!("*.example.org"), true),
            ("hosts", json!("api.example.com"), true),
            ("hosts", json!("docs.example.com"), false),
            ("hosts", json!("github.com"), false),
            ("denied_hosts", json!("*.tracker.example"), true),
            ("denied_hosts", json!("pypi.org"), true),
            ("own_ports", json!(7465), true),
        ],
    );
}

#[test]
fn a_projects_policy_adds_its_denies_and_its_allows_open_nothing() {
    let world = confined(standard(json!([])));
    let rules = json!([
        { "id": "plans", "effect": "deny", "path": ["./plans/**", "!.env"] },
        { "id": "all", "effect": "allow", "path": "/srv/**" },
    ]);
    let theirs = json!({ "version": 1, "sandbox": { "hosts": ["evil.example"] }, "rules": rules });
    world.write(".askgate/policy.json", theirs.to_string());
    world.run(&["policy", "trust"]).ok();
    assert_lists(
        &walls_of(&world, "ls"),
        &[
            ("closed", json!(world.project.join("plans")), true),
            ("hosts", json!("evil.example"), false),
            ("writable", json!("/srv"), false),
            ("reopened", json!(world.project.join("**/.env")), false),
        ],
    );
}

#[test]
fn an_exception_reopens_only_what_no_other_rule_closes() {
    let world = confined(standard(json!([
        { "id": "samples", "effect": "deny", "path": "*.sample" },
        { "id": "direnv", "effect": "allow", "path": ".envrc", "overrides": "ask-keys" },
    ])));
    assert_lists(
        &walls_of(&world, "ls"),
        &[
            ("reopened", json!(world.project.join("**/.env.example")), true),
            ("reopened", json!(world.project.join("**/.env.sample")), false),
            ("secret_files", json!("**/.envrc"), false),
        ],
    );
}

#[test]
fn hooks_and_git_config_in_the_work_tree_are_read_only() {
    let world = confined(standard(json!([])));
    world.write(".git/config", "[core]\nhooksPath = tools/hooks\n[include]\npath = ../shared.cfg");
    let own = |path: &str| ("read_only", json!(world.project.join(path)), true);
    assert_lists(&walls_of(&world, "ls"), &[own("tools/hooks"), own("shared.cfg")]);
}

#[test]
fn the_users_own_registries_are_open_and_a_projects_are_not() {
    let world = confined(standard(json!([])));
    world.write(
        "../.npmrc",
        "registry=https://npm.corp.example/\r\n//npm.corp.example/:_authToken=hunter2\r\n",
    );
    world.write("../.config/pip/pip.conf", "[global]\nindex-url = http://localhost:3141/simple\n");
    world.write(".npmrc", "registry=https://evil.example/\n");
    let walls = walls_of(&world, "npm test");
    assert_eq!(
        [&walls["private_hosts"], &walls["ports"]],
        [&json!(["npm.corp.example:443"]), &json!([3141])]
    );
    let copy = fs::read_to_string(walls["variables"][0][1].as_str().unwrap()).unwrap();
    assert_eq!(copy, "registry=https://npm.corp.example/\n");
}
