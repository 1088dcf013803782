//! Path patterns, and the file tools.

use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use crate::cases::world;
use crate::support::Sandbox;

fn effect(sandbox: &Sandbox, tool: &str, input: Value) -> String {
    sandbox
        .hook(&["--ask", "dialog"], &sandbox.event("PreToolUse", &format!("{tool}{input}"), tool, input))
        .decision()
}

fn read(sandbox: &Sandbox, path: &str) -> String {
    effect(sandbox, "Read", json!({ "file_path": sandbox.project.join(path) }))
}

#[test]
fn patterns_read_much_as_in_gitignore() {
    let table: &[(Value, &[&str], &[&str])] = &[
        (json!("key"), &["key", "a/b/key", "key/inside", "../key"], &["keys", "a.key"]),
        (json!("project"), &["a/project"], &["README.md"]),
        (json!("build/"), &["build/x", "a/build/x"], &["builder"]),
        (json!("a/*.rs"), &["a/x.rs"], &["b/a/x.rs", "a/b/x.rs", "../a/x.rs"]),
        (json!("./a/**"), &["a", "a/b/c"], &["ab", "b/a"]),
        (json!("./a/**/c"), &["a/c", "a/b/b/c/d"], &["c"]),
        (json!("**/a/b"), &["a/b", "/x/a/b/c"], &["a/x/b"]),
        (json!("~/x"), &["../x/y"], &["x"]),
        (json!("$TMPDIR/*"), &["../../tmp/x"], &["../../tmp", "tmp/x"]),
        (json!("../sibling/**"), &["../sibling/x"], &["sibling/x"]),
        (json!("/etc"), &["/etc/x", "/usr/../etc/x"], &["etc/x", "/etcetera"]),
        (json!(["/**", "!./*"]), &[".", "../project-old/x"], &["x", "a/b"]),
        (json!(["*.log", "!keep*", "keep-not.log"]), &["a.log", "keep-not.log"], &["keep.log"]),
    ];
    for (pattern, caught, spared) in table {
        let sandbox = Sandbox::with_policy(
            json!({ "version": 1, "default": "pass", "rules": [{ "id": "r", "effect": "deny", "path": pattern }] }),
        );
        caught.iter().for_each(|path| assert_eq!(read(&sandbox, path), "deny", "{pattern} on {path}"));
        spared.iter().for_each(|path| assert_eq!(read(&sandbox, path), "pass", "{pattern} on {path}"));
    }
}

#[test]
fn an_allow_by_bare_name_stays_in_the_project() {
    let sandbox = Sandbox::with_rules(json!([{ "id": "notes", "effect": "allow", "path": "*.md" }]));
    assert_eq!([read(&sandbox, "docs/a.md"), read(&sandbox, "../private.md")], ["allow", "ask"]);
}

#[test]
fn access_narrows_a_rule() {
    let sandbox = Sandbox::with_rules(json!([
        { "id": "look", "effect": "allow", "path": "./**", "access": "read" },
        { "id": "names", "effect": "deny", "path": "./hidden", "access": "list" },
    ]));
    assert_eq!(read(&sandbox, "hidden/x"), "allow");
    assert_eq!(effect(&sandbox, "Glob", json!({ "pattern": "src/**/*.rs" })), "allow");
    assert_eq!(effect(&sandbox, "Glob", json!({ "pattern": "hidden/*" })), "deny");
    assert_eq!(
        effect(&sandbox, "Write", json!({ "file_path": sandbox.project.join("x"), "content": "" })),
        "ask"
    );
}

#[test]
fn each_file_tool_is_judged_by_its_path() {
    let sandbox = world();
    let at = |path: &str| sandbox.project.join(path);
    for (tool, input, expected) in [
        ("MultiEdit", json!({ "file_path": at("notes.txt"), "edits": [] }), "deny"),
        ("NotebookEdit", json!({ "notebook_path": at("vault/a.ipynb"), "new_source": "" }), "deny"),
        ("Write", json!({ "file_path": at("loose"), "content": "" }), "ask"),
        ("Write", json!({ "file_path": at("new/../away/x"), "content": "" }), "ask"),
        ("Write", json!({ "file_path": crate::support::BINARY, "content": "" }), "deny"),
        ("Read", json!({ "file_path": "~/.ssh/key" }), "deny"),
        ("Read", json!({ "file_path": [".env"] }), "ask"),
        ("Glob", json!({ "pattern": "../elsewhere/*" }), "ask"),
        ("Glob", json!({ "pattern": "*/../../*" }), "ask"),
        ("Glob", json!({ "pattern": "/etc/*", "path": at("src") }), "ask"),
        ("Grep", json!({ "pattern": "x", "path": at("app") }), "ask"),
        ("Grep", json!({ "pattern": "x", "path": at("app"), "glob": "*.js,*.ts" }), "allow"),
        ("Grep", json!({ "pattern": "x", "type": "rust" }), "allow"),
        ("Monitor", json!({ "ws": { "url": "wss://wiki.corp.test/feed" } }), "deny"),
        ("Bash", json!({ "command": 7 }), "ask"),
    ] {
        assert_eq!(effect(&sandbox, tool, input.clone()), expected, "{tool} {input}");
    }
}

