//! Word expansion: braces, tildes, parameters, substitutions, splitting and globs, in bash's order.

use askgate_common::glob;
use brush_parser::word::{TildeExpr, WordPiece, WordPieceWithSource};

use super::arithmetic::Assigns;
use super::parse::{self, Context, MARK, Unreadable};
use super::{Shell, ShellState, braces, dash, zsh};
use crate::Word;
use crate::budget::limit;
use crate::globbing;
use crate::listing::Passed;

/// Keeps `a=$a$a` in a loop from filling the memory.
pub(super) const LONGEST_VALUE: usize = 8 << 20;
/// How often a value is copied on its way into an action.
const COPIES: usize = 10;
const LONGEST_SPLIT: usize = 64 << 10;

/// A word with its quotes removed and its expansions done, before splitting and globbing.
pub(super) enum Part {
    /// Written in the line, outside quotes: its glob characters count.
    Bare(String),
    /// A value that is taken as it is.
    Quoted(Word),
    /// A value that is split and globbed.
    Unquoted(Word),
    /// Between two of the words of `"$@"`.
    Break,
}

/// One word in the making.
#[derive(Default)]
struct Field {
    text: String,
    /// `text` with its quoted glob characters escaped.
    pattern: String,
    is_glob: bool,
    /// Quotes make a word even of nothing.
    exists: bool,
    /// Set once a part is not text; `text` then stays what came before it.
    unknown: Option<Word>,
}

impl Field {
    fn push(&mut self, text: &str, is_quoted: bool) {
        self.exists |= is_quoted || !text.is_empty();
        self.is_glob |= !is_quoted && text.contains(['*', '?', '[']);
        match &self.unknown {
            Some(word) if text.is_empty() || word.is_commit() && matches!(text, "..HEAD" | "...HEAD") => {}
            Some(word) => self.unknown = Some(if word.splits() { Word::MANY } else { Word::ANY }),
            None => {
                self.text.push_str(text);
                self.pattern.push_str(&if is_quoted {
                    // Between brackets these would have a meaning.
                    let escaped = glob::escape(text);
                    if self.pattern.contains('[') {
                        escaped.replace('!', "\\!").replace('^', "\\^").replace('-', "\\-")
                    } else {
                        escaped
                    }
                } else {
                    text.replace('\\', "\\\\").replace('{', "\\{").replace('}', "\\}")
                });
            }
        }
    }

    fn push_unknown(&mut self, word: &Word, is_quoted: bool) {
        // In `-j$(nproc)` the number is a count, and makes no other option or name.
        if *word == Word::Number && self.unknown.is_none() && matches!(self.text.as_str(), "-j" | "--jobs=") {
            return self.push(Word::UNCHOSEN, true);
        }
        // In `build-$(git rev-parse HEAD)` the id makes no option, and leads to no other folder.
        let is_in_name = !self.text.starts_with('-') && self.text.ends_with(['-', '_']);
        if word.is_commit() && self.unknown.is_none() && is_in_name {
            return self.push(Word::STAMP, true);
        }
        // `main..$branch` and `origin/$branch` are revisions too.
        let leads_revision = word.is_commit()
            && !self.text.starts_with(['-', '.', '/'])
            && (self.text.ends_with("..") && !self.text.ends_with("/..") || self.text == "origin/")
            && !self.text.contains("../");
        let is_alone = (self.text.is_empty() || leads_revision) && self.unknown.is_none();
        let splits = word.splits()
            || !is_quoted && *word != Word::Number && (is_alone || !word.is_commit())
            || self.unknown.as_ref().is_some_and(Word::splits);
        self.push(word.start(), true);
        self.unknown = Some(match word {
            Word::Listed(_) if is_alone && !is_quoted => word.passed(Passed::AsWords),
            Word::Listed(_) | Word::Number if is_alone => word.clone(),
            _ if is_alone && word.is_commit() => {
                Word::Dynamic { prefix: String::new(), splits, is_commit: true }
            }
            _ if splits => Word::MANY,
            _ => Word::ANY,
        });
    }

    fn into_word(self) -> Word {
        match self.unknown {
            None => Word::Text(self.text),
            Some(Word::Dynamic { splits, is_commit: false, .. }) => {
                Word::starting(self.text, splits || self.is_glob)
            }
            Some(alone) => alone,
        }
    }
}

/// Expands words in one state of the shell, which an expansion can change.
pub(super) struct Expander<'e, 's> {
    pub shell: &'e mut Shell<'s>,
    pub state: &'e mut ShellState,
}

