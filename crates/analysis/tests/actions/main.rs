//! The actions that the analysis finds, on a file system in memory.

mod disk;
mod limits;
mod real_shells;
mod toolchains;

use askgate_analysis::{Access, Environment, Memory, Operation, analyze};

fn project() -> Environment {
    Memory::project([
        ".env",
        ".gitignore = out/",
        "src/a.rs",
        "src/b.md",
        "out/c.rs",
        "notes -> .env",
        "up -> ..",
    ])
}

/// In words, with `.` for the project.
fn actions(env: &Environment, operation: Operation) -> Vec<String> {
    let steps = analyze(&[operation], env, &["just".into()]).steps;
    steps.iter().map(|step| step.action.to_string().replace(Memory::PROJECT, ".")).collect()
}

fn shell(line: &str) -> Vec<String> {
    actions(&project(), Operation::Shell(line))
}

#[test]
fn a_line_becomes_its_programs_files_hosts_and_variables() {
    for (line, expected) in [
        ("cat notes > out/x", "create ./out/x; run cat notes; read ./.env"),
        ("cd src && wc *.rs", "run cd src; list ./src; run wc a.rs; read ./src/a.rs"),
        ("cat up/other", "run cat up/other; read /home/me/other"),
        ("CI=1 curl docs.test", "set CI; run curl docs.test; reach docs.test"),
        ("just pwd", "run just pwd; run pwd"),
        ("f=a; true || f=b; rm $f", "run true; run rm b; delete ./b; run rm a; delete ./a"),
        ("cat \"$FILE\"", "run cat …; print $FILE; read a path known only at run time"),
        ("$PROGRAM", "unknown: the program is only known at run time"),
    ] {
        assert_eq!(shell(line).join("; "), expected);
    }
}

#[test]
fn a_recursive_program_reaches_what_its_filters_leave() {
    for (line, below) in
        [("grep -r x .", 7), ("grep -r x --include=*.rs .", 2), ("rg x", 4), ("rg -u x -t rust", 2)]
    {
        assert_eq!(shell(line)[1], format!("read . ({below} below)"), "{line}");
    }
}

#[test]
fn a_tools_operation_needs_no_shell() {
    for (operation, expected) in [
        (Operation::File(Access::Write, Some("~/x")), "create /home/me/x"),
        (Operation::File(Access::Read, None), "read a path known only at run time"),
        (Operation::Glob { folder: "src", pattern: "deep/**/*.rs" }, "list ./src/deep"),
        (
            Operation::Search {
                path: "",
                globs: vec!["*.md"],
                file_type: None,
                ignored: askgate_analysis::IgnoreFiles::Ripgrep,
            },
            "read . (1 below)",
        ),
        (Operation::Fetch(Some("https://Docs.test./a")), "reach docs.test"),
    ] {
        assert_eq!(actions(&project(), operation), [expected]);
    }
}

#[test]
fn what_is_below_a_folder_on_another_machine_is_unseen() {
    let found = actions(&Environment::remote("/work".as_ref()), Operation::Shell("grep -r x src"));
    assert_eq!(found[1], "read /work/src (and what is below, unseen)");
}

#[test]
fn a_call_may_write_unless_all_its_programs_are_known_to_only_read() {
    let may_write = |line| analyze(&[Operation::Shell(line)], &project(), &[]).may_write();
    let reading =
        "cd src && git status; git log -3 | head; find . -name '*.rs' | xargs grep x 2>/dev/null; git branch";
    assert!(!may_write(reading));
    for line in [
        "ls > x",
        "cargo test",
        "./cat x",
        "git branch -D x",
        "git stash",
        "sed -i s/a/b/ x",
        "$X",
        "env make",
    ] {
        assert!(may_write(line), "{line}");
    }
}