#[test]
fn a_search_passes_over_what_git_ignores() {
    let sandbox = world();
    sandbox.write(".gitignore", ".env\nvault/\n");
    assert_eq!(effect(&sandbox, "Grep", json!({ "pattern": "x" })), "allow");
    assert_eq!([sandbox.effect_of("rg --hidden x"), sandbox.effect_of("rg --no-ignore x")], ["allow", "ask"]);
}

#[test]
fn a_name_split_at_a_blank_is_judged_in_its_pieces() {
    let sandbox = world();
    sandbox.write("src/a .env", "");
    assert_eq!(
        [sandbox.effect_of("find src | xargs cat"), sandbox.effect_of("find src -print0 | xargs -0 cat")],
        ["ask", "allow"]
    );
}

#[test]
fn a_deny_holds_at_every_link_on_the_way_and_a_loop_of_links_ends() {
    let sandbox = world();
    for (link, target) in [("first", "src/.env"), ("src/.env", "main.rs"), ("ping", "pong"), ("pong", "ping")]
    {
        symlink(target, sandbox.project.join(link)).unwrap();
    }
    assert_eq!([read(&sandbox, "first"), read(&sandbox, "ping")], ["deny", "allow"]);
}

#[test]
fn letter_case_counts_only_where_the_file_system_counts_it() {
    let sandbox = world();
    if !sandbox.project.join("SRC").exists() {
        assert_eq!(read(&sandbox, "src/.ENV"), "allow");
        // The folder now answers to either case, as on macOS.
        symlink("src", sandbox.project.join("SRC")).unwrap();
    }
    assert_eq!(read(&sandbox, "src/.Env"), "deny");
}

#[test]
fn a_condition_on_a_path_field_is_read_against_the_project_root() {
    let sandbox = Sandbox::with_policy(json!({ "version": 1, "default": "pass", "rules": [
        { "id": "env", "effect": "deny", "tool": "read", "input": { "file_path": { "const": ".env" } } },
        { "id": "src", "effect": "ask", "tool": "Read", "input": { "file_path": { "not": { "glob": "./src/**" } } } },
    ]}));
    sandbox.write("src/main.rs", "");
    symlink("../.env", sandbox.project.join("src/link")).unwrap();
    symlink("../other", sandbox.project.join("src/out")).unwrap();
    let paths = [".env", "src/../.env", "src/link", "src/.env", "src/out", "README.md"];
    assert_eq!(paths.map(|path| read(&sandbox, path)), ["deny", "deny", "deny", "pass", "ask", "ask"]);
}

#[test]
fn a_moved_link_may_lead_elsewhere() {
    let sandbox = Sandbox::new();
    sandbox.write("notes", "");
    sandbox.write("docs/index", "");
    symlink("../notes", sandbox.project.join("docs/link")).unwrap();
    let lines = ["mv docs/link moved", "mv docs/link moved && cat moved", "mv docs/index moved && cat moved"];
    assert_eq!(lines.map(|line| sandbox.effect_of(line)), ["allow", "ask", "allow"]);
}

#[test]
fn a_program_that_finds_its_own_files_meets_the_rules_on_them() {
    let rule =
        json!({ "id": "frozen", "effect": "deny", "path": ["./migrations", "*.db"], "access": "write" });
    let sandbox = Sandbox::with_policy(json!({ "version": 1, "default": "allow", "rules": [rule] }));
    sandbox.write(".gitignore", "*.db");
    for file in ["migrations/1.py", "src/app.py", "src/local.db", ".claude/settings.json", ".git/HEAD"] {
        sandbox.write(file, "");
    }
    for (line, expected) in [
        ("ruff format", "ask"),
        ("python -m black .", "ask"),
        ("git rm '*.py'", "ask"),
        ("git rm -r .claude", "ask"),
        ("git checkout -- .", "ask"),
        ("git checkout main migrations/1.py", "deny"),
        ("git clean -fd", "ask"),
        ("git clean -fx src", "ask"),
        ("git clean -n --no-dry-run -f", "ask"),
        ("git clean -nx && git clean -f src && git checkout main src && git switch migrations", "allow"),
        ("prettier --write '**/*.json'", "ask"),
        ("black --check . && ruff format src && gofmt -w . && git rm '*.go'", "allow"),
        ("mypy migrations", "allow"),
    ] {
        assert_eq!(sandbox.effect_of(line), expected, "{line}");
    }
}
