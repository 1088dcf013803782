//! Sorts a program's arguments into options, their values and operands, going by its row.

use super::row::{GENERIC, Role, Row, Style};
use super::table;
use crate::{Arg, ArgKind, Presence, Word};

pub(super) struct Parsed {
    /// The row of the innermost subcommand.
    pub row: &'static Row,
    /// The rows whose options apply.
    scope: Vec<&'static Row>,
    pub args: Vec<Arg>,
    pub flags: Vec<(String, Presence)>,
    pub abbreviations: Vec<(String, Presence)>,
    pub values: Vec<Value>,
    pub operands: Vec<Word>,
    /// What a wrapper runs.
    pub command: Option<Vec<Word>>,
    /// A word that only the run will tell may be an option.
    pub open: bool,
    /// An option that the row does not list may have taken the next word.
    pub is_doubtful: bool,
    has_ended_options: bool,
}

/// One occurrence of an option.
#[derive(Clone)]
pub(super) struct Value {
    pub role: Role,
    /// As the row has them, with `|` between.
    pub spellings: &'static str,
    pub word: Option<Word>,
}

impl Value {
    pub fn is(&self, name: &str) -> bool {
        self.spellings.split('|').any(|spelling| spelling == name)
    }
}

type Words<'w> = std::slice::Iter<'w, Word>;

impl Parsed {
    pub fn new(row: &'static Row, words: &[Word]) -> Self {
        let (args, flags, abbreviations, values, operands) = Default::default();
        let mut parsed = Self {
            row,
            scope: vec![row],
            args,
            flags,
            abbreviations,
            values,
            operands,
            command: None,
            open: false,
            is_doubtful: false,
            has_ended_options: false,
        };
        let mut words = words.iter();
        while let Some(word) = words.next() {
            let start = word.start();
            if parsed.has_ended_options {
                parsed.operand(word, &mut words);
            } else if word.is("--") {
                parsed.has_ended_options = true;
                parsed.args.push(Arg { word: word.clone(), kind: ArgKind::Option });
            } else if start.len() > 1
                && start.starts_with('-')
                && (word.text().is_some() || start.contains('=') && !word.splits())
            {
                parsed.option(word, &mut words);
            } else {
                parsed.open |= word.may_hide_option()
                    && match parsed.next_role() {
                        Role::Command => false,
                        Role::Revision => !word.is_commit(),
                        _ => true,
                    };
                parsed.operand(word, &mut words);
            }
        }
        parsed
    }

    /// Whether any of the options, given with `|` between them, is there.
    pub fn has(&self, names: &str) -> bool {
        self.flags.iter().any(|(given, _)| names.split('|').any(|name| name == given))
    }

    /// Whether no option but these is there.
    pub fn only_has(&self, names: &[&str]) -> bool {
        self.args.iter().all(|arg| arg.kind != ArgKind::UnknownOption)
            && self.values.iter().all(|value| names.iter().any(|name| value.is(name)))
    }

    pub fn values_of(&self, name: &'static str) -> impl Iterator<Item = &Word> {
        self.values.iter().filter(move |value| value.is(name)).filter_map(|value| value.word.as_ref())
    }

    /// Whether an option gives source code, as `python -c` does.
    pub fn has_code(&self) -> bool {
        self.values.iter().any(|value| value.role == Role::Code)
    }

    pub fn has_potent_options(&self) -> bool {
        self.scope.iter().flat_map(|row| row.options).any(|(role, _)| role.is_potent())
    }

    /// The role of each operand, and then of any that might follow.
    pub fn roles(&self) -> impl Iterator<Item = Role> + use<> {
        let has_pattern =
            self.values.iter().any(|value| matches!(value.role, Role::Pattern | Role::PatternFile));
        let has_code = self.has_code();
        let roles = (self.row.operands.iter().copied()).filter(move |role| {
            !(has_pattern && *role == Role::Pattern || has_code && *role == Role::Source)
        });
        roles.chain(self.row.operands.last().copied().into_iter().cycle())
    }

    fn next_role(&self) -> Role {
        self.roles().nth(self.operands.len().min(self.row.operands.len())).unwrap_or(Role::Text)
    }

