//! Telling a program's subcommands from its arguments, by the words that programs commonly use.

use askgate_analysis::{Arg, ArgKind, Run, is_utility};

/// After these the words are data.
const VERBS: &str = "add build cat check checkout cherry-pick clone close comment commit count create describe diff doctor \
    dump edit explain export fetch find fmt format generate get grep help history info init inspect install lint list log logs \
    ls merge new open ps pull read rebase render report review search show stats status switch tag tail test top tree \
    uninstall up update upgrade validate verify version view wait watch";
/// These run what the next word names.
const RUNNERS: &str = "api call dlx exec invoke run run-script task x";
/// How much these matter depends on what they act on, which any of their arguments may name.
const ACTS: &str = "apply cp delete deploy destroy disable down drop enable kill migrate mv promote publish purge push release \
    remove reset restart restore rm rollback scale send set start stop sync upload use";
/// `gcloud beta compute instances list`.
const DEEPEST: usize = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Sense {
    Verb,
    Runner,
    Act,
    /// A group of subcommands, an uncommon verb, or an argument after all.
    Other,
}

/// The arguments that are likely subcommands, by their places. To take one too many only costs a prompt.
pub(super) fn subcommands(run: &Run) -> Vec<(usize, Sense)> {
    let mut found: Vec<(usize, Sense)> = Vec::new();
    for (at, arg) in operands(run).take_while(|_| !is_utility(run.name())) {
        let text = arg.word.text().unwrap_or_default();
        let is_name = text.starts_with(|c: char| c.is_ascii_lowercase())
            && text.chars().all(|c| {
                c.is_ascii_lowercase() || "-_:".contains(c) || found.is_empty() && c.is_ascii_digit()
            });
        let sense = if is_name { sense(text) } else { Sense::Other };
        if sense != Sense::Other || is_name && found.last().is_none_or(|(before, _)| before + 1 == at) {
            found.push((at, sense));
        } else if arg.kind == ArgKind::Operand {
            break;
        }
        // In `gh release create`, the first is a noun.
        let is_noun = sense == Sense::Act
            && run.args.get(at + 1).is_some_and(|next| self::sense(next.word.start()) == Sense::Verb);
        if sense != Sense::Other && !is_noun || found.len() == DEEPEST {
            break;
        }
    }
    found
}

fn sense(word: &str) -> Sense {
    // `describe-instances` is a verb too.
    let has = |list: &str| {
        list.split_ascii_whitespace().any(|listed| listed == word || Some(listed) == word.split('-').next())
    };
    let lists = [(RUNNERS, Sense::Runner), (VERBS, Sense::Verb), (ACTS, Sense::Act)];
    lists.into_iter().find(|(list, _)| has(list)).map_or(Sense::Other, |(_, sense)| sense)
}

pub(super) fn operands(run: &Run) -> impl Iterator<Item = (usize, &Arg)> {
    run.args.iter().enumerate().filter(|(_, arg)| matches!(arg.kind, ArgKind::Operand | ArgKind::Doubtful))
}
