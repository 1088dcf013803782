//! Kills, full disks and damage. The parts that need a process of their own run this test binary again.

use std::process::Stdio;
use std::time::Instant;
use std::{env, thread};

use super::*;

const MANY_FILES: &str = "git init; for n in {1..20}; do mkdir d$n; echo $n > d$n/clean; done; commit
    for n in {1..20}; do head -c 30000 /dev/urandom > d$n/new; done";

/// Runs the test `name` in a new process, which finds `top` through [`given_top`].
fn again(name: &str, top: &Path, wrapper: &[&str]) -> Command {
    let mut command = Command::new("env");
    command.args(wrapper).arg(env::current_exe().unwrap()).args(["--exact", &format!("faults::{name}")]);
    command.env("UNDO_TEST_TOP", top).stdout(Stdio::null());
    command
}

fn given_top() -> Option<PathBuf> {
    env::var_os("UNDO_TEST_TOP").map(PathBuf::from)
}

/// Times one whole run of the test `name`, then kills one run at each tenth of that time.
fn kill_throughout(name: &str, prepare: impl Fn() -> Rig, check: impl Fn(&Rig)) {
    let (rig, started) = (prepare(), Instant::now());
    assert!(again(name, &rig.top, &[]).status().unwrap().success());
    let whole = started.elapsed();
    for tenth in 1..10 {
        let rig = prepare();
        let mut child = again(name, &rig.top, &[]).spawn().unwrap();
        thread::sleep(whole * tenth / 10);
        child.kill().and_then(|()| child.wait()).unwrap();
        check(&rig);
    }
}

#[test]
fn a_kill_while_saving_spoils_no_later_save() {
    if let Some(top) = given_top() {
        let rig = Rig::open(&top, LIMITS);
        rig.call("true");
        return rig.store.prune().unwrap();
    }
    kill_throughout(
        "a_kill_while_saving_spoils_no_later_save",
        || Rig::new(MANY_FILES),
        |rig| {
            let before = rig.snapshot();
            rig.undo(&rig.call("rm -rf .git d*"));
            assert_eq!(rig.snapshot(), before);
        },
    );
}

#[test]
fn a_kill_while_restoring_leaves_whole_files_and_the_next_restore_finishes() {
    if let Some(top) = given_top() {
        return drop(Rig::open(&top, LIMITS).undo(&session("s")));
    }
    let states = std::cell::RefCell::new(Default::default());
    let prepare = || {
        let rig = Rig::new(MANY_FILES);
        let before = rig.snapshot();
        rig.call("rm -rf .git d1*; for file in d*/*; do echo agent > $file; done");
        states.replace((before, rig.snapshot()));
        rig
    };
    kill_throughout(
        "a_kill_while_restoring_leaves_whole_files_and_the_next_restore_finishes",
        prepare,
        |rig| {
            let (before, after) = &*states.borrow();
            let mut now = rig.snapshot();
            now.retain(|path, _| !path.ends_with(".askgate-restoring") && !path.is_dir());
            assert!(
                now.iter()
                    .all(|(path, state)| [before, after].iter().any(|known| known.get(path) == Some(state)))
            );
            assert!(after.keys().all(|path| path.exists()));
            assert_eq!(rig.left(&rig.undo(&session("s"))), []);
            assert_eq!(&rig.snapshot(), before);
            rig.sh("git fsck");
        },
    );
}

