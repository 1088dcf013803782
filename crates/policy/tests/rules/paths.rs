//! Path patterns.

use std::ffi::OsString;
use std::path::Path;
use std::rc::Rc;

use askgate_analysis::{Environment, FileKind, FileSystem, Memory};
use serde_json::{Value, json};

use crate::{read, rules, shell};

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
        (json!("$TMPDIR/*"), &["/tmp/x"], &["/tmp", "tmp/x"]),
        (json!("../sibling/**"), &["../sibling/x"], &["sibling/x"]),
        (json!("/etc"), &["/etc/x", "/usr/../etc/x"], &["etc/x", "/etcetera"]),
        (json!(["/**", "!./*"]), &[".", "../project-old/x"], &["x", "a/b"]),
        (json!(["*.log", "!keep*", "keep-not.log"]), &["a.log", "keep-not.log"], &["keep.log"]),
    ];
    let env = Memory::project([]);
    for (pattern, caught, spared) in table {
        let layers = rules("pass", json!([{ "id": "r", "effect": "deny", "path": pattern }]));
        caught.iter().for_each(|path| assert_eq!(read(&layers, &env, path), "deny", "{pattern} on {path}"));
        spared.iter().for_each(|path| assert_eq!(read(&layers, &env, path), "pass", "{pattern} on {path}"));
    }
}

#[test]
fn an_allow_by_bare_name_stays_in_the_project() {
    let layers = rules("ask", json!([{ "id": "notes", "effect": "allow", "path": "*.md" }]));
    assert_eq!(
        ["docs/a.md", "../private.md"].map(|path| read(&layers, &Memory::project([]), path)),
        ["allow", "ask"]
    );
}

#[test]
fn access_narrows_a_rule() {
    let layers = rules(
        "ask",
        json!([
            { "id": "look", "effect": "allow", "path": "./**", "access": "read" },
            { "id": "names", "effect": "deny", "path": "./hidden", "access": "list" },
            { "id": "programs", "effect": "allow", "command": ["cat", "ls", "touch"] },
        ]),
    );
    let lines = ["cat hidden/x", "ls src", "ls hidden", "touch x"];
    assert_eq!(
        lines.map(|line| shell(&layers, &Memory::project([]), line)),
        ["allow", "allow", "deny", "ask"]
    );
}

#[test]
fn a_deny_holds_at_every_link_on_the_way_and_a_loop_of_links_ends() {
    let layers = rules("pass", json!([{ "id": "r", "effect": "deny", "path": ".env" }]));
    let env = Memory::project(["first -> src/.env", "src/.env -> main.rs", "ping -> pong", "pong -> ping"]);
    assert_eq!(["first", "ping"].map(|path| read(&layers, &env, path)), ["deny", "pass"]);
}

#[test]
fn a_condition_on_a_path_field_is_read_against_the_project_root() {
    let layers = rules(
        "pass",
        json!([
            { "id": "env", "effect": "deny", "tool": "read", "input": { "path": { "const": ".env" } } },
            { "id": "src", "effect": "ask", "tool": "Read", "input": { "path": { "not": { "glob": "./src/**" } } } },
        ]),
    );
    let env = Memory::project(["src/link -> ../.env", "src/out -> ../other"]);
    let paths = [".env", "src/../.env", "src/link", "src/.env", "src/out", "README.md"];
    assert_eq!(paths.map(|path| read(&layers, &env, path)), ["deny", "deny", "deny", "pass", "ask", "ask"]);
}

#[test]
fn names_and_links_that_a_line_passes_on_are_followed() {
    let layers = rules("allow", json!([{ "id": "r", "effect": "deny", "path": ".env" }]));
    let env = Memory::project([
        "src/a .env",
        "odd/.e'n'v",
        "glob/.en?",
        "glob/.env",
        "first/.env x",
        "notes",
        "docs/index",
        "docs/link -> ../notes",
    ]);
    for (line, expected) in [
        ("find src | xargs cat", "ask"),
        ("find src -print0 | xargs -0 cat", "allow"),
        ("find odd -type f | xargs cat", "ask"),
        ("find odd -type f | while read f; do cat \"$f\"; done", "ask"),
        ("find odd -type f -exec cat {} +", "allow"),
        ("find first -type f | xargs cat", "ask"),
        ("cat $(find glob -name '.en[?]')", "ask"),
        ("mv docs/link moved", "allow"),
        ("mv docs/link moved && cat moved", "ask"),
        ("mv docs/index moved && cat moved", "allow"),
    ] {
        assert_eq!(shell(&layers, &env, line), expected, "{line}");
    }
}

#[test]
fn a_program_that_finds_its_own_files_meets_the_rules_on_them() {
    let layers = rules(
        "allow",
        json!([{ "id": "frozen", "effect": "deny", "path": ["./migrations", "*.db"], "access": "write" }]),
    );
    let env = Memory::project([
        ".gitignore = *.db",
        "migrations/1.py",
        "src/app.py",
        "src/local.db",
        ".claude/settings.json",
        ".git/HEAD",
    ]);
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
        assert_eq!(shell(&layers, &env, line), expected, "{line}");
    }
}

/// Every folder has more files than can be listed.
#[derive(Debug)]
struct Endless;

impl FileSystem for Endless {
    fn target_kind(&self, _: &Path) -> Option<FileKind> {
        Some(FileKind::Folder)
    }

    fn read_folder(&self, folder: &Path) -> Box<dyn Iterator<Item = (OsString, FileKind)> + '_> {
        let count = if folder.ends_with("huge") { 1_000_000 } else { 0 };
        Box::new(std::iter::repeat_n(("a.txt".into(), FileKind::File), count))
    }
}

#[test]
fn a_confined_search_of_too_many_files_asks_only_if_it_may_show_a_secret() {
    let env = Environment { fs: Rc::new(Endless), ..Memory::project([]) };
    let layers = crate::policy(json!({ "version": 1, "include": ["standard"], "sandbox": {} }));
    for (line, expected) in [
        ("grep -r --include=*.go x huge", "allow"),
        ("grep -rl --include=*.go x ../huge", "allow"),
        ("grep -r --include=*.go x ../huge", "ask"),
        ("grep -r --include=*.go x huge; git push", "ask"),
        ("find huge -name b -delete", "ask"),
    ] {
        let call = crate::call("Bash", json!({ "command": line }), &env);
        let ruling = layers.confined_ruling(&call, layers.actions(&call), &[]);
        assert!(ruling.actions.limit.is_some(), "{line}");
        assert_eq!(ruling.decision.effect.as_str(), expected, "{line}");
    }
}

#[test]
fn an_added_worktree_of_the_projects_repository_may_be_edited() {
    let env = Memory::project([
        ".git/worktrees/side/commondir = ../..",
        "../side/.git = gitdir: ../project/.git/worktrees/side",
        // Confined code can list any folder as a worktree.
        ".git/worktrees/other/gitdir = /home/me/other/.git",
        "../other/.git/",
    ]);
    let cases = [
        "allow echo x > ../side/src/main.rs",
        "allow cd ../side && cargo test",
        "ask echo x > ../side/.cursor/hooks.json",
        "ask echo x > ../side/.git",
        "ask echo x > ../other/main.rs",
    ];
    let layers = crate::policy(json!({ "version": 1, "include": ["standard"] }));
    crate::assert_cases(&layers, &env, &cases);
    let mut from_side = env.clone();
    from_side.folders.project = env.resolve("/home/me/side".as_ref());
    crate::assert_cases(&layers, &from_side, &["ask echo x > /home/me/project/main.rs"]);
}
