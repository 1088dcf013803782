//! Rules' tests on programs: `command`, `exact` and `flags`.

use std::borrow::Cow;

use askgate_analysis::{Action, Actions, Arg, ArgKind, Folders, Presence, Run, Word};
use askgate_common::glob;

use crate::decide::{Match, MatchMode};
use crate::destination::{Destination, is_as_wanted};
use crate::paths::Pattern;
use crate::rule::{globs, is_among};
use crate::{OneOrMore, RuleSpec};

/// Stands for an unquoted `*` in a rule's words. No shell word can hold it.
pub const WILDCARD: char = '\0';
/// `gcloud beta compute instances delete`, with two options' values on the way.
const DEEPEST_SUBCOMMAND: usize = 6;

#[derive(Clone, Debug)]
pub(crate) struct Commands {
    /// Each is split into words only once its program has matched: a policy has hundreds.
    commands: Box<[String]>,
    exact: bool,
    flags: Box<[String]>,
    more: Option<Box<More>>,
}

/// The keys that few rules have. An empty list asks nothing.
#[derive(Clone, Debug)]
struct More {
    subcommands: Box<[String]>,
    destination: Destination,
    methods: Box<[String]>,
    inline: Option<bool>,
}

impl More {
    fn holds(&self, run: &Run, mode: MatchMode) -> Match {
        let has_verb = self.subcommands.is_empty() || self.has_subcommand(run);
        Match::all([
            has_verb.into(),
            self.destination.holds(run, mode),
            is_as_wanted(self.inline, run.inline),
            has_method(&self.methods, run.method.as_deref()),
        ])
    }

    fn has_subcommand(&self, run: &Run) -> bool {
        // After `help`, the verbs are only talked about.
        let is_spared = run.args.first().is_some_and(|first| {
            self.subcommands.iter().filter_map(|word| word.strip_prefix('!')).any(|word| first.word.is(word))
        });
        let is_verb = |word: &Word| {
            let text = word.start().to_lowercase();
            if text.contains('/') {
                // A URL or a path is a verb only to a pattern that is written as one.
                let mut places = self.subcommands.iter().filter(|pattern| pattern.contains('/'));
                let last = places.rfind(|pattern| glob::matches_text(pattern.trim_start_matches('!'), &text));
                return last.is_some_and(|pattern| !pattern.starts_with('!'));
            }
            word.text().is_some() && !text.contains([' ', '=']) && last_match(&self.subcommands, &text)
        };
        !is_spared && run.operands().take(DEEPEST_SUBCOMMAND).any(is_verb)
    }
}

/// Whether the last of the globs that matches is no exception.
pub(crate) fn last_match(patterns: &[String], name: &str) -> bool {
    let last = patterns.iter().rfind(|pattern| glob::matches(pattern.trim_start_matches('!'), name));
    last.is_some_and(|pattern| !pattern.starts_with('!'))
}

pub(crate) fn has_method(methods: &[String], method: Option<&str>) -> Match {
    is_among(methods, method, |method| methods.iter().any(|listed| listed.eq_ignore_ascii_case(method)))
}

impl Commands {
    pub fn new(spec: &mut RuleSpec) -> Result<Self, String> {
        let [commands, flags] = [&mut spec.command, &mut spec.flags]
            .map(|list| list.take().map(OneOrMore::into_vec).unwrap_or_default().into_boxed_slice());
        if let Some(bad) = commands.iter().find(|command| {
            command.trim_ascii().is_empty() || is_quoted(command) && words(command).is_empty()
        }) {
            return Err(format!("the command {bad:?} is empty or has an unclosed quote"));
        }
        if let Some(bad) =
            flags.iter().flat_map(|flag| spellings(flag)).find(|name| !is_option(name) || name.contains(' '))
        {
            return Err(format!("{bad:?} is no flag; write each as \"-f|--force\" or \"!--dry-run\""));
        }
        let more = More {
            subcommands: globs(&mut spec.subcommand)?,
            destination: Destination::new(spec)?,
            methods: globs(&mut spec.method)?,
            inline: spec.inline,
        };
        let has_more = more.inline.is_some()
            || !more.subcommands.is_empty()
            || !more.methods.is_empty()
            || more.destination != Destination::default();
        Ok(Self { commands, exact: spec.exact, flags, more: has_more.then(|| more.into()) })
    }

