//! `askgate explain`.

use serde_json::{Value, json};

use crate::support::Sandbox;
use crate::tools::project;

#[test]
fn it_shows_each_action_its_rule_and_the_outcome_and_records_nothing() {
    let sandbox = project();
    let shown = sandbox.run(&["explain", "CI=1 cat README.md | lint; cat $X"]).ok().stdout;
    let shown = shown.replace(sandbox.home.to_str().unwrap(), "~");
    let expected = "\
EFFECT      RULE       ACTION
allow       variables  set CI
allow       utilities  run cat README.md
allow       project    read ~/project/README.md
-           no rule    run lint
allow       utilities  run cat …
maybe deny  secrets    read a path known only at run time

Outcome: ask, by default in ~/askgate/policy.json, version 1
No allow rule would help: no rule can cover \"read a path known only at run time\".
";
    assert_eq!(shown, expected);
    assert!(!sandbox.db().exists());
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
fn it_names_the_ask_rule_that_stands_in_the_way() {
    assert!(
        project()
            .run(&["explain", "git push"])
            .ok()
            .stdout
            .ends_with("No allow rule would help: push wins over any.\n")
    );
}
