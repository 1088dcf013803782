//! `askgate explain`.

use serde_json::{Value, json};

use super::tools::project;
use crate::support::Sandbox;

#[test]
fn it_shows_each_action_its_rule_and_the_outcome_and_records_nothing() {
    let sandbox = project();
    let shown = sandbox.run(&["explain", "CI=1 cat README.md | lint; cat $X"]).ok().stdout;
    let shown = shown.replace(sandbox.home.to_str().unwrap(), "~");
    let expected = "\
EFFECT      RULE       FROM                 ACTION
allow       variables  askgate/policy.json  set CI
allow       utilities  askgate/policy.json  run cat README.md
allow       project    askgate/policy.json  read ~/project/README.md
-           no rule                         run lint
allow       utilities  askgate/policy.json  run cat …
maybe deny  secrets    askgate/policy.json  read a path known only at run time

Outcome: ask, by default in ~/askgate/policy.json, version 1
No allow rule would help: no rule can cover \"read a path known only at run time\".
";
    assert_eq!(shown, expected);
    assert!(!sandbox.db().exists());
}

#[test]
fn a_held_search_names_the_files_that_it_is_held_for() {
    let sandbox = Sandbox::with_policy(json!({ "version": 1, "include": ["standard"] }));
    for file in ["README.md", ".env", ".env.example", "api/.env"] {
        sandbox.write(file, "x");
    }
    let cause = format!("would read {}/.env and 1 more such file", sandbox.project.display());
    let dialog = sandbox.hook(&["--ask", "dialog"], &sandbox.bash("one", "grep -r x .")).reason();
    let [explained, shown] =
        [["explain", "grep -r x ."], ["show", "one"]].map(|args| sandbox.run(&args).ok().stdout);
    for text in [dialog, explained, shown] {
        assert!(text.contains(&cause), "{text}");
    }
}

#[test]
fn a_rule_that_asks_is_named_rather_than_a_default_that_asks_too() {
    let sandbox = Sandbox::with_policy(json!({ "version": 1 }));
    let outcome = &sandbox.records(&["explain", "echo > ~/.claude/settings.json"])[0];
    assert_eq!(outcome["rule_id"], "askgate-client-settings");
}

#[test]
fn the_rules_that_it_proposes_allow_the_call_and_not_its_neighbour() {
    let sandbox = Sandbox::new();
    for (line, neighbour) in [
        ("A=1 lint 'a b' > '../x[1]'", "A=1 lint 'a b' > ../x1"),
        ("curl https://docs.test/a", "curl https://other.test/a"),
        ("python3 -c 'print(1)'", "python3 -c 'print(2)'"),
        ("./run.sh test", "./run.sh deploy"),
    ] {
        sandbox.set_policy(json!({ "version": 1 }));
        let rules: Value = sandbox.run(&["explain", "--json", line]).ok().json()["would_allow"].take();
        sandbox.set_policy(json!({ "version": 1, "rules": rules }));
        assert_eq!([sandbox.effect_of(line), sandbox.effect_of(neighbour)], ["allow", "ask"], "{rules}");
    }
}

#[test]
fn it_offers_to_override_only_an_ask_rule_of_the_users() {
    let sandbox = Sandbox::with_rules(json!([
        { "id": "mine", "effect": "ask", "command": "deploy" },
        { "id": "lint", "effect": "allow", "command": "lint" },
    ]));
    let theirs = json!({ "version": 1, "rules": [{ "id": "theirs", "effect": "ask", "command": "lint" }] });
    sandbox.write(".askgate/policy.json", theirs.to_string());
    for (line, advice) in [("deploy", r#""overrides":"mine""#), ("lint", "No allow rule would help")] {
        let shown = sandbox.run(&["explain", line]).ok().stdout;
        assert!(shown.contains(advice), "{shown}");
    }
}

#[test]
fn explain_show_and_the_audit_say_where_a_rule_came_from() {
    let sandbox = Sandbox::with_policy(json!({ "version": 1, "include": ["guard", "~/team.json"] }));
    let team = json!({ "version": 1, "rules": [{ "id": "team", "effect": "ask", "command": "lint" }] });
    let team = sandbox.write(sandbox.home.join("team.json"), team.to_string());
    for (line, origin) in [("git push", "pack publishing"), ("lint", team.to_str().unwrap())] {
        assert_eq!(sandbox.records(&["explain", line])[0]["rule_origin"], origin);
        assert_eq!(sandbox.hook(&["--ask", "dialog"], &sandbox.bash(line, line)).decision(), "ask");
        assert_eq!(sandbox.records(&["audit"])[0]["rule_origin"], origin);
        let shown = sandbox.run(&["show", line]).ok().stdout;
        assert!(shown.contains(origin), "{shown}");
    }
}