impl Expander<'_, '_> {
    fn nested<T>(&mut self, expand: impl FnOnce(&mut Expander) -> T) -> Option<T> {
        self.shell.nested(|shell| expand(&mut shell.expander(self.state)))
    }

    /// Notes that an error here would cut the shell's current list short.
    pub(super) fn may_fail(&mut self) {
        if !self.shell.aborted.contains(self.state) {
            self.shell.aborted.push(self.state.clone());
        }
    }

    /// The words that an argument becomes.
    pub(super) fn words(&mut self, text: &str) -> Vec<Word> {
        if text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_./=:,@%+".contains(&byte))
            && !text.starts_with('=')
        {
            return vec![text.into()];
        }
        let words = self.substitute(text, Context::Word).and_then(|(text, outputs)| {
            let mut words = Vec::new();
            let mut choices = braces::expand(&text, &self.shell.recorder.budget)?;
            if choices.len() > 1 && self.shell.is_dash() {
                choices = vec![text];
            }
            for text in choices {
                self.shell.recorder.budget.spend(COPIES * text.len().min(LONGEST_SPLIT), limit::WORK)?;
                // What bash leaves of a range, zsh expands: `{1..$n}`, `{+..9}`.
                let has_range = text
                    .split('{')
                    .skip(1)
                    .any(|rest| rest.split_once('}').is_some_and(|(inner, _)| inner.contains("..")));
                let parts = self.parts(&text, Context::Word, &outputs)?;
                let is_bare = |part: &Part| matches!(part, Part::Bare(text) if text.contains('{'));
                if has_range && parts.iter().any(is_bare) && self.shell.is_zsh() {
                    words.push(Word::MANY);
                } else {
                    words.extend(self.fields(parts));
                }
            }
            Ok(words)
        });
        words.unwrap_or_else(|why| {
            self.shell.unknown(why);
            vec![Word::MANY]
        })
    }

    /// The value of a word that is neither split nor globbed, as in an assignment.
    pub(super) fn value(&mut self, text: &str) -> Word {
        self.whole(text, Context::Word)
    }

    pub(super) fn document(&mut self, text: &str) -> Word {
        if text.contains(['$', '`', '\\']) { self.whole(text, Context::Document) } else { text.into() }
    }

    fn whole(&mut self, text: &str, context: Context) -> Word {
        let mut field = Field::default();
        for part in self.all_parts(text, context) {
            match part {
                Part::Bare(text) | Part::Quoted(Word::Text(text)) | Part::Unquoted(Word::Text(text)) => {
                    field.push(&text, true)
                }
                Part::Quoted(word) | Part::Unquoted(word) => field.push_unknown(&word, true),
                Part::Break => field.push(" ", true),
            }
        }
        match field.into_word() {
            word if !self.shell.recorder.budget.admits(word.start(), LONGEST_VALUE) => Word::ANY,
            Word::Dynamic { prefix, is_commit, .. } => Word::Dynamic { prefix, splits: false, is_commit },
            word => word,
        }
    }

    pub(super) fn all_parts(&mut self, text: &str, context: Context) -> Vec<Part> {
        let parts =
            self.substitute(text, context).and_then(|(text, outputs)| self.parts(&text, context, &outputs));
        parts.unwrap_or_else(|why| {
            self.shell.unknown(why);
            vec![Part::Quoted(Word::ANY)]
        })
    }

    /// Walks a word's command substitutions, wherever in it they stand, and returns what each prints.
    fn substitute(&mut self, text: &str, context: Context) -> Result<(String, Vec<Word>), Unreadable> {
        let (lifted, scripts) = parse::lift(text, context, &self.shell.recorder.budget)?;
        let outputs = scripts.iter().map(|(text, script)| {
            match self
                .shell
                .subshell(|this| this.parsed_script(text, script, self.state.clone(), None))
                .prints
            {
                Word::Text(text) => text.trim_end_matches('\n').into(),
                other => other,
            }
        });
        Ok((lifted, outputs.collect()))
    }

    pub(super) fn parts(
        &mut self,
        text: &str,
        context: Context,
        outputs: &[Word],
    ) -> Result<Vec<Part>, Unreadable> {
        let pieces = parse::pieces(text, context, &self.shell.recorder.budget)?;
        let mut parts = Vec::new();
        self.add_parts(text, &pieces, context == Context::Document, outputs, &mut parts)?;
        // `=name` is the path of a program.
        if matches!(parts.first(), Some(Part::Bare(start)) if start.starts_with('='))
            && !text.trim_start_matches('=').is_empty()
            && self.shell.is_zsh()
        {
            return Ok(vec![Part::Quoted(Word::starting("/".into(), false))]);
        }
        Ok(parts)
    }

