//! `git` and `gh`: revisions that name files, refspecs that are options, and settings on the command line.

use std::path::Path;

use super::row::Role;
use super::{Invocation, net, search};
use crate::fs::IgnoreFiles;
use crate::recorder::absolute;
use crate::walk::{Filter, Links, Ripgrep};
use crate::{Presence, Repository, Word};

/// `git -c` with one of these runs nothing.
pub(super) fn is_harmless_setting(setting: &Word) -> bool {
    const KEYS: [&str; 9] = [
        "user.name=",
        "user.email=",
        "color.",
        "advice.",
        "core.quotepath=",
        "core.autocrlf=",
        "init.defaultbranch=",
        "log.date=",
        "diff.renames=",
    ];
    let start = setting.start().to_lowercase();
    let whole = setting.text().map(str::to_lowercase);
    !setting.splits() && KEYS.iter().any(|key| start.starts_with(key))
        || matches!(
            whole.as_deref(),
            Some("core.pager=cat" | "core.pager=" | "core.editor=true" | "commit.gpgsign=false" | "credential.helper=")
        )
        // What `gh auth setup-git` would set for good.
        || setting.is("credential.helper=!gh auth git-credential")
}

/// `diff`, `show`, `log` and the like, whose operands are revisions, paths, or `REVISION:PATH`.
pub(super) fn revisions(it: &mut Invocation) -> Word {
    let ranges = it.parsed.values_of("-L").cloned();
    // Given a path outside the repository, `git diff` compares files and folders as `diff` does.
    let is_outside =
        |word: &Word| word.start().starts_with('/') || word.start().split('/').any(|step| step == "..");
    let root = toplevel(it);
    let leaves_repository = |word: &Word| {
        let path = absolute(word.start(), it.state.cwd()).map(|path| it.env.resolve(&path).real);
        is_outside(word)
            && !path.zip(root.as_ref()).is_some_and(|(path, root)| Path::new(&path).starts_with(root))
    };
    let compares_files = it.parsed.has("--no-index")
        || it.parsed.operands.len() > 1
            && (root.is_none() && it.env.fs.is_visible() || it.parsed.operands.iter().any(leaves_repository));
    let recursion = compares_files.then_some(Filter::All(Links::Opened));
    let operands = it.parsed.operands.iter().filter(|word| compares_files || !word.is_commit());
    for word in operands.cloned().chain(ranges).collect::<Vec<_>>() {
        let is_sure = is_outside(&word) || it.parsed.has("--no-index");
        it.apply(if is_sure { Role::Read } else { Role::GuessRead }, &word, recursion.as_ref());
        // git expands a quoted `.env*` itself.
        if let Some(pattern) = word.text().filter(|text| text.contains('*')) {
            it.apply(Role::GuessRead, &pattern.replace('*', "").trim_start_matches('/').into(), None);
        }
        if let Some(colon) = word
            .start()
            .rfind(':')
            .filter(|_| !word.start().starts_with(":(exclude") && !word.start().starts_with(":!"))
        {
            let path = word.after(colon + 1);
            let root =
                root.as_ref().filter(|_| !path.start().starts_with("./") && !path.start().starts_with("../"));
            let path = root
                .zip(path.text())
                .map_or(path.clone(), |(root, path)| Word::Text(format!("{root}/{path}")));
            it.apply(Role::GuessRead, &path, None);
        }
    }
    Word::ANY
}

