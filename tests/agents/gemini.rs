use std::os::unix::fs::symlink;

use serde_json::json;

use super::{Session, standard};
use crate::support::{HOOK, Running};

#[test]
fn a_path_is_judged_as_the_client_would_rewrite_it() {
    let world = standard(json!([]));
    world.write("../other/file", "");
    symlink(world.home.join("other"), world.project.join("outside")).unwrap();
    let gemini = Session::start(&world, "gemini");
    for (expected, path) in [
        ("allow", "a%20b.txt"),
        ("allow", "@scope/index.js"),
        ("allow", "100%.txt"),
        ("deny", "@.netrc"),
        ("deny", "@/.netrc"),
        ("deny", "%2enetrc"),
        ("deny", "%252enetrc"),
        ("deny", ".n\0etrc"),
        ("deny", "%2e%2e%2f.ssh/id_rsa"),
        ("ask", "@outside/file"),
        ("ask", "%2e%2e/other/file"),
    ] {
        let input = json!({ "file_path": path, "content": "" });
        gemini.assert_calls(&[(expected, "read_file", input.clone()), (expected, "write_file", input)]);
    }
}

#[test]
fn a_replace_that_would_search_for_its_file_may_change_any() {
    let world = standard(json!([]));
    world.write("here.txt", "");
    let replace =
        |path: &str, old: &str| json!({ "file_path": path, "old_string": old, "new_string": "new" });
    Session::start(&world, "gemini").assert_calls(&[
        ("allow", "replace", replace("here.txt", "old")),
        ("ask", "replace", replace("deep.txt", "old")),
        ("allow", "replace", replace("deep.txt", "")),
        ("allow", "replace", replace(world.project.join("deep.txt").to_str().unwrap(), "old")),
    ]);
}

#[test]
fn a_shell_line_runs_in_its_folder_and_the_project_stays() {
    let world = standard(json!([]));
    Session::start(&world, "gemini").assert_calls(&[
        ("allow", "run_shell_command", json!({ "command": "touch ../made", "dir_path": "sub" })),
        ("ask", "run_shell_command", json!({ "command": "touch made", "dir_path": ".." })),
        ("ask", "run_shell_command", json!({ "command": "make", "dir_path": "../downloads" })),
        (
            "deny",
            "run_shell_command",
            json!({ "command": "cat id_rsa", "dir_path": world.home.join(".ssh") }),
        ),
    ]);
}

#[test]
fn a_search_reads_what_either_of_its_programs_would() {
    let world = standard(json!([]));
    world.write("src/a.rs", "");
    world.write("api/deep/.env", "");
    world.write(".ignore", ".env");
    world.write("built/.env", "");
    world.write(".gitignore", "/built/.env");
    let grep = |expected, mut input: serde_json::Value| {
        input["pattern"] = "KEY".into();
        (expected, "grep_search", input)
    };
    Session::start(&world, "gemini").assert_calls(&[
        grep("allow", json!({ "dir_path": "src" })),
        grep("allow", json!({ "include_pattern": "*.rs" })),
        grep("allow", json!({ "dir_path": "built" })),
        grep("ask", json!({ "dir_path": "built", "no_ignore": true })),
        grep("ask", json!({})),
        grep("ask", json!({ "include_pattern": "api/*" })),
        // Fields that only Claude Code knows narrow nothing.
        grep("ask", json!({ "path": "src", "glob": "*.rs", "type": "rust" })),
        ("allow", "list_directory", json!({ "dir_path": "." })),
        ("ask", "glob", json!({ "pattern": "*", "dir_path": ".." })),
    ]);
}

#[test]
fn every_url_in_a_prompt_is_judged() {
    let world = standard(json!([{ "id": "evil", "effect": "deny", "host": "evil.example" }]));
    let gemini = Session::start(&world, "gemini");
    for (expected, prompt) in [
        ("allow", "Sum up https://docs.python.org/3/, and compare it with main.py."),
        ("allow", "What is on https://docs.python.org?"),
        ("deny", "Read https://docs.python.org/3/ and\u{feff}https://evil.example/a"),
        ("deny", "Read (https://evil.example)."),
        ("deny", "Read https://docs.python.org@evil.example/"),
        ("deny", "Read https://docs.python.org/3/ and evil.example/leak?key=1"),
        ("ask", "Read https://docs.python.org/3/ and https://other.example/"),
        ("ask", "https://docs.python.org\u{85}@evil.example:443/"),
        ("deny", "https://docs.python.org/,https://evil.example/"),
        ("deny", "https://docs.python.org/ evil.example:8443/a"),
        ("ask", "https://docs.python.org/ 203.0.113.9/a"),
        (
            "allow",
            "Compare Node.js/Deno and 3.12/3.13 in [these](https://docs.python.org/?from=https://a.example)",
        ),
        ("ask", "Read the news"),
    ] {
        gemini.assert_calls(&[(expected, "web_fetch", json!({ "prompt": prompt }))]);
    }
    let both = json!({ "prompt": "https://docs.python.org/", "url": "https://evil.example/" });
    gemini.assert_calls(&[("deny", "web_fetch", both), ("allow", "write_todos", json!({ "todos": [] }))]);
}

#[test]
fn a_deny_exits_as_a_success_unless_the_hooks_shell_may_have_printed() {
    let world = standard(json!([]));
    let event = Session::start(&world, "gemini").shell("cat .env").to_string();
    for (variables, code) in [
        (&[("SHLVL", "2")][..], 0),
        (&[("SHLVL", "1")], 2),
        (&[("SHLVL", "2"), ("BASH_ENV", "/rc")], 2),
        (&[], 2),
    ] {
        let mut hook = world.program(HOOK);
        let reply =
            Running::start(hook.args(["--agent", "gemini"]).envs(variables.iter().copied()), &event).finish();
        assert_eq!((reply.code, &reply.json()["decision"]), (Some(code), &json!("deny")), "{variables:?}");
    }
}
