//! `policy fmt`.

use std::fs;

use serde_json::json;

use crate::support::Sandbox;

#[test]
fn a_rule_takes_one_line_where_it_fits_and_a_long_list_is_filled() {
    let sandbox = Sandbox::new();
    let long: Vec<String> = (1..=9).map(|n| format!("make target-{n}")).collect();
    let rules = json!([
        { "tool": ["B"], "effect": "ASK", "id": "z", "input": { "n": { "enum": [1.50, {}] } } },
        { "reason_code": "why", "id": "a", "effect": "deny", "command": long },
    ]);
    let file = sandbox.write("p.json", json!({ "rules": rules, "version": 3 }).to_string());
    sandbox.run(&["policy", "fmt", "--check", "p.json"]).fails(1, &[]);
    sandbox.run(&["policy", "fmt", "p.json"]).ok();
    let expected = r#"{
  "version": 3,
  "rules": [
    { "id": "z", "effect": "ask", "tool": "B", "input": { "n": { "enum": [1.5, {}] } } },
    { "id": "a", "effect": "deny",
      "command": ["make target-1", "make target-2", "make target-3", "make target-4", "make target-5",
        "make target-6", "make target-7", "make target-8", "make target-9"], "reason_code": "why" }
  ]
}
"#;
    assert_eq!(fs::read_to_string(&file).unwrap(), expected);

    sandbox.write("p.json", format!("\u{feff}{}", expected.replace('\n', "\r\n")));
    sandbox.run(&["policy", "fmt", "--check", "p.json"]).ok();
}

#[test]
fn a_file_that_would_lose_something_is_left_alone_and_the_next_is_not() {
    let sandbox = Sandbox::new();
    let twice = r#"{"version":1,"rules":[{"id":"a","effect":"deny","tool":"A","input":{"x":{"const":1},"x":{"const":2}}}]}"#;
    let (bad, good) = (sandbox.write("bad.json", twice), sandbox.write("good.json", r#"{"version":1}"#));
    sandbox.run(&["policy", "fmt", "bad.json", "good.json"]).fails(1, &["bad.json:1:", "twice"]);
    assert_eq!(fs::read_to_string(bad).unwrap(), twice);
    assert_eq!(fs::read_to_string(good).unwrap(), "{\n  \"version\": 1,\n  \"rules\": []\n}\n");
}
