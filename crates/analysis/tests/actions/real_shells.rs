//! Runs generated lines in real bash, zsh and dash, and compares what they ran, read and wrote with the analysis.

use std::cell::Cell;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::rc::Rc;

use askgate_analysis::{Access, Action, Actions, Below, Disk, Environment, Operation, Variables, analyze};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed, TestRunner};

/// Each holds its own path, so what `cat` prints tells which it opened. They are also in `sub`.
const FILES: &[&str] =
    &["a", "b", "ab", "1", "2", ".h", "a.x", "a b", "b c", "'b'", "a?", "\\b", "n!", "d/a", "d/e/b"];

/// Ways to change the shell, most of them `$x` or the folder.
#[rustfmt::skip]
const CHANGES: &[&str] = &[
    "x=a", "x=b", "x=ab", "x=", "x='a b'", "x='a*'", "x=d/a", "x=a.x", "x=1", "x=08", "y=b", "x=$y", "x+=b", "x=(a b)", "x[1]=b",
    "unset x", "export x=b", "declare x=b", "declare -p x=b", "typeset -p x", "local x=b", "readonly x", "export -p x=b",
    "x=b true", "x=b :", ": ${x:=b}", ": ${x=b}", ": ${y:-${x:=b}}", ": $((x=2))", ": ${HOME:-$((x=2))}", "((x=2))", "let x=2",
    "((x=1/0))", "((0 && (x=2)))", ": $((1/0))", ": $((x+1))", ": $((1+))", ": ${x:5:-9}", ": ${nothing?}", ": none*", "true <none",
    "read x <<<b", "read -t x <<<b", "printf -v x b", "print -v x b", "for x in b; do :; done", "for x in; do :; done",
    "set -- b", "set -- a b; shift", "argv=b", "set -e", "cd sub", "cd d", "cd ..", "cd none", "cd - >/dev/null", "command cd sub",
    "builtin cd sub", "chdir sub", "pushd sub", "pushd", "popd", "cd sub | :", ": | cd sub", ": | x=b", "x=b &", "false", "true",
    "g() { x=b; }", "g() { local x=b; : $((1/0)); }", "g() { return; x=b; }", "g() { cat $1; }", "g a", "g", "break",
    "trap 'cat a' EXIT", "trap g EXIT", "eval x=b", "eval ': none*; x=b'", "exec 3<a", "echo b >made", "mv a moved", "cp -r d e",
    "cd sub &>/dev/null", "x=b && : &>/dev/null", "{cd,sub}", "time cd sub",
];

/// Ways to open files.
#[rustfmt::skip]
const USES: &[&str] = &[
    "cat $x", "cat \"$x\"", "cat a", "cat <$x", "cat ${x%b}", "cat ${x:-b}", "cat ${x}b", "cat $1", "cat \"$@\"", "cat $PWD/a", "cat $OLDPWD/a",
    "cat ${x:=b}$(cat $x >&2)", "cat {a,b}", "cat {1..2}", "cat {1..$x}", "cat ?", "cat a*", "cat .?", "cat **/b", "cat [!a]", "cat n[\\!a]",
    "cat [\\^b]", "cat [a\\-c]", "cat []a]", "cat [\"a\"b]", "cat \"$x\"*", "cat m*", "cat e/*", "cat $=x", "cat $~x", "cat $^x", "cat $x[1]",
    "cat $x[1,1]", "cat $x:r", "cat $x:t", "cat $#x", "cat <1-2> made", "cat <a <b", "cat ${x[@]}", "cat \"${x[@]}\"", "cat ${x[0]}", "cat ${x[1]}",
    "cat $((x))", "{cat b}", "echo >$x", "echo >made", "echo >! made", "echo >>! made", "echo >| made", "echo &>made", "echo >made >a*",
    "find . -name '?b?' | xargs cat", "find . -name 'b c' | xargs cat", "find . -name '?b' | xargs -I{} cat {}", "cat $(find . -name 'a[?]')",
    "find d -type f -print0 | xargs -0 cat", "find d -type f -exec cat {} +", "find . -name '?b' | while read f; do cat \"$f\"; done",
];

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
    "true &>/dev/null @",
    "[[ a || @ ]]",
    "((@))",
    "echo $'\\'; @ #'",
];

