//! `policy suggest` and `approve --always`.

use serde_json::{Value, json};

use super::read_json;
use crate::support::{Output, Running, Sandbox, hold};

fn sandbox() -> Sandbox {
    Sandbox::with_rules(json!([{ "id": "ask-push", "effect": "ask", "command": "git push" }]))
}

fn answer(sandbox: &Sandbox, verb: &str, times: usize, line: &str) {
    for _ in 0..times {
        sandbox.run(&[verb, &hold(sandbox, "session", line)]).ok();
    }
}

fn always(sandbox: &Sandbox, line: &str) -> Output {
    sandbox.run(&["approve", "--always", &hold(sandbox, "session", line)])
}

#[test]
fn what_was_approved_again_and_again_and_never_denied_is_suggested() {
    let sandbox = sandbox();
    answer(&sandbox, "approve", 3, "make docs");
    answer(&sandbox, "approve", 1, "make docs");
    answer(&sandbox, "approve", 1, "make docs && make once");
    answer(&sandbox, "approve", 2, "make twice");
    answer(&sandbox, "approve", 3, "git push origin a");
    answer(&sandbox, "approve", 3, "login --token hunter2");
    answer(&sandbox, "approve", 3, "make release");
    answer(&sandbox, "deny", 1, "make clean; make release");

    let output = sandbox.run(&["policy", "suggest", "--json"]).ok();
    let rule = json!({ "id": "allow-make-docs", "effect": "allow", "command": "make docs", "exact": true });
    let [settled, lifting] = &output.lines()[..] else { panic!("{output:?}") };
    assert_eq!(*settled, json!({ "saves": 4, "rule": rule }));
    assert_eq!((&lifting["rule"]["overrides"], lifting["command"].is_string()), (&json!("ask-push"), true));
    assert_eq!(sandbox.records(&["policy", "suggest", "--min", "2"]).len(), 3);
    assert_eq!(sandbox.effect_of("make docs"), "ask");

    for _ in 0..2 {
        sandbox.run(&["policy", "suggest", "--apply"]).ok();
        assert_eq!(read_json(sandbox.policy())["version"], 2);
    }
    let lines = ["make docs", "make docs all", "git push origin a"];
    assert_eq!(lines.map(|line| sandbox.effect_of(line)), ["allow", "ask", "ask"]);
}

#[test]
fn suggest_and_the_summary_offer_the_same_rules() {
    let sandbox = Sandbox::new().cloned();
    for number in 0..3 {
        answer(&sandbox, "approve", 1, &format!("git push origin HEAD:fix-{number}"));
        hold(&sandbox, "session", &format!("frob logs {number}"));
        answer(&sandbox, "approve", 1, &format!("frob show {number}"));
    }
    hold(&sandbox, "session", "git push");
    answer(&sandbox, "deny", 1, "frob show secrets; frob down");

    let suggested = sandbox.records(&["policy", "suggest", "--apply"]);
    let suggested: Vec<_> = suggested.iter().map(|one| [&one["saves"], &one["command"]]).collect();
    let summary = sandbox.records(&["audit", "--summary"]).remove(0);
    let cured = summary["kinds"].as_array().unwrap().iter().filter(|kind| kind["command"].is_string());
    assert_eq!(cured.map(|kind| [&kind["prompts"], &kind["command"]]).collect::<Vec<_>>(), suggested);
    assert_eq!(suggested.iter().map(|[saves, _]| *saves).collect::<Vec<_>>(), [4, 3]);
    // One lifts an ask rule, and nobody approved the other.
    assert!(!sandbox.policy().exists());

    for [_, command] in suggested {
        sandbox.run(&command.as_str().unwrap().split(' ').skip(1).collect::<Vec<_>>()).ok();
    }
    assert!(sandbox.records(&["policy", "suggest"]).is_empty());
}

#[test]
fn calls_of_one_kind_count_together_unless_one_of_that_kind_was_denied() {
    let sandbox = sandbox();
    for line in
        ["frob logs a", "frob logs b", "frob logs -n 5 c", "frob logs d", "frob show a", "frob show b"]
    {
        answer(&sandbox, "approve", 1, line);
    }
    answer(&sandbox, "approve", 3, "frob show c");
    answer(&sandbox, "deny", 1, "frob show secrets");
    let waiting = hold(&sandbox, "session", "frob logs e");
    let found = sandbox.records(&["policy", "suggest", "--apply"]);
    let found: Vec<_> =
        found.iter().map(|one| json!([one["saves"], one["rule"]["command"], one["rule"]["exact"]])).collect();
    assert_eq!(found, [json!([5, "frob logs", null]), json!([3, "frob show c", true])]);
    assert_eq!(sandbox.records(&["show", &waiting])[0]["status"], "approved");
}