    fn add_parts(
        &mut self,
        source: &str,
        pieces: &[WordPieceWithSource],
        is_quoted: bool,
        outputs: &[Word],
        parts: &mut Vec<Part>,
    ) -> Result<(), Unreadable> {
        const MISREAD: Unreadable = "a word does not parse as bash would read it";
        let value = |word| if is_quoted { Part::Quoted(word) } else { Part::Unquoted(word) };
        for (index, WordPieceWithSource { piece, start_index, end_index }) in pieces.iter().enumerate() {
            let after_dollar =
                index > 0 && matches!(&pieces[index - 1].piece, WordPiece::Text(text) if text.ends_with('$'));
            match piece {
                WordPiece::Text(text)
                | WordPiece::SingleQuotedText(text)
                | WordPiece::AnsiCQuotedText(text)
                    if text.contains(MARK) =>
                {
                    return Err(MISREAD);
                }
                // What is left of an expansion that the parser gave up on.
                WordPiece::Text(text) if after_dollar && text.starts_with(['{', '(', '[']) => {
                    return Err(MISREAD);
                }
                WordPiece::Text(text)
                    if (after_dollar && zsh::starts_expansion(text)
                        || text.split('$').skip(1).any(zsh::starts_expansion))
                        && self.shell.is_zsh() =>
                {
                    return Err(zsh::OTHERWISE);
                }
                WordPiece::Text(text) if is_quoted => parts.push(Part::Quoted(text.as_str().into())),
                WordPiece::Text(text)
                    if text.contains([' ', '\t', '\n', ';', '&', '|', '<', '>', '(', ')']) =>
                {
                    return Err(MISREAD);
                }
                WordPiece::Text(text) => parts.push(Part::Bare(text.clone())),
                WordPiece::SingleQuotedText(text) => parts.push(Part::Quoted(text.as_str().into())),
                // To dash these are a dollar sign and plain single quotes, which no backslash keeps open.
                WordPiece::AnsiCQuotedText(text) if self.shell.is_dash() => {
                    if text.contains('\'') {
                        return Err(dash::OTHERWISE);
                    }
                    parts.push(Part::Quoted(Word::Text(format!("${text}"))))
                }
                WordPiece::AnsiCQuotedText(text) => {
                    parts.push(Part::Quoted(ansi_c(text).map_or(Word::ANY, Word::Text)))
                }
                WordPiece::EscapeSequence(text) => parts.push(Part::Quoted(text[1..].into())),
                WordPiece::DoubleQuotedSequence(inner) | WordPiece::GettextDoubleQuotedSequence(inner) => {
                    if inner.is_empty() {
                        parts.push(Part::Quoted("".into()));
                    }
                    if matches!(piece, WordPiece::GettextDoubleQuotedSequence(_)) && self.shell.is_zsh() {
                        parts.push(Part::Quoted("$".into()));
                    }
                    self.add_parts(source, inner, true, outputs, parts)?;
                }
                WordPiece::TildeExpansion(tilde) => parts.push(Part::Quoted(match tilde {
                    TildeExpr::Home => self.state.value("HOME", self.shell.recorder.env),
                    TildeExpr::WorkingDir => self.state.value("PWD", self.shell.recorder.env),
                    _ => Word::ANY,
                })),
                WordPiece::ParameterExpansion(expression) => {
                    let mut words =
                        self.nested(|this| this.parameter(expression, outputs)).ok_or(MISREAD)??;
                    let name = source.get(start_index + 1..*end_index).filter(|name| !name.starts_with('{'));
                    if let Some(changed) = name.and_then(|name| zsh::changed_by(name, &source[*end_index..]))
                        && self.shell.is_zsh()
                    {
                        words = vec![changed?];
                    }
                    for (index, word) in words.into_iter().enumerate() {
                        self.shell.recorder.budget.spend(COPIES * word.start().len(), limit::WORK)?;
                        // zsh neither splits nor globs a variable's value.
                        let stays_whole = !is_quoted
                            && word
                                .text()
                                .is_some_and(|text| text.contains([' ', '\t', '\n', '*', '?', '[']))
                            && self.shell.is_zsh();
                        let part = if stays_whole { Part::Quoted(word) } else { value(word) };
                        parts.extend((index > 0).then_some(Part::Break).into_iter().chain([part]));
                    }
                }
                WordPiece::CommandSubstitution(text) => {
                    let output =
                        text.strip_prefix(MARK).and_then(|number| outputs.get(number.parse::<usize>().ok()?));
                    parts.push(value(output.ok_or(MISREAD)?.clone()));
                }
                WordPiece::BackquotedCommandSubstitution(_) => return Err(MISREAD),
                WordPiece::ArithmeticExpression(_)
                    if source[*start_index..].starts_with("$[") && self.shell.is_dash() =>
                {
                    return Err(dash::OTHERWISE);
                }
                WordPiece::ArithmeticExpression(expression) => {
                    let inner = self
                        .nested(|this| this.parts(&expression.value, Context::Document, outputs))
                        .ok_or(MISREAD)??;
                    let number = self.result_of(&inner);
                    self.evaluate(inner, Assigns::InPassing);
                    parts.push(value(number.map_or(Word::Number, |number| Word::Text(number.to_string()))));
                }
            }
        }
        Ok(())
    }