    fn operand(&mut self, word: &Word, rest: &mut Words) {
        let follows_unknown = self
            .args
            .last()
            .is_some_and(|arg| arg.kind == ArgKind::UnknownOption && !arg.word.start().contains('='));
        self.is_doubtful |= follows_unknown;
        let kind = if follows_unknown { ArgKind::Doubtful } else { ArgKind::Operand };
        let may_be_subcommand = self.operands.len() <= usize::from(self.is_doubtful);
        if let Some(row) = self
            .row
            .subcommands
            .iter()
            .find(|row| may_be_subcommand && row.is_named(word.start()) && word.text().is_some())
        {
            if !self.row.shares_options {
                self.scope.clear();
            }
            self.scope.insert(0, row);
            (self.row, self.has_ended_options) = (row, false);
            self.operands.clear();
            return self.args.push(Arg { word: word.clone(), kind });
        }
        if self.operands.is_empty()
            && word.text().is_some_and(|text| text.starts_with('+') && !text.contains('/'))
            && self.find("+").is_some()
        {
            // `cargo +nightly`. With a slash it is the folder of any toolchain.
            return self.args.push(Arg { word: word.clone(), kind: ArgKind::Option });
        }
        match self.next_role() {
            Role::Assign if word.start().contains('=') && !word.splits() => {
                self.values.push(Value { role: Role::Assign, spellings: "", word: Some(word.clone()) });
                self.args.push(Arg { word: word.clone(), kind: ArgKind::Option });
            }
            Role::Assign | Role::Command => {
                self.command = Some([word.clone()].into_iter().chain(rest.cloned()).collect())
            }
            _ => {
                self.has_ended_options |=
                    self.row.style == Style::Ordered && self.row.operands.last() != Some(&Role::Command);
                self.operands.push(word.clone());
                self.args.push(Arg { word: word.clone(), kind });
            }
        }
    }

    fn option(&mut self, word: &Word, rest: &mut Words) {
        let start = word.start();
        let (name, attached) =
            start.split_once('=').map_or((start, None), |(name, _)| (name, Some(word.after(name.len() + 1))));
        self.args.push(Arg { word: word.clone(), kind: ArgKind::Option });
        // Maven has `-pl` beside `-Dname`.
        let is_whole = name.len() > 2 && self.knows(name);
        if !start.starts_with("--") && self.row.style != Style::Words && !is_whole {
            return self.bundle(word, rest);
        }

        let found = self.find(name).or_else(|| match self.row.style {
            // To Go's flag parser, one dash or two are the same.
            Style::Words => self.find(name.strip_prefix("--").map(|_| &name[1..])?),
            Style::Gnu | Style::Ordered => self.find_abbreviated(name),
        });
        let is_switched_off = attached.as_ref().is_some_and(|value| {
            value.text().is_none_or(|text| {
                ["false", "0", "no", "none", "off", "f"].contains(&text.to_lowercase().as_str())
            })
        });
        let presence = if is_switched_off && found.is_none_or(|(role, _)| role.values() == 0) {
            Presence::Maybe
        } else {
            Presence::Yes
        };
        self.flags.extend(
            word.text().filter(|_| attached.is_some()).map(|whole| (whole.to_owned(), Presence::Yes)),
        );
        if self.find(name).is_none() && name.len() > 2 {
            // Few programs beyond those with a row take abbreviations.
            let presence = if self.is_generic() { Presence::Maybe } else { Presence::Likely };
            self.abbreviations.push((name.to_owned(), presence));
        }
        match found {
            Some((role, spellings)) => self.take(role, spellings, presence, attached, rest),
            None => {
                self.flags.push((name.to_owned(), presence));
                if self.row.style == Style::Words {
                    self.flags.push((
                        name.strip_prefix("--").map_or_else(|| format!("-{name}"), |bare| format!("-{bare}")),
                        presence,
                    ));
                }
                self.unknown_option(attached);
            }
        }
    }