/// Ways to put two lines, `%1` and `%2`, in one. `%Q` is the first as a quoted word, `%B` as between backquotes.
const FRAMES: &[&str] = &[
    "%1; %2",
    "%1\n%2",
    "{ %1; %2\n}",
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

fn lines(leaves: impl Strategy<Value = String> + 'static) -> impl Strategy<Value = String> {
    leaves.prop_recursive(3, 8, 2, |inner| {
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

/// Most lines are a few changes and a use, since a frame often hides what a change has done.
fn any_line() -> impl Strategy<Value = String> {
    let pick = |list: &'static [&str]| select(list).prop_map(str::to_owned);
    let step = (pick(CHANGES), select(&["; ", "; ", "\n", " && ", " || "][..]));
    let steps = proptest::collection::vec(step, 1..4).prop_map(|steps| {
        steps.iter().map(|(change, next)| format!("{{ {change}\n}}{next}")).collect::<String>()
    });
    let cut_short =
        (steps.clone(), pick(CHANGES)).prop_map(|(steps, last)| format!("{{ {steps}{last}\n}}\n"));
    let start = select(&["x=a\n", "x=ab\n", "x=; y=a\n"][..]);
    prop_oneof![
        2 => lines(pick(LEAVES)),
        5 => (start.clone(), prop_oneof![steps, cut_short], pick(USES)).prop_map(|(start, steps, last)| format!("{start}{steps}{last}")),
        3 => (start, lines(prop_oneof![pick(CHANGES), pick(USES)]), pick(USES)).prop_map(|(start, line, last)| format!("{start}{line}\n{last}")),
    ]
}

/// A folder with stub programs, a log, and a project that is laid out anew when a line has changed it.
struct Bench {
    _folder: tempfile::TempDir,
    root: PathBuf,
    project: PathBuf,
}

impl Bench {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        fs::create_dir(root.join("bin")).unwrap();
        let stubs = (0..64).map(|number| {
            (format!("stub{number}"), format!("echo ran stub{number} >> \"$LOG\"; exit {}", number % 3 / 2))
        });
        for (name, body) in stubs.chain([("cat".into(), "/bin/cat \"$@\" >> \"$LOG\"".into())]) {
            fs::write(root.join("bin").join(&name), format!("#!/bin/sh\n{body}\n")).unwrap();
            fs::set_permissions(root.join("bin").join(name), Permissions::from_mode(0o755)).unwrap();
        }
        // Deep enough that no `cd ..` leaves the folder.
        let bench = Self { _folder: folder, project: root.join("home/1/2/3/4/5/6/7/8/9/project"), root };
        bench.lay_out();
        bench
    }

    fn lay_out(&self) {
        let _ = fs::remove_dir_all(self.root.join("home"));
        for file in
            FILES.iter().flat_map(|name| [self.project.join(name), self.project.join("sub").join(name)])
        {
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(&file, format!("{}\n", file.display())).unwrap();
        }
    }

    /// The log's lines, and the files that the line wrote. Clients run a line through `eval`.
    fn run(&self, shell: &str, line: &str) -> (String, Vec<PathBuf>) {
        let log = self.root.join("log");
        fs::write(&log, "").unwrap();
        let mut command = Command::new(shell);
        command
            .args(["-c", "eval \"$LINE\"; wait"])
            .current_dir(&self.project)
            .env_clear()
            .env("LINE", line)
            .env("LOG", &log);
        command
            .env("HOME", self.root.join("home"))
            .env("PATH", format!("{}/bin:/usr/bin:/bin", self.root.display()));
        command.stdin(Stdio::null()).output().unwrap();
        let written = changed(&self.root.join("home"));
        if !written.is_empty() {
            self.lay_out();
        }
        (fs::read_to_string(log).unwrap(), written)
    }
}

fn changed(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let is_changed = |file: &PathBuf| fs::read_to_string(file).unwrap() != format!("{}\n", file.display());
    paths
        .flat_map(
            |path| if path.is_dir() { changed(&path) } else { Vec::from_iter(Some(path).filter(is_changed)) },
        )
        .collect()
}

/// Whether a rule about this use of the file would match the call, or might.
fn accounts_for(actions: &Actions, access: Access, real: &Path) -> bool {
    actions.steps.iter().any(|step| match &step.action {
        Action::File(file) if file.access.broad() == access => {
            let below = if let Below::Files(files) = &file.below { &files[..] } else { &[] };
            file.path.is_none() || file.path.iter().chain(below).any(|path| Path::new(&path.real) == real)
        }
        _ => false,
    })
}

fn compare_with(shell: &str, name_shell: fn(&mut Environment)) {
    // The same cases on every run, unless `PROPTEST_RNG_SEED` and `PROPTEST_CASES` ask for others.
    let mut config = Config { failure_persistence: None, max_shrink_iters: 200, ..Config::default() };
    config.cases = std::env::var("PROPTEST_CASES").map_or(400, |_| config.cases);
    if config.rng_seed == RngSeed::Random {
        config.rng_seed = RngSeed::Fixed(1);
    }
    let (bench, followed, total) = (Bench::new(), Cell::new(0), config.cases);
    let (project, home) = (&bench.project, &bench.root.join("home"));
    let mut env = Environment::new(Rc::new(Disk), |_| None, project, project, home, home);
    name_shell(&mut env);
    let outcome = TestRunner::new(config).run(&any_line(), |template| {
        let mut number = 0..;
        let line: String = template
            .replace("[@]", "\0")
            .replace("$@", "\x01")
            .chars()
            .map(|c| match c {
                '@' => format!("stub{}", number.next().unwrap()),
                '\0' => "[@]".into(),
                '\x01' => "$@".into(),
                c => c.into(),
            })
            .collect();
        let actions = analyze(&[Operation::Shell(&line)], &env, &[]);
        if actions.steps.iter().any(|step| matches!(step.action, Action::Unknown(_))) {
            return Ok(());
        }
        let (log, written) = bench.run(shell, &line);
        followed.set(followed.get() + u32::from(!log.is_empty() || !written.is_empty()));
        let runs = |name: &str| {
            actions.steps.iter().any(|step| matches!(&step.action, Action::Run(run) if run.program == name))
        };
        for entry in log.lines() {
            let is_read = !entry.starts_with('/') || accounts_for(&actions, Access::Read, entry.as_ref());
            prop_assert!(
                entry.strip_prefix("ran ").map_or(is_read, runs),
                "{shell} used {entry} for:\n{line}\n"
            );
        }
        for file in written {
            prop_assert!(
                accounts_for(&actions, Access::Write, &file),
                "{shell} wrote {file:?} for:\n{line}\n"
            );
        }
        Ok(())
    });
    outcome.unwrap();
    // Calling everything unknown would pass the checks above.
    // Fewer lines are clear to three shells than to one.
    let one_in = if env.may_be_any_shell { 5 } else { 3 };
    assert!(
        followed.get() * one_in > total,
        "only {followed:?} of {total} lines did something and were followed"
    );
}

#[test]
fn all_that_bash_does_is_among_the_actions_or_one_is_unknown() {
    compare_with("bash", |env| {
        env.variables = Variables::new(|name| (name == "SHELL").then(|| "/bin/bash".into()))
    });
}

#[test]
#[ignore = "needs zsh"]
fn all_that_zsh_does_is_among_the_actions_or_one_is_unknown() {
    compare_with("zsh", |env| {
        env.variables = Variables::new(|name| (name == "SHELL").then(|| "/bin/zsh".into()))
    });
}

#[test]
#[ignore = "needs dash"]
fn all_that_dash_does_is_among_the_actions_or_one_is_unknown() {
    compare_with("dash", |env| env.may_be_any_shell = true);
}