    /// For a table of askgate's own: a program, the words that may follow it with `|` between them, and flags.
    pub fn listed(program: &str, subcommands: &str, flags: &str) -> Self {
        Self {
            commands: subcommands.split('|').map(|words| format!("{program} {words}")).collect(),
            exact: false,
            flags: flags.split_whitespace().map(str::to_owned).collect(),
            more: None,
        }
    }

    /// The words of each command. A wildcard in one is [`WILDCARD`].
    pub fn words(&self) -> impl Iterator<Item = Vec<Cow<'_, str>>> {
        self.commands.iter().map(|command| words(command))
    }

    /// Whether any reading of `run` is one of the commands.
    pub fn catch(&self, run: &Run, folders: &Folders) -> Match {
        let by_name = |name| {
            Match::any(
                self.for_program(name, run, folders, MatchMode::Broad)
                    .map(|words| catch_words(&words, run, self.exact)),
            )
        };
        // A rule on `pip` likely means `pip3` too, and one on `python` may mean to spare `python3`.
        let caught =
            by_name(run.name()).max(Match::any(run.unversioned_names().map(by_name)).min(Match::Maybe));
        match caught.max((self.commands.is_empty() && run.is_generic).into()) {
            Match::No => Match::No,
            caught => caught.min(self.rest_holds(run, MatchMode::Broad)),
        }
    }

    /// Whether the program at `step` is surely one of the commands, or is named by one through its wrappers.
    pub fn cover(&self, actions: &Actions, step: usize, folders: &Folders) -> bool {
        let (mut at, mut words_before) = (Some(step), 0);
        while let Some(index) = at {
            let Action::Run(run) = &actions.steps[index].action else { return false };
            if index != step {
                let Some(own) = run.wraps_at else { return false };
                words_before += own + 1;
            }
            let reaches = |words: Vec<Cow<str>>| {
                cover_words(&words, &run.args, self.exact).is_some_and(|used| used >= words_before)
            };
            if self.for_program(run.name(), run, folders, MatchMode::Strict).any(reaches)
                && self.rest_holds(run, MatchMode::Strict) == Match::Yes
            {
                return true;
            }
            at = actions.steps[index].parent;
        }
        false
    }

    /// The words after the program, for each command that names the program of `run`.
    fn for_program<'c>(
        &'c self,
        name: &'c str,
        run: &'c Run,
        folders: &'c Folders,
        mode: MatchMode,
    ) -> impl Iterator<Item = Vec<Cow<'c, str>>> {
        let names_it = move |program: &str| match (program.contains('/'), mode) {
            (false, MatchMode::Broad) => {
                program.eq_ignore_ascii_case(name)
                    || program.contains(WILDCARD) && fits(program, &name.to_lowercase())
            }
            (false, MatchMode::Strict) => fits(program, run.name()) && run.is_system_program(),
            (true, _) => run.file.as_ref().map_or(
                mode == MatchMode::Broad && program.rsplit('/').next().is_some_and(|own| fits(own, name)),
                |file| {
                    Pattern::rooted(&glob::escape(program).replace(WILDCARD, "*"), mode)
                        .names(file, folders, mode)
                },
            ),
        };
        self.commands.iter().filter_map(move |command| {
            // Most commands are settled by their first two words, at less cost than splitting them.
            let mut start = command.split_ascii_whitespace().map_while(bare).fuse();
            if start.next().is_some_and(|program| !program.eq_ignore_ascii_case(name))
                || start.next().is_some_and(|word| starts_otherwise(run, word))
            {
                return None;
            }
            let mut words = words(command).into_iter();
            names_it(&words.next()?).then(|| words.collect())
        })
    }

    /// Whether all that the rule asks beyond the command's words holds.
    fn rest_holds(&self, run: &Run, mode: MatchMode) -> Match {
        let flags = Match::all(self.flags.iter().map(|flag| {
            let given = |mode| Match::any(spellings(flag).map(|spelling| given(run, spelling, mode)));
            if flag.starts_with('!') { given(mode.negated()).negated() } else { given(mode) }
        }));
        self.more.as_ref().map_or(flags, |more| flags.min(more.holds(run, mode)))
    }
}

