//! What a model's first line and a rule's `sandbox` key open.

use super::*;

const QUERY: &str = "# askgate: port 5432\npython3 query.py";

#[test]
fn a_first_line_that_asks_for_more_is_an_ordinary_request() {
    let world = confined(json!({ "version": 1, "include": ["standard"], "sandbox": { "ports": [6379] } }));
    assert_cases(
        &world,
        &[
            "ask:inside # askgate: port 5432\nnpm test",
            "ask:inside  #Askgate: Host API.example.com , write ~/data\r\nls",
            "ask:secrets # askgate: secrets\nnpm test",
            "ask:outside # askgate: outside\nnpm test",
            "allow:inside # askgate: port 6379, host pypi.org\nnpm test",
            "allow:inside npm test\n# askgate: outside",
            "deny # askgate: outside\ncat .env",
            "deny # askgate: everything\nls",
            "deny # askgate: port 99999\nls",
            "deny # askgate: write ~/\nls",
            "deny # askgate: write ~/.ssh\nls",
            "deny # askgate: port 7465\nls",
        ],
    );
    let reason = judged(&world, QUERY).reason();
    assert!(reason.contains("open port 5432 in the sandbox, for the rest of the session"), "{reason}");
    assert!(judged(&world, "# askgate: all\nls").reason().contains("port NUMBER"));
}

#[test]
fn a_grant_or_a_rule_answers_it_for_good_and_allows_nothing_else() {
    for flags in [&["--for", "session"][..], &["--always"]] {
        let world = confined(standard(json!([])));
        world.hook(&["--ask", "dialog"], &world.bash("one", QUERY)).ok();
        assert!(world.run(&[&["approve", "one"], flags].concat()).ok().stdout.contains("port 5432"));
        let others = ["ask:inside # askgate: port 5433\nls", "ask:inside git reset --hard"];
        assert_cases(
            &world,
            &[&["allow:inside # askgate: port 5432\npython3 other.py"], &others[..]].concat(),
        );
        assert_eq!(walls_of(&world, "npm test")["ports"], json!([5432]));
        let fetch = world.event("PreToolUse", "two", "mcp__shop__refund", json!({}));
        assert_eq!(world.hook(&["--ask", "dialog"], &fetch).decision(), "ask");
    }
}

#[test]
fn secrets_and_leaving_are_granted_to_one_kind_of_command() {
    for (wish, side) in [("secrets", "secrets"), ("outside", "outside")] {
        let world = confined(standard(json!([])));
        world.write("Makefile", "test:\n\ttrue\n");
        world.hook(&["--ask", "dialog"], &world.bash("one", &format!("# askgate: {wish}\nmake test"))).ok();
        world.run(&["approve", "one", "--always"]).ok();
        assert_cases(
            &world,
            &[
                &format!("allow:{side} make test | tail"),
                &format!("ask:{side} make test && cargo test"),
                &format!("ask:{side} # askgate: {wish}\ncargo test"),
                "allow:inside cargo test",
            ],
        );
        world.hook(&["--ask", "dialog"], &world.bash("two", &format!("# askgate: {wish}\ncat notes"))).ok();
        world.run(&["approve", "two", "--always"]).fails(1, &["each time"]);
    }
}

#[test]
fn a_rule_opens_the_sandbox_for_its_own_commands() {
    let world = confined(standard(json!([
        { "id": "e2e", "effect": "allow", "command": "./e2e", "sandbox": { "ports": [6379], "secrets": true } },
        { "id": "containers", "effect": "allow", "command": "./integration", "sandbox": false },
    ])));
    assert_cases(
        &world,
        &[
            "allow:secrets timeout 60 ./e2e",
            "ask:secrets ./e2e; python3 -c 'print(1)'",
            "ask:secrets ./e2e \"$(./other)\"",
            "ask:secrets ./e2e; cat \"$FILE\"",
            "allow:outside ./integration",
            "ask:outside ./integration && npm test",
        ],
    );
    assert_eq!(
        [walls_of(&world, "./e2e"), walls_of(&world, "ls")].map(|walls| walls["ports"].clone()),
        [json!([6379]), json!([])]
    );
}

#[test]
fn a_link_that_confined_code_can_plant_opens_nothing() {
    let world = machine();
    let cache = world.root.join("tmp/cache");
    std::os::unix::fs::symlink(world.home.join("bin"), &cache).unwrap();
    let mut policy = standard(
        json!([{ "id": "e2e", "effect": "allow", "command": "./e2e", "sandbox": { "write": [cache] } }]),
    );
    policy["sandbox"] = json!({ "write": [cache.join("deeper")] });
    world.set_policy(policy);
    assert!(!walls_of(&world, "./e2e").to_string().contains("home/bin"));
    assert_cases(&world, &[&format!("deny # askgate: write {}\nls", cache.display())]);
}

#[test]
fn only_a_calls_own_openings_last_for_the_session() {
    let world = confined(json!({ "version": 1, "sandbox": { "ports": [6379] } }));
    assert_eq!(walls_of(&world, QUERY)["lasting"], json!({ "folders": [], "hosts": [], "ports": [5432] }));
}

#[test]
fn an_untrusted_project_opens_nothing() {
    let world = confined(standard(json!([])));
    let rule = json!({ "id": "out", "effect": "allow", "command": "npm test", "sandbox": false });
    world.write(
        ".askgate/policy.json",
        json!({ "version": 1, "sandbox": false, "rules": [rule] }).to_string(),
    );
    assert_cases(&world, &["allow:inside npm test"]);
}

#[test]
fn policy_diff_calls_an_opening_looser() {
    let world = Sandbox::new();
    let plain = json!({ "id": "test", "effect": "allow", "command": "npm test" });
    let mut leaving = plain.clone();
    leaving["sandbox"] = false.into();
    let [old, new] = [("old.json", plain), ("new.json", leaving)].map(|(name, rule)| {
        world.write(name, json!({ "version": 1, "rules": [rule] }).to_string());
        name
    });
    assert_eq!(world.run(&["policy", "diff", "--json", old, new]).lines()[0]["direction"], "looser");
}