/// Runs the test `name` as the owner of its files and no more, with a small disk at `top/small`.
#[cfg(target_os = "linux")]
fn on_small_disk(name: &str, test: impl FnOnce(&Path)) {
    if let Some(top) = given_top() {
        return test(&top);
    }
    if !Command::new("unshare").args(["-rm", "true"]).status().is_ok_and(|status| status.success()) {
        return eprintln!("skipped: this machine refuses user namespaces");
    }
    let top = TempDir::new().unwrap();
    let mount =
        r#"cd "$UNDO_TEST_TOP"; mkdir small; mount -t tmpfs -o size=8m none small; exec unshare -U "$@""#;
    let mut child =
        again(name, &top.path().canonicalize().unwrap(), &["unshare", "-rm", "sh", "-ec", mount, "sh"]);
    let ran = child.stdout(Stdio::piped()).output().unwrap();
    let printed = String::from_utf8_lossy(&ran.stdout);
    assert!(printed.contains("1 passed"), "{printed}{}", String::from_utf8_lossy(&ran.stderr));
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_disk_loses_nothing_that_was_saved() {
    on_small_disk("a_full_disk_loses_nothing_that_was_saved", |top| {
        let rig = Rig::open(&top.join("small"), LIMITS);
        rig.sh("head -c 1000000 /dev/urandom > file");
        let before = rig.snapshot();
        let call = rig.call("echo agent > file");

        rig.sh("head -c 4000000 /dev/urandom > bulk");
        assert_eq!(rig.unsaved(), [("bulk".into(), Flaw::StoreFull)]);
        rig.sh("rm bulk; cat /dev/zero > ~/filler || true");
        let tree = rig.store.walk(rig.scope(&["."]));
        let failures =
            (0..100).filter_map(|_| rig.store.begin(Call { id: "full", session: "s" }, &tree).err());
        assert!(failures.take(1).any(|why| why.to_string().ends_with("free some space")));

        rig.sh("truncate -s -500000 ~/filler");
        assert!(matches!(rig.left(&rig.undo(&call))[..], [(_, Obstacle::Failed(_))]));
        assert_eq!(rig.sh("ls -A; cat file; rm ~/filler"), "file\nagent");
        rig.undo(&call);
        assert_eq!(rig.snapshot(), before);
    });
}

#[test]
#[cfg(target_os = "linux")]
fn a_repository_on_another_disk_is_kept_by_copying() {
    on_small_disk("a_repository_on_another_disk_is_kept_by_copying", |top| {
        let mut rig = Rig::open(top, LIMITS);
        rig.store = Store::open(&top.join("small/store"), &rig.home, LIMITS).unwrap();
        let log = rig.sh(&format!("({REPOSITORY}) > /dev/null; git log"));
        rig.undo(&rig.call("rm -rf .git src"));
        assert_eq!(rig.sh("git fsck; git log; grep -q clean src/clean"), log);
    });
}

#[test]
#[cfg(target_os = "linux")]
fn what_cannot_be_read_is_named_and_does_not_pass_for_new_later() {
    on_small_disk("what_cannot_be_read_is_named_and_does_not_pass_for_new_later", |top| {
        let rig = Rig::open(top, LIMITS);
        rig.sh("mkdir closed sealed; echo a | tee closed/a sealed/a secret; chmod 0 closed secret; chmod 500 sealed");
        assert_eq!(rig.unsaved(), [("closed".into(), Flaw::Unreadable), ("secret".into(), Flaw::Unreadable)]);
        let call = rig.call("chmod 700 closed sealed; rm -r sealed");
        rig.restore(Restore { remove_created: true, force: true, ..request(&call) });
        assert_eq!(rig.sh("test ! -w sealed; chmod 700 closed sealed; cat closed/a sealed/a"), "a\na");
    });
}

#[test]
fn a_damaged_copy_is_not_restored() {
    let rig = Rig::new("echo precious > file");
    let call = rig.call("echo agent > file");
    let db = rusqlite::Connection::open(rig.top.join("store/undo.db")).unwrap();
    db.execute("UPDATE chunks SET bytes = zeroblob(9) WHERE length(bytes) = 9", []).unwrap();
    assert_eq!(
        rig.left(&rig.undo(&call)),
        [("file".into(), Obstacle::Failed("the saved copy is damaged".into()))]
    );
    assert_eq!(rig.sh("cat file"), "agent");
}

#[test]
fn a_damaged_store_says_how_to_go_on() {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("undo.db"), [7; 5000]).unwrap();
    let why = Store::open(folder.path(), folder.path(), LIMITS).err().unwrap();
    assert!(why.to_string().ends_with("move the folder away to start a new store"), "{why}");
}