#[test]
fn transcripts_teach_what_ran_and_what_a_person_refused() {
    let sandbox = sandbox();
    let (ran, failed) = (json!({ "content": "ok" }), json!({ "content": "Exit code 1", "is_error": true }));
    let refused =
        json!({ "content": "The user doesn't want to proceed with this tool use.", "is_error": true });
    let blocked = json!({ "content": [{ "type": "text", "text": "Blocked by a hook" }], "is_error": true });
    let calls = [
        ("frob logs a", &ran),
        ("frob logs b", &failed),
        ("frob show a", &ran),
        ("frob show b", &ran),
        ("frob show c", &refused),
        ("frob list", &blocked),
        ("frob list", &blocked),
        ("git push origin a", &ran),
        ("git push origin a", &ran),
    ];
    let mut text = String::from("\u{feff}{\"type\":\"new\"}\r\n");
    for (number, (line, result)) in calls.into_iter().enumerate() {
        let (id, mut result) = (format!("toolu_{number}"), result.clone());
        result["tool_use_id"] = id.clone().into();
        for block in
            [json!({ "type": "tool_use", "id": id, "name": "Bash", "input": { "command": line } }), result]
        {
            text += &format!("{}\r\n", json!({ "cwd": sandbox.project, "message": { "content": [block] } }));
        }
    }
    // The second was resumed from the first, and was cut off.
    for (name, end) in [("first", ""), ("second", "{\"cwd\":")] {
        sandbox.write(sandbox.home.join(format!(".claude/projects/shop/{name}.jsonl")), text.clone() + end);
    }
    assert!(sandbox.records(&["policy", "suggest", "--min", "2"]).is_empty());
    let rule = json!({ "id": "allow-frob-logs", "effect": "allow", "command": "frob logs" });
    assert_eq!(
        sandbox.records(&["policy", "suggest", "--min", "2", "--transcripts"]),
        [json!({ "saves": 2, "rule": rule })]
    );
    sandbox
        .run(&["policy", "suggest", "--transcripts", "missing"])
        .fails(1, &["missing", "name their folder"]);
}

#[test]
fn a_rule_from_always_allows_the_call_that_it_came_from() {
    let sandbox = sandbox();
    let lines = [
        "CI=1 make 'a b' > 'out[1].txt'",
        "curl https://a.org/b | wc -l",
        "./run.sh \"it's\"",
        "cat ~/n*tes",
        "grep 'a*' README.md > copy",
    ];
    for line in lines {
        always(&sandbox, line).ok();
        assert_eq!(sandbox.effect_of(line), "allow", "{line}");
    }
    assert_eq!(read_json(sandbox.policy())["version"], 1 + lines.len());
    assert_eq!(sandbox.effect_of("curl https://b.org/b"), "ask");
    sandbox.run(&["policy", "check", "--strict"]).ok();
}

#[test]
fn a_rule_from_always_allows_no_more_than_was_approved() {
    for (approved, neighbour) in [
        ("mkdir -p ~/notes", "rm ~/notes/a"),
        ("mkdir -p ~/notes", "echo x > ~/notes/a"),
        ("cp ~/a ~/b", "cp ~/b ~/a"),
        ("PATH=./bin ls", "PATH=/tmp ls"),
    ] {
        let sandbox = Sandbox::new();
        always(&sandbox, approved).ok();
        assert_eq!([approved, neighbour].map(|line| sandbox.effect_of(line)), ["allow", "ask"], "{approved}");
    }
}

#[test]
fn always_says_what_stands_in_the_way_and_still_approves_once() {
    let sandbox = sandbox();
    always(&sandbox, "git push").fails(1, &["approved this once", "where the push would land"]);
    always(&sandbox, "echo > .claude/settings.json").fails(1, &["askgate-client-settings stands in the way"]);
    always(&sandbox, "$TOOL").fails(1, &["no rule can cover"]);
    always(&sandbox, "login --token hunter2").fails(1, &["credential"]);
    assert_eq!(sandbox.records(&["pending"]), Vec::<Value>::new());
    assert_eq!(read_json(sandbox.policy())["version"], 1);
}

#[test]
fn a_request_that_was_not_approved_leaves_no_rule() {
    let sandbox = sandbox();
    let id = hold(&sandbox, "session", "make");
    sandbox.run(&["deny", &id]).ok();
    sandbox.run(&["approve", "--always", &id]).fails(1, &["already settled"]);
    assert_eq!(sandbox.effect_of("make"), "ask");
}

#[test]
fn rules_that_are_added_at_once_all_arrive() {
    let sandbox = sandbox();
    let lines = ["make a", "make b", "make c", "make d"];
    let ids = lines.map(|line| hold(&sandbox, "session", line));
    let approvals = ids.map(|id| Running::start(&mut sandbox.command(&["approve", "--always", &id]), ""));
    approvals.into_iter().for_each(|approval| drop(approval.finish().ok()));
    assert_eq!(lines.map(|line| sandbox.effect_of(line)), ["allow"; 4]);
}
