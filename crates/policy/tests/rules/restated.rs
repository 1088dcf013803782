//! Holds the decision against a plain restatement of the core rules.

use askgate_analysis::Memory;
use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use serde_json::{Value, json};

use crate::call;

const TOOLS: &[&str] = &["mcp__git__push", "mcp__git__log", "mcp__docs__search"];
const FIELDS: &[&str] = &["base", "count"];

fn values() -> impl Strategy<Value = Value> {
    select(vec![
        json!("main"),
        json!("main"),
        json!("mainline"),
        json!("dev"),
        json!(1),
        json!(["main"]),
        json!(null),
    ])
}

fn conditions() -> impl Strategy<Value = Value> {
    let plain = prop_oneof![
        3 => values().prop_map(|value| json!({ "const": value })),
        2 => vec(values(), 1..3).prop_map(|values| json!({ "enum": values })),
        2 => Just(json!({ "glob": "main*" })),
        1 => Just(json!({ "from_a_later_release": 1 })),
    ];
    (plain, any::<bool>()).prop_map(|(plain, negated)| if negated { json!({ "not": plain }) } else { plain })
}

fn rules() -> impl Strategy<Value = Vec<Value>> {
    let tools = select([TOOLS, &["mcp__git__*", "*"]].concat());
    let rule = (
        select(&["allow", "allow", "ask", "deny"][..]),
        tools,
        btree_map(select(FIELDS), conditions(), 0..3),
    );
    vec(rule, 0..6).prop_map(|rules| {
        let numbered = rules.into_iter().enumerate();
        numbered.map(|(id, (effect, tool, input))| json!({ "id": id.to_string(), "effect": effect, "tool": tool, "input": input })).collect()
    })
}

/// `None` is maybe.
fn holds(condition: &Value, value: Option<&Value>) -> Option<bool> {
    let (kind, argument) = condition.as_object().unwrap().iter().next().unwrap();
    let one_of = |options: &[Value], value: &Value| {
        let same_type = |option| std::mem::discriminant(option) == std::mem::discriminant(value);
        options.iter().any(same_type).then(|| options.contains(value))
    };
    match (kind.as_str(), value) {
        ("const" | "enum" | "glob", None) => Some(false),
        ("const", Some(value)) => one_of(std::slice::from_ref(argument), value),
        ("enum", Some(value)) => one_of(argument.as_array().unwrap(), value),
        ("glob", Some(value)) => Some(value.as_str()?.starts_with("main")),
        ("not", Some(_)) => Some(!holds(argument, value)?),
        _ => None,
    }
}

fn matches(rule: &Value, tool: &str, input: &Value) -> Option<bool> {
    let pattern = rule["tool"].as_str().unwrap();
    let mut answers =
        vec![Some(pattern.strip_suffix('*').map_or(pattern == tool, |start| tool.starts_with(start)))];
    answers.extend(
        rule["input"]
            .as_object()
            .unwrap()
            .iter()
            .map(|(field, condition)| holds(condition, input.get(field))),
    );
    if answers.contains(&Some(false)) { Some(false) } else { (!answers.contains(&None)).then_some(true) }
}

fn restated(rules: &[Value], default: &str, tool: &str, input: &Value) -> (Value, Value) {
    let first = |effect: &str, answer| {
        rules.iter().find(|rule| rule["effect"] == effect && matches(rule, tool, input) == answer)
    };
    let sure = first("deny", Some(true)).or(first("ask", Some(true))).or(first("allow", Some(true)));
    let outcome =
        sure.map_or((json!(default), Value::Null), |rule| (rule["effect"].clone(), rule["id"].clone()));
    match first("deny", None).or(first("ask", None)) {
        Some(doubtful) if outcome.0 == "allow" || outcome.0 == "pass" => {
            (json!("ask"), doubtful["id"].clone())
        }
        _ => outcome,
    }
}

#[test]
fn the_decision_is_that_of_the_restated_rules() {
    let (env, seeded) = (
        Memory::project([]),
        Config { rng_seed: RngSeed::Fixed(1), cases: 2000, failure_persistence: None, ..Config::default() },
    );
    let calls = (
        rules(),
        select(&["ask", "deny", "allow", "pass"][..]),
        select(TOOLS),
        btree_map(select(FIELDS), values(), 0..3),
    );
    let outcome = TestRunner::new(seeded).run(&calls, |(rules, default, tool, input)| {
        let input = json!(input);
        let judged = crate::rules(default, json!(rules)).ruling(&call(tool, input.clone(), &env)).decision;
        prop_assert_eq!(
            (json!(judged.effect), json!(judged.rule_id)),
            restated(&rules, default, tool, &input)
        );
        Ok(())
    });
    outcome.unwrap();
}

#[test]
fn a_number_is_the_same_however_it_is_written() {
    let layers = crate::rules(
        "ask",
        json!([{ "id": "one", "effect": "deny", "tool": "T", "input": { "n": { "enum": [1, 9007199254740993_u64] } } }]),
    );
    for (number, expected) in
        [("1.0", "deny"), ("10e-1", "deny"), ("9007199254740993", "deny"), ("9007199254740992", "ask")]
    {
        let input = serde_json::from_str(&format!(r#"{{"n":{number}}}"#)).unwrap();
        assert_eq!(
            layers.ruling(&call("T", input, &Memory::project([]))).decision.effect.as_str(),
            expected,
            "{number}"
        );
    }
}
