//! After random commands on a random tree, undoing the session gives back every byte.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};

use super::*;

const PATHS: [&str; 9] = ["a", "b", "a/a", "a/b", "b/a", "a/a/a", "'c d'", "ignored", "ignored/a"];
const MAKING: [&str; 8] = [
    "mkdir -p $(dirname P); echo N > P",
    "mkdir -p $(dirname P); head -c N00 /dev/urandom > P",
    "mkdir -p P",
    "echo N >> P",
    "ln -s Q P",
    "chmod 750 P",
    "git add -A",
    "commit",
];
const DESTROYING: [&str; 12] = [
    "rm -rf P",
    "rm -rf ./*",
    "mv P Q",
    "cp -R P Q",
    ": > P",
    "ln -sfn Q P",
    "git reset --hard",
    "git reset --hard HEAD~1",
    "git clean -fdx",
    "git stash --all",
    "git stash clear; git reflog expire --expire=now --all; git gc --prune=now",
    "rm -rf .git",
];

fn commands(templates: Vec<&'static str>) -> impl Strategy<Value = String> {
    (select(templates), select(&PATHS[..]), select(&PATHS[..]), 1..4000).prop_map(|(template, p, q, n)| {
        let command = template.replace(" P", &format!(" {p}")).replace(" Q", &format!(" {q}"));
        format!("({}) || true", command.replace(" N", &format!(" {n}")))
    })
}

proptest! {
    #![proptest_config(Config { cases: 40, rng_seed: RngSeed::Fixed(24), failure_persistence: None, max_shrink_iters: 200, ..Config::default() })]

    #[test]
    fn undoing_a_session_gives_back_every_byte(
        is_repository in prop::bool::weighted(0.8),
        tree in vec(commands(MAKING.to_vec()), 4..16),
        calls in vec(commands([&MAKING[..], &DESTROYING].concat()), 1..8),
    ) {
        // Without its ceiling, git could find a repository above the scratch folder.
        let ceiling = "export GIT_CEILING_DIRECTORIES=$HOME";
        let init = if is_repository { "git init; echo ignored > .gitignore; commit" } else { "" };
        let rig = Rig::new(&format!("{ceiling}\n{init}\n{}", tree.join("\n")));
        let (before, head) = (rig.snapshot(), is_repository.then(|| rig.sh("git rev-parse HEAD")));
        calls.iter().for_each(|call| drop(rig.call(&format!("{ceiling}; {call}"))));
        let after = rig.snapshot();
        rig.store.prune().unwrap();

        let restored = rig.restore(Restore { remove_created: true, ..request(&session("s")) });
        prop_assert_eq!(rig.left(&restored), []);
        // New empty folders stay. A file in one would still show.
        let mut now = rig.snapshot();
        now.retain(|path, _| before.contains_key(path) || path.is_symlink() || !path.is_dir());
        prop_assert_eq!(now, before);
        if let Some(head) = head {
            prop_assert_ne!(rig.sh(&format!("git fsck >&2; git branch --contains {head}")), "");
        }
        if let Some(id) = restored.id {
            rig.undo(&Target::Call(id));
            prop_assert_eq!(rig.snapshot(), after);
        }
    }
}
