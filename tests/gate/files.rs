//! Files that are not what their names promise.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use nix::sys::stat::Mode;

use super::{sandbox, search};
use crate::support::{Output, Running, Sandbox, eventually};

fn fifo(path: &Path) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    let _ = fs::remove_file(path);
    nix::unistd::mkfifo(path, Mode::S_IRWXU).unwrap();
}

/// Fails, and kills the process, if it hangs.
fn ended(mut running: Running) -> Output {
    eventually(|| running.child().try_wait().unwrap());
    running.finish()
}

#[test]
fn a_project_policy_that_is_no_regular_file_blocks_the_call() {
    for target in ["/dev/stdout", "/dev/stdin", "/dev/zero", "../pipe", ".."] {
        let sandbox = sandbox();
        fifo(&sandbox.project.join("pipe"));
        fs::create_dir(sandbox.project.join(".askgate")).unwrap();
        symlink(target, sandbox.project.join(".askgate/policy.json")).unwrap();
        let words = [".askgate/policy.json", "not a regular file"];
        ended(sandbox.start_hook(&[], &search(&sandbox, "1"))).fails(2, &words);
        ended(Running::start(&mut sandbox.command(&["policy", "trust"]), "")).fails(1, &words);
    }
}

#[test]
fn nor_does_askgate_wait_for_a_pipe_in_place_of_its_other_files() {
    let sandbox = sandbox();
    fifo(&sandbox.policy());
    let policy = sandbox.policy().display().to_string();
    for flags in [&[][..], &["--policy", &policy, "--registered-in", "user"]] {
        ended(sandbox.start_hook(flags, &search(&sandbox, "1"))).fails(2, &["not a regular file"]);
    }
    fifo(&sandbox.home.join(".claude/settings.json"));
    ended(Running::start(&mut sandbox.command(&["install"]), ""))
        .fails(1, &["settings.json", "not a regular file"]);
}

#[test]
fn a_file_that_a_person_names_may_be_a_pipe() {
    let sandbox = Sandbox::new();
    let policy = r#"{"version": 1, "default": "deny"}"#;
    for (args, stdin, said) in [
        (&["policy", "check", "/dev/stdin"][..], policy, "nothing wrong"),
        (&["explain", "--policy", "/dev/stdin", "--json", "ls"], policy, r#""effect":"deny""#),
        (&["policy", "import", "/dev/stdin"], r#"{"permissions": {"deny": ["WebSearch"]}}"#, "WebSearch"),
        (&["schemas", "add", "/dev/stdin"], r#"[{"name": "t", "input_schema": {}}]"#, "1 stored"),
    ] {
        let output = Running::start(&mut sandbox.command(args), stdin).finish().ok();
        assert!(output.stdout.contains(said), "{output:?}");
    }
}

#[test]
fn a_named_database_must_exist_and_the_usual_one_need_not() {
    let sandbox = sandbox();
    sandbox.write("file", "");
    let readers =
        [&["pending"][..], &["audit"], &["schemas", "list"], &["explain", "ls"], &["policy", "suggest"]];
    let others = [&["pending", "--follow"][..], &["audit", "--follow"], &["show", "x"], &["approve", "x"]];
    for args in readers.iter().chain(&others) {
        for (db, said) in
            [("typo.db", "no such database"), ("file/x.db", "check its path"), (".git", "not a regular")]
        {
            ended(Running::start(sandbox.command(args).args(["--db", db]), "")).fails(1, &[db, said]);
        }
    }
    for args in readers {
        sandbox.run(args).ok();
    }
    assert!(!sandbox.db().exists() && !sandbox.project.join("typo.db").exists());
}
