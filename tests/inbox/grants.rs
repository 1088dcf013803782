//! Where a grant holds, what it lifts, and how it ends.

use proptest::collection::vec;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use serde_json::{Value, json};

use crate::support::{Output, Running, Sandbox, eventually, hold, send};

pub fn decide(sandbox: &Sandbox, session: &str, line: &str) -> String {
    send(sandbox, session, "Bash", json!({ "command": line })).1
}

fn approve(sandbox: &Sandbox, line: &str, flags: &[&str]) -> Output {
    sandbox.run(&[&["approve", &hold(sandbox, "a", line)], flags].concat())
}

fn status(sandbox: &Sandbox, id: &str) -> Value {
    sandbox.records(&["show", id])[0]["status"].clone()
}

fn ask(id: &str, command: &str) -> Value {
    json!({ "id": id, "effect": "ask", "command": command })
}

#[test]
fn a_session_grant_is_named_in_the_audit_and_ends_with_its_session() {
    let sandbox = Sandbox::new();
    let said = approve(&sandbox, "frob logs -n 20", &["--for", "session"]).ok().stdout;
    assert!(said.contains("run `frob logs` with any arguments"), "{said}");
    assert_eq!(
        ["a", "b"].map(|session| decide(&sandbox, session, "ls && frob logs -n 50")),
        ["allow", "ask"]
    );

    let grant = sandbox.records(&["grants"]).remove(0);
    let record = sandbox.records(&["audit", "--rule", grant["id"].as_str().unwrap()]).remove(0);
    assert_eq!((&record["reason_code"], &record["actor"]), (&json!("granted"), &grant["actor"]));

    sandbox.hook(&[], &json!({ "hook_event_name": "SessionEnd", "session_id": "a" })).ok();
    assert_eq!(decide(&sandbox, "a", "frob logs"), "ask");
    assert_eq!((sandbox.records(&["grants"]).len(), sandbox.records(&["grants", "--all"]).len()), (0, 1));
    sandbox.run(&["audit", "prune", "--older-than", "0s"]).ok();
    assert!(sandbox.records(&["grants", "--all"]).is_empty());
}

#[test]
fn a_timed_grant_holds_in_its_repository_until_it_is_revoked_or_its_time_is_up() {
    let mut sandbox = Sandbox::new();
    approve(&sandbox, "frob logs", &["--for", "2h"]).ok();
    sandbox.write(".git/worktrees/w/commondir", "../..");
    sandbox.write("../worktree/.git", format!("gitdir: {}/.git/worktrees/w", sandbox.project.display()));
    sandbox.write("../elsewhere/.git/HEAD", "");
    for (folder, expected) in [("worktree", "allow"), ("elsewhere", "ask"), ("project", "allow")] {
        sandbox.project = sandbox.home.join(folder);
        assert_eq!(decide(&sandbox, "b", "frob logs"), expected, "{folder}");
    }
    assert_eq!(sandbox.effect_of("frob logs"), "allow");

    let id = sandbox.records(&["grants"])[0]["id"].as_str().unwrap().to_lowercase();
    sandbox.run(&["grants", "revoke", "nothing", &id[id.len() - 6..]]).fails(1, &["no grant has the id"]);
    assert_eq!(decide(&sandbox, "b", "frob logs"), "ask");

    approve(&sandbox, "frob list", &["--for", "1s"]).ok();
    eventually(|| (sandbox.effect_of("frob list") == "ask").then_some(()));
    for term in ["0s", "31d", "soon"] {
        sandbox.run(&["approve", "x", "--for", term]).fails(2, &["--for"]);
    }
}

#[test]
fn a_grant_lifts_only_what_held_its_call() {
    let mut rules = vec![
        ask("ask-frob", "frob"),
        json!({ "id": "ask-all", "effect": "ask", "command": "frob", "flags": "--all" }),
        json!({ "id": "no-force", "effect": "deny", "command": "frob", "flags": "--force" }),
    ];
    let sandbox = Sandbox::with_rules(json!(rules));
    approve(&sandbox, "frob list", &["--for", "session"]).ok();
    let lines = [
        "frob list -l",
        "frob list --all",
        "frob list --force",
        "frob list > .claude/settings.json",
        "frob list $X",
    ];
    assert_eq!(lines.map(|line| decide(&sandbox, "a", line)), ["allow", "ask", "deny", "ask", "ask"]);
    let unconfined = json!({ "command": "frob list", "dangerouslyDisableSandbox": true });
    let (id, decision) = send(&sandbox, "a", "Bash", unconfined);
    assert_eq!(decision, "ask");
    sandbox.run(&["approve", &id, "--for", "session"]).fails(1, &["approved this once", "sandbox"]);

    // Not a project's rule of the same name, trusted or not.
    let project = sandbox.write(
        ".askgate/policy.json",
        json!({ "version": 1, "rules": [ask("ask-frob", "frob")] }).to_string(),
    );
    approve(&sandbox, "frob list", &["--for", "session"]).fails(1, &["ask-frob stands in the way"]);
    sandbox.run(&["policy", "trust"]).ok();
    approve(&sandbox, "frob list", &["--for", "session"]).fails(1, &["ask-frob stands in the way"]);
    std::fs::remove_file(project).unwrap();

    // Nor what came later.
    rules.push(ask("ask-list", "frob list"));
    sandbox.set_policy(json!({ "version": 2, "rules": rules }));
    assert_eq!(decide(&sandbox, "a", "frob list"), "ask");
    sandbox.set_policy(json!({ "version": 3, "default": "deny" }));
    assert_eq!(decide(&sandbox, "a", "frob list"), "deny");
}

