//! The rules on deleting and discarding work, in real repositories.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::Command;
use std::rc::Rc;

use askgate_analysis::{Disk, Environment, Memory, Operation, analyze};
use serde_json::json;

use crate::{assert_cases, policy, rules};

const SET_UP: &str = "
    commit() { git add -A; git -c user.name=t -c user.email=t@t commit -qm c; }
    mkdir project; cd project; git init -q
    mkdir -p src/build docs data node_modules/x target notes
    printf 'data/\\nnode_modules/\\ntarget/\\n.worktrees/\\n*.db\\n*.pyc\\n' > .gitignore
    for file in src/a src/b src/build/c docs/clean docs/edited; do echo one > $file; done
    commit
    touch data/x data/y node_modules/x/y target/z docs/cached.pyc";
const MESS: &str = "echo two > docs/edited; echo new > notes/new; echo new > scratch";

/// A committed project with ignored data and build output, after `script` has run in it.
fn project(script: &str) -> (tempfile::TempDir, Environment) {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path().canonicalize().unwrap();
    let [home, tmp, project] = ["home", "scratch", "home/project"].map(|name| root.join(name));
    [&home, &tmp].into_iter().for_each(|folder| std::fs::create_dir(folder).unwrap());
    let mut shell = Command::new("sh");
    shell.args(["-ec", &format!("{SET_UP}\n{script}")]).current_dir(&home);
    let ran = shell.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).output().unwrap();
    assert!(ran.status.success(), "{}", String::from_utf8_lossy(&ran.stderr));
    (folder, Environment::new(Rc::new(Disk), |_| None, &project, &project, &home, &tmp))
}

#[track_caller]
fn check(env: &Environment, cases: &[&str]) {
    assert_cases(&policy(json!({ "version": 1, "default": "allow", "include": ["git-safety"] })), env, cases);
}

#[test]
fn deleting_what_git_cannot_give_back_asks_with_any_program() {
    let (_folder, env) = project(MESS);
    check(
        &env,
        &[
            "ask rm docs/edited",
            "ask rm -r docs",
            "ask unlink scratch",
            "ask rm -rf data",
            "ask rm data/*",
            "ask cd notes && rm new",
            "ask find . -name new -delete",
            "ask find data -type f -exec rm {} +",
            "ask find notes -type f | xargs rm",
            "ask npx rimraf data",
            "ask rsync -a --delete src/ data",
            "ask git clean -fd",
            "ask git clean -fdX",
            "ask git clean -d notes",
            "ask rm \"$FILE\"",
            "ask apply_patch '*** Delete File: scratch'",
            "allow rsync -a --delete src data",
            "allow rsync -an --delete src/ data",
            "allow git clean -fd docs",
            "allow echo x > docs/edited; cp src/a scratch; mv notes kept",
        ],
    );
}

#[test]
fn deleting_clean_files_and_build_output_asks_nothing() {
    let (_folder, env) = project(&format!("{MESS}; touch src/b ../../scratch/old; mkdir empty"));
    check(
        &env,
        &[
            "allow rm src/a src/b docs/clean",
            "allow rm -r src empty missing",
            "allow rm -rf node_modules target",
            "allow rm target/z node_modules/x/*",
            "allow find . -name '*.pyc' -delete",
            "allow echo x > made && cargo test && rm made",
            "allow rm ../../scratch/old",
        ],
    );
}

#[test]
fn a_folder_with_tracked_source_or_around_the_project_is_no_build_folder() {
    let (_folder, mut env) = project("echo two > src/build/c; echo new > target/own");
    check(&env, &["ask rm -r src/build"]);
    env.folders.project = env.resolve(&env.project().join("target"));
    check(&env, &["ask rm target/own"]);
}

#[test]
fn a_build_folders_name_counts_only_where_a_build_would_write() {
    let (_folder, env) = project(
        "mkdir -p src/coverage src/target web/dist out; touch src/coverage/a src/target/a web/package.json web/dist/a out/a",
    );
    check(
        &env,
        &[
            "ask rm -r src/coverage",
            "ask rm src/coverage/a",
            "ask rm -r src",
            "allow rm -r src/target web/dist out",
        ],
    );
}

