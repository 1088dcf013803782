//! Where dash, which is `sh` on many systems, reads a line otherwise than bash.
//!
//! dash lacks bash's additions to the language. Most of them are a syntax error there, which runs nothing. The
//! ones in this file are valid text with another meaning.

use brush_parser::ast::{Command, CommandPrefixOrSuffixItem as Item, IoRedirect, Pipeline, RedirectList};

use super::parse::Unreadable;
use crate::Word;

pub(super) const OTHERWISE: Unreadable = "sh would read this line otherwise than bash";

/// Whether dash may refuse a command with which bash changes its variables or its folder.
pub(super) fn may_refuse(name: &str, arguments: &[Word]) -> bool {
    let is_option = |word: &Word| word.start().starts_with('-') && !word.is("-r") && !word.is("--");
    match name {
        "builtin" | "declare" | "let" | "local" | "nocorrect" | "noglob" | "popd" | "pushd" | "time"
        | "typeset" => true,
        "export" | "printf" | "read" | "readonly" => arguments.iter().any(is_option),
        _ => false,
    }
}

/// Whether dash finds a command or a redirection in the text of a `[[ … ]]`, as in `[[ a || rm ]]`.
pub(super) fn splits_test(text: &str) -> bool {
    // `-f` and its kin are no programs.
    text.replace("&& -", "").replace("|| -", "").contains(['\n', '&', '|', '<', '>'])
}

/// What dash makes of `&>`: it ends a background job at the `&`, and starts a new command at the `>`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum AfterAmpersand {
    OnlyRedirections,
    /// `ls &> log rm x` runs `rm`.
    Words,
}

/// `None` if the pipeline has no `&>`.
pub(super) fn after_ampersand(pipeline: &Pipeline) -> Option<AfterAmpersand> {
    let is_joint = |redirect: &IoRedirect| matches!(redirect, IoRedirect::OutputAndError(..));
    let in_list = |list: &Option<RedirectList>| {
        list.iter().flat_map(|list| &list.0).any(is_joint).then_some(AfterAmpersand::OnlyRedirections)
    };
    let in_command = |command: &Command| match command {
        Command::Simple(simple) => {
            let items = &simple.suffix.as_ref()?.0;
            let at = items.iter().position(|item| matches!(item, Item::IoRedirect(one) if is_joint(one)))?;
            let has_words = items[at..].iter().any(|item| !matches!(item, Item::IoRedirect(_)));
            Some(if has_words { AfterAmpersand::Words } else { AfterAmpersand::OnlyRedirections })
        }
        Command::Compound(_, list) | Command::ExtendedTest(_, list) => in_list(list),
        Command::Function(definition) => in_list(&definition.body.1),
    };
    pipeline.seq.iter().filter_map(in_command).max()
}
