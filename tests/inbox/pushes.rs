//! The kinds of push and of pull request, in real repositories.

use serde_json::json;

use super::grants::decide;
use crate::support::{Running, Sandbox, hold};

const WORKFLOW: &str = ".github/workflows/test.yml";

/// A clone in which `line` has been approved with these flags.
fn approved(line: &str, flags: &[&str]) -> Sandbox {
    let sandbox = Sandbox::new().cloned();
    sandbox.commit("src/a.rs");
    sandbox.run(&[&["approve", &hold(&sandbox, "a", line)], flags].concat()).ok();
    sandbox
}

fn granted() -> Sandbox {
    approved("git push -u origin topic", &["--for", "30d"])
}

/// Checks lines such as `ask git push origin main`.
#[track_caller]
fn assert_cases(sandbox: &Sandbox, cases: &[&str]) {
    let outcome = |line: &str| format!("{} {line}", decide(sandbox, "b", line));
    let wrong = cases.iter().filter(|case| **case != outcome(case.split_once(' ').unwrap().1));
    assert_eq!(wrong.collect::<Vec<_>>(), [""; 0].iter().collect::<Vec<_>>());
}

#[test]
fn a_push_or_a_pull_request_is_answered_for_both() {
    for line in ["git push", "gh pr create --fill", "git push -u origin HEAD && gh pr comment -b 'a b'"] {
        for flags in [&["--for", "30d"][..], &["--always"]] {
            let sandbox = approved(line, flags);
            assert_cases(
                &sandbox,
                &[
                    "allow git push origin HEAD:fix/b",
                    "allow gh pr edit 7 -t 'a b'",
                    "ask git push origin main",
                ],
            );
            sandbox.run(&["policy", "check", "--strict"]).ok();
        }
    }
    let allows = &granted().records(&["grants"])[0]["allows"];
    assert_eq!(
        *allows,
        json!([
            "push other branches than the protected ones to origin (github.com/acme/shop), without force, \
             unless it changes CI's files, despite ask-publish",
            "open, edit and comment on pull requests in github.com/acme/shop, without merging, despite ask-publish",
        ])
    );
}

#[test]
fn other_branches_are_those_that_nobody_protects() {
    let sandbox = granted();
    sandbox
        .sh("git remote add live live:shop; git tag v1; git symbolic-ref refs/heads/alias refs/heads/stable");
    assert_cases(
        &sandbox,
        &[
            "allow git push",
            "allow git push origin topic not-made-yet",
            "allow git push origin stable:develop",
            "allow git pull && git push 2>&1 | tail -3",
            "allow git switch -c new && git commit -am more && git push -u origin new",
            "ask git push origin stable",
            "ask git push origin topic master",
            "ask git push origin HEAD:refs/heads/production",
            "ask git push origin topic:release/2/x",
            "ask git push origin alias",
            "ask git switch stable && git push",
            "ask git push live topic",
            "ask git push https://github.com/acme/other.git topic",
            "deny git push origin +topic",
            "ask git push --force-with-lease",
            "ask git push --force-with-lease=topic:abc",
            "ask git push -o merge_request.auto_merge",
            "ask git push --delete origin topic",
            "ask git push origin :topic",
            "ask git push origin :",
            "ask git push origin 'refs/heads/*'",
            "ask git push origin v1",
            "ask git push --all",
            "ask git push --tags",
            "deny git push --mirror",
        ],
    );
}

#[test]
fn settings_that_send_a_push_elsewhere_end_the_grant() {
    for change in [
        "git remote set-url origin https://github.com/acme/other.git",
        "git remote set-url --push origin git@example.com:acme/shop.git",
        "git remote set-url --add origin /srv/copy.git",
        "git config url.https://example.com/.pushInsteadOf https://github.com/",
        "git config --global url.https://example.com/.insteadOf https://github.com/",
        "git config remote.origin.push HEAD:stable",
        "git config push.followTags true",
        "git config push.default upstream; git branch -q -u origin/stable",
        "git remote add live live:shop; git config remote.pushDefault live",
        "git symbolic-ref refs/remotes/origin/HEAD refs/remotes/origin/topic",
        "git remote set-head origin -d; git switch -qc develop",
        "printf '[remote \"origin\"]\\nmirror\\n' >> .git/config",
    ] {
        let sandbox = granted();
        sandbox.sh(change);
        assert_eq!(decide(&sandbox, "a", "git push"), "ask", "{change}");
    }
    let sandbox = granted();
    for url in [
        "git@github.com:Acme/shop.git",
        "ssh://git@github.com:22/acme/shop",
        "https://x:y@github.com/acme/shop/",
    ] {
        sandbox.sh(&format!("git remote set-url origin {url}"));
        assert_cases(&sandbox, &["allow git push && gh pr create --fill"]);
    }
}