#[test]
fn moving_a_file_does_not_hide_its_deletion() {
    let (_folder, env) = project(MESS);
    check(
        &env,
        &[
            "ask mv data ../../scratch/old && rm -rf ../../scratch/old",
            "ask mv scratch target && rm -rf target",
            "ask mv scratch a; mv a b; rm b",
            "ask mv scratch src/x; mv src lib; find lib -name x -delete",
            "ask mv docs old; rm old/edited",
            "ask find data -type f -exec mv {} target ';' && rm -r target",
            "ask mv scratch /dev/null",
            "allow mv docs old; rm old/clean",
            "allow mv src old && rm -r old",
            "ask mv notes/new notes/x; mv notes/x notes/new; mv notes/new notes/x; rm notes/x",
        ],
    );
}

#[test]
fn a_clean_file_counts_as_lost_if_the_line_may_have_written_it() {
    let (_folder, env) = project("echo 'rm src/a' > clean.sh");
    check(
        &env,
        &[
            "ask echo x >> src/a && rm src/a",
            "ask mv data/x src/a && rm -r src",
            "ask python3 edit.py; rm src/a",
            "ask git stash pop; rm src/a",
            "ask rm src/a; git stash pop; rm src/a",
            "ask trap 'rm src/a' EXIT; git stash pop",
            "ask (sleep 9; rm src/a) & git stash pop",
            "allow rm src/a && cargo test",
            "allow git status && echo x > src/b && git rm docs/clean && rm src/a",
            "allow sh clean.sh",
        ],
    );
}

#[test]
fn what_the_session_created_may_be_deleted() {
    let (_folder, mut env) = project(MESS);
    let created: BTreeSet<PathBuf> =
        ["scratch", "notes/new", "data/x"].map(|name| env.project().join(name)).into();
    env.created = Rc::new(created);
    check(&env, &["allow rm -r scratch notes data/x", "allow git clean -fd", "ask rm -r data"]);
}

#[test]
fn a_worktree_or_a_repository_inside_the_project_is_judged_by_its_own_index() {
    let (_folder, env) = project(
        "git worktree add -q .worktrees/clean; git worktree add -q .worktrees/used; touch .worktrees/used/dev.db
        git init -q inner; cd inner; echo a > a; commit",
    );
    check(
        &env,
        &[
            "allow git worktree remove .worktrees/clean",
            "ask git worktree remove .worktrees/used",
            "ask git worktree remove used",
            "allow rm inner/a",
            "ask rm -rf inner",
            "ask git clean -ffd inner",
        ],
    );
}

#[test]
fn a_worktree_may_be_removed_by_force_if_it_holds_no_earlier_work() {
    let (_folder, env) = project(
        "for name in clean edited staged; do git worktree add -q ../../scratch/$name; done; cd ../../scratch
        echo two > edited/src/a; cd staged; echo two > src/a; git add src/a
        git worktree add -q --detach ../looked; git worktree add -q --detach ../loose; cd ../loose; echo two > src/a; commit",
    );
    check(
        &env,
        &[
            "allow git worktree add -q .worktrees/new HEAD && make -C .worktrees/new; git worktree remove -f .worktrees/new",
            "allow git worktree remove --force ../../scratch/clean",
            "ask git worktree remove --force ../../scratch/edited",
            "ask git worktree remove --force edited",
            "ask git worktree remove --force ../../scratch/staged",
            "ask git worktree add ../../scratch/edited; git worktree remove --force ../../scratch/edited",
            "ask git worktree add edited; git worktree remove --force edited",
            "ask git worktree remove --force $NAME",
            "ask git worktree add .worktrees/new && git -C .worktrees/new stash pop; git worktree remove -f .worktrees/new",
            "allow git worktree remove --force ../../scratch/looked",
            "ask git worktree remove --force ../../scratch/loose",
        ],
    );
}

