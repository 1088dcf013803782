//! Files come back as they were.

use rusqlite::Connection;

use super::*;

#[track_caller]
fn assert_undone(setup: &str, script: &str) {
    let rig = Rig::new(setup);
    let before = rig.snapshot();
    let call = rig.call(script);
    assert_ne!(rig.snapshot(), before, "{script}");
    let restored = rig.restore(Restore { remove_created: true, ..request(&call) });
    assert_eq!(rig.left(&restored), [], "{script}");
    assert_eq!(rig.snapshot(), before, "{script}");
}

#[test]
fn clean_changed_untracked_and_ignored_files_come_back() {
    for script in [
        "rm -rf src data notes",
        "git show HEAD:src/changed > src/changed",
        "git reset --hard; git clean -fdx",
        "mv notes data/rows",
        "mv src elsewhere",
        "rm -r src; echo now a file > src",
        "rm notes; mkdir -p notes/deep; touch notes/deep/file",
        "rm -r data; ln -s src data",
    ] {
        assert_undone(REPOSITORY, script);
    }
}

#[test]
fn no_repository_is_needed() {
    assert_undone("mkdir a; echo 1 > a/b; echo 2 > c; : > empty", "rm -r a empty; echo 3 > c");
}

#[test]
fn modes_symlinks_and_empty_folders_come_back() {
    let setup =
        "mkdir -m 700 private empty; echo x > private/run; chmod 751 private/run; ln -s nowhere dangling
        mkdir sealed; echo y > sealed/file; chmod 400 sealed/file; chmod 500 sealed";
    assert_undone(setup, "chmod -R u+w .; rm -r private empty dangling sealed");
    assert_undone(setup, "chmod 644 private/run; chmod 755 private; ln -sfn other dangling");
}

#[test]
fn odd_names_come_back() {
    let names =
        r#"$'line\nbreak' ' space ' -rf '*' 说明 $'\e[2J' x-wal -journal "$(printf 'n%.0s' {1..255})""#;
    let invalid = if cfg!(target_os = "linux") { r"$'\xff\xfe'" } else { "" };
    let setup = format!(
        r#"git init; for n in {names} {invalid}; do mkdir -- "$n"; echo "$n" > "./$n/$n"; done; commit
        for n in {names} {invalid}; do echo "$n" > "./-rf/$n"; done"#
    );
    assert_undone(&setup, "rm -r ./*");
}

#[test]
fn a_file_that_differs_from_its_blob_comes_back_with_its_own_bytes() {
    for setup in [
        r"git config core.autocrlf input; printf 'a\r\nb\r\n' > file",
        "git config filter.rot.clean 'tr a-z n-za-m'; echo 'file filter=rot' > .gitattributes; echo secret > file",
        "echo 'file ident' > .gitattributes; echo '$Id$' > file; commit; rm file; git checkout file; touch other",
        "echo old > file; commit; git update-index --assume-unchanged file; echo hidden > file; touch other",
    ] {
        assert_undone(&format!("git init; {setup}; commit; sleep 0.1; git status"), "rm file");
    }
}

#[test]
fn a_rewrite_within_the_same_second_and_size_is_seen() {
    let rig = Rig::new("git init; echo 00 > file; commit");
    let file = rig.project.join("file");
    let modified = file.metadata().unwrap().modified().unwrap();
    let mut calls = Vec::new();
    for round in 1..=30 {
        let (id, _) = rig.begin("s", &["."]);
        fs::write(&file, format!("{round:02}\n")).unwrap();
        fs::File::open(&file).unwrap().set_modified(modified).unwrap();
        rig.store.finish(&id, None).unwrap();
        calls.push(Target::Call(id));
    }
    for (round, call) in calls.iter().enumerate().rev() {
        rig.undo(call);
        assert_eq!(fs::read_to_string(&file).unwrap(), format!("{round:02}\n"));
    }
}

#[test]
fn saving_writes_nothing_into_the_project_and_starts_none_of_its_programs() {
    let rig = Rig::new(&format!(
        "{REPOSITORY}; printf '#!/bin/sh\\ntouch ~/started; cat' > ~/spy; chmod +x ~/spy
        echo '* filter=spy' > .gitattributes; git config filter.spy.clean ~/spy; git config filter.spy.smudge ~/spy
        git config core.fsmonitor ~/spy; cp ~/spy .git/hooks/post-index-change; touch src/clean"
    ));
    let before = snapshot(&rig.home);
    let call = rig.call("rm src/clean");
    rig.undo(&call);
    assert_eq!(snapshot(&rig.home), before);
    rig.sh("git status </dev/null; test -e ~/started");
}

