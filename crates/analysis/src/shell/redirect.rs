//! Redirections and here-documents.

use brush_parser::ast::{self, IoFileRedirectKind as Kind, IoFileRedirectTarget as Target, IoRedirect};

use super::truncation::path_of;
use super::{Flow, Shell, ShellState, Stdin, zsh};
use crate::recorder::Usage;
use crate::{Access, Word};

impl Shell<'_> {
    pub(super) fn redirected(
        &mut self,
        redirects: Option<&ast::RedirectList>,
        state: ShellState,
        stdin: Stdin,
        run: impl FnOnce(&mut Self, ShellState, Stdin) -> Flow,
    ) -> Flow {
        let redirects: Vec<&IoRedirect> = redirects.iter().flat_map(|list| &list.0).collect();
        self.with_redirects(&redirects, state, stdin, run)
    }

    /// Notes what the redirections touch, then walks the command with the input that they give it.
    pub(super) fn with_redirects(
        &mut self,
        redirects: &[&IoRedirect],
        mut state: ShellState,
        stdin: Stdin,
        run: impl FnOnce(&mut Self, ShellState, Stdin) -> Flow,
    ) -> Flow {
        let mut input = stdin.cloned();
        for redirect in redirects {
            let actions = self.recorder.steps.len();
            if let Some(new) = self.redirect(redirect, &mut state) {
                // A file that is no action is a device, and with one there `rg` searches its folder as if it had no input.
                let is_device =
                    self.recorder.steps.len() == actions && matches!(redirect, IoRedirect::File(..));
                // zsh feeds a command all its inputs, one after the other.
                let is_joined = input.is_some() && new != Word::ANY && self.is_zsh();
                input = (!is_device).then_some(if is_joined { Word::ANY } else { new });
            }
        }
        self.check_truncation(&state);
        let quiet = |redirect: &&IoRedirect| matches!(redirect, IoRedirect::File(Some(2), _, Target::Filename(file)) if file.value == "/dev/null");
        if redirects.iter().all(quiet) {
            return run(self, state, input.as_ref());
        }
        let mut flow = run(self, state.clone(), input.as_ref());
        // If a file cannot be opened, the command does not run.
        flow.failed.push(state);
        let only_feeds =
            redirects.iter().all(|redirect| matches!(redirect, IoRedirect::File(None, Kind::Read, _)));
        // As in `--body "$(cat <<'EOF' …)"`.
        let is_document = matches!(redirects, [IoRedirect::HereDocument(None, _)]);
        if is_document || only_feeds && flow.prints == Word::Number {
            flow
        } else {
            Flow { prints: Word::ANY, ..flow }
        }
    }

    /// Returns the command's new input, if this gives it one.
    fn redirect(&mut self, redirect: &IoRedirect, state: &mut ShellState) -> Option<Word> {
        let (descriptor, input) = match redirect {
            IoRedirect::HereString(descriptor, word) => (descriptor, self.expander(state).value(&word.value)),
            IoRedirect::HereDocument(descriptor, document) => {
                (descriptor, self.here_document(document, state))
            }
            IoRedirect::OutputAndError(word, appends) => {
                self.open(&[Access::Write], !appends, word, state);
                return None;
            }
            IoRedirect::File(descriptor, kind, target) => {
                let accesses: &[Access] = match kind {
                    // Behind any other descriptor, `/dev/stdout` or `/dev/fd` could reopen the file for writing.
                    Kind::Read | Kind::DuplicateInput
                        if descriptor
                            .is_none_or(|number| (0..10).contains(&number) && number != 1 && number != 2) =>
                    {
                        &[Access::Read]
                    }
                    Kind::Read | Kind::DuplicateInput | Kind::ReadAndWrite => &[Access::Read, Access::Write],
                    Kind::Write | Kind::Append | Kind::Clobber | Kind::DuplicateOutput => &[Access::Write],
                };
                let mut input = Word::ANY;
                match target {
                    Target::Fd(_) => {}
                    Target::Duplicate(word) if matches!(word.value.as_str(), "1" | "2" | "-") => {}
                    Target::Duplicate(word) if word.value.parse::<u8>().is_ok() => {
                        if accesses != [Access::Read] {
                            self.unknown(
                                "output goes to a descriptor that the line may have opened on any file",
                            );
                        }
                    }
                    Target::Filename(word) | Target::Duplicate(word) => {
                        let replaces = matches!(kind, Kind::Write | Kind::Clobber | Kind::DuplicateOutput);
                        self.open(accesses, replaces, word, state)
                    }
                    Target::ProcessSubstitution(_, inner) => {
                        input = self.subshell(|this| this.list(&inner.list, vec![state.clone()], None)).prints
                    }
                }
                if !accesses.contains(&Access::Read) && *descriptor != Some(0) {
                    return None;
                }
                (descriptor, input)
            }
        };
        descriptor.is_none_or(|number| number == 0).then_some(input)
    }

    fn open(&mut self, accesses: &[Access], replaces: bool, word: &ast::Word, state: &mut ShellState) {
        if zsh::is_part_of_operator(&word.value) && self.is_zsh() {
            self.unknown(zsh::OTHERWISE);
        }
        let mut words = self.expander(state).words(&word.value);
        // dash neither splits nor globs the file of a redirection.
        if word.value.contains(['*', '?', '[', '$', '`']) && self.is_dash() {
            words = vec![self.expander(state).value(&word.value)];
        }
        for word in words {
            match ["/dev/tcp/", "/dev/udp/"].iter().find(|socket| word.start().starts_with(**socket)) {
                Some(socket) => self.recorder.url(&word.after(socket.len()), None, None, None),
                None if replaces => {
                    self.streams.emptied.extend(path_of(&word, state));
                    self.recorder.file(Usage::REPLACE, &word, state.cwd(), None);
                }
                None => {
                    self.streams.named.extend(path_of(&word, state).filter(|_| accesses == [Access::Read]));
                    accesses.iter().for_each(|access| self.recorder.file(*access, &word, state.cwd(), None))
                }
            }
        }
    }

    fn here_document(&mut self, document: &ast::IoHereDocument, state: &mut ShellState) -> Word {
        let marker = brush_parser::unquote_str(&document.here_end.value);
        let body = &document.doc.value;
        let joined = if document.requires_expansion { &without_continuations(body) } else { body };
        // Bash ends the document at lines that the parser passes over, and runs what follows.
        let is_nested = self.scripts.len() > 1;
        let ends_it = |line: &str| {
            let line = if document.remove_tabs { line.trim_start_matches('\t') } else { line };
            line.strip_prefix(marker.as_str())
                .is_some_and(|rest| rest.is_empty() || is_nested && rest.contains(')'))
        };
        let is_plain =
            !marker.contains(['$', '`']) && !document.here_end.value.trim_start_matches('\\').contains('\\');
        if !is_plain
            || joined.split_terminator('\n').any(ends_it)
            || document.requires_expansion && joined.len() < body.len() && !joined.ends_with('\n')
        {
            self.unknown("bash would end a here-document elsewhere than it seems");
        }
        if document.requires_expansion {
            self.expander(state).document(joined)
        } else {
            Word::Text(body.clone())
        }
    }
}

fn without_continuations(text: &str) -> String {
    let is_continued = |line: &&str| line.bytes().rev().take_while(|byte| *byte == b'\\').count() % 2 == 1;
    text.split_inclusive('\n')
        .map(|line| line.strip_suffix('\n').filter(is_continued).map_or(line, |line| &line[..line.len() - 1]))
        .collect()
}