/// Notes what a client of git may do to the repository, for the scripts and pushes of the same line.
pub(super) fn note_changes(it: &mut Invocation, program: &str) {
    const SWITCHES: &str = "checkout co switch rebase bisect symbolic-ref update-ref worktree";
    const REWRITES: &str = "stash pull merge reset restore revert cherry-pick am apply";
    // These can put earlier work into a worktree that the line has made.
    if program == "mv" || program == "git" && it.words.iter().any(|word| word.is("stash") || word.is("move"))
    {
        it.shell.recorder.changes.made_worktrees.clear();
    }
    if !matches!(program, "git" | "gh" | "glab" | "gt" | "jj" | "hub") {
        return;
    }
    let verbs: Vec<&Word> = it
        .parsed
        .args
        .iter()
        .filter(|arg| arg.kind != crate::ArgKind::Option)
        .take(2)
        .map(|arg| &arg.word)
        .collect();
    let has = |names: &str| verbs.iter().any(|verb| names.split(' ').any(|name| verb.is(name)));
    let changes = &mut it.shell.recorder.changes;
    // `gh pr merge --delete-branch` goes to the default branch.
    changes.has_switched_branch |= has(SWITCHES)
        || matches!(program, "gt" | "jj")
        || has(REWRITES) && (program != "git" || has("branch"))
        || has("branch") && it.parsed.has("-m|-M");
    changes.has_moved_head |= changes.has_switched_branch || has(REWRITES);
    let makes_tag = has("tag") && !it.parsed.operands.is_empty();
    changes.has_changed_git_config |= has("config remote") && it.parsed.operands.len() > 1
        || makes_tag
        || has("branch") && it.parsed.has("-u")
        || has("set-default")
        || has("symbolic-ref") && it.parsed.operands.len() > 1;
}

/// A branch's name is a revision like any other, and can be neither an option nor several words.
fn current_branch(it: &Invocation) -> Word {
    let repository = it
        .state
        .cwd()
        .filter(|_| !it.shell.recorder.changes.has_switched_branch)
        .and_then(|cwd| Repository::around(cwd, it.env));
    repository.and_then(|repository| repository.branch()).map_or(Word::COMMIT, Word::Text)
}

/// `-D` is short for `-d -f`, and so on.
pub(super) fn branch(it: &mut Invocation) -> Word {
    if !it.parsed.values.iter().any(|value| value.is("-C") && value.role == Role::Flag) {
        // In `git -C DIR branch` it is git's own option, and copies nothing.
        it.parsed.flags.retain(|(flag, _)| flag != "-C");
        it.amend(|run| run.flags.retain(|(flag, _)| flag != "-C"));
    }
    if it.parsed.has("--show-current")
        && it.parsed.only_has(&["--show-current", "-C"])
        && it.parsed.operands.is_empty()
    {
        return current_branch(it);
    }
    for (forced, plain) in [("-D", ["-d", "--delete"]), ("-M", ["-m", "--move"]), ("-C", ["-c", "--copy"])] {
        if it.parsed.has(forced) {
            it.imply(&[plain, ["-f", "--force"]].concat(), Presence::Likely);
        } else if it.parsed.has(plain[0]) && it.parsed.has("-f") {
            it.imply(&[forced], Presence::Likely);
        }
    }
    Word::ANY
}

/// Given a key and no value, it only reads.
pub(super) fn config(it: &mut Invocation) -> Word {
    let reads = match it.parsed.operands.as_slice() {
        [Word::Text(key)] => key.contains('.') || key == "list",
        [verb, Word::Text(_)] => verb.is("get"),
        _ => false,
    };
    if reads && it.parsed.only_has(&["--global", "--local", "--system"]) {
        it.imply(&["--get"], Presence::Yes);
    }
    if it.parsed.only_has(&["--local", "-C"]) && !it.parsed.open && is_in_scratch_repository(it) {
        it.amend(|run| run.is_harmless_if_confined = true);
    }
    Word::ANY
}

/// Whether git works in the temporary folder, on a repository that is wholly there and is not the project's.
fn is_in_scratch_repository(it: &Invocation) -> bool {
    it.state.cwd().is_some_and(|cwd| {
        let repository = Repository::around(cwd, it.env).map(|repository| repository.id());
        it.env.folders.is_scratch(&it.env.resolve(cwd).real)
            && repository.is_none_or(|id| it.env.folders.is_scratch(&id) && id != it.env.repository())
    })
}