    /// Splits at the blanks in unquoted values, then expands globs.
    fn fields(&mut self, parts: Vec<Part>) -> Vec<Word> {
        let mut fields = Vec::new();
        let mut field = Field::default();
        for part in parts {
            match part {
                Part::Bare(text) => field.push(&text, false),
                Part::Quoted(Word::Text(text)) => field.push(&text, true),
                Part::Quoted(word) => field.push_unknown(&word, true),
                Part::Unquoted(_) if self.state.variables.contains_key("IFS") => {
                    field.push_unknown(&Word::MANY, false)
                }
                Part::Unquoted(Word::Text(text))
                    if !self.shell.recorder.budget.admits(&text, LONGEST_SPLIT)
                        || text.contains('\\') && text.contains(['*', '?', '[']) =>
                {
                    field.push_unknown(&Word::MANY, false)
                }
                Part::Unquoted(Word::Text(text)) => {
                    for (index, piece) in text.split([' ', '\t', '\n']).enumerate() {
                        if index > 0 {
                            fields.push(std::mem::take(&mut field));
                        }
                        field.push(piece, false);
                    }
                }
                Part::Unquoted(word) => field.push_unknown(&word, false),
                Part::Break => fields.push(std::mem::take(&mut field)),
            }
        }
        let mut words = Vec::new();
        for field in fields.into_iter().chain([field]).filter(|field| field.exists) {
            match if field.is_glob && field.unknown.is_none() {
                globbing::matches(&self.shell.recorder, &field.pattern, self.state.cwd())
            } else {
                Some(Vec::new())
            } {
                Some(matches) if matches.is_empty() => {
                    // To zsh a glob without a match is an error, which ends an `eval` and lets the rest go on.
                    if field.is_glob && self.shell.scripts.len() > 1 && self.shell.is_zsh() {
                        self.may_fail();
                    }
                    words.push(field.into_word());
                }
                Some(matches) => words.extend(matches.into_iter().map(Word::Text)),
                None => words.push(Word::MANY),
            }
        }
        words
    }
}

/// The text of `$'…'`, unless it has an escape that depends on the locale, or cuts the word short.
fn ansi_c(text: &str) -> Option<String> {
    let mut chars = text.chars().peekable();
    let mut bytes = Vec::new();
    while let Some(c) = chars.next() {
        if c != '\\' {
            bytes.extend(c.encode_utf8(&mut [0; 4]).bytes());
            continue;
        }
        let (radix, most) = match chars.next_if(|c| matches!(c, 'x' | 'u' | 'U')) {
            Some('x') => (16, 2),
            Some('u') => (16, 4),
            Some(_) => (16, 8),
            None => (8, 3),
        };
        let digits: String = std::iter::from_fn(|| chars.next_if(|c| c.is_digit(radix))).take(most).collect();
        bytes.push(match u8::from_str_radix(&digits, radix) {
            Ok(byte) if byte != 0 && (most <= 3 || byte.is_ascii()) => byte,
            Err(_) if radix == 8 && digits.is_empty() => {
                let escape = chars.next()?;
                *b"\x07\x08\x1b\x1b\x0c\n\r\t\x0b\\'\"?".get("abeEfnrtv\\'\"?".find(escape)?)?
            }
            _ => return None,
        });
    }
    String::from_utf8(bytes).ok()
}
