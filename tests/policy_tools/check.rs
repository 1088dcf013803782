//! `policy check`, `schema` and `test`.

use serde_json::{Value, json};

use super::policy;
use crate::support::{Running, Sandbox};

fn codes(sandbox: &Sandbox) -> Vec<String> {
    let findings = sandbox.records(&["policy", "check"]);
    findings.iter().map(|finding| finding["code"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn the_starters_are_clean_formatted_and_pass_their_tests() {
    for starter in ["standard", "guard"] {
        let sandbox = Sandbox::new();
        sandbox.run(&["policy", "init", starter]).ok();
        for tool in [&["check", "--strict"][..], &["fmt", "--check"], &["test"]] {
            sandbox.run(&[&["policy"], tool].concat()).ok();
        }
    }
}

#[test]
fn an_error_points_into_the_file() {
    let sandbox = Sandbox::new();
    let in_rule = |keys: &str| {
        format!("{{\"version\": 1, \"rules\": [\n  {{\"id\": \"a\", \"effect\": \"deny\",\n   {keys}}}]}}")
    };
    for (text, expected) in [
        (in_rule(r#""comand": "rm""#), r#"p.json:3:4: error: unknown key "comand"; did you mean "command"?"#),
        (in_rule(r#""tool": "A", "tool": "B""#), r#"p.json:3:17: error: the key "tool" is given twice"#),
        (
            in_rule(r#""tool": "A", "input": {"x": {"const": 1}, "x": {"const": 2}}"#),
            r#"p.json:3:46: error: the key "x" is given twice"#,
        ),
        (in_rule(r#""tool": "A", // why"#), "p.json:3:17: error: JSON has no comments"),
        ("```json\n{}\n```".into(), "p.json:1:1: error: this is a Markdown fence"),
        (in_rule(r#""tool": "A","#), "p.json:3:16: error: JSON allows no trailing comma"),
        (
            "{\"version\": 1, \"tests\": [\n {\"expect\": \"ask\"}]}".into(),
            "p.json:2:2: error: a test has either",
        ),
    ] {
        for text in [format!("\u{feff}{}", text.replace('\n', "\r\n")), text] {
            sandbox.write("p.json", text);
            let said = sandbox.run(&["policy", "check", "p.json"]).fails(1, &[]).stdout;
            assert!(said.starts_with(expected), "{said}");
        }
    }
}

#[test]
fn each_warning_has_its_case_and_spares_a_sound_neighbour() {
    let rule = |effect: &str, keys: Value| {
        let mut rule = json!({ "id": format!("{effect} {keys}"), "effect": effect });
        rule.as_object_mut().unwrap().extend(keys.as_object().unwrap().clone());
        rule
    };
    let (allow, ask, deny) =
        (|keys| rule("allow", keys), |keys| rule("ask", keys), |keys| rule("deny", keys));
    let command = |text: &str| json!({ "command": text });
    for (rules, expected) in [
        (
            json!([ask(json!({ "id": "x", "tool": "A" })), ask(json!({ "id": "x", "tool": "B" }))]),
            "repeated_id",
        ),
        (json!([deny(json!({ "tool": "mcp__github" }))]), "server_as_tool"),
        (json!([allow(command("git push origin")), ask(command("git push"))]), "never_wins"),
        (json!([allow(json!({ "path": "./a/b" })), deny(json!({ "path": "./a/**" }))]), "never_wins"),
        (json!([ask(json!({ "tool": "mcp__a__*" })), ask(json!({ "tool": "mcp__a__b" }))]), "never_wins"),
        (json!([allow(command("git")), ask(command("git push"))]), ""),
        (json!([allow(command("git push")), deny(json!({ "command": "git push", "flags": "-f" }))]), ""),
        (json!([allow(command("timeout")), allow(command("timeout 5 make"))]), ""),
        (json!([allow(json!({ "path": "./a/b" })), deny(json!({ "path": ["./a/**", "!./a/b"] }))]), ""),
        (json!([allow(json!({ "tool": "bash" }))]), "allows_any_input"),
        (json!([allow(json!({ "tool": "TodoWrite" }))]), ""),
        (json!([deny(command("git\u{a0}push"))]), "hidden_character"),
        (json!([allow(command("/bin/bash -c"))]), "allows_any_code"),
        (json!([allow(command("uv run python3"))]), "allows_any_code"),
        (json!([allow(json!({ "command": ["python -m pytest", "node --version", "which python"] }))]), ""),
        (json!([deny(json!({ "tool": "Bash", "command": "rm" }))]), "monitor_open"),
        (json!([deny(json!({ "tool": "Bash" })), deny(json!({ "tool": "Monitor" }))]), ""),
        (
            json!([deny(json!({ "tool": "A", "input": { "x": { "not": { "regex": "a" } } } }))]),
            "unknown_condition",
        ),
    ] {
        assert_eq!(codes(&Sandbox::with_rules(rules.clone())).join(" "), expected, "{rules}");
    }
    assert_eq!(codes(&Sandbox::with_policy(json!({ "version": 1, "default": "allow" }))), ["default_allow"]);
}

#[test]
fn a_warning_points_at_its_rule_and_fails_only_a_strict_check() {
    let sandbox = Sandbox::new();
    let text = "{\"version\": 1, \"rules\": [\n {\"id\": \"é\", \"effect\": \"ask\", \"tool\": \"A\"}, {\"id\": \"é\",\n \"effect\": \"ask\", \"tool\": \"B\"}]}";
    sandbox.write("p.json", text);
    let expected = "p.json:2:45: warning: rule \"é\": the rule on line 2 has this id too; rename one\n";
    assert_eq!(sandbox.run(&["policy", "check", "p.json"]).ok().stdout, expected);
    sandbox.run(&["policy", "check", "--strict", "p.json"]).fails(1, &[]);
}

#[test]
fn a_stored_schema_says_which_fields_a_tool_has() {
    let sandbox = Sandbox::with_rules(json!([
        { "id": "a", "effect": "ask", "tool": "mcp__git__merge", "input": { "bsae": { "const": "main" } } },
        { "id": "b", "effect": "allow", "tool": "mcp__git__*" },
    ]));
    assert!(codes(&sandbox).is_empty());
    sandbox.hook(&["--ask", "deny"], &sandbox.bash("1", "ls")).ok();
    let schema = json!({ "type": "object", "properties": { "base": {} } }).to_string();
    let insert =
        "INSERT INTO tool_schemas (tool, source, stored_at, schema) VALUES ('mcp__git__merge', '', 0, ?)";
    rusqlite::Connection::open(sandbox.db()).unwrap().execute(insert, [schema]).unwrap();
    assert_eq!(codes(&sandbox), ["unknown_field", "allows_any_input"]);
    assert!(sandbox.run(&["policy", "check"]).stdout.contains("did you mean \"base\"?"));
}

#[test]
fn the_schema_takes_the_starters_and_refuses_a_wrong_key() {
    let schema = Sandbox::new().run(&["policy", "schema"]).ok().json();
    let validator = jsonschema::validator_for(&schema).unwrap();
    for starter in [include_str!("../../policies/standard.json"), include_str!("../../policies/guard.json")] {
        assert!(validator.is_valid(&serde_json::from_str(starter).unwrap()));
    }
    assert!(!validator.is_valid(&policy(json!([{ "id": "a", "effect": "deny", "comand": "rm" }]))));
    assert!(!validator.is_valid(&policy(json!([{ "id": "a", "effect": "pass", "command": "rm" }]))));
}

#[test]
fn real_records_fit_their_own_schema_and_no_other() {
    let sandbox = Sandbox::new();
    let waiting = sandbox.start_hook(&["--ask", "wait"], &sandbox.bash("1", "git push"));
    let request = format!("{:#}", sandbox.await_pending(1)[0]);
    let decision = sandbox.run(&["approve", "1", "--json"]).ok().stdout;
    let at_dialog = sandbox.event("PermissionRequest", "", "Bash", json!({ "command": "cat .env" }));
    let tell =
        |args: &[&str], input: Value| Running::start(&mut sandbox.command(args), input.to_string()).finish();
    let managed = |line: &str| {
        let event = json!({
            "type": "agent.tool_use", "id": line, "name": "bash", "input": { "command": line }, "evaluated_permission": "ask",
        });
        tell(&["managed-agents", "--session", "s"], event)
    };
    let replies = [
        waiting.finish(),
        sandbox.hook(&[], &sandbox.bash("2", "cat .env")),
        sandbox.hook(&["--ask", "dialog"], &sandbox.bash("3", "npm publish")),
        sandbox.hook(&[], &at_dialog),
        tell(&["can-use-tool"], json!({ "id": "4", "name": "Bash", "input": { "command": "ls" } })),
        tell(&["can-use-tool"], json!({ "id": "5", "name": "Bash", "input": { "command": "cat .env" } })),
        managed("pwd"),
        managed("cat .env"),
    ];
    let replies = replies.map(|reply| reply.json().to_string()).join("\n");
    let audit = sandbox.run(&["audit", "--json"]).ok().stdout;
    let records = [("request", request), ("decision", decision), ("audit", audit), ("write-back", replies)];
    for (kind, text) in &records {
        sandbox.write("records", text);
        for (other, _) in &records {
            sandbox.run(&["policy", "check", "--as", other, "records"]).fails((other != kind).into(), &[]);
        }
    }

    let good = records[1].1.trim();
    sandbox.write("records", [good, good, &good.replace("\"allow\"", "\"yes\""), "{"].join("\n"));
    let faults = sandbox.run(&["policy", "check", "--as", "decision", "--json", "records"]).lines();
    assert_eq!(faults.iter().map(|fault| &fault["line"]).collect::<Vec<_>>(), [3, 4], "{faults:?}");
    sandbox.run(&["policy", "check", "--as", "audit"]).fails(2, &["FILE"]);
}

#[test]
fn a_failing_test_names_its_line_and_the_rule() {
    let sandbox = Sandbox::new();
    let text = r#"{"version": 1, "rules": [{"id": "no-rm", "effect": "deny", "command": "rm"}], "tests": [
        {"tool": "Read", "input": {"file_path": "a"}, "expect": "ask"},
        {"command": "rm x", "expect": "ask"}]}"#;
    sandbox.write("p.json", text);
    let expected = "p.json:3: expected ask, got deny by no-rm: Bash rm x\np.json: 1 of 2 tests passed.\n";
    assert_eq!(sandbox.run(&["policy", "test", "p.json"]).fails(1, &[]).stdout, expected);
    sandbox.write("none.json", r#"{"version": 1}"#);
    sandbox.run(&["policy", "test", "none.json"]).fails(1, &["none.json has no tests"]);
}

#[test]
fn a_deny_that_cannot_match_as_meant_is_pointed_out() {
    let sandbox = Sandbox::new();
    let findings = |key: &str, pattern: &str| {
        let mut rule = json!({ "id": "r", "effect": "deny", key: pattern });
        if key == "flags" {
            rule["command"] = "git push".into();
        }
        sandbox.set_policy(policy(json!([rule])));
        let all = sandbox.records(&["policy", "check"]).into_iter();
        all.filter(|finding| finding["code"] == "never_matches").collect::<Vec<_>>()
    };
    for (key, patterns, cure) in [
        ("path", &[".env, *.key", ".env,*.key", ".env|*.key", ".env *.key"][..], "list each"),
        ("path", &[r"secrets\prod.yml", r"secrets\**", r"~\.ssh", r"a\\b"], "write /"),
        ("path", &["*.{pem, key}"], "{a,b}"),
        ("path", &["Read(.env)"], "pattern alone"),
        ("command", &["rm, curl", "rm,curl", "rm|curl", "git push|pull", "rm -rf, curl"], "list each"),
        ("command", &["curl | sh", "cd x && rm", "echo > x"], "each program by itself"),
        ("command", &["git push –force", "git push —force"], "type - or --"),
        ("command", &[r"bin\deploy"], "write /"),
        ("command", &["CI=1 make"], "\"env\""),
        ("command", &["git push *", "git commit:*", "curl:*", "rm -rf:*"], "drop it"),
        ("flags", &["-f,--force", "-f/--force"], "-f|--force"),
        ("flags", &["-–force", "--dry–run"], "type - or --"),
        ("host", &["a.com,b.com"], "list each"),
        ("host", &[".a.com"], "put *"),
        ("env", &["A,B", "A|B", "A B"], "list each"),
        ("env", &["$TOKEN", "A=1"], "name alone"),
        ("tool", &["Edit,Write"], "list each"),
        ("tool", &["mcp__a__.*"], "write *"),
    ] {
        for pattern in patterns {
            let found = findings(key, pattern);
            assert!(
                found.len() == 1 && found[0]["message"].as_str().unwrap().contains(cure),
                "{pattern}: {found:?}"
            );
            let text = std::fs::read_to_string(sandbox.policy()).unwrap();
            assert_eq!(found[0]["column"], text.find(&format!("\"{key}\"")).unwrap() + 1, "{pattern}");
        }
    }
    for (key, patterns) in [
        (
            "path",
            &["*.{pem,key}", "~/Library/Application Support/**", r"app/\[id\]", r"a\,b", "a – b.txt"][..],
        ),
        ("command", &["cargo build --features a,b", "grep 'a|b'", "cut -d, -f1", "[", "g++"]),
        ("flags", &["-f|--force", "--features=a,b"]),
        ("host", &["*.a.com", "{a,b}.com"]),
        ("env", &["AWS_*", "{A,B}_KEY"]),
        ("tool", &["{Edit,Write}", "mcp__a__*"]),
    ] {
        for pattern in patterns {
            assert_eq!(findings(key, pattern), [] as [Value; 0], "{pattern}");
        }
    }
}

#[test]
fn a_retention_that_would_empty_the_audit_is_an_error() {
    let sandbox = Sandbox::new();
    for (retention, cure) in [(json!({ "age": "6M" }), "90d"), (json!({ "size": "500" }), "500MB")] {
        sandbox.set_policy(json!({ "version": 1, "retention": retention }));
        assert!(sandbox.run(&["policy", "check"]).fails(1, &[]).stdout.contains(cure));
    }
}

#[test]
fn it_checks_included_files_and_the_names_of_exceptions() {
    let lift = json!({ "id": "lift", "effect": "allow", "command": "frob", "overrides": "deny-disks" });
    let sandbox = Sandbox::with_policy(json!({
        "version": 1, "include": ["guard", "team.json"], "disable": ["ask-instal", "ask-root"], "rules": [lift],
    }));
    let rules = json!([
        { "id": "listed", "effect": "deny", "command": "rm, curl" },
        { "id": "stars", "effect": "deny", "command": ["frobfs.*", "rake db:*", "npm run e2e:*"], "flags": "--no-*" },
    ]);
    sandbox.write("../askgate/team.json", policy(rules).to_string());
    let found = sandbox.records(&["policy", "check"]);
    let codes: Vec<_> = found.iter().map(|finding| &finding["code"]).collect();
    assert_eq!(codes, ["disables_nothing", "overrides_nothing", "never_matches"]);
    assert!(found[0]["message"].as_str().unwrap().ends_with("did you mean \"ask-install\"?"));
    assert!(found[2]["file"].as_str().unwrap().ends_with("team.json"));
}

#[test]
fn it_tells_whoever_lifts_deny_secrets_of_the_rules_on_env_files() {
    let codes = |disable: &[&str]| {
        let sandbox = Sandbox::with_policy(json!({ "version": 1, "include": ["guard"], "disable": disable }));
        sandbox
            .records(&["policy", "check"])
            .iter()
            .map(|finding| finding["code"].clone())
            .collect::<Vec<_>>()
    };
    assert_eq!(codes(&["deny-secrets"]), ["split_rule"]);
    assert!(codes(&["deny-secrets", "deny-env-files"]).is_empty());
}
