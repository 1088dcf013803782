//! Runs generated lines in real bash, and holds the analysis against what ran.

use std::collections::BTreeSet;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::TestRunner;

use crate::support::{Running, Sandbox};

/// Ways to run a stub program. Each `@` becomes the name of another one.
const LEAVES: &[&str] = &[
    "@",
    "@ a b",
    "! @",
    "'@' \"x y\"",
    "\\@",
    "V=1 @",
    "p=@; $p",
    "p=@; \"${p}\" x",
    "{@,x}",
    "$'@'",
    "command @",
    "env V=1 @",
    "nice -n 1 @",
    "echo x | xargs @",
    "find . -maxdepth 0 -exec @ {} \\;",
    "echo '@' # @",
    "echo \"\\$(@)\"",
    "for p in @ @; do $p; done",
    "p=@; false && p=@; $p",
    "p=@; (p=@); $p",
    "p=@; true | p=@; $p",
    "p=@x; ${p%x}",
    "p=@; for i in 1 2; do $p; p=@; done",
    "cat <<'E'\n$(@)\nE\n:",
    "cat <<E\n'$(@)' `@`\nE\n:",
    "cat <<E | @\n)\"\nE\n:",
    "x='a[$(@)]'; : $((x))",
    "$(echo @)",
    "echo @ | sh",
    "cat <<E \"$(@)\"\nE\n:",
    "g() { \"$1\"; }; g @",
];

/// Ways to put two lines, `%1` and `%2`, in one. `%Q` is the first as a quoted word, `%B` as between backquotes.
const FRAMES: &[&str] = &[
    "%1; %2",
    "%1\n%2",
    "{ %1\n} && { %2\n}",
    "{ %1\n} || { %2\n}",
    "{ %1\n} | { %2\n}",
    "( %1\n); %2",
    "{ %1\n} & wait; %2",
    "if %1\nthen %2\nfi",
    "if false; then :; elif %1\nthen :; else %2\nfi",
    "while %1\ndo %2\nbreak; done",
    "for n in 1; do %1\ndone; %2",
    "case x in y) :;; x) %1\n;& z) %2\n;; esac",
    "echo $( %1\n) \"a $( %2\n) b\"",
    "v=$( %1\n); %2",
    "echo ${unset:-$( %1\n)}; %2",
    "cat <( %1\n); %2",
    ": $(( 0 * 1$( { %1\n} >/dev/null) )); %2",
    "[[ -n $( %1\n) ]]; %2",
    "cat <<< \"$( %1\n)\"; %2",
    "bash -c %Q; %2",
    "eval %Q; %2",
    "echo `%B\n`; %2",
    "(trap %Q EXIT); %2",
    "(f() { %1\n}; f); %2",
];

fn lines() -> impl Strategy<Value = String> {
    select(LEAVES).prop_map(str::to_owned).prop_recursive(3, 8, 2, |inner| {
        (select(FRAMES), inner.clone(), inner).prop_map(|(frame, first, second)| {
            let quoted = format!("'{}'", first.replace('\'', r"'\''"));
            let backquoted = first.replace('\\', r"\\").replace('`', r"\`").replace('$', r"\$");
            let fill = |(index, piece): (usize, &str)| match piece.split_at(index.min(1)) {
                ("1", rest) => format!("{first}{rest}"),
                ("2", rest) => format!("{second}{rest}"),
                ("Q", rest) => format!("{quoted}{rest}"),
                ("B", rest) => format!("{backquoted}{rest}"),
                _ => piece.to_owned(),
            };
            frame.split('%').enumerate().map(fill).collect()
        })
    })
}

#[test]
fn every_program_that_bash_runs_is_among_the_actions_or_one_is_unknown() {
    let sandbox = Sandbox::new();
    let log = sandbox.root.join("ran");
    for number in 0..64 {
        let script = format!("#!/bin/sh\necho stub{number} >> \"$RAN\"\nexit {}\n", number % 3 / 2);
        let stub = sandbox.write(sandbox.root.join(format!("stubs/stub{number}")), script);
        fs::set_permissions(stub, Permissions::from_mode(0o755)).unwrap();
    }
    let (followed, total) = (std::cell::Cell::new(0), std::cell::Cell::new(0));

    let outcome = TestRunner::new(crate::seeded(200)).run(&lines(), |template| {
        let mut pieces = template.split('@');
        let start = pieces.next().unwrap().to_owned();
        let line = pieces.enumerate().fold(start, |line, (number, rest)| format!("{line}stub{number}{rest}"));
        fs::write(&log, "").unwrap();
        let mut bash = sandbox.program("bash");
        bash.env("PATH", format!("{}/stubs:/usr/bin:/bin", sandbox.root.display())).env("RAN", &log);
        Running::start(bash.args(["-c", &line]), "").finish();
        let ran = fs::read_to_string(&log).unwrap();

        let judged = sandbox.run(&["explain", "--json", "--", &line]).ok().json();
        let actions: Vec<&str> = judged["actions"]
            .as_array()
            .unwrap()
            .iter()
            .map(|found| found["action"].as_str().unwrap())
            .collect();
        total.set(total.get() + 1);
        if !actions.iter().any(|action| action.starts_with("unknown")) {
            followed.set(followed.get() + usize::from(!ran.is_empty()));
            let seen: BTreeSet<&str> =
                actions.iter().filter_map(|action| action.strip_prefix("run ")?.split(' ').next()).collect();
            prop_assert!(
                ran.lines().all(|program| seen.contains(program)),
                "{line}\nran {ran:?}, saw {seen:?}"
            );
        }
        Ok(())
    });
    outcome.unwrap();
    // Calling everything unknown would pass the check above.
    assert!(
        followed.get() * 2 > total.get(),
        "only {followed:?} of {total:?} lines ran something and were followed"
    );
}