/// The spellings in one of a rule's `flags`.
fn spellings(flag: &str) -> impl Iterator<Item = &str> {
    flag.strip_prefix('!').unwrap_or(flag).split(['|']).map(str::trim_ascii)
}

/// A word of a rule's `command`, if it stands for itself.
fn bare(word: &str) -> Option<&str> {
    let is_special = |byte| matches!(byte, b'\'' | b'"' | b'\\' | b'*' | b'/' | 0);
    (!word.bytes().any(is_special)).then_some(word)
}

fn is_quoted(command: &str) -> bool {
    command.bytes().any(|byte| matches!(byte, b'\'' | b'"' | b'\\'))
}

pub fn is_option(word: &str) -> bool {
    word.len() > 1 && word.starts_with('-') && word != "--"
}

/// The words of a rule's `command`; none if a quote is left open.
pub fn words(command: &str) -> Vec<Cow<'_, str>> {
    if !is_quoted(command) && !command.contains('*') {
        return command.split_ascii_whitespace().map(Cow::Borrowed).collect();
    }
    // A star is unquoted if the text before it is a whole line by itself.
    let is_wildcard = |at: usize| shlex::split(&command[..at]).is_some();
    let marked: String = command
        .char_indices()
        .map(|(at, c)| if c == '*' && is_wildcard(at) { WILDCARD } else { c })
        .collect();
    shlex::split(&marked).into_iter().flatten().map(Cow::Owned).collect()
}

/// Whether a word of a rule matches a word of a call.
fn fits(pattern: &str, text: &str) -> bool {
    match pattern.contains(WILDCARD) {
        true => glob::matches_text(&glob::escape(pattern).replace(WILDCARD, "*"), text),
        false => pattern == text,
    }
}

/// In an allow, a wildcard stands neither for an option nor for a way out of a folder.
fn is_inert(pattern: &str, text: &str) -> bool {
    (pattern.starts_with('-') || !text.starts_with('-')) && !text.split('/').any(|step| step == "..")
}

fn given(run: &Run, flag: &str, mode: MatchMode) -> Match {
    let has = |flag: &str| match flag.contains(['*', WILDCARD]) {
        true => run
            .flags
            .iter()
            .filter(|(name, _)| fits(&flag.replace('*', "\0"), name))
            .map(|(_, presence)| *presence)
            .fold(as_written(run, flag), Ord::max),
        false => as_written(run, flag),
    };
    // In `--dry-run --dry-run=false` and `--dry-run --no-dry`, the last one counts.
    let may_be_undone = |flag: &str| {
        let undoes = |start: &str| flag.strip_prefix("--").is_some_and(|name| name.starts_with(start));
        run.flags.iter().any(|(name, presence)| {
            name == flag && *presence == Presence::Maybe || name.strip_prefix("--no-").is_some_and(undoes)
        })
    };
    let single = |flag: &str| match (has(flag).max(with_value(run, flag)), mode) {
        (Presence::Yes, MatchMode::Strict) if may_be_undone(flag) => Match::Maybe,
        (Presence::Yes, _) | (Presence::Likely, MatchMode::Broad) => Match::Yes,
        (Presence::Maybe, _) | (Presence::Likely, MatchMode::Strict) => Match::Maybe,
        (Presence::No, _) => Match::No,
    };
    // A rule's `-rf` is also `-r` with `-f`.
    let bundle = flag
        .strip_prefix('-')
        .filter(|letters| letters.len() > 1 && letters.bytes().all(|c| c.is_ascii_alphabetic()));
    single(flag).max(
        bundle.map_or(Match::No, |letters| Match::all(letters.chars().map(|c| single(&format!("-{c}"))))),
    )
}