#[test]
fn what_a_call_created_is_removed_only_if_asked() {
    let rig = Rig::new(REPOSITORY);
    let call = rig.call("mv notes moved; mkdir new; touch new/file");
    rig.undo(&call);
    rig.sh("test -f notes -a -f moved -a -f new/file; touch new/mine");
    let restored = rig.restore(Restore { remove_created: true, ..request(&call) });
    rig.sh("test -f notes -a ! -e moved -a ! -e new/file -a -f new/mine");
    assert!(matches!(&rig.left(&restored)[..], [(name, Obstacle::Failed(_))] if name == "new"));
}

#[test]
fn chosen_paths_come_back_alone() {
    let rig = Rig::new(&format!("{REPOSITORY}; chmod 700 src"));
    let call = rig.call("rm -r src data notes");
    let paths = vec![rig.project.join("src/changed"), rig.project.join("data")];
    rig.restore(Restore { paths, ..request(&call) });
    assert_eq!(rig.sh("cat src/* data/*; ls"), "new\nignored\ndata\nsrc");
    assert_eq!(rig.project.join("src").metadata().unwrap().mode() & 0o777, 0o700);
}

#[test]
fn a_dry_run_changes_nothing() {
    let rig = Rig::new(&format!("{REPOSITORY}; git branch side"));
    let call = rig.call("rm notes; git branch -D side");
    let before = snapshot(&rig.project);
    let planned = rig.restore(Restore { dry_run: true, ..request(&call) });
    assert_eq!((planned.id, &planned.steps[0].action, planned.history.len()), (None, &Action::Restore, 1));
    assert_eq!(snapshot(&rig.project), before);
}

#[test]
fn a_restore_can_be_undone() {
    let rig = Rig::new(REPOSITORY);
    let call = rig.call("rm -r data; echo agent > notes");
    rig.sh("echo person > notes");
    let before = rig.snapshot();
    let restored = rig.restore(Restore { force: true, ..request(&call) });
    assert_eq!(rig.sh("cat notes data/rows"), "untracked\nignored");
    rig.undo(&Target::Call(restored.id.unwrap()));
    assert_eq!(rig.snapshot(), before);
}

#[test]
fn files_elsewhere_are_saved_if_the_call_names_them() {
    let rig = Rig::new("mkdir ~/other build; echo a > ~/file; echo b > ~/other/b; echo c > build/script");
    let before = snapshot(&rig.home);
    let call = rig.call_in(
        "s",
        &["../file", "../other", "build/script"],
        "rm -r ~/other; echo x | tee ~/file build/script",
    );
    rig.undo(&call);
    assert_eq!(snapshot(&rig.home), before);
}

#[test]
fn dependency_and_build_folders_are_not_saved_unless_git_tracks_files_in_them() {
    let rig = Rig::new(
        "git init; mkdir -p src/build; echo a > src/build/a; commit
        mkdir -p node_modules/x target; echo b | tee src/build/b node_modules/x/b target/b",
    );
    let call = rig.call_in("s", &[".", "node_modules/x", "target"], "rm -r src node_modules target");
    assert_eq!(rig.losses(&call), ["src/build/a", "src/build/b"]);
    rig.undo(&call);
    assert_eq!(rig.sh("ls"), "src");
}

#[test]
fn a_symlink_out_of_the_project_is_saved_as_a_link() {
    let setup =
        "mkdir ~/outside; echo secret > ~/outside/file; ln -s ~/outside folder; ln -s ~/outside/file file";
    assert_undone(setup, "rm folder file");
    let rig = Rig::new(setup);
    assert!(rig.losses(&rig.call("echo other > ~/outside/file")).is_empty());
}

