use std::process::Command;

use tempfile::TempDir;

use super::*;

/// Runs `script` in a new folder, and gives the folder's real path.
fn after(script: &str) -> (TempDir, PathBuf) {
    let folder = TempDir::new().unwrap();
    let ran = Command::new("bash")
        .args([
            "-ec",
            &format!(
                "commit() {{ git add -A; git -c user.name=t -c user.email=t@t commit -qm c; }}; {script}"
            ),
        ])
        .env_clear()
        .env("PATH", std::env::var_os("PATH").unwrap())
        .current_dir(&folder)
        .output()
        .unwrap();
    assert!(ran.status.success(), "{}", String::from_utf8_lossy(&ran.stderr));
    let root = folder.path().canonicalize().unwrap();
    (folder, root)
}

#[test]
fn a_file_is_clean_if_git_has_its_content() {
    for init in ["git init", "git init --object-format=sha256", "git init; git config index.version 4"] {
        let (_folder, root) = after(&format!(
            "{init}; for f in same touched edited backdated; do echo one > $f; done; ln -s same link; commit
            touch touched; echo two > edited; echo new > untracked; : > intended; git add -N intended
            cp -p backdated stamp; echo two > backdated; touch -r stamp backdated"
        ));
        let checkout = Checkout::around(&root.join("sub")).unwrap();
        let names = ["same", "touched", "link", "edited", "backdated", "untracked", "intended", "missing"];
        let clean: Vec<_> = names.into_iter().filter(|name| checkout.is_clean(&root.join(name))).collect();
        assert_eq!(clean, ["same", "touched", "link"], "{init}");
    }
}

#[test]
fn a_linked_worktree_has_its_own_index_and_the_shared_repository() {
    let (_folder, root) = after(
        "git init main; cd main; echo a > a; commit; git worktree add ../side; cd ../side; echo b > b; commit",
    );
    let side = Checkout::around(&root.join("side")).unwrap();
    assert_eq!(side.repository, root.join("main/.git"));
    assert!(side.is_clean(&root.join("side/b")));
}

#[test]
fn a_damaged_index_or_a_pipe_in_its_place_tracks_nothing() {
    for damage in ["echo junk > .git/index", ": > .git/index", "rm .git/index; mkfifo .git/index"] {
        let (_folder, root) = after(&format!("git init; echo a > a; commit; {damage}"));
        assert!(!Checkout::at(&root).unwrap().is_clean(&root.join("a")), "{damage}");
    }
}

#[test]
fn a_folder_with_tracked_source_is_no_build_folder() {
    let (_folder, root) = after(
        "git init; mkdir -p src/build builder; touch src/build/mod.rs builder/a; commit
        mkdir -p build node_modules/x env myenv data; touch myenv/pyvenv.cfg dist",
    );
    let checkout = Checkout::at(&root).unwrap();
    let paths = ["build", "node_modules/x", "myenv/bin", "src/build/mod.rs", "env", "data", "dist"];
    let built: Vec<_> =
        paths.into_iter().filter(|path| checkout.is_in_build_folder(&root.join(path))).collect();
    assert_eq!(built, ["build", "node_modules/x", "myenv/bin"]);
}

#[test]
fn the_index_equals_the_last_commit_until_something_is_staged() {
    for (change, has_nothing_staged) in [
        ("echo b > a", true),
        ("git checkout -q --detach", true),
        ("git -c user.name=t -c user.email=t@t commit -q --amend -m \"$(seq 5000)\"", true),
        ("git gc -q", true),
        ("echo b > a; git add a", false),
        ("git gc -q; echo b > a; git add a; git write-tree", false),
        ("git gc -q; for pack in .git/objects/pack/*.pack; do rm -f $pack; mkfifo $pack; done", false),
        ("git gc -q; for pack in .git/objects/pack/*.pack; do rm -f $pack; echo junk > $pack; done", false),
        // A commit that a hook refuses leaves the index like this.
        ("echo b > a; git add a; git write-tree", false),
    ] {
        let (_folder, root) = after(&format!("git init; echo a > a; commit; {change}"));
        assert_eq!(Checkout::at(&root).unwrap().has_nothing_staged(), has_nothing_staged, "{change}");
    }
}

#[test]
fn the_tracked_files_of_a_folder_leave_out_its_namesakes() {
    let (_folder, root) = after("git init; mkdir d; touch d/a d.txt dd; commit; touch d/new");
    let checkout = Checkout::at(&root).unwrap();
    assert_eq!(checkout.tracked(&root.join("d")), [root.join("d/a")]);
    assert_eq!([&root, &root.join("dd")].map(|path| checkout.tracked(path).len()), [3, 1]);
}
