//! `git push`: the options that its refspecs imply, where it would land, and what it takes from here.

use askgate_common::text::is_among;

use super::Invocation;
use crate::repository::Config;
use crate::{ArgKind, Nested, Presence, Push, Remote, Repository, Word};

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
    let push = Repository::of(it).and_then(|repository| described(it, &repository));
    let mut push = push.unwrap_or_else(Push::unknown);
    let around = it.state.cwd().filter(|_| push.branches.contains(&None));
    push.head = around.and_then(|cwd| Repository::around(cwd, it.env)).map(|repository| repository.head());
    let repositories = push.remote.as_ref().map(Remote::repositories).unwrap_or_default();
    it.amend(|run| (run.repositories, run.push) = (repositories, Some(push.into())));
    Word::ANY
}

impl<'s> Repository<'s> {
    /// The repository that a program works on, if its settings are sure to be the ones that are on the disk now.
    pub(super) fn of(it: &Invocation<'_, 's>) -> Option<Self> {
        // These lead git to another repository, or to other settings.
        let redirects = |name: &String| {
            is_among("HOME XDG_CONFIG_HOME GIT_DIR GIT_COMMON_DIR GIT_WORK_TREE GIT_NAMESPACE", name)
                || name.starts_with("GIT_CONFIG")
        };
        let recorder = &it.shell.recorder;
        let is_sure = !matches!(recorder.nested, Some(Nested::Elsewhere(_)))
            && !it.state.exported.iter().any(redirects)
            && !recorder.changes.has_changed_git_config;
        // git looks upwards from where a link leads.
        Self::around(it.env.resolve(it.state.cwd().filter(|_| is_sure)?).real.as_ref(), it.env)
    }
}

/// `None` if not even the remote is sure.
fn described(it: &Invocation, repository: &Repository) -> Option<Push> {
    let (parsed, changes, config) = (&it.parsed, &it.shell.recorder.changes, repository.config());
    let has_unknown_option = parsed.args.iter().any(|arg| arg.kind == ArgKind::UnknownOption);
    if parsed.open || has_unknown_option || parsed.has("--repo") {
        return None;
    }
    let current = repository.branch().filter(|_| !changes.has_switched_branch && !changes.has_background_job);
    let operands: Vec<&str> = parsed.operands.iter().map(Word::text).collect::<Option<_>>()?;
    let (name, refspecs) = match operands.split_first() {
        Some((name, refspecs)) => ((*name).to_owned(), refspecs),
        None => (usual_remote(&config, current.as_ref()?)?, &[][..]),
    };

    let is_set = |key: &str| config.values(key).any(|value| !is_among("false no off 0 check", value));
    let has_mode = |modes: &str| config.values("push.default").any(|mode| is_among(modes, mode));
    let has_own_refspecs = is_set(&format!("remote.{name}.push"))
        || is_set(&format!("remote.{name}.mirror"))
        || refspecs.is_empty() && has_mode("matching");
    let is_plain = is_set(&format!("remote.{name}.url"))
        && !has_own_refspecs
        && !parsed.has("--delete|--mirror|--all|--tags|--follow-tags|--prune");
    let refspecs =
        if refspecs.is_empty() && !parsed.has("--mirror|--all|--tags") { &["HEAD"] } else { refspecs };

    let branch_of = |refspec: &&str| {
        let (source, named) = ends(refspec);
        let target = match named {
            None if matches!(source, "HEAD" | "@") => current.as_deref()?,
            _ => named.unwrap_or(source),
        };
        let branch = target.strip_prefix("refs/heads/").or(target.strip_prefix("heads/")).unwrap_or(target);
        // Set so, git pushes a branch to the one that it was started from.
        let upstream = format!("branch.{branch}.merge");
        let goes_upstream = has_mode("upstream tracking")
            && (changes.has_switched_branch
                || config.values(&upstream).any(|merge| merge != format!("refs/heads/{branch}")));
        let is_alias = || repository.symbolic_ref(&format!("refs/heads/{branch}")).is_some();
        let is_no_branch = ["refs/", "tags/", "remotes/"].iter().any(|start| branch.starts_with(start))
            || matches!(branch, "" | "tag" | "HEAD")
            || branch.contains(['*', '@', '^', '~'])
            || repository.may_have_tag(source);
        let goes_elsewhere = named.is_none() && (goes_upstream || is_alias());
        (!source.is_empty() && !is_no_branch && !goes_elsewhere).then(|| branch.to_owned())
    };
    let folders = [("--mirror", "refs/"), ("--all", "refs/heads/"), ("--tags", "refs/tags/")];
    let folders = folders.into_iter().filter(|(option, _)| parsed.has(option)).map(|(_, folder)| folder);
    let follows_tags = parsed.has("--follow-tags") || is_set("push.followtags");
    let folders = folders.chain(follows_tags.then_some("refs/tags/"));
    let named = refspecs.iter().map(|refspec| ends(refspec).0).filter(|_| !parsed.has("--delete"));
    let sources: Vec<String> = named.chain(folders).map(str::to_owned).collect();
    let are_sources_sure =
        !has_own_refspecs && !refspecs.iter().any(|refspec| refspec.contains('*') || *refspec == ":");
    let has_submodules = || it.env.fs.kind(&repository.root.join(".gitmodules")).is_some();
    Some(Push {
        remote: Some(repository.remote(&config, &name)),
        branches: if is_plain { refspecs.iter().map(branch_of).collect() } else { vec![None] },
        is_plain,
        sends_more: is_set("push.followtags")
            || (is_set("push.recursesubmodules") || is_set("submodule.recurse")) && has_submodules(),
        sources: are_sources_sure.then(|| (repository.root.clone(), sources)),
        ..Push::unknown()
    })
}

/// A refspec's source, and its destination if it names one.
fn ends(refspec: &str) -> (&str, Option<&str>) {
    let refspec = refspec.trim_start_matches('+');
    refspec.rsplit_once(':').map_or((refspec, None), |(source, target)| (source, Some(target)))
}

/// Where `branch` goes if the command names no remote. `None` if conditional includes disagree.
fn usual_remote(config: &Config, branch: &str) -> Option<String> {
    let keys = [
        format!("branch.{branch}.pushremote"),
        "remote.pushdefault".into(),
        format!("branch.{branch}.remote"),
    ];
    let Some(key) = keys.iter().find(|key| config.values(key).next().is_some()) else {
        return Some("origin".into());
    };
    let last = config.values(key).last()?;
    config.values(key).all(|value| value == last).then(|| last.to_owned())
}