#[test]
fn a_scripts_grant_ends_when_its_text_changes() {
    let sandbox = Sandbox::with_rules(json!([]));
    sandbox.write("outer.sh", "./inner.sh");
    for (line, file, text) in [
        ("python3 a.py", "a.py", "print(1)"),
        ("python3 -m c", "c.py", "print(1)"),
        ("./b.sh", "b.sh", "frob"),
        ("sh outer.sh", "inner.sh", "frob"),
        ("npm run frob", "package.json", r#"{"scripts": {"frob": "frob"}}"#),
    ] {
        sandbox.write(file, text);
        approve(&sandbox, line, &["--for", "session"]).ok();
        assert_eq!(decide(&sandbox, "a", &format!("{line} more")), "allow", "{line}");
        sandbox.write(file, format!("{text} "));
        assert_eq!(decide(&sandbox, "a", line), "ask", "{line}");
    }
}

#[test]
fn more_grants_never_revive_an_ended_one() {
    let line = |script: usize| format!("python3 s{script}.py k.pem");
    let config = Config {
        cases: 6,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_shrink_iters: 20,
        ..Config::default()
    };
    // Each step grants one script, and then edits one.
    let ran = TestRunner::new(config).run(&vec((0..3usize, 0..3usize), 2..5), |steps| {
        let (sandbox, mut is_granted) = (Sandbox::new(), [false; 3]);
        ["k.pem", "s0.py", "s1.py", "s2.py"].iter().for_each(|file| _ = sandbox.write(file, "0"));
        for (turn, (granted, edited)) in steps.into_iter().enumerate() {
            if !std::mem::replace(&mut is_granted[granted], true) {
                approve(&sandbox, &line(granted), &["--for", "session"]).ok();
            }
            sandbox.write(format!("s{edited}.py"), format!("print({turn})"));
            is_granted[edited] = false;
            assert_eq!([0, 1, 2].map(|script| decide(&sandbox, "a", &line(script)) == "allow"), is_granted);
        }
        Ok(())
    });
    ran.unwrap();
}

#[test]
fn waiting_requests_that_are_covered_are_approved_too() {
    for (flags, reaches_others) in
        [(&["--for", "session"][..], false), (&["--for", "1h"], true), (&["--always"], true)]
    {
        let sandbox = Sandbox::new();
        let mut event = sandbox.bash("waiting", "frob logs -n 50");
        event["session_id"] = "a".into();
        let waiting = sandbox.start_hook(&["--ask", "wait"], &event);
        sandbox.await_pending(1);
        let (other, unlike) = (hold(&sandbox, "b", "frob logs"), hold(&sandbox, "a", "frob logs; frob down"));
        approve(&sandbox, "frob logs -n 20", flags).ok();

        assert_eq!(waiting.finish().decision(), "allow");
        assert_eq!(
            [status(&sandbox, &other) == "approved", status(&sandbox, &unlike) == "approved"],
            [reaches_others, false]
        );
        let rule = sandbox.records(&["audit", "--search", "-n 50"])[0]["rule_id"].clone();
        assert_eq!(
            rule,
            sandbox
                .records(&["grants"])
                .first()
                .map_or(json!("allow-frob-logs"), |grant| grant["id"].clone())
        );
    }
}

#[test]
fn a_dry_run_shows_the_choices_and_changes_nothing() {
    let sandbox = Sandbox::new();
    let id = hold(&sandbox, "a", "frob stack logs -n 20");
    for reach in ["--always", "--for=session"] {
        let choices = sandbox.records(&["approve", &id, reach, "--dry-run"]);
        let commands: Vec<_> = choices.iter().map(|choice| &choice["rules"][0]["command"]).collect();
        assert_eq!(commands, ["frob stack logs -n 20", "frob stack logs", "frob stack"]);
        assert!(sandbox.run(&["approve", &id, reach, "--dry-run"]).ok().stdout.contains("--wider"));
    }
    assert_eq!(status(&sandbox, &id), "pending");
    assert!(sandbox.records(&["grants"]).is_empty() && !sandbox.policy().exists());
}

#[test]
fn a_session_can_neither_grant_nor_revoke() {
    let sandbox = Sandbox::new();
    let id = hold(&sandbox, "a", "frob logs");
    for (session, reach) in [("a", "--for=session"), ("a", "--always"), ("b", "--for=2h"), ("b", "--always")]
    {
        let mut command = sandbox.command(&["approve", &id, reach]);
        Running::start(command.env("CLAUDECODE", "1").env("CLAUDE_CODE_SESSION_ID", session), "")
            .finish()
            .fails(1, &["a session cannot"]);
    }
    assert!(sandbox.records(&["grants"]).is_empty() && !sandbox.policy().exists());
    let lines =
        ["askgate approve x --for session", "askgate grants revoke --all", "askgate notify-end x 0 . -- sh"];
    assert_eq!(lines.map(|line| sandbox.effect_of(line)), ["deny"; 3]);
    assert_ne!(sandbox.effect_of("askgate grants"), "deny");
}

#[test]
fn a_listed_grant_shows_no_credential() {
    let sandbox = Sandbox::new();
    approve(
        &sandbox,
        "FROB_TOKEN=hunter2 frob login --password hunter2",
        &["--for", "session", "--narrower"],
    )
    .ok();
    for flags in [&["grants"][..], &["grants", "--json"]] {
        let listed = sandbox.run(flags).ok().stdout;
        assert!(listed.contains("frob login") && !listed.contains("hunter2"), "{listed}");
    }
}

#[test]
fn always_writes_the_projects_policy_and_keeps_its_trust() {
    let sandbox = Sandbox::with_rules(json!([ask("ask-deploy", "frob deploy")]));
    let read = |file| serde_json::from_slice::<Value>(&std::fs::read(file).unwrap()).unwrap();
    let project = sandbox.project.join(".askgate/policy.json");
    for line in ["frob logs", "frob list"] {
        approve(&sandbox, line, &["--always", "--project"]).ok();
    }
    assert_eq!(["frob logs -f", "frob list"].map(|line| sandbox.effect_of(line)), ["allow"; 2]);
    assert_eq!(read(sandbox.policy())["version"], 1);

    approve(&sandbox, "frob deploy staging", &["--always", "--project"]).ok();
    assert_eq!(read(sandbox.policy())["rules"][1]["overrides"], "ask-deploy");
    assert_eq!(
        ["frob deploy staging", "frob deploy live"].map(|line| sandbox.effect_of(line)),
        ["allow", "ask"]
    );

    let mut planted = read(project.clone());
    planted["rules"][0]["command"] = "planted".into();
    sandbox.write(&project, planted.to_string());
    approve(&sandbox, "frob show", &["--always", "--project"])
        .fails(1, &["approved this once", "is not trusted"]);
    assert_eq!((sandbox.effect_of("planted"), read(project)), ("ask".into(), planted));
}

#[test]
fn a_rule_for_a_script_or_a_project_holds_in_no_other_project() {
    let mut sandbox = Sandbox::with_rules(json!([ask("ask-deploy", "frob deploy")]));
    let lines = ["python3 a.py", "frob deploy", "frob logs"];
    for (line, flags) in lines.into_iter().zip([&["--always"][..], &["--always", "--project"], &["--always"]])
    {
        approve(&sandbox, line, flags).ok();
    }
    assert_eq!(lines.map(|line| sandbox.effect_of(line)), ["allow"; 3]);
    sandbox.write("../project-two/.git/HEAD", "");
    sandbox.project = sandbox.home.join("project-two");
    assert_eq!(lines.map(|line| sandbox.effect_of(line)), ["ask", "ask", "allow"]);

    approve(&sandbox, "python3 - <<END\nprint(1)\nEND", &["--always"]).ok();
    sandbox.run(&["policy", "check", "--strict"]).ok();
}

#[test]
fn always_works_on_an_expired_request_and_does_not_revive_it() {
    let sandbox = Sandbox::with_policy(json!({ "version": 1, "expires_after": "50ms" }));
    let event = sandbox.bash("late", "frob logs");
    assert_eq!(sandbox.hook(&["--ask", "wait"], &event).decision(), "deny");
    sandbox.run(&["approve", "late", "--always"]).ok();
    assert_eq!(
        (status(&sandbox, "late"), sandbox.hook(&["--ask", "wait"], &event).decision()),
        ("expired".into(), "deny".into())
    );
    assert_eq!(decide(&sandbox, "a", "frob logs"), "allow");
}
