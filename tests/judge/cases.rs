//! The one-line cases in `tests/cases/`.

use std::os::unix::fs::symlink;

use crate::support::Sandbox;

pub fn world() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(sandbox.policy(), include_str!("../cases/policy.json"));
    let files = ".env .env.example README.md run.sh src/main.rs src/lib.rs app/index.js app/.env vault/key out/a out/b \
        .venv/bin/activate .claude/settings.json ../.ssh/key ../elsewhere/file";
    for file in files.split(' ').chain(["docs/a b.md"]) {
        sandbox.write(file, "x\n");
    }
    let links = [
        ("notes.txt", ".env"),
        ("docs/shortcut", "../.env"),
        ("out/link", "../.env"),
        ("away", "../elsewhere"),
        ("loose", "../elsewhere/not-yet"),
    ];
    for (link, target) in links {
        symlink(target, sandbox.project.join(link)).unwrap();
    }
    sandbox
}

fn check(cases: &str) {
    let sandbox = world();
    let cases = cases.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    let wrong: Vec<String> = cases
        .filter_map(|case| {
            let (expected, line) = case.split_once(' ').unwrap();
            let effect = sandbox.effect_of(&line.trim_start().replace('⏎', "\n"));
            (effect != expected).then(|| format!("{effect}, not {case}"))
        })
        .collect();
    assert!(wrong.is_empty(), "\n{}", wrong.join("\n"));
}

#[test]
fn shell_syntax() {
    check(include_str!("../cases/shell.txt"));
}

#[test]
fn programs() {
    check(include_str!("../cases/programs.txt"));
}