    /// `-rf`, `-n5`, `-qO-`.
    fn bundle(&mut self, word: &Word, rest: &mut Words) {
        let letters = &word.start()[1..];
        self.flags.push((word.start().split('=').next().unwrap_or_default().to_owned(), Presence::Yes));
        let mut presence =
            if self.is_generic() && letters.len() > 1 { Presence::Likely } else { Presence::Yes };
        for (at, letter) in letters.char_indices() {
            let name = format!("-{letter}");
            let after = Some(word.after(1 + at + letter.len_utf8())).filter(|after| !after.is(""));
            match self.find(&name) {
                Some((role, spellings)) if role.values() > 0 || role == Role::Attached => {
                    return self.take(role, spellings, presence, after, rest);
                }
                Some((role, spellings)) => self.take(role, spellings, presence, None, rest),
                // `head -20`.
                None if letter.is_ascii_digit() && !self.is_generic() => {}
                None if letter.is_ascii_alphanumeric() => {
                    self.flags.push((name, presence));
                    // The next letters may be its value.
                    let is_value = |after: &Word| match after.start() {
                        text if presence == Presence::Yes || at == 0 => text.contains(['.', '/', '_']),
                        text => at == 1 && text.starts_with(['.', '/']),
                    };
                    self.unknown_option(after.filter(is_value));
                    presence = Presence::Likely;
                }
                None => return self.unknown_option(after.filter(|_| letter == '=')),
            }
        }
        self.open |= word.text().is_none();
    }

    fn take(
        &mut self,
        role: Role,
        spellings: &'static str,
        presence: Presence,
        attached: Option<Word>,
        rest: &mut Words,
    ) {
        self.flags.extend(spellings.split('|').map(|name| (name.to_owned(), presence)));
        let is_verb = matches!(role, Role::Module | Role::Code);
        if is_verb {
            // It stands where a script would, so no rule about a script may pass over it.
            self.args.pop();
            self.args.push(Arg {
                word: spellings.split('|').next().unwrap_or_default().into(),
                kind: ArgKind::Operand,
            });
            self.has_ended_options = true;
        }
        if role == Role::Module {
            self.command = Some(attached.into_iter().chain(rest.cloned()).collect());
            return;
        }
        let mut word = attached;
        self.args.extend(word.clone().filter(|_| is_verb).map(|word| Arg { word, kind: ArgKind::Operand }));
        for next in rest.take(role.values().saturating_sub(usize::from(word.is_some()))) {
            self.args.push(Arg {
                word: next.clone(),
                kind: if is_verb { ArgKind::Operand } else { ArgKind::Option },
            });
            if next.splits() {
                self.open = true;
                self.operands.push(Word::MANY);
            }
            word = Some(next.clone());
        }
        self.values.push(Value { role, spellings, word });
    }

    fn unknown_option(&mut self, attached: Option<Word>) {
        if let Some(arg) = self.args.last_mut() {
            arg.kind = ArgKind::UnknownOption;
        }
        // A row with no options and no files is that of a program such as `echo`, to which every word is text.
        let takes_only_text = self.row.operands == [Role::Text]
            && self.scope.iter().all(|row| row.options.is_empty())
            && table::is_utility(self.row);
        if attached.is_some() && !takes_only_text {
            self.values.push(Value { role: Role::Guess, spellings: "", word: attached });
        }
    }

    pub fn is_generic(&self) -> bool {
        self.row.names == GENERIC.names
    }

    /// Whether the row lists the option.
    pub fn knows(&self, name: &str) -> bool {
        self.find(name).is_some()
    }

    fn known(&self) -> impl Iterator<Item = (Role, &'static str)> {
        self.scope
            .iter()
            .flat_map(|row| row.options)
            .flat_map(|(role, options)| options.split_ascii_whitespace().map(|spellings| (*role, spellings)))
    }

    fn find(&self, name: &str) -> Option<(Role, &'static str)> {
        self.known().find(|(_, spellings)| spellings.split('|').any(|spelling| spelling == name))
    }

    /// The row lists only some of a program's options, so a name that starts one of them may be another in full.
    /// Where it matters, the row lists that one too.
    fn find_abbreviated(&self, name: &str) -> Option<(Role, &'static str)> {
        let starts_one = |(_, spellings): &(Role, &str)| {
            name.len() > 2 && spellings.split('|').any(|spelling| spelling.starts_with(name))
        };
        self.known().filter(starts_one).max_by_key(|(role, _)| role.is_potent())
    }
}