/// Like [`Run::has`], but `--replicas` by itself is not short for `--replicas=0`.
fn as_written(run: &Run, flag: &str) -> Presence {
    let is_whole =
        |name: &str| run.abbreviations.iter().all(|(start, _)| start == name || !name.starts_with(start));
    match flag.split_once('=') {
        Some((name, _)) if is_whole(name) && run.flags.iter().all(|(given, _)| given != flag) => {
            if run.open {
                Presence::Maybe
            } else {
                Presence::No
            }
        }
        _ => run.has(flag),
    }
}

/// A rule's `--output=yaml` is also `--output yaml`, and its `-o=yaml` is also `-o yaml` and `-oyaml`.
fn with_value(run: &Run, flag: &str) -> Presence {
    let Some((name, wanted)) = flag.split_once('=') else { return Presence::No };
    let wanted = &wanted.replace('*', "\0");
    let letter = name.strip_prefix('-').filter(|letter| letter.len() == 1);
    let is_wanted = |value: &Word| match value.text() {
        Some(text) if fits(wanted, text) => Presence::Yes,
        None if wanted.starts_with(value.start()) || wanted.contains(WILDCARD) => Presence::Maybe,
        _ => Presence::No,
    };
    let at = |(index, arg): (usize, &Arg)| {
        let start = arg.word.start();
        // Where the name ends in this word. A letter may stand anywhere in a bundle.
        let end = match letter {
            _ if !matches!(arg.kind, ArgKind::Option | ArgKind::UnknownOption) || !is_option(start) => None,
            Some(_) if start.starts_with("--") => None,
            Some(letter) => start.find(letter).map(|at| at + 1),
            None => start.starts_with(name).then_some(name.len()),
        };
        let Some(end) = end else { return Presence::No };
        match (&start[end..], run.args.get(index + 1)) {
            ("", Some(next)) if next.kind == ArgKind::Option => is_wanted(&next.word),
            ("", Some(next)) if next.kind == ArgKind::Doubtful => is_wanted(&next.word).min(Presence::Likely),
            (rest, _) if rest.starts_with('=') => is_wanted(&arg.word.after(end + 1)),
            (rest, _) if !rest.is_empty() && letter.is_some() => {
                // Only the first letter of a bundle is surely an option, and only a listed one surely has a value.
                let is_sure = end == 2 && arg.kind == ArgKind::Option;
                is_wanted(&arg.word.after(end)).min(if is_sure { Presence::Yes } else { Presence::Likely })
            }
            _ => Presence::No,
        }
    };
    run.args.iter().enumerate().map(at).max().unwrap_or(Presence::No).min(run.has(name))
}

/// How many of `args` the words account for, if they surely lead them. Only options that the program's row
/// knows may stand between.
fn cover_words(words: &[Cow<str>], args: &[Arg], exact: bool) -> Option<usize> {
    let mut used = 0;
    for (index, word) in words.iter().enumerate() {
        let follows_option = index > 0 && is_option(&words[index - 1]);
        // After an option comes its value, which must not be passed over for a later word.
        let is_value = |next: &Word| next.is(word) || word.contains(WILDCARD) || !is_option(next.start());
        let stays_in_place =
            is_option(word) || word == "--" || follows_option && is_value(&args.get(used)?.word);
        if !stays_in_place {
            used += args[used..]
                .iter()
                .take_while(|arg| arg.kind == ArgKind::Option && !arg.word.splits())
                .count();
        }
        args.get(used)?
            .word
            .text()
            .filter(|text| fits(word, text) && (!word.contains(WILDCARD) || is_inert(word, text)))?;
        used += 1;
    }
    (!exact || used == args.len()).then_some(used)
}

