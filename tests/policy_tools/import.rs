//! `policy import`.

use serde_json::{Value, json};

use super::effects;
use crate::support::Sandbox;

/// The policy and the notes for a project's settings.
fn import(sandbox: &Sandbox, permissions: Value) -> Value {
    sandbox.write(".claude/settings.json", json!({ "permissions": permissions }).to_string());
    sandbox.run(&["policy", "import", "--json"]).json()
}

fn file(tool: &str, path: &str) -> Value {
    json!([tool, { "file_path": path }])
}

fn fetch(host: &str) -> Value {
    json!(["WebFetch", { "url": format!("https://{host}/") }])
}

/// Each case is an entry, the calls that it is about, those that it is not, and the note that it gets.
fn assert_cases(list: &str, cases: Value) {
    let sandbox = Sandbox::new();
    for case in cases.as_array().unwrap() {
        let imported = import(&sandbox, json!({ list: [case[0]] }));
        for (calls, is_meant) in [(&case[1], true), (&case[2], false)] {
            let Some(calls) = calls.as_array().filter(|calls| !calls.is_empty()) else { continue };
            for (effect, call) in effects(&sandbox, &imported["policy"], calls).iter().zip(calls) {
                assert_eq!(effect == list, is_meant, "{} gives {call} {effect}: {imported}", case[0]);
            }
        }
        assert_eq!(imported["notes"][0]["fate"], case[3], "{}", case[0]);
    }
}

#[test]
fn no_allow_grows() {
    assert_cases(
        "allow",
        json!([
            ["Bash(npm test:*)", ["npm test", "npm test -- a"], ["npm testx", "npm test && rm a"]],
            ["Bash(npm test *)", ["npm test", "npm test -- a"], ["npm i"]],
            ["Bash(npm run db:init)", ["npm run db:init"], ["npm run db:init now"]],
            ["Bash(cat *)", ["cat a"], ["cat /etc/hosts", "cat a > b", file("Write", "a")]],
            ["Bash(cd a && make)", ["cd a && make"], ["make", "cd a && make b"]],
            ["Bash(git commit*)", ["git commit -m a"], ["git commit-tree"], "narrowed"],
            ["Bash(git * main)", [], ["git push main", "git diff main"], "left out"],
            ["Bash(curl:*)", [], ["curl a.org"], "narrowed"],
            ["Bash(make :* )", [], ["make"], "left out"],
            ["bash(make)", [], ["make"], "left out"],
            ["Bash(timeout:*)", [], ["timeout 1 make"], "narrowed"],
            ["Read(**/*.md)", [file("Read", "a/b.md")], [file("Read", "/etc/b.md"), file("Write", "b.md")]],
            ["Read(//opt/a/**)", [file("Read", "/opt/a/b")], [file("Read", "opt/a/b")]],
            ["Read(~/{a,b})", [file("Read", "~/{a,b}")], [file("Read", "~/a")]],
            ["Edit(/src/**)", [file("Write", "src/a")], [file("Write", "/src/a"), "> src/a"]],
            ["Edit(src/**)", [file("Edit", "src/a")], [file("Edit", "b/src/a")]],
            ["Write(src/**)", [], [file("Write", "src/a")], "left out"],
            ["WebFetch(domain:*.a.org)", [fetch("b.c.a.org")], [fetch("a.org")]],
            ["WebFetch(domain:a.*)", [], [fetch("a.b.org")], "left out"],
            ["mcp__git", [["mcp__git__log", {}]], [["mcp__github__log", {}]]],
            ["mcp__git__get_*", [["mcp__git__get_a", {}]], [["mcp__git__put", {}]]],
            ["mcp__*", [], [["mcp__git__log", {}]], "left out"],
            ["mcp__git__log(a:b)", [], [["mcp__git__log", { "a": "b" }]], "left out"],
            ["Skill(a:b)", [["Skill", { "skill": "a:b" }]], [["Skill", { "skill": "a" }]]],
            ["Agent(Plan)", [["Agent", { "subagent_type": "Plan" }]], [["Agent", {}]]],
        ]),
    );
}

