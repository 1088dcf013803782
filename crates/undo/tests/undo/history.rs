//! Branches, stashes, commits and whole repositories come back.

use super::*;

const FORGET: &str = "git reflog expire --expire=now --all; git gc -q --prune=now";

fn lost(rig: &Rig, call: &Target) -> Vec<String> {
    let lost = rig.store.lost_history(&rig.store.changes(call).unwrap());
    assert!(lost.iter().all(|lost| lost.problem.is_none()), "{lost:?}");
    lost.into_iter().flat_map(|lost| lost.tips).map(|tip| tip.name).collect()
}

#[test]
fn a_deleted_branch_or_tag_outlives_gc() {
    let has_reftable =
        Rig::new("").command("git init --ref-format=reftable").output().unwrap().status.success();
    let formats =
        ["", "--object-format=sha256"].into_iter().chain(has_reftable.then_some("--ref-format=reftable"));
    for (format, pack) in formats.zip(["git gc -q", "true"].into_iter().cycle()) {
        let rig = Rig::new(&format!(
            "git init -b main {format}; echo a > a; commit; git switch -c side; echo b > b; commit
            git tag -am note v1; git switch main; {pack}"
        ));
        let refs = rig.sh("git for-each-ref");
        let call = rig.call(&format!("git branch -D side; git tag -d v1; {FORGET}; rm a"));
        assert_eq!(lost(&rig, &call), ["refs/heads/side", "refs/tags/v1"], "{format}");
        rig.undo(&call);
        assert_eq!(
            (rig.sh("git for-each-ref"), rig.sh("git fsck; git show side:b; cat a")),
            (refs, "b\na".into())
        );
    }
}

#[test]
fn dropped_stashes_come_back_in_their_order() {
    let rig = Rig::new(
        "git init; echo 0 > a; commit; for n in 1 2 3; do echo $n > a; git stash -m \"stash $n\"; done",
    );
    let stashes = rig.sh("git stash list");
    let call = rig.call(&format!("git stash clear; {FORGET}"));
    rig.undo(&call);
    rig.undo(&call);
    assert_eq!(rig.sh("git stash list"), stashes);

    let call = rig.call("git stash drop 'stash@{1}'");
    rig.undo(&call);
    assert_eq!(rig.sh("git stash pop -q; cat a"), "2");
}

#[test]
fn a_commit_that_a_reset_left_behind_comes_back_on_a_new_branch() {
    for start in ["", "git switch --detach"] {
        let rig = Rig::new(&format!(
            "git init -b main; echo 1 > a; commit\n{start}\necho 2 > a; commit; echo 3 > a"
        ));
        let commit = rig.sh("git rev-parse HEAD");
        let call = rig.call(&format!("git reset --hard HEAD~1; {FORGET}"));
        let (head, index) = (rig.sh("git rev-parse HEAD"), fs::read(rig.project.join(".git/index")).unwrap());
        rig.undo(&call);
        assert_eq!(fs::read(rig.project.join(".git/index")).unwrap(), index);
        assert_eq!(
            rig.sh("git rev-parse HEAD --branches='undo/*'; git fsck; cat a"),
            format!("{head}\n{commit}\n3")
        );
    }
}

#[test]
fn ordinary_work_with_git_loses_no_history() {
    let rig = Rig::new(REPOSITORY);
    for script in [
        "commit",
        "git switch -c side; echo x > x; commit",
        "git repack -q",
        "git prune-packed",
        "git gc -q",
        "git switch main; git merge side",
        "git status",
    ] {
        let changes = rig.store.changes(&rig.call(script)).unwrap();
        assert!(rig.store.lost_history(&changes).is_empty(), "{script}");
        assert!(
            changes.files.iter().all(|change| !change.path.starts_with(rig.project.join(".git"))),
            "{script}"
        );
    }
}

#[test]
fn a_deleted_git_folder_comes_back_with_its_unpushed_commits() {
    for damage in [".git", ".git src", ".git/objects", ".git/objects/??", ".git/refs", ".git/HEAD"] {
        let rig = Rig::new(&format!(
            "{REPOSITORY}; git gc -q; git remote add origin ../nowhere; git commit -am unpushed; git add notes
            echo 'rm -rf {damage}' > ~/script"
        ));
        let state = || rig.sh("git fsck --no-dangling; git log --format=%H; git remote; git status --short");
        let before = state();
        let call = rig.call("sh ~/script");
        rig.store.prune().unwrap();
        rig.undo(&call);
        assert_eq!(state(), before, "{damage}");
    }
}

#[test]
fn a_repository_that_was_started_anew_gets_the_old_history_beside_its_own() {
    let rig = Rig::new(REPOSITORY);
    let old = rig.sh("git rev-parse HEAD");
    let call = rig.call("rm -rf .git");
    let new = rig.sh("git init -qb main; commit anew; git rev-parse HEAD");
    rig.undo(&call);
    assert_eq!(rig.sh("git fsck; git rev-parse main --branches='undo/*'"), format!("{new}\n{old}"));
}

#[test]
fn a_clean_file_is_copied_once_git_has_lost_its_blob() {
    let rig = Rig::new(&format!("{REPOSITORY}; sleep 0.1"));
    rig.call("rm -rf .git");
    rig.sh("rm -r ../../store/objects");
    rig.undo(&rig.call("rm src/clean"));
    assert_eq!(rig.sh("cat src/clean"), "clean");
}

#[test]
fn a_session_in_a_linked_worktree_is_undone() {
    let mut rig = Rig::new(&format!(
        "{REPOSITORY}; git branch spare; git worktree add ../side; echo work > ../side/notes"
    ));
    rig.project = rig.home.join("side/src");
    rig.call("rm ../notes clean; git branch -D spare");
    rig.undo(&session("s"));
    assert_eq!(rig.sh("cat ../notes clean; git branch --list spare"), "work\nclean\n  spare");
}

#[test]
fn a_removed_worktree_comes_back_with_its_ignored_files() {
    let rig = Rig::new(&format!(
        "{REPOSITORY}; git worktree add .trees/x; mkdir .trees/x/data; echo db > .trees/x/data/db"
    ));
    rig.undo(&rig.call("git worktree remove .trees/x"));
    assert_eq!(rig.sh("cd .trees/x; cat data/db; git status --short --branch"), "db\n## x");
}

#[test]
fn a_submodule_comes_back_with_its_own_commits() {
    let rig = Rig::new(&format!(
        "(mkdir ~/lib; cd ~/lib; git init; echo a > a; commit); {REPOSITORY}
        git -c protocol.file.allow=always submodule add ~/lib lib; (cd lib; echo b > b; commit unpushed; echo c > c)"
    ));
    let before = rig.snapshot();
    rig.undo(&rig.call("rm -rf lib .git/modules"));
    assert_eq!(rig.snapshot(), before);
    assert_eq!(rig.sh("cd lib; git fsck; git log -1 --format=%s; git status --short"), "unpushed\n?? c");
}

#[test]
fn a_repository_that_was_started_anew_gets_the_old_hooks_and_keeps_its_config() {
    let rig =
        Rig::new(&format!("{REPOSITORY}; git remote add origin ../far; echo true > .git/hooks/pre-push"));
    let call = rig.call("rm -rf .git");
    rig.call("git init -qb main");
    assert_eq!(rig.left(&rig.undo(&call)), [(".git/config".into(), Obstacle::NewRepository)]);
    rig.sh("test -f .git/hooks/pre-push; mv .git ../new.git");
    assert_eq!(rig.left(&rig.undo(&call)), []);
    assert_eq!(rig.sh("git remote"), "origin");
}
