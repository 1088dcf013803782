//! The repository in which `gh pr` would open, edit or comment on a pull request.

use super::Invocation;
use super::args::Parsed;
use super::row::Role::{Flag, Text};
use super::row::{GENERIC, Row};
use crate::remote::repository_name;
use crate::{ArgKind, Repository, Word};

const GITHUB: &str = "github.com";
/// All the options of those subcommands. One that is missing here could take the `-R` after it for its value.
#[rustfmt::skip]
const WRITING: Row = Row {
    names: "gh", operands: &[Text],
    options: &[(Flag, "-d|--draft -e|--editor -f|--fill -w|--web --fill-first --fill-verbose --dry-run --no-maintainer-edit --remove-milestone \
                       --create-if-none --delete-last --edit-last --yes"),
               (Text, "-R|--repo -a|--assignee -B|--base -b|--body -F|--body-file -H|--head -l|--label -m|--milestone -p|--project -r|--reviewer \
                       -T|--template -t|--title --recover --add-assignee --add-label --add-project --add-reviewer --remove-assignee --remove-label \
                       --remove-project --remove-reviewer")], ..GENERIC };

pub(super) fn note(it: &mut Invocation, program: &str) {
    if program == "gh"
        && it.words.iter().any(|word| word.is("pr"))
        && let Some(repositories) = repositories(it)
    {
        it.amend(|run| run.repositories = repositories);
    }
}

/// `None` if they are not sure.
fn repositories(it: &Invocation) -> Option<Vec<String>> {
    let parsed = Parsed::new(&WRITING, &it.words[1..]);
    let operands: Vec<&str> = parsed.operands.iter().map(Word::text).collect::<Option<_>>()?;
    let ["pr", "create" | "new" | "edit" | "comment", selectors @ ..] = &operands[..] else { return None };
    if parsed.open || it.state.has_sourced || parsed.args.iter().any(|arg| arg.kind == ArgKind::UnknownOption)
    {
        return None;
    }
    let variable = |name: &str| match it.state.variables.get(name) {
        Some(word) => word.text().map(str::to_owned),
        None => Some(it.env.variable(name).unwrap_or_default()),
    };
    let named = match (selectors, parsed.values_of("-R").last()) {
        ([selector], _) if selector.contains("://") => {
            let name = repository_name(selector);
            return Some(vec![name.splitn(4, '/').take(3).collect::<Vec<_>>().join("/")]);
        }
        ([_, _, ..], _) => return None,
        (_, Some(option)) => option.text()?.to_owned(),
        (_, None) => variable("GH_REPO")?,
    };
    match named.matches('/').count() {
        _ if named.is_empty() => of_folder(it),
        _ if named.contains("://") || named.starts_with("git@") => Some(vec![repository_name(&named)]),
        1 => {
            let host = Some(variable("GH_HOST")?).filter(|host| !host.is_empty());
            Some(vec![format!("{}/{named}", host.as_deref().unwrap_or(GITHUB))])
        }
        _ => Some(vec![named]),
    }
}

/// The one that `gh repo set-default` has chosen, else the first remote in gh's order. gh passes over a remote whose
/// host it does not know, so those before the first one at GitHub all count.
fn of_folder(it: &Invocation) -> Option<Vec<String>> {
    let repository = Repository::of(it)?;
    let config = repository.config();
    let mut remotes: Vec<(&str, String)> = (config.in_subsections("remote", "url"))
        .map(|(name, url)| (name, repository_name(&repository.url(&config, url))))
        .collect();
    let rank = |name: &str| ["upstream", "github", "origin", name].iter().position(|first| *first == name);
    remotes.sort_by_key(|(name, _)| (rank(name), *name));
    let chosen = remotes.iter().find_map(|(name, own)| {
        Some(match config.values(&format!("remote.{name}.gh-resolved")).last()? {
            "base" => own.clone(),
            other => format!("{}/{other}", own.split('/').next()?),
        })
    });
    let at_github = remotes.iter().position(|(_, name)| name.split('/').next() == Some(GITHUB));
    remotes.truncate(at_github.map_or(remotes.len(), |at| at + 1));
    Some(chosen.map_or_else(|| remotes.into_iter().map(|(_, name)| name).collect(), |chosen| vec![chosen]))
}