/// Whether the words may lead the arguments, with their options anywhere and in any spelling.
fn catch_words(words: &[Cow<str>], run: &Run, exact: bool) -> Match {
    if words.first().is_some_and(|word| starts_otherwise(run, word)) {
        return Match::No;
    }
    if cover_words(words, &run.args, exact).is_some() {
        return Match::Yes;
    }
    let mut expected: Vec<&str> = Vec::new();
    let mut options = Vec::new();
    for (index, word) in words.iter().enumerate() {
        let is_value = |pair: &[Arg]| {
            pair[0].word.is(&words[index - 1]) && pair[1].word.is(word) && pair[1].kind == ArgKind::Option
        };
        if is_option(word) && !run.args.iter().any(|arg| arg.kind == ArgKind::Operand && arg.word.is(word)) {
            options.push(given(run, word, MatchMode::Broad));
        } else if index == 0 || !run.args.windows(2).any(is_value) {
            expected.push(word);
        }
    }
    let is_operand =
        |arg: &&Arg| matches!(arg.kind, ArgKind::Operand | ArgKind::Doubtful) || arg.word.splits();
    let operands: Vec<&Arg> = run.args.iter().filter(is_operand).collect();
    let last_operand = run.args.iter().rposition(|arg| arg.kind == ArgKind::Operand).unwrap_or(0);
    let more_options = run.args[last_operand..].iter().filter(|arg| !is_operand(arg)).count() > options.len();
    if exact && more_options {
        return Match::No;
    }
    Match::all(options).min(lead(&expected, &operands, run, exact))
}

/// Whether another subcommand plainly stands where `word` would. That settles most of the rules on a program.
pub(crate) fn starts_otherwise(run: &Run, word: &str) -> bool {
    let is_other = |arg: &Arg| {
        arg.kind == ArgKind::Operand
            && matches!(arg.word, Word::Text(_))
            && word_is(&arg.word, word, run) == Match::No
    };
    !is_option(word) && run.unordered_from != Some(0) && run.args.first().is_some_and(is_other)
}

/// Whether `expected` leads `operands`.
fn lead(expected: &[&str], operands: &[&Arg], run: &Run, exact: bool) -> Match {
    // `reached[n]`: whether the operands so far can be the first `n` words.
    let mut reached = vec![Match::No; expected.len() + 1];
    reached[0] = Match::Yes;
    for arg in operands {
        // A program that should print a number can fail, and print nothing.
        let may_be_no_operand =
            arg.kind == ArgKind::Doubtful || arg.word.may_hide_option() || arg.word == Word::Number;
        for count in (0..reached.len()).rev() {
            let is_free = count == expected.len() || run.unordered_from.is_some_and(|first| count >= first);
            let stays =
                if is_free && !exact { Match::Yes } else { Match::from(may_be_no_operand).min(Match::Maybe) };
            let advances = match count.checked_sub(1) {
                None => Match::No,
                Some(_) if arg.word.splits() => {
                    Match::any(reached[..count].iter().copied()).min(Match::Maybe)
                }
                Some(before) => reached[before].min(word_is(&arg.word, expected[before], run)),
            };
            reached[count] = reached[count].min(stays).max(advances);
        }
    }
    reached[expected.len()]
}

fn word_is(word: &Word, expected: &str, run: &Run) -> Match {
    match word {
        Word::Text(text) => (run.means_the_same(text, expected) || fits(expected, text)).into(),
        Word::Number => {
            Match::from(expected.parse::<i64>().is_ok() || expected.contains(WILDCARD)).min(Match::Maybe)
        }
        Word::Listed(_) | Word::Dynamic { .. } => {
            let is_past_start =
                expected.split_once(WILDCARD).is_some_and(|(start, _)| word.start().starts_with(start));
            Match::from(is_past_start || expected.starts_with(word.start())).min(Match::Maybe)
        }
    }
}
