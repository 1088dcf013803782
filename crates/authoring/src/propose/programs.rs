//! The kinds of command: a program with its subcommands, a script, a push to a branch.

use askgate_analysis::{
    Access, Action, Arg, ArgKind, Nested, Presence, Run, Step, is_utility, runs_any_code,
};
use askgate_common::glob;
use askgate_common::text::shortened;
use askgate_policy::{Kind, OneOrMore, Pin};

use super::files::{anchored, limit};
use super::others::methods;
use super::{Breadth, Held, allow};

/// Subcommands after which the words are data. Those whose object decides how much they matter, such as `deploy`,
/// `restart` or `delete`, are left out on purpose: after a word that is not here, the next is kept too.
const VERBS: &str = "add build cat check checkout cherry-pick clone close comment commit count cp create describe diff doctor \
    dump edit explain export fetch find fmt format generate get grep help history info init inspect install lint list log logs \
    ls merge new open ps pull query read rebase render report review search show stats status switch tag tail test top tree \
    uninstall update upgrade validate verify version view wait watch";
/// Subcommands that run what the next word names.
const RUNNERS: &str = "api call dlx exec invoke run run-script task x";
/// Subcommands and options that take code, in many a program.
const EVALUATORS: &str =
    "eval evaluate repl runner sh shell tinker -c -e -E --command --eval --exec --execute";
/// Options that make a push more than a push.
const FORCES: [&str; 4] = ["-f|--force", "--force-with-lease", "-d|--delete", "--mirror"];
/// `gcloud beta compute instances list`.
const DEEPEST: usize = 4;
const LONGEST_SHOWN: usize = 100;