/// `fetch`, `pull` and `ls-remote` reach whatever stands in the place of a remote's name, and a `+` forces a refspec.
pub(super) fn fetch(it: &mut Invocation) -> Word {
    let operands = it.parsed.operands.clone();
    let remotes = if it.parsed.is_doubtful || it.parsed.has("--multiple") { operands.len() } else { 1 };
    for remote in operands.iter().take(remotes) {
        match remote.text() {
            Some(text) if text.contains("::") => it.unknown("names a transport that can run anything"),
            Some(text) if text.contains("://") => it.apply(Role::Url, remote, None),
            Some(text) => match text.split_once(':').filter(|(host, _)| !host.contains('/')) {
                Some((host, _)) => it.apply(Role::Url, &Word::Text(format!("ssh://{host}")), None),
                None if text.contains('/') || text == ".." => it.apply(Role::Read, remote, None),
                None => {}
            },
            None => it.apply(Role::Url, remote, None),
        }
    }
    if operands.iter().any(|word| word.start().starts_with('+')) {
        it.imply(&["-f", "--force"], Presence::Yes);
    }
    // A refspec that lands on local branches loses their commits if it is forced, or prunes those that were never pushed.
    for refspec in operands.iter().skip(remotes).map(Word::start) {
        let is_local = |to: &str| {
            !to.is_empty()
                && ["refs/heads/", "refs/*"]
                    .iter()
                    .any(|start| to.starts_with(start) || !to.starts_with("refs/"))
        };
        let overwrites = refspec.starts_with('+') || refspec.contains('*') || it.parsed.has("-f");
        match refspec.split_once(':').map(|(_, to)| to) {
            Some(to) if is_local(to) && overwrites => {
                it.count_as(&["git", "branch", "-D", to].map(Word::from))
            }
            Some(to) if to.starts_with("refs/tags/") && it.parsed.has("-p") => {
                it.count_as(&["git", "tag", "-d", to].map(Word::from))
            }
            _ => {}
        }
    }
    Word::ANY
}

pub(super) fn merge_base(it: &mut Invocation) -> Word {
    if it.parsed.only_has(&[]) && !it.parsed.open { Word::COMMIT } else { Word::ANY }
}

/// It searches only what is committed, unless told to leave the index.
pub(super) fn grep(it: &mut Invocation) -> Word {
    let leaves_index = it.parsed.has("--no-index|--untracked");
    let files = it
        .parsed
        .operands
        .iter()
        .zip(it.parsed.roles())
        .filter(|(word, role)| *role != Role::Pattern || word.splits());
    it.parsed.operands = files.map(|(word, _)| word.clone()).collect();
    if !leaves_index {
        return revisions(it);
    }
    let is_plain = |word: &Word| !word.start().contains(['*', '?', '[', ':']);
    let roots =
        Some(it.parsed.operands.clone()).filter(|roots| !roots.is_empty() && roots.iter().all(is_plain));
    roots
        .unwrap_or_else(|| vec![".".into()])
        .iter()
        .for_each(|root| it.apply(Role::Read, root, Some(&Filter::All(Links::Itself))));
    Word::ANY
}

pub(super) fn rev_parse(it: &mut Invocation) -> Word {
    if it.parsed.operands == ["HEAD".into()]
        && it.parsed.has("--abbrev-ref")
        && it.parsed.only_has(&["--abbrev-ref", "-C"])
    {
        return current_branch(it);
    }
    // It echoes an operand that is no revision.
    let is_ancestor = |word: &Word| {
        let steps = word.text().and_then(|text| text.strip_prefix("HEAD"));
        steps.is_some_and(|steps| steps.chars().all(|c| c.is_ascii_digit() || "~^".contains(c)))
    };
    let operands = &it.parsed.operands;
    if !operands.is_empty() && operands.iter().all(is_ancestor) && it.parsed.only_has(&["--short"]) {
        return Word::COMMIT;
    }
    let asks_for_root = it.parsed.operands.is_empty()
        && it.parsed.has("--show-toplevel")
        && it.parsed.only_has(&["--show-toplevel", "-C"]);
    toplevel(it).filter(|_| asks_for_root).map_or(Word::ANY, Word::Text)
}