#[test]
fn a_commit_that_changes_ci_is_not_covered() {
    for change in [
        "echo >> .github/workflows/test.yml; git commit -qam a",
        "echo >> .github/workflows/test.yml; git commit -qam a; git revert --no-edit HEAD",
        "git mv .github/workflows/test.yml old.yml; git commit -qm a",
        "touch .GitLab-CI.yml; git add -A; git commit -qm a",
        "ln -s src .circleci; git add -A; git commit -qm a",
        // The change is in the merge itself.
        "git switch -qc side stable; git merge -q --no-ff --no-commit topic; touch Jenkinsfile; git add -A
         git commit -qm a; git branch -f topic",
        // Other commands than `push` would take the ref for the branch.
        "git update-ref refs/topic HEAD; touch Jenkinsfile; git add -A; git commit -qm a",
        "touch Jenkinsfile; git add -A; git commit -qm a; git replace HEAD HEAD~1",
    ] {
        let sandbox = granted();
        sandbox.sh(change);
        assert_eq!(decide(&sandbox, "a", "git push origin topic"), "ask", "{change}");
    }

    // What the remote has already is no change.
    let sandbox = granted();
    sandbox.sh("git switch -q stable");
    sandbox.commit(WORKFLOW);
    sandbox.sh(
        "git update-ref refs/remotes/origin/stable HEAD; git switch -q topic; git merge -q --no-edit stable",
    );
    sandbox.commit(".github/ISSUE_TEMPLATE/bug.md");
    assert_cases(&sandbox, &["allow git push"]);
}

#[test]
fn what_the_line_may_commit_first_counts_too() {
    let (sandbox, line) = (granted(), "git add -A && git commit -m more && git push");
    sandbox.sh("git switch -qc side");
    sandbox.commit(WORKFLOW);
    sandbox.sh("git switch -q topic; echo >> src/a.rs");
    assert_cases(
        &sandbox,
        &[
            &format!("allow {line}"),
            &format!("allow echo > src/b.rs; {line}"),
            &format!("allow git push; echo >> {WORKFLOW}"),
            "allow git merge origin/stable && git push",
            &format!("ask echo >> {WORKFLOW}; {line}"),
            &format!("ask cp src/a.rs Jenkinsfile; {line}"),
            &format!("ask git push; echo >> {WORKFLOW}; {line}"),
            "ask git merge side && git push",
            "ask git cherry-pick stable..side && git push",
            "ask git branch new side && git push origin new",
            "ask git revert HEAD && git push",
        ],
    );
    for change in [
        format!("echo >> {WORKFLOW}"),
        format!("rm {WORKFLOW}"),
        format!("echo >> {WORKFLOW}; git add -A"),
        "touch .github/workflows/new.yml".into(),
    ] {
        sandbox.sh(&change);
        assert_eq!([line, "git push"].map(|line| decide(&sandbox, "a", line)), ["ask", "allow"], "{change}");
        sandbox.sh("git reset -q --hard; git clean -qf");
    }
}

#[test]
fn a_protected_branch_or_a_change_to_ci_is_granted_for_its_branch_alone() {
    let sandbox = approved("git push origin topic:stable", &["--for", "30d"]);
    assert_cases(&sandbox, &["allow git push origin HEAD:stable", "ask git push", "ask gh pr create --fill"]);
    sandbox.commit(WORKFLOW);
    assert_cases(&sandbox, &["ask git push origin HEAD:stable"]);

    let said = sandbox.run(&["approve", &hold(&sandbox, "a", "git push"), "--for", "30d"]).ok().stdout;
    assert!(said.contains("even if it changes CI's files"), "{said}");
    assert_cases(&sandbox, &["allow git push origin topic", "ask git push origin topic:other"]);
}

