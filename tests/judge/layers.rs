//! A project's policy beside the user's.

use serde_json::{Value, json};

use crate::support::{Running, Sandbox};

fn sandbox(project_policy: Value) -> Sandbox {
    let sandbox = Sandbox::with_rules(json!([
        { "id": "mine", "effect": "allow", "command": ["ls", "pwd", "rtk"] },
        { "id": "never", "effect": "deny", "command": "boom" },
    ]));
    sandbox.write(".askgate/policy.json", project_policy.to_string());
    sandbox
}

fn team_policy() -> Value {
    json!({ "version": 7, "wrappers": ["just"], "rules": [
        { "id": "team", "effect": "allow", "command": ["make", "boom", "just"] },
        { "id": "no-pwd", "effect": "deny", "command": "pwd" },
    ]})
}

fn effects<const N: usize>(sandbox: &Sandbox, lines: [&str; N]) -> [String; N] {
    lines.map(|line| sandbox.effect_of(line))
}

#[test]
fn the_version_on_record_is_that_of_the_file_that_decided() {
    let sandbox = sandbox(team_policy());
    for line in ["ls", "pwd"] {
        sandbox.hook(&[], &sandbox.bash(line, line)).ok();
    }
    let versions: Vec<Value> =
        sandbox.records(&["audit"]).iter().map(|record| record["policy_version"].clone()).collect();
    assert_eq!(versions, [7, 1]);
}

#[test]
fn trust_joins_the_rules_until_the_content_changes_and_overturns_no_deny() {
    let sandbox = sandbox(team_policy());
    assert!(sandbox.run(&["policy", "trust"]).ok().stdout.contains("make"));
    assert_eq!(effects(&sandbox, ["make", "just ls", "boom", "pwd"]), ["allow", "allow", "deny", "deny"]);

    sandbox.write(".askgate/policy.json", format!("{} ", team_policy()));
    assert_eq!(sandbox.effect_of("make"), "ask");
    sandbox.write(".askgate/policy.json", team_policy().to_string());
    sandbox.run(&["policy", "trust", "--revoke"]).ok();
    assert_eq!(sandbox.effect_of("make"), "ask");
}

#[test]
fn trust_reaches_the_repositorys_worktrees_and_no_other_repository() {
    let sandbox = sandbox(team_policy());
    sandbox.run(&["policy", "trust"]).ok();
    sandbox.write(".git/worktrees/tree/commondir", "../..\n");
    sandbox.write("../tree/.git", format!("gitdir: {}/.git/worktrees/tree\n", sandbox.project.display()));
    sandbox.write("../clone/.git/HEAD", "");
    for (folder, expected) in [("tree", "allow"), ("clone", "ask")] {
        sandbox.write(format!("../{folder}/.askgate/policy.json"), team_policy().to_string());
        let mut explain = sandbox.command(&["explain", "--json", "make"]);
        let judged = Running::start(explain.current_dir(sandbox.home.join(folder)), "").finish().json();
        assert_eq!(judged["effect"], expected, "{folder}");
    }
}

#[test]
fn a_broken_project_policy_blocks_and_cannot_be_trusted() {
    let sandbox = sandbox(json!({ "version": 0 }));
    sandbox.hook(&[], &sandbox.bash("1", "ls")).fails(2, &[".askgate/policy.json:1:"]);
    sandbox.run(&["policy", "trust"]).fails(1, &[".askgate/policy.json:1:"]);
}

#[test]
fn an_oversized_project_policy_is_refused() {
    let sandbox = Sandbox::new();
    std::fs::File::create(sandbox.write(".askgate/policy.json", "")).unwrap().set_len(1 << 30).unwrap();
    sandbox.hook(&[], &sandbox.bash("1", "ls")).fails(2, &[".askgate/policy.json", "64 MiB"]);
}

#[test]
fn trust_lapses_with_an_included_file_and_trusting_again_shows_what_changed() {
    let allowing = |commands: Value| {
        json!({ "version": 1, "rules": [{ "id": "team", "effect": "allow", "command": commands }] })
            .to_string()
    };
    let sandbox = sandbox(json!({ "version": 1, "include": ["../ci/rules.json"] }));
    sandbox.write("ci/rules.json", allowing(json!("make")));
    sandbox.run(&["policy", "trust"]).ok();
    assert_eq!(sandbox.effect_of("make"), "allow");

    sandbox.write("ci/rules.json", allowing(json!(["make", "deploy"])));
    assert_eq!(effects(&sandbox, ["make", "deploy"]), ["ask", "ask"]);
    for command in [&["explain", "make"][..], &["doctor"]] {
        let said = sandbox.run(command).stdout;
        assert!(said.contains("has changed since you trusted it"), "{said}");
    }
    let said = sandbox.run(&["policy", "trust"]).ok().stdout;
    assert!(said.contains("allows more of deploy") && !said.contains("make"), "{said}");
    assert_eq!(sandbox.effect_of("deploy"), "allow");
}

#[test]
fn a_projects_tests_are_judged_as_the_hook_would() {
    let mut team = team_policy();
    team["tests"] =
        json!([{ "command": "make", "expect": "allow" }, { "command": "boom", "expect": "deny" }]);
    let sandbox = sandbox(team);
    let test = || sandbox.run(&["policy", "test", ".askgate/policy.json"]);
    let said = test().fails(1, &[]).stdout;
    assert!(said.contains("is not trusted") && said.contains("1 of 2"), "{said}");
    sandbox.run(&["policy", "trust"]).ok();
    test().ok();
}

#[test]
fn check_and_doctor_refuse_an_include_that_the_hook_refuses() {
    let sandbox = sandbox(json!({ "version": 1, "include": ["~/team.json"] }));
    sandbox.write("../team.json", r#"{"version": 1}"#);
    sandbox.hook(&[], &sandbox.bash("1", "ls")).fails(2, &["outside the repository"]);
    sandbox.run(&["policy", "trust"]).fails(1, &["outside the repository"]);
    for command in [&["policy", "check", ".askgate/policy.json"][..], &["doctor"]] {
        let said = sandbox.run(command).fails(1, &[]).stdout;
        assert!(said.contains("outside the repository"), "{said}");
    }
}
