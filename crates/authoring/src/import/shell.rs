//! `Bash(…)` and `PowerShell(…)`. The client matches a command's text, and a policy its words.

use askgate_analysis::{Action, FileUse, Step};
use askgate_hosts::tools;
use askgate_policy::{OneOrMore, RuleSpec, ToolKind};

use super::{List, Reader, stars_only};
use crate::clause::actions_of;
use crate::native::Treatment;

/// Stands for whatever follows a prefix.
const ARGUMENT: &str = "argument";

impl Reader<'_> {
    pub(super) fn shell(&mut self, written: &str) {
        let tidy = written.trim();
        if (tidy != written || tidy.ends_with(" :*"))
            && !self.may_guess("its stray spaces keep the client from matching it")
        {
            return;
        }
        let prefix = tidy.strip_suffix(":*").or(tidy.strip_suffix(" *")).map(str::trim_end);
        let text = prefix.unwrap_or(tidy);
        let exact = prefix.is_none();
        if text.is_empty() || text == "*" {
            return if self.may_guess("it names no command") {
                self.whole("Bash")
            };
        }
        // `git commit*` holds `git commit` and all its arguments, and more.
        let stem = text.strip_suffix('*').filter(|stem| is_words(stem));

        if self.allows() {
            match stem {
                _ if is_words(text) => self.allow_words(text, exact),
                Some(stem) if exact => {
                    self.note(
                        Treatment::Narrowed,
                        "a policy matches whole words, so the last one must end at the *",
                    );
                    self.allow_words(stem, false);
                }
                _ if exact && !text.contains('*') => {
                    self.add(self.rule("lines", &["Bash"]), List::Field("command".into()), text);
                }
                _ => self.note(
                    Treatment::LeftOut,
                    "a policy allows by leading words, and these have a wildcard or shell syntax",
                ),
            }
            return;
        }
        if let Some(words) = stem.or(Some(text).filter(|text| is_words(text))) {
            self.add_words(words, exact && stem.is_none(), None);
        }
        if !is_words(text) || is_ever_syntax(text, exact) {
            self.note(
                Treatment::Widened,
                "no words can say it, so its text is looked for at the start of any command in a line",
            );
            self.add_text(&tools::names(ToolKind::Shell), text, exact);
        }
    }

    pub(super) fn powershell(&mut self, written: &str) {
        if self.may_guess("askgate does not read PowerShell, nor know its aliases") {
            let prefix = written.strip_suffix(":*").or(written.strip_suffix(" *"));
            self.add_text(&["PowerShell"], prefix.unwrap_or(written).trim(), prefix.is_none());
        }
    }

    fn allow_words(&mut self, text: &str, exact: bool) {
        let line = if exact { text.to_owned() } else { format!("{text} {ARGUMENT} {ARGUMENT}") };
        let steps = actions_of(&line, &[]).steps;
        let has = |is_it: fn(&Action) -> bool| steps.iter().any(|step| is_it(&step.action));
        if has(|action| matches!(action, Action::Host(..))) {
            self.note(Treatment::Narrowed, "each host that it reaches needs an allow of its own");
        }
        if has(|action| matches!(action, Action::Run(run) if run.program == ARGUMENT)) {
            self.note(Treatment::Narrowed, "each program that it runs needs an allow of its own");
        }
        // The client lets such a program loose on the files of the project, and asks about others.
        let has_files = has(|action| matches!(action, Action::File(FileUse { guessed: false, .. })));
        self.add_words(text, exact, has_files.then(|| OneOrMore::one("./**".to_owned())));
    }

    fn add_words(&mut self, text: &str, exact: bool, path: Option<OneOrMore>) {
        let about = format!(
            "{}commands{}",
            if exact { "exact-" } else { "" },
            if path.is_some() { "-in-project" } else { "" }
        );
        self.add(RuleSpec { exact, path, ..self.rule(&about, &[]) }, List::Command, text);
    }

    fn add_text(&mut self, tools: &[&str], text: &str, exact: bool) {
        const BREAKS: &str = ";&|()`\n";
        let before = if text.starts_with('*') { String::new() } else { format!("{{,*[ \t{BREAKS}]}}") };
        let after = match exact {
            _ if text.ends_with('*') => String::new(),
            true => format!("{{,[<>{BREAKS}]*, [<>{BREAKS}]*, 2>*}}"),
            false => format!("{{,[ \t<>{BREAKS}]*}}"),
        };
        self.add_glob(self.rule("text", tools), "command", &format!("{before}{}{after}", stars_only(text)));
    }
}

/// Whether the shell takes `text` for one command and leaves its words as they are.
fn is_words(text: &str) -> bool {
    let is_kept = |word: &String| !word.starts_with(['~', '#']);
    !text.contains(|c: char| "*?{};&|<>()$`\n".contains(c))
        && (!text.contains('[') || text == "[")
        && shlex::split(text).is_some_and(|words| {
            words.iter().all(is_kept) && words.first().is_some_and(|program| !program.contains('='))
        })
}

/// Whether a command that starts so can be no action at all, as `bash -c 'ls'` and `eval ls` are.
fn is_ever_syntax(text: &str, exact: bool) -> bool {
    let program = shlex::split(text).and_then(|words| words.into_iter().next()).unwrap_or_default();
    let runs_it = |step: &Step| matches!(&step.action, Action::Run(run) if run.program == program);
    let endings: &[&str] = if exact { &[""] } else { &[" ls", " -c ls"] };
    endings.iter().any(|ending| !actions_of(&format!("{text}{ending}"), &[]).steps.iter().any(runs_it))
}
