//! The kinds of command: a program with its subcommands, or a script.

use askgate_analysis::{ArgKind, Nested, Presence, Run, is_utility, runs_any_code};
use askgate_common::text::shortened;
use askgate_policy::{Kind, OneOrMore, Pin};

use super::code_hosts::writes_pull_request;
use super::files::{anchored, limit};
use super::others::methods;
use super::subcommands::{Sense, operands, subcommands};
use super::{Breadth, Held, allow};

/// With one of these a program only says what it would do, so the kind keeps it.
const REHEARSALS: [&str; 5] = ["--help", "--version", "--dry-run", "--dryrun", "--check"];
/// The options that aim a program at another machine or account.
const TARGETS: [(&[&str], &str); 6] = [
    (&["docker", "docker-compose", "podman", "nerdctl"], "-H|--host|--context"),
    (&["kubectl", "oc", "helm"], "--context|--kube-context|--cluster|--kubeconfig|--server"),
    (&["aws"], "--profile|--endpoint-url"),
    (&["gcloud"], "--project|--account|--configuration"),
    (&["az"], "--subscription"),
    (&["terraform", "tofu"], "-chdir"),
];
const LONGEST_SHOWN: usize = 100;

impl Held<'_> {
    pub(super) fn program(&self, step: usize, run: &Run, breadth: Breadth) -> Option<Kind> {
        if let Some(push) = &run.push {
            return self.push(step, run, push, breadth);
        }
        if writes_pull_request(run) {
            return self.pull_request(step, run, breadth);
        }
        let mut kind = self.with_any_arguments(step, run, breadth).or_else(|| self.exactly(step, run))?;
        // In another folder the same words name other files.
        if kind.rule.exact
            && !self.objections.is_empty()
            && self.actions.operands(step).any(|file| !file.guessed)
        {
            limit(&mut kind.rule, self.actions.operands(step), &self.call.env)?;
        }
        Some(kind)
    }

    fn with_any_arguments(&self, step: usize, run: &Run, breadth: Breadth) -> Option<Kind> {
        let (command, inner) = (self.command(run, self.leading(step, breadth)?)?, self.innermost(step)?);
        let methods = methods(run.method.as_deref(), breadth);
        let is_given = |flag: &&str| inner.has(flag) == Presence::Yes;
        let rehearsal = REHEARSALS.into_iter().find(is_given).filter(|_| breadth == Breadth::Usual);
        let targets =
            TARGETS.iter().find(|(programs, _)| programs.contains(&inner.name())).map(|(_, flags)| *flags);
        if breadth == Breadth::Usual
            && targets.is_some_and(|flags| flags.split('|').any(|flag| is_given(&flag)))
        {
            return None;
        }
        let words = match (&methods, rehearsal) {
            (Some(methods), _) => format!("run `{command}` for {} requests", methods.join(" and ")),
            (None, Some(flag)) => format!("run `{command}` with {flag} and any other arguments"),
            (None, None) => format!("run `{command}` with any arguments"),
        };
        let kind = allow(&command, words, |rule| {
            let elsewhere = targets.filter(|_| breadth == Breadth::Usual).map(|flags| format!("!{flags}"));
            rule.flags = OneOrMore::of(rehearsal.map(str::to_owned).into_iter().chain(elsewhere));
            (rule.command, rule.method) = (Some(OneOrMore::one(command.clone())), methods);
            rule.inline = (run.inline == Presence::No && !takes_only_data(inner)).then_some(false);
        });
        let pins = Pin::all(self.actions, step, &self.call.env).filter(|_| breadth == Breadth::Usual);
        Some(Kind { pins: pins.unwrap_or_default(), ..kind })
    }

    /// This command, and no other.
    pub(super) fn exactly(&self, step: usize, run: &Run) -> Option<Kind> {
        let known = run.args.iter().take_while(|arg| arg.word.text().is_some()).count();
        let (pins, inner) =
            (Pin::all(self.actions, step, &self.call.env), self.innermost(step).unwrap_or(run));
        // What comes from a pipe or a here-document is no part of the words.
        let input_matters = !takes_only_data(inner) || !self.objections.is_empty();
        let is_told = known == run.args.len() && pins.is_some() && !(run.has_input && input_matters);
        let command = self
            .command(run, if is_told { known } else { run.wraps_at.map_or(0, |own| known.min(own + 1)) })?;
        let words =
            format!("run {}`{}`", if is_told { "just " } else { "" }, shortened(&command, LONGEST_SHOWN));
        let kind = allow(&command, words, |rule| {
            (rule.command, rule.exact) = (Some(OneOrMore::one(command.clone())), is_told);
            rule.inline = (is_told && run.inline == Presence::No && !takes_only_data(inner)).then_some(false);
        });
        let kind = Kind { pins: pins.unwrap_or_default(), ..kind };
        if is_told { Some(kind) } else { self.in_this_line(kind) }
    }

    /// How many arguments name the kind. `None` if it takes all of the command.
    fn leading(&self, step: usize, breadth: Breadth) -> Option<usize> {
        let run = self.actions.run(step)?;
        match (run.wraps_at, breadth) {
            (_, Breadth::Narrow) => None,
            // `python3 -m report` runs a script.
            (Some(own), _) if run.script.is_some() && runs_any_code(run.name()) => {
                Pin::all(self.actions, step, &self.call.env)
                    .filter(|_| run.inline == Presence::No)
                    .map(|_| own + 1)
            }
            (Some(own), _) => Some(own + 1 + self.leading(self.wrapped(step)?, breadth)?),
            (None, Breadth::Usual) => self.usual(step, run),
            (None, Breadth::Wide) => Some(self.wide(step, run)),
        }
    }

    fn usual(&self, step: usize, run: &Run) -> Option<usize> {
        let pins = Pin::all(self.actions, step, &self.call.env)?;
        let has_code = run.inline == Presence::Yes || run.inline != Presence::No && !takes_only_data(run);
        let writes = self.actions.operands(step).any(|file| file.access.is_write() && !file.guessed);
        let harms = writes && is_utility(run.name()) || matches!(run.name(), "kill" | "killall" | "pkill");
        // Each word after `make docs` is one more thing that it does.
        if has_code || harms || run.unordered_from.is_some() {
            return None;
        }
        let first_operand = |from: usize| {
            operands(run).find(|(at, arg)| *at >= from && arg.kind == ArgKind::Operand).map(|(at, _)| at + 1)
        };
        let is_script = run.file.is_some() && !pins.iter().any(Pin::is_binary);
        match (run.script.as_ref().and_then(|script| script.named_at), subcommands(run).last()) {
            (Some(at), _) => Some(at + 1),
            (None, _) if is_script && !pins.is_empty() => Some(0),
            (None, Some((_, Sense::Act))) => None,
            (None, Some((at, Sense::Runner))) => first_operand(at + 1),
            (None, Some((at, Sense::Verb | Sense::Other))) => Some(at + 1),
            (None, None) if is_utility(run.name()) => Some(0),
            // A program that is given files and numbers has no subcommands. `docker -v` says nothing of that.
            (None, None) => {
                let is_data = |text: &str| text.contains(['/', '.', ':']) || text.parse::<i64>().is_ok();
                let has_data = operands(run).next().is_some_and(|(_, first)| is_data(first.word.start()));
                (has_data && run.is_generic && self.objections.is_empty()).then_some(0)
            }
        }
    }

    fn wide(&self, step: usize, run: &Run) -> usize {
        let mut elsewhere = (step..self.actions.steps.len())
            .filter(|later| self.actions.steps[*later].nested == Some(Nested::Elsewhere(step)));
        let remote = elsewhere.find_map(|later| self.actions.run(later));
        let remote_at =
            remote.and_then(|remote| run.args.iter().position(|arg| arg.word.is(&remote.program)));
        match run.script.as_ref().and_then(|script| script.named_at).or(remote_at) {
            Some(at) => at + 1,
            None if run.inline == Presence::Yes => {
                run.args.iter().take_while(|arg| !arg.looks_like_code()).count()
            }
            None => subcommands(run).iter().rev().nth(1).map_or(0, |(before_last, _)| before_last + 1),
        }
    }

    fn wrapped(&self, step: usize) -> Option<usize> {
        let is_child = |inner: &usize| {
            self.actions.steps[*inner].parent == Some(step) && self.actions.run(*inner).is_some()
        };
        self.actions.run(step)?.wraps_at.and((step..self.actions.steps.len()).find(is_child))
    }

    /// The program that does the work, behind any wrappers.
    fn innermost(&self, step: usize) -> Option<&Run> {
        self.actions.run(std::iter::successors(Some(step), |outer| self.wrapped(*outer)).last()?)
    }

    /// The program and its first arguments, as a rule writes them.
    fn command(&self, run: &Run, count: usize) -> Option<String> {
        let program = run
            .file
            .as_ref()
            .map_or_else(|| run.program.clone(), |file| anchored(&file.real, &self.call.env));
        let words = [Some(program.as_str())]
            .into_iter()
            .chain(run.args.get(..count)?.iter().map(|arg| arg.word.text()));
        Some(words.map(|word| quoted(word?)).collect::<Option<Vec<_>>>()?.join(" "))
    }
}

/// Whether a long argument or an input is surely no code: `git commit -m TEXT`, `gh pr create`, `tee`, `make docs`.
fn takes_only_data(run: &Run) -> bool {
    let is_verb = run.script.is_none() && matches!(subcommands(run).last(), Some((_, Sense::Verb)));
    is_verb || is_utility(run.name()) || run.unordered_from.is_some()
}

fn quoted(word: &str) -> Option<String> {
    let is_plain = !word.is_empty() && !word.contains(|c: char| c.is_whitespace() || "'\"\\#*".contains(c));
    if is_plain { Some(word.to_owned()) } else { shlex::try_quote(word).ok().map(String::from) }
}