#[test]
fn pull_requests_are_granted_in_one_repository_without_merging() {
    let sandbox = granted();
    sandbox.write("../other/.git/config", "[remote \"origin\"]\nurl = git@github.com:acme/other\n");
    assert_cases(
        &sandbox,
        &[
            "allow gh pr create --draft --base stable --title 'a b' --body \"$(cat <<'END'\ntext\nEND\n)\"",
            "allow gh pr comment 7 -R acme/shop -b https://github.com/acme/other/pull/1",
            "allow gh pr edit https://github.com/acme/shop/pull/7 --add-label bug",
            "ask gh pr comment 7 -R acme/other -b a",
            "ask gh pr create -f -R acme/other",
            "ask gh pr create -dRacme/other",
            "ask gh pr create --assignee -t --repo=acme/other",
            "ask gh pr edit https://github.com/acme/other/pull/7 -R acme/shop -t a",
            "ask gh pr comment \"$(cat url)\" -b a",
            "ask gh pr comment 7 --delete-last",
            "ask gh pr merge 7 --auto",
            "ask gh pr close 7",
            "ask gh pr review 7 --approve",
            "ask gh issue comment 7 -b a",
        ],
    );
    let event = sandbox.bash("set", "gh pr create --fill").to_string();
    let mut hook = sandbox.program(crate::support::HOOK);
    hook.args(["--ask", "dialog"]).env("GH_REPO", "acme/other");
    assert_eq!(Running::start(&mut hook, event).finish().decision(), "ask");

    // gh prefers `upstream` to `origin`, until `gh repo set-default` says otherwise.
    sandbox.sh("git remote add upstream https://github.com/big/shop");
    assert_cases(&sandbox, &["ask gh pr create --fill"]);
    sandbox.sh("git config remote.origin.gh-resolved base");
    assert_cases(&sandbox, &["allow gh pr create --fill"]);

    let elsewhere = approved("gh pr comment 7 -R big/shop -b a", &["--for", "30d"]);
    assert_cases(
        &elsewhere,
        &["allow gh pr edit 8 -R big/shop -t a", "ask gh pr create --fill", "ask git push"],
    );
}

#[test]
fn the_companion_lifts_no_rule_that_did_not_hold_the_call() {
    let own = json!({ "id": "ask-prs", "effect": "ask", "command": "gh pr" });
    let sandbox =
        Sandbox::with_policy(json!({ "version": 1, "include": ["standard"], "rules": [own] })).cloned();
    sandbox.run(&["approve", &hold(&sandbox, "a", "git push"), "--for", "30d"]).ok();
    assert_cases(&sandbox, &["allow git push origin HEAD:other", "ask gh pr create --fill"]);
}

#[test]
fn looking_at_a_push_runs_nothing_that_the_repository_configures() {
    let sandbox = granted();
    let trap = sandbox.write("../bin/git", format!("#!/bin/sh\n: > {}/ran\n", sandbox.root.display()));
    sandbox.sh(&format!(
        "trap={}; chmod +x $trap; cp $trap .git/hooks/post-index-change
         echo '* filter=a diff=a' > .git/info/attributes; touch {WORKFLOW}
         for key in core.fsmonitor core.pager diff.external diff.a.textconv filter.a.clean gpg.program
         do git config $key $trap; done; git config log.showSignature true",
        trap.display()
    ));
    let mut hook = sandbox.program(crate::support::HOOK);
    hook.args(["--ask", "dialog"]).env("PATH", trap.parent().unwrap());
    let event = sandbox.bash("one", "git commit -am more && git push").to_string();
    assert_eq!(Running::start(&mut hook, event).finish().decision(), "allow");
    assert!(!sandbox.root.join("ran").exists());
}

#[test]
fn a_repository_that_git_cannot_read_is_asked_about() {
    let sandbox = granted();
    sandbox.sh("commit=$(git rev-parse HEAD:src); rm -f .git/objects/$(echo $commit | sed 's|..|&/|')");
    assert_cases(&sandbox, &["ask git push"]);
}
