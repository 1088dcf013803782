//! `grep` and `rg`: which files a search opens.

use std::rc::Rc;

use askgate_common::glob;

use super::Invocation;
use super::row::Role;
use crate::Word;
use crate::fs::IgnoreFiles;
use crate::listing::{Listing, Passed};
use crate::walk::{Filter, Grep, Links, Ripgrep};

/// Options that choose lines, and leave them as they are.
const LINE_FILTERS: [&str; 7] = ["-v", "-i", "-E", "-F", "-w", "-x", "-e"];

pub(super) fn grep(it: &mut Invocation) -> Word {
    let parsed = &it.parsed;
    let recurses = |action: &Word| action.text().is_none_or(|action| action.starts_with("rec"));
    let is_recursive = parsed.has("-r|-R") || parsed.values_of("-d").any(recurses) || it.words[0].is("rgrep");
    // An exclusion that cannot be read excludes nothing, and such an inclusion includes all.
    let portable = |word: &Word| word.text().filter(|pattern| glob::is_portable(pattern)).map(str::to_owned);
    let first = parsed
        .values
        .iter()
        .find(|value| value.is("--include") || value.is("--exclude") || value.is("--exclude-from"));
    let filter = Filter::Grep(Grep {
        include: parsed.values_of("--include").map(|word| portable(word).unwrap_or("*".into())).collect(),
        exclude: parsed.values_of("--exclude").filter_map(portable).collect(),
        exclude_folders: parsed.values_of("--exclude-dir").filter_map(portable).collect(),
        only_included: first.is_some_and(|value| value.is("--include")),
        links: if parsed.has("-R|-S") { Links::Followed } else { Links::Itself },
    });
    // BSD's takes this value only when attached, so any other word here is its pattern.
    if !parsed.values_of("--context").all(Word::is_numeric) {
        it.unknown("has a context that is no number");
    }
    search(it, is_recursive.then_some(filter), is_recursive)
}

pub(super) fn rg(it: &mut Invocation) -> Word {
    let parsed = &it.parsed;
    let texts =
        |name| parsed.values_of(name).map(|word| word.text().map(str::to_owned)).collect::<Option<Vec<_>>>();
    let unrestricted = parsed.values.iter().filter(|value| value.is("-u")).count();
    let links = if parsed.has("-L") { Links::Followed } else { Links::Itself };
    let filter = match (texts("-g"), texts("-t")) {
        (Some(globs), Some(types))
            if !parsed.has("--iglob|--glob-case-insensitive|--ignore-file|--type-add|--type-clear") =>
        {
            Filter::Ripgrep(Ripgrep {
                hidden: parsed.has("--hidden") || unrestricted > 1,
                ignored: if unrestricted > 0
                    || parsed.flags.iter().any(|(flag, _)| flag.starts_with("--no-ignore"))
                {
                    IgnoreFiles::None
                } else {
                    IgnoreFiles::Ripgrep
                },
                globs,
                types,
                links,
            })
        }
        _ => Filter::All(links),
    };
    if parsed.has("--files") {
        let roots = parsed.operands.clone();
        roots.iter().for_each(|root| it.apply(Role::List, root, None));
        return listing(it, &roots, filter);
    }
    let input_is_patterns = parsed.values_of("-f").any(|file| file.text().is_none_or(|text| text == "-"));
    let searches_cwd =
        (it.stdin.is_none() || input_is_patterns) && !parsed.has("--version|--help|--type-list");
    search(it, Some(filter), searches_cwd)
}

/// A recursive search whose own filters are not followed.
pub(super) fn other(it: &mut Invocation) -> Word {
    search(it, Some(Filter::All(Links::Opened)), it.stdin.is_none());
    Word::ANY
}

/// Reads the operands after the pattern, and returns the names that `-l` would print.
fn search(it: &mut Invocation, recursion: Option<Filter>, searches_cwd: bool) -> Word {
    let with_roles = it.parsed.operands.iter().zip(it.parsed.roles());
    let mut files: Vec<Word> = with_roles
        .filter(|(word, role)| *role != Role::Pattern || word.splits())
        .map(|(word, _)| word.clone())
        .collect();
    let is_filter = files.is_empty() && !searches_cwd;
    if files.is_empty() && searches_cwd {
        files.push(".".into());
    }
    files.iter().for_each(|file| it.apply(Role::Read, file, recursion.as_ref()));

    let keeps_lines = it.parsed.only_has(&LINE_FILTERS);
    match (it.stdin, files.as_slice()) {
        (_, [] | [Word::Text(_)])
            if (is_filter || recursion.is_none())
                && it.parsed.has("-c")
                && it.parsed.only_has(&[&LINE_FILTERS[..], &["-c"]].concat()) =>
        {
            Word::Number
        }
        (Some(listed @ Word::Listed(_)), _) if is_filter && keeps_lines => listed.clone(),
        _ if is_filter
            || !it.parsed.has("-l|--files-without-match")
            || it.parsed.has("-c|--json|--color|--path-separator") =>
        {
            Word::ANY
        }
        (_, [listed @ Word::Listed(_)]) if recursion.is_none() => listed.clone(),
        _ => listing(it, &files, recursion.unwrap_or(Filter::All(Links::Itself))),
    }
}

pub(super) fn listing(it: &Invocation, roots: &[Word], filter: Filter) -> Word {
    let roots: Option<Vec<String>> = roots.iter().map(|root| root.text().map(str::to_owned)).collect();
    roots.zip(it.state.cwd.clone()).map_or(Word::ANY, |(roots, cwd)| {
        let roots = if roots.is_empty() { vec![".".to_owned()] } else { roots };
        Word::Listed(Rc::new(Listing { cwd, roots, filter, passed: Passed::AsLines }))
    })
}
