//! `git push`: the options that its refspecs imply, and the branches on which it would land.

use super::Invocation;
use crate::{ArgKind, Nested, Presence, Repository, Word};

pub(super) fn push(it: &mut Invocation) -> Word {
    // After `push` and the remote come any number of refspecs.
    it.amend(|run| run.unordered_from = Some(2));
    for word in it.parsed.operands.clone() {
        if let Some(refspec) = word.text() {
            let branch =
                refspec.rsplit([':', '+']).next().unwrap_or(refspec).trim_start_matches("refs/heads/");
            it.amend(|run| run.synonyms.push(format!("{refspec}|{branch}")));
        }
        match word.start().chars().next() {
            Some('+') => it.imply(&["-f", "--force"], Presence::Yes),
            Some(':') => it.imply(&["-d", "--delete"], Presence::Yes),
            None if word.text().is_none() && !word.is_commit() => {
                it.imply(&["-f", "--force", "-d", "--delete"], Presence::Maybe)
            }
            _ => {}
        }
    }
    if it.parsed.has("--mirror") {
        it.imply(&["-f", "--force"], Presence::Yes);
    }
    let (remotes, branches) = landing(it).unwrap_or_else(|| (Vec::new(), vec![None]));
    let repository =
        it.state.cwd().filter(|_| branches.contains(&None)).and_then(|cwd| Repository::around(cwd, it.env));
    let head = repository.map(|repository| repository.head());
    it.amend(|run| (run.remotes, run.branches, run.head) = (remotes, branches, head));
    Word::ANY
}

/// The remotes and the branches. `None` if nothing can be said of any of them.
fn landing(it: &Invocation) -> Option<(Vec<String>, Vec<Option<String>>)> {
    let (parsed, changes) = (&it.parsed, &it.shell.recorder.changes);
    let has_unknown_option = parsed.args.iter().any(|arg| arg.kind == ArgKind::UnknownOption);
    // These lead git to another repository, or to other settings.
    let redirects = |name: &String| {
        matches!(
            name.as_str(),
            "HOME" | "XDG_CONFIG_HOME" | "GIT_DIR" | "GIT_COMMON_DIR" | "GIT_WORK_TREE" | "GIT_NAMESPACE"
        ) || name.starts_with("GIT_CONFIG")
    };
    let is_here = !matches!(it.shell.recorder.nested, Some(Nested::Elsewhere(_)))
        && !it.state.exported.iter().any(redirects);
    if !is_here
        || parsed.open
        || has_unknown_option
        || changes.has_changed_git_config
        || parsed.has("--delete|--mirror|--all|--tags|--follow-tags|--prune|--repo")
    {
        return None;
    }
    let repository = Repository::around(it.state.cwd()?, it.env)?;
    let config = repository.config();
    let current = repository.branch().filter(|_| !changes.has_moved_head && !changes.has_background_job);
    let operands: Vec<&str> = parsed.operands.iter().map(Word::text).collect::<Option<_>>()?;
    let (remotes, refspecs): (Vec<String>, _) = match operands.split_first() {
        Some((remote, refspecs)) => (vec![(*remote).to_owned()], refspecs),
        None => {
            let branch = current.as_ref()?;
            let keys = [
                format!("branch.{branch}.pushremote"),
                "remote.pushdefault".into(),
                format!("branch.{branch}.remote"),
            ];
            let named: Vec<String> =
                keys.iter().flat_map(|key| config.values(key)).map(str::to_owned).collect();
            (if named.is_empty() { vec!["origin".into()] } else { named }, &[][..])
        }
    };
    let is_set = |key: String| config.values(&key).any(|value| value != "false");
    let is_plain = |remote: &String| {
        is_set(format!("remote.{remote}.url"))
            && !is_set(format!("remote.{remote}.push"))
            && !is_set(format!("remote.{remote}.mirror"))
    };
    let has_mode = |modes: &[&str]| config.values("push.default").any(|mode| modes.contains(&mode));
    if !remotes.iter().all(is_plain) || refspecs.is_empty() && has_mode(&["matching"]) {
        return None;
    }

    let branch_of = |refspec: &str| {
        let refspec = refspec.trim_start_matches('+');
        let (source, named) =
            refspec.split_once(':').map_or((refspec, None), |(source, target)| (source, Some(target)));
        let target = match named {
            None if matches!(source, "HEAD" | "@") => current.as_deref()?,
            _ => named.unwrap_or(source),
        };
        let branch = target.strip_prefix("refs/heads/").or(target.strip_prefix("heads/")).unwrap_or(target);
        // Set so, git pushes a branch to the one that it was started from.
        let upstream = format!("branch.{branch}.merge");
        let goes_upstream = named.is_none()
            && has_mode(&["upstream", "tracking"])
            && (changes.has_moved_head
                || config.values(&upstream).any(|merge| merge != format!("refs/heads/{branch}")));
        let is_no_branch = ["refs/", "tags/", "remotes/"].iter().any(|start| branch.starts_with(start))
            || matches!(branch, "" | "tag" | "HEAD")
            || branch.contains(['*', '@', '^', '~'])
            || repository.may_have_tag(source);
        (!source.is_empty() && !is_no_branch && !goes_upstream).then(|| branch.to_owned())
    };
    let refspecs = if refspecs.is_empty() { &["HEAD"] } else { refspecs };
    Some((remotes, refspecs.iter().map(|refspec| branch_of(refspec)).collect()))
}