/// Tracked files are taken to be those that git does not ignore.
pub(super) fn ls_files(it: &mut Invocation) -> Word {
    if !it.parsed.only_has(&["-z", "-c", "-m"]) {
        return Word::ANY;
    }
    let is_extension = |word: &Word| {
        word.text()
            .and_then(|text| text.strip_prefix("*."))
            .is_some_and(|end| end.chars().all(char::is_alphanumeric))
    };
    let is_plain = |word: &Word| !word.start().contains(['*', '?', '[', ':']);
    let operands = it.parsed.operands.as_slice();
    let (roots, globs) = match operands {
        _ if operands.iter().all(is_plain) => (operands, Vec::new()),
        _ if operands.iter().all(is_extension) => {
            (&[][..], operands.iter().map(|word| word.start().to_owned()).collect())
        }
        _ => (&[][..], Vec::new()),
    };
    let globs = globs.into_iter().chain(["!.git".to_owned()]).collect();
    search::listing(
        it,
        roots,
        Filter::Ripgrep(Ripgrep {
            hidden: true,
            ignored: IgnoreFiles::Git,
            globs,
            types: Vec::new(),
            links: Links::Itself,
        }),
    )
}

/// `gh` talks to whatever host a repository or a URL names.
pub(super) fn gh(it: &mut Invocation) -> Word {
    if it.parsed.operands.first().is_some_and(|noun| noun.is("api")) {
        let method = if only_queries(it) { Some("GET".into()) } else { net::method(it) };
        it.amend(|run| run.method = method);
    }
    let has_host =
        |name: &&Word| name.text().is_none_or(|text| text.matches('/').count() > 1 || text.contains('@'));
    let is_url = |word: &&Word| word.start().contains("://");
    let names_repository = it.parsed.operands.first().is_some_and(|noun| noun.is("repo"));
    let operands =
        it.parsed.operands.iter().skip(1).filter(|word| is_url(word) || names_repository && has_host(word));
    let named =
        it.parsed.values_of("-R").filter(has_host).chain(it.parsed.values_of("--hostname")).chain(operands);
    let is_github = |word: &&Word| word.start().trim_start_matches("https://").starts_with("github.com/");
    for place in named.filter(|word| !is_github(word)).cloned().collect::<Vec<_>>() {
        it.apply(Role::Url, &place, None);
    }
    Word::ANY
}

/// Whether `gh api` has fields that only say what to read: those of a GraphQL query, or those that `-X GET` puts in the URL.
fn only_queries(it: &Invocation) -> bool {
    let parsed = &it.parsed;
    let fields = || parsed.values_of("--raw-field").chain(parsed.values_of("--field")).map(Word::start);
    let methods: Vec<&Word> = parsed.values_of("--method").collect();
    let reads = match (parsed.operands.as_slice(), methods.as_slice()) {
        // A GraphQL document has no other way to spell the keyword.
        ([_, endpoint], _) if endpoint.start().to_lowercase().contains("graphql") => {
            endpoint.is("graphql")
                && methods.iter().all(|method| method.is("POST"))
                && fields().all(|field| !field.contains("mutation"))
                // gh puts the branch's name into such a field, and that name can be the keyword.
                && parsed.values_of("--field").all(|field| !field.start().starts_with("query"))
        }
        ([_, _], [method]) => method.is("GET"),
        _ => false,
    };
    let sends_file = parsed.values_of("--field").any(|field| field.start().contains("=@"));
    let is_literal =
        |word: &Word| word.text().is_some_and(|text| !text.to_lowercase().contains("method-override"));
    // An unknown option may take `-XGET` for its value.
    let is_sure = parsed.args.iter().all(|arg| arg.kind != crate::ArgKind::UnknownOption);
    reads && is_sure && !sends_file && !parsed.has("--input") && it.words.iter().all(is_literal)
}

pub(super) fn toplevel(it: &Invocation) -> Option<String> {
    let disk = &it.env.fs;
    let cwd = disk.resolve(it.state.cwd().filter(|_| disk.is_visible())?).real;
    // Elsewhere git fails, and prints nothing.
    let is_in_work_tree = disk.is_folder(cwd.as_ref())? && !cwd.split('/').any(|step| step == ".git");
    disk.work_tree(cwd.as_ref()).filter(|_| is_in_work_tree)?.to_str().map(str::to_owned)
}
