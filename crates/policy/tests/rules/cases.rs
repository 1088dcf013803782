//! The one-line cases in `tests/cases/`.

use askgate_analysis::Memory;

use crate::{policy, shell};

const FILES: &str = ".env, .env.example, README.md, run.sh, src/main.rs, src/lib.rs, app/index.js, app/.env, vault/key, \
    out/a, out/b, .venv/bin/activate, .claude/settings.json, ../.ssh/key, ../elsewhere/file, docs/a b.md, /etc/group, \
    ../askgate/policy.json, notes.txt -> .env, docs/shortcut -> ../.env, out/link -> ../.env, away -> ../elsewhere, \
    loose -> ../elsewhere/not-yet";

fn check(cases: &str) {
    let layers = policy(serde_json::from_str(include_str!("../cases/policy.json")).unwrap());
    let mut env = Memory::project(FILES.split(", "));
    env.variables =
        askgate_analysis::Variables::new(|name| (name == "ASKGATE_HOME").then(|| "/home/me/askgate".into()));
    let cases = cases.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    let wrong: Vec<String> = cases
        .filter_map(|case| {
            let (expected, line) = case.split_once(' ').unwrap();
            let effect = shell(&layers, &env, &line.trim_start().replace('⏎', "\n"));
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