impl Held<'_> {
    pub(super) fn program(&self, step: usize, run: &Run, breadth: Breadth) -> Option<Kind> {
        if !run.branches.is_empty() {
            return self.push(step, run, breadth);
        }
        let mut kind = match self.leading(step, breadth).and_then(|count| self.command(run, count)) {
            Some(command) => {
                let methods = methods(run.method.as_deref(), breadth);
                let words = match &methods {
                    Some(methods) => format!("run `{command}` for {} requests", methods.join(" and ")),
                    None => format!("run `{command}` with any arguments"),
                };
                allow(&command, words, |rule| {
                    (rule.command, rule.method) = (Some(OneOrMore::one(command.clone())), methods)
                })
            }
            None => self.exactly(step, run)?,
        };
        // In another folder the same words name other files.
        if kind.rule.exact
            && !self.objections.is_empty()
            && self.actions.operands(step).any(|file| !file.guessed)
        {
            limit(&mut kind.rule, self.actions.operands(step), &self.call.env)?;
        }
        if breadth != Breadth::Wide {
            kind.pins = Pin::all(self.actions, step, &self.call.env).unwrap_or_default();
        }
        Some(kind)
    }

    /// This command, and no other.
    pub(super) fn exactly(&self, step: usize, run: &Run) -> Option<Kind> {
        let known = run.args.iter().take_while(|arg| arg.word.text().is_some()).count();
        let (command, pins) = (self.command(run, known)?, Pin::all(self.actions, step, &self.call.env));
        // Code can also come from a pipe or a here-document, which are no part of the words.
        let is_told = known == run.args.len() && pins.is_some() && !self.takes_code(step);
        let command = if is_told {
            command
        } else {
            self.command(run, run.wraps_at.map_or(0, |own| known.min(own + 1)))?
        };
        let words =
            format!("run {}`{}`", if is_told { "just " } else { "" }, shortened(&command, LONGEST_SHOWN));
        let kind = allow(&command, words, |rule| {
            (rule.command, rule.exact) = (Some(OneOrMore::one(command.clone())), is_told)
        });
        let kind = Kind { pins: pins.unwrap_or_default(), ..kind };
        if is_told { Some(kind) } else { self.in_this_line(kind) }
    }

    fn push(&self, step: usize, run: &Run, breadth: Breadth) -> Option<Kind> {
        let branches: Option<Vec<&str>> = run.branches.iter().map(Option::as_deref).collect();
        let is_forced =
            FORCES.iter().flat_map(|flag| flag.split('|')).any(|flag| run.has(flag) != Presence::No);
        let pushing = |words: String| {
            allow("git push", words, |rule| {
                rule.command = Some(OneOrMore::one("git push".into()));
                rule.flags = OneOrMore::of(FORCES.map(|flag| format!("!{flag}")));
            })
        };
        let operands: Vec<&str> = operands(run).filter_map(|(_, arg)| arg.word.text()).collect();
        let mut kind = match &branches {
            _ if breadth == Breadth::Wide && !is_forced => {
                return Some(pushing("push to any branch, without force".into()));
            }
            Some(names) if breadth == Breadth::Usual && !is_forced => {
                pushing(format!("push to {}, without force", names.join(" and ")))
            }
            // After the next checkout, these words would push another branch.
            None if operands.len() < 3
                || operands.iter().any(|word| word.ends_with("HEAD") || *word == "@") =>
            {
                return None;
            }
            _ => self.exactly(step, run)?,
        };
        kind.rule.branch = branches.and_then(|names| OneOrMore::of(names.into_iter().map(glob::escape)));
        Some(kind)
    }

    /// How many arguments name the kind. `None` if it takes all of the command.
    fn leading(&self, step: usize, breadth: Breadth) -> Option<usize> {
        let run = self.actions.run(step).filter(|_| breadth != Breadth::Narrow)?;
        if let Some(own) = run.wraps_at {
            return Some(own + 1 + self.leading(self.wrapped(step)?, breadth)?);
        }
        let script = run.script.as_ref();
        if breadth == Breadth::Wide {
            let is_word = |arg: &&Arg| !looks_like_code(arg);
            return Some(match script.and_then(|script| script.named_at) {
                Some(at) => at + 1,
                None if self.takes_code(step) => run.args.iter().take_while(is_word).count(),
                None => subcommands(run).iter().rev().nth(1).map_or(0, |before_last| before_last + 1),
            });
        }
        let writes = self.actions.operands(step).any(|file| file.access == Access::Write && !file.guessed);
        let is_fixed = Pin::all(self.actions, step, &self.call.env).is_some();
        // Each word after `make docs` is one more thing that it does.
        if self.takes_code(step)
            || !is_fixed
            || run.unordered_from.is_some()
            || writes && is_utility(run.name())
        {
            return None;
        }
        match (script.map(|script| script.named_at), subcommands(run).last()) {
            (Some(Some(at)), _) => Some(at + 1),
            (_, Some(&last)) if is_among(RUNNERS, run.args[last].word.start()) => operands(run)
                .find(|(at, arg)| *at > last && arg.kind == ArgKind::Operand)
                .map(|(at, _)| at + 1),
            (_, Some(last)) => Some(last + 1),
            // `docker --help` says nothing of what else `docker` can do.
            (script, None) => {
                (script.is_some() || is_utility(run.name()) || operands(run).next().is_some()).then_some(0)
            }
        }
    }

    /// Whether it is given code, or a command for somewhere else, that is not in a file.
    fn takes_code(&self, step: usize) -> bool {
        let Some(run) = self.actions.run(step) else { return false };
        if run.wraps_at.is_some() {
            return self.wrapped(step).is_none_or(|inner| self.takes_code(inner));
        }
        let sends = |later: &Step| {
            later.nested == Some(Nested::Elsewhere(step))
                || later.parent == Some(step) && matches!(later.action, Action::Sql(_))
        };
        let evaluates = |pair: &[Arg]| {
            is_among(EVALUATORS, pair[0].word.start())
                && (pair[0].kind == ArgKind::Operand || looks_like_code(&pair[1]))
        };
        match run.script.as_ref().and_then(|script| script.named_at) {
            Some(_) => false,
            None if runs_any_code(run.name()) => true,
            None => {
                self.actions.steps.iter().any(sends)
                    || !is_utility(run.name()) && run.args.windows(2).any(evaluates)
            }
        }
    }

    fn wrapped(&self, step: usize) -> Option<usize> {
        (step..self.actions.steps.len()).find(|inner| {
            self.actions.steps[*inner].parent == Some(step) && self.actions.run(*inner).is_some()
        })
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

/// The places of the arguments that are likely subcommands. To take one too many only costs a prompt.
fn subcommands(run: &Run) -> Vec<usize> {
    let mut found: Vec<usize> = Vec::new();
    for (at, arg) in operands(run).take_while(|_| !is_utility(run.name())) {
        let text = arg.word.text().unwrap_or_default();
        let is_name = text.starts_with(|c: char| c.is_ascii_lowercase())
            && text.chars().all(|c| {
                c.is_ascii_lowercase() || "-_:".contains(c) || found.is_empty() && c.is_ascii_digit()
            });
        // `describe-instances` is a verb too.
        let is_last = is_name
            && (is_among(RUNNERS, text)
                || [text, text.split('-').next().unwrap_or(text)].iter().any(|verb| is_among(VERBS, verb)));
        if is_last || is_name && found.last().is_none_or(|before| before + 1 == at) {
            found.push(at);
        } else if arg.kind == ArgKind::Operand {
            break;
        }
        if is_last || found.len() == DEEPEST {
            break;
        }
    }
    found
}

fn operands(run: &Run) -> impl Iterator<Item = (usize, &Arg)> {
    run.args.iter().enumerate().filter(|(_, arg)| matches!(arg.kind, ArgKind::Operand | ArgKind::Doubtful))
}

fn looks_like_code(arg: &Arg) -> bool {
    arg.word.text().is_none_or(|text| text.contains([' ', '\n', '(', ';']))
}

fn is_among(list: &str, word: &str) -> bool {
    list.split_ascii_whitespace().any(|listed| listed == word)
}

fn quoted(word: &str) -> Option<String> {
    let is_plain = !word.is_empty() && !word.contains(|c: char| c.is_whitespace() || "'\"\\#*".contains(c));
    if is_plain { Some(word.to_owned()) } else { shlex::try_quote(word).ok().map(String::from) }
}