#[test]
fn a_restore_never_writes_through_a_planted_symlink() {
    for force in [false, true] {
        let rig = Rig::new(&format!(
            "{REPOSITORY}; mkdir ~/outside; echo theirs | tee ~/outside/{{rows,changed,notes}}"
        ));
        let call = rig.call("rm -r data notes src/changed");
        rig.sh("ln -s ~/outside data; ln -s ~/outside/notes notes; mv src moved; ln -s ~/outside src
            ln -s ~/outside/notes .askgate-restoring");
        let outside = snapshot(&rig.home.join("outside"));
        let restored = rig.restore(Restore { force, ..request(&call) });
        assert_eq!(snapshot(&rig.home.join("outside")), outside);
        let left: Vec<_> = rig.left(&restored).into_iter().map(|(name, _)| name).collect();
        assert_eq!(
            left,
            if force { vec!["src/changed"] } else { vec!["data", "data/rows", "notes", "src/changed"] }
        );
    }
}

#[test]
fn a_pipe_is_neither_opened_nor_replaced() {
    let rig = Rig::new("mkfifo pipe; echo a > file");
    let call = rig.call_in("s", &[".", "pipe"], "rm file; mkfifo file");
    let restored = rig.restore(Restore { force: true, ..request(&call) });
    assert_eq!(rig.left(&restored), [("file".into(), Obstacle::Irreplaceable)]);
    rig.sh("test -p pipe; rm file");
    rig.undo(&call);
    assert_eq!(rig.sh("cat file"), "a");
}

#[test]
fn a_home_folder_as_the_project_is_saved_without_programs_state_or_the_store() {
    let mut rig = Rig::new("mkdir ~/.config ~/notes; echo a | tee ~/.config/app ~/.bashrc ~/notes/todo");
    rig.project = rig.home.clone();
    rig.store = Store::open(&rig.home.join("notes/store"), &rig.home, LIMITS).unwrap();
    assert_eq!(rig.unsaved(), [(".config".into(), Flaw::HiddenInHome)]);
    assert_eq!(
        rig.losses(&rig.call("rm .bashrc notes/todo; echo b > .config/app")),
        [".bashrc", "notes/todo"]
    );
    assert_eq!(rig.losses(&rig.call_in("s", &[".", ".config"], "rm -r .config")), [".config/app"]);
}

#[test]
fn a_project_that_was_deleted_whole_comes_back() {
    let rig = Rig::new(REPOSITORY);
    let (before, status) = (rig.snapshot(), rig.sh("git status --short"));
    rig.undo(&rig.call("cd ..; rm -rf project"));
    assert_eq!((rig.snapshot(), rig.sh("git fsck --no-dangling; git status --short")), (before, status));
}

fn database(rig: &Rig) -> Connection {
    let db = Connection::open(rig.project.join("app.db")).unwrap();
    db.execute_batch(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF; CREATE TABLE IF NOT EXISTS t (n, pad)",
    )
    .unwrap();
    db.set_db_config(rusqlite::config::DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true).unwrap();
    db
}

fn rows(rig: &Rig) -> i64 {
    let db = database(rig);
    assert_eq!(db.query_row("PRAGMA integrity_check", [], |row| row.get::<_, String>(0)).unwrap(), "ok");
    db.query_row("SELECT count(*) FROM t", [], |row| row.get(0)).unwrap()
}

const THREE_ROWS: &str = "INSERT INTO t VALUES (1, zeroblob(9000)), (2, zeroblob(9000)), (3, zeroblob(9000))";

#[test]
fn a_database_comes_back_with_the_rows_that_were_only_in_its_log() {
    let rig = Rig::new("");
    database(&rig).execute_batch(THREE_ROWS).unwrap();
    rig.undo(&rig.call_in("s", &["app.db"], "rm app.db*"));
    assert_eq!(rows(&rig), 3);
}

#[test]
fn a_database_is_never_put_beside_a_log_from_another_time() {
    let rig = Rig::new("");
    database(&rig).execute_batch(&format!("{THREE_ROWS}; PRAGMA wal_checkpoint(TRUNCATE)")).unwrap();
    rig.sh("rm app.db-wal app.db-shm");
    let (id, _) = rig.begin("s", &["."]);
    database(&rig).execute_batch("DELETE FROM t").unwrap();
    rig.store.finish(&id, None).unwrap();
    let call = Target::Call(id);

    database(&rig)
        .execute_batch("INSERT INTO t VALUES (4, 0); PRAGMA wal_checkpoint; INSERT INTO t VALUES (5, 0)")
        .unwrap();
    assert_eq!(rig.left(&rig.undo(&call)).len(), 2);
    assert_eq!(rows(&rig), 2);
    rig.restore(Restore { force: true, ..request(&call) });
    assert_eq!(rows(&rig), 3);
}

#[test]
fn a_file_that_changes_while_it_is_read_is_saved_whole_or_named() {
    let rig = Rig::new("head -c 3000000 /dev/zero > busy");
    let mut writer = rig.command("while :; do printf x >> busy; done").spawn().unwrap();
    while rig.project.join("busy").metadata().unwrap().len() == 3_000_000 {
        std::thread::sleep(Duration::from_millis(1));
    }
    let (id, unsaved) = rig.begin("s", &["."]);
    writer.kill().and_then(|()| writer.wait()).unwrap();
    let last = fs::read(rig.project.join("busy")).unwrap();
    rig.sh("rm busy");
    rig.store.finish(&id, None).unwrap();

    // The writer may have been off the processor for the whole of one read.
    let step = rig.undo(&Target::Call(id)).steps.remove(0);
    assert_eq!(step.change.doubt, unsaved.first().map(|_| Doubt::Flawed(Flaw::Changing)));
    let restored = fs::read(rig.project.join("busy")).unwrap();
    assert!(restored.len() > 3_000_000 && last.starts_with(&restored));
}

#[test]
fn a_new_log_counts_as_overwriting_its_database() {
    let rig = Rig::new("");
    database(&rig).execute_batch(&format!("{THREE_ROWS}; PRAGMA wal_checkpoint(TRUNCATE)")).unwrap();
    rig.sh("rm app.db-wal app.db-shm");
    let (id, _) = rig.begin("s", &["."]);
    database(&rig).execute_batch("DELETE FROM t").unwrap();
    rig.store.finish(&id, None).unwrap();
    assert_eq!(rig.losses(&Target::Call(id)), ["app.db"]);
    rig.restore(Restore { beyond_git: true, ..request(&session("s")) });
    assert_eq!(rows(&rig), 3);
}

#[test]
fn a_database_that_cannot_be_written_keeps_its_log() {
    let rig = Rig::new("");
    database(&rig).execute_batch(&format!("{THREE_ROWS}; PRAGMA wal_checkpoint(TRUNCATE)")).unwrap();
    rig.sh("rm app.db-wal app.db-shm");
    let (id, _) = rig.begin("s", &["."]);
    database(&rig)
        .execute_batch("DELETE FROM t; PRAGMA wal_checkpoint; INSERT INTO t VALUES (4, 0)")
        .unwrap();
    rig.store.finish(&id, None).unwrap();
    // A folder under the draft's name makes the write fail, as a full disk would.
    rig.sh("mkdir .askgate-restoring");
    let before = rig.snapshot();
    assert_eq!(rig.left(&rig.undo(&session("s"))).len(), 2);
    assert_eq!(rig.snapshot(), before);
    rig.sh("rmdir .askgate-restoring");
    rig.undo(&session("s"));
    assert_eq!(rows(&rig), 3);
}

#[test]
fn a_moved_file_is_removed_only_if_it_comes_back_at_its_old_place() {
    let rig = Rig::new("mkdir out; echo rows > out/r.csv; echo text > notes; sleep 0.1");
    let call = rig.call("mv out results; mv notes moved; echo new > made");
    let paths = ["results", "moved", "made"].map(|name| rig.project.join(name)).into();
    let restored = rig.restore(Restore { remove_created: true, paths, ..request(&call) });
    assert_eq!(
        rig.left(&restored),
        ["moved", "results", "results/r.csv"].map(|name| (name.into(), Obstacle::Moved))
    );
    rig.restore(Restore { remove_created: true, ..request(&call) });
    assert_eq!(rig.sh("ls; cat results/r.csv"), "notes\nresults\nrows");
}

#[test]
fn source_under_a_build_folders_name_is_saved() {
    let rig = Rig::new(
        "git init; printf 'gen/dist/\\n**/obj/*\\n' > .gitignore; mkdir -p src/coverage web/dist gen/dist gen/obj out
        touch src/coverage/a web/package.json web/dist/a gen/dist/a gen/obj/a out/a",
    );
    assert_eq!(rig.losses(&rig.call("rm -r src web/dist gen out")), ["src/coverage/a"]);
}

#[test]
fn a_new_folder_without_files_is_neither_counted_nor_removed() {
    let rig = Rig::new("");
    let call = rig.call("mkdir -p .claude/worktrees new/empty; touch new/file");
    let restored = rig.restore(Restore { remove_created: true, ..request(&call) });
    assert_eq!(restored.steps.len(), 3);
    assert_eq!(rig.sh("find . -mindepth 1"), "./.claude\n./.claude/worktrees");
}