#[test]
fn discarding_is_silent_only_for_a_clean_target_and_with_no_write_before_it() {
    let (_folder, env) = project("");
    check(
        &env,
        &[
            "allow git checkout -- src/a",
            "allow git checkout .",
            "allow git checkout HEAD -- src",
            "allow git checkout main src/a",
            "allow git checkout -f",
            "allow git -C docs restore clean",
            "allow git restore -SW .",
            "allow git status && git reset -q --hard && cargo test",
            "allow git rm -rf src",
            "allow truncate -s 0 src/a",
            "ask git checkout -- missing",
            "ask git checkout -- data",
            "ask git checkout -- '*.rs'",
            "ask git checkout main -- src",
            "ask git checkout -f src",
            "ask git checkout -f -B src",
            "ask git reset --hard HEAD~1",
            "ask cargo fmt && git checkout -- src/a",
            "ask echo x > src/a; git restore src/a",
            "ask GIT_DIR=other git reset --hard",
            "ask git stash drop",
            "ask truncate -s 0 data/x",
        ],
    );
    let (_folder, env) = project(MESS);
    check(
        &env,
        &["allow git restore src", "ask git restore docs", "ask git checkout .", "ask git reset --hard"],
    );
    let (_folder, env) = project("echo two > src/a; git add src/a");
    check(
        &env,
        &[
            "allow git restore src/a",
            "ask git checkout HEAD src/a",
            "ask git rm -f src/a",
            "ask git reset --hard",
        ],
    );
}

#[test]
fn a_fresh_clone_has_nothing_to_discard() {
    let clone = "cd ..; mv project origin; git clone -q --no-local origin project; cd project";
    let (_folder, env) = project(clone);
    check(&env, &["allow git reset --hard"]);
    let (_folder, env) = project(&format!("{clone}; echo two > src/a; git add src/a; git write-tree"));
    check(&env, &["ask git reset --hard"]);
}

#[test]
fn a_test_of_a_policy_assumes_a_loss() {
    let (_folder, mut env) = project("");
    env.assumes_loss = true;
    check(&env, &["ask rm src/a", "ask rm -r missing", "ask git restore src/a", "allow rm -r dist target/z"]);
}

#[test]
fn the_losses_of_a_call_are_counted_by_kind() {
    let (_folder, env) = project(&format!("{MESS}; git init -q inner; cd inner; echo a > a; commit"));
    let counted = |line| {
        let mut actions = analyze(&[Operation::Shell(line)], &env, &[]);
        actions.look_up_losses(&Vec::from_iter(0..actions.steps.len()), &env);
        (actions.losses().to_string(), actions.losses().is_unsure)
    };
    assert_eq!(
        counted("rm -r data docs/edited notes scratch src inner; rm scratch"),
        (
            "1 file with uncommitted changes, 2 untracked files, 2 ignored files and 1 repository's history"
                .into(),
            false
        )
    );
    assert_eq!(counted("git reset --hard"), ("1 file with uncommitted changes".into(), false));
    assert_eq!(counted("make; rm src/a"), ("nothing".into(), true));
}

#[test]
fn a_rule_can_name_one_kind_of_write_and_write_names_all_four() {
    let env = Memory::project(["d/old", "other"]);
    let lines = ["echo > d/new", "echo > d/old", "rm d/old", "mv d/old moved"];
    for access in ["create", "overwrite", "delete", "move", "write"] {
        let denying =
            rules("allow", json!([{ "id": "r", "effect": "deny", "path": "./d", "access": access }]));
        let allowing = rules(
            "ask",
            json!([
                { "id": "r", "effect": "allow", "path": "./d", "access": ["read", access] },
                { "id": "rest", "effect": "allow", "path": "./moved" },
                { "id": "tools", "effect": "allow", "command": ["echo", "rm", "mv"] },
            ]),
        );
        for (line, kind) in lines.into_iter().zip(["create", "overwrite", "delete", "move"]) {
            let expected =
                if access == kind || access == "write" { ["deny", "allow"] } else { ["allow", "ask"] };
            assert_eq!(
                [&denying, &allowing].map(|layers| crate::shell(layers, &env, line)),
                expected,
                "{access}: {line}"
            );
        }
    }
}