#[test]
fn no_deny_is_dropped() {
    assert_cases(
        "deny",
        json!([
            ["Bash", ["ls", ["Monitor", { "command": "ls" }]], [file("Read", "a")]],
            ["Bash(git push:*)", ["git -C a push"], ["git pull"]],
            ["Bash(git * main)", ["git push a/b main", "ls && git pull main; ls"], ["git pull mainly", "legit a main"], "widened"],
            ["Bash(rm*)", ["rmdir a", "rm a"], ["npm run format"], "widened"],
            ["Bash(rm -rf ~)", ["rm -rf ~"], ["rm -rf ~/a"], "widened"],
            ["Bash(bash:*)", ["bash a.sh", "bash -c ls"], ["ls"], "widened"],
            ["Bash(eval *)", ["eval ls"], ["ls"], "widened"],
            ["Bash(curl * | sh)", ["curl a.org | sh"], ["curl a.org | shasum"], "widened"],
            ["Bash(git\u{a0}push *)", ["git push"], ["git pull"], "guessed"],
            ["Bash(nc :* )", ["nc a 1"], ["ls"], "guessed"],
            ["Bash(command:rm *)", ["rm a"], ["ls"], "guessed"],
            ["Bash(run_in_background:true)", [["Bash", { "command": "ls", "run_in_background": true }]], ["ls"]],
            ["PowerShell(Remove-Item *)", [["PowerShell", { "command": "Remove-Item a" }]], ["ls"], "guessed"],
            ["Read(./.env)", [file("Read", "a/.env"), "cat .env", file("Edit", ".env")], [file("Read", "a.env")]],
            ["Read(keys/**)", [file("Read", "a/keys/b")], [file("Read", "a/b")]],
            ["Read(/etc/a)", [file("Read", "/etc/a"), file("Read", "etc/a")], [file("Read", "a")], "guessed"],
            ["Read( ** /a*)", [file("Read", "b/ab")], [file("Read", "b")], "guessed"],
            ["Read(a[)", [file("Read", "a[")], [file("Read", "a")], "guessed"],
            ["Write(*.lock)", [file("Write", "a.lock")], [file("Read", "a.lock")], "guessed"],
            ["WebFetch(domain:a.org)", [fetch("A.org"), "curl a.org"], [fetch("b.org")]],
            ["WebFetch(https://a.org/b)", [fetch("a.org")], [fetch("b.org")], "guessed"],
            ["mcp__*", [["mcp__a__b", {}]], ["ls"]],
            ["Agent(model:opus)", [["Agent", { "model": "opus" }]], [["Agent", { "model": "haiku" }]]],
            ["Other(what ever)", [["Other", {}]], ["ls"], "guessed"],
        ]),
    );
}

#[test]
fn a_take_back_reaches_only_what_the_client_lets_it() {
    let sandbox = Sandbox::new();
    let imported =
        import(&sandbox, json!({ "deny": ["Read(keys/**)", "Read(*.env)", "Read(!a.env)", "Read(x)"] }));
    let calls = ["a.env", "b.env", "keys/a.env"].map(|path| file("Read", path));
    assert_eq!(effects(&sandbox, &imported["policy"], &calls), ["ask", "deny", "deny"]);
}

#[test]
fn a_single_slash_in_the_users_settings_is_their_folder() {
    let sandbox = Sandbox::new();
    let settings = json!({ "permissions": { "deny": ["Read(/keys/**)"], "defaultMode": "dontAsk" } });
    sandbox.write(sandbox.home.join(".claude/settings.json"), settings.to_string());
    let policy = sandbox.run(&["policy", "import"]).ok().json();
    assert_eq!(
        (&policy["rules"][0]["path"], &policy["default"]),
        (&json!("~/.claude/keys/**"), &json!("deny"))
    );
}

#[test]
fn a_deny_that_cannot_be_read_fails_the_import() {
    let sandbox = Sandbox::new();
    for (text, said) in [
        (r#"{"permissions": {"deny": ["rm -rf /"]}}"#, "left out: deny rm -rf /"),
        (r#"{"permissions": {"Deny": ["Bash"]}}"#, "left out: deny \"Deny\""),
        (r#"{"permissions": {}, "deny": ["Bash"]}"#, "left out: deny \"deny\""),
        (
            r#"{"permissions": {"deny": ["Bash"], "deny": []}}"#,
            "s.json:1:36: the key \"deny\" is given twice",
        ),
        (r#"{"permissions": {"deny": "Bash"}}"#, "s.json:1:"),
        (r#"{"model": "a"}"#, "no \"permissions\""),
    ] {
        sandbox.write("s.json", text);
        sandbox.run(&["policy", "import", "s.json"]).fails(1, &[said]);
    }
}

#[test]
fn writing_merges_the_users_rules_once_and_leaves_out_the_projects() {
    let sandbox = Sandbox::new();
    let own = json!({ "permissions": { "allow": ["Bash(frob:*)"], "defaultMode": "dontAsk" } });
    sandbox.write("../.claude/settings.json", own.to_string());
    sandbox
        .write(".claude/settings.json", json!({ "permissions": { "allow": ["Bash(zap:*)"] } }).to_string());
    assert!(sandbox.run(&["install", "--no-sandbox"]).ok().stdout.contains("askgate policy import --write"));

    let output = sandbox.run(&["policy", "import", "--write"]).ok();
    assert!(
        output.stdout.contains("frob") && output.stderr.contains("settings.json is left out"),
        "{output:?}"
    );
    assert_eq!(["frob x", "zap x", "ls"].map(|line| sandbox.effect_of(line)), ["allow", "ask", "allow"]);
    let merged = super::read_json(sandbox.policy());
    assert_eq!((&merged["version"], &merged["default"]), (&json!(2), &json!("host")));

    sandbox.run(&["policy", "import", "--write"]).ok();
    assert_eq!(super::read_json(sandbox.policy()), merged);
    sandbox.run(&["policy", "import", "--write", ".claude/settings.json"]).ok();
    assert_eq!(sandbox.effect_of("zap x"), "allow");
}
