//! The store stays small and private, and names what it could not save.

use std::time::SystemTime;

use super::*;

const DAY: Duration = Duration::from_hours(24);

fn on_disk(rig: &Rig) -> usize {
    snapshot(&rig.top.join("store")).values().map(|(_, bytes)| bytes.len()).sum()
}

fn junk(name: &str, size: usize) -> String {
    format!("head -c {size} /dev/urandom > {name}; touch -t 202001010000 {name}")
}

#[test]
fn a_file_over_the_limit_is_named_and_never_replaced() {
    let limits = Limits { file: 20_000, ..LIMITS };
    let mut rig = Rig::within(
        limits,
        &format!("echo small > small; {}; {}", junk("big", 30_000), junk("other", 30_000)),
    );
    assert_eq!(rig.unsaved(), [("big".into(), Flaw::TooLarge), ("other".into(), Flaw::TooLarge)]);
    let restored = rig.restore(Restore { force: true, ..request(&rig.call("mv big small")) });
    let left =
        [("big".into(), Obstacle::NotSaved(Some(Flaw::TooLarge))), ("small".into(), Obstacle::Irreplaceable)];
    assert_eq!(rig.left(&restored), left);

    rig.store = Rig::open(&rig.top, LIMITS).store;
    assert_eq!(rig.unsaved(), []);
}

#[test]
fn without_time_the_named_files_are_saved_and_nothing_passes_for_new() {
    let mut rig = Rig::within(Limits { time: Duration::ZERO, ..LIMITS }, REPOSITORY);
    let (id, unsaved) = rig.begin("s", &[".", "notes"]);
    assert!(unsaved.contains(&Unsaved { path: rig.project.clone(), flaw: Flaw::OutOfTime }));
    rig.sh("rm notes");
    rig.store = Rig::open(&rig.top, LIMITS).store;
    rig.store.finish(&id, None).unwrap();
    rig.restore(Restore { remove_created: true, force: true, ..request(&Target::Call(id)) });
    assert_eq!(rig.sh("cat notes data/rows src/changed"), "untracked\nignored\nnew");
}

#[test]
fn excluded_files_are_never_saved() {
    let mut rig = Rig::new("touch gate.db gate.db-wal other");
    rig.store.exclude(&rig.project.join("gate.db"));
    assert_eq!(rig.losses(&rig.call_in("s", &[".", "gate.db"], "rm gate.db* other")), ["other"]);
}

#[test]
fn packs_that_gc_has_replaced_do_not_pile_up() {
    let limits = Limits { file: 1_000_000, store: 3_000_000, ..LIMITS };
    let rig = Rig::within(limits, &format!("git init; {}; commit; git gc -q", junk("big", 2_000_000)));
    (0..3).for_each(|n| drop(rig.call(&format!("echo {n} > small; commit; git gc -q"))));
    assert!(rig.store.size().unwrap() > 6_000_000);
    rig.store.prune().unwrap();
    assert!(rig.store.size().unwrap() < 1_000_000);
    rig.undo(&rig.call("rm -rf .git"));
    assert_eq!(rig.sh("git fsck; git rev-list --count HEAD"), "4");
}

#[test]
fn each_content_is_stored_once_and_a_clean_file_not_at_all() {
    let rig = Rig::new(&format!(
        "git init; {}; commit; {}; cp a b",
        junk("clean", 2_000_000),
        junk("a", 2_000_000)
    ));
    rig.call("echo more >> a; mv b c");
    let size = rig.store.size().unwrap();
    assert!((2_000_000..2_600_000).contains(&size), "{size}");
}

#[test]
fn a_thousand_calls_that_change_nothing_add_under_a_megabyte() {
    let rig = Rig::new("echo a > a");
    rig.call("true");
    let before = on_disk(&rig);
    for id in 0..1000 {
        let (own, id) = (Rig::open(&rig.top, LIMITS), id.to_string());
        own.store.begin(Call { id: &id, session: "s" }, &own.store.walk(own.scope(&["."]))).unwrap();
        own.store.finish(&id, None).unwrap();
    }
    assert!(on_disk(&rig) < before + 1_000_000);
    assert!(rig.store.entries().unwrap().is_empty());
}

#[test]
fn junk_neither_evicts_what_a_running_session_saved_nor_keeps_work_out() {
    let rig = Rig::within(Limits { store: 2_000_000, ..LIMITS }, REPOSITORY);
    let deletion = rig.call("rm notes");
    for n in 0..12 {
        rig.call_in("other", &["."], &junk(&format!("junk{n}"), 200_000));
        rig.store.prune().unwrap();
    }
    assert!(rig.store.size().unwrap() < 2_000_000);
    rig.sh("echo work > work");
    let unsaved = rig.unsaved();
    assert!(
        !unsaved.is_empty()
            && unsaved.iter().all(|(name, flaw)| name.starts_with("junk") && *flaw == Flaw::StoreFull)
    );
    rig.undo(&deletion);
    rig.undo(&rig.call("rm work"));
    assert_eq!(rig.sh("cat notes work"), "untracked\nwork");
}

#[test]
fn pruning_frees_the_disk_of_what_is_old_or_over_the_limit() {
    for (store, days, is_kept) in [(50_000_000, 13, true), (50_000_000, 15, false), (4_000_000, 2, false)] {
        let setup = format!("git init; {}; commit; {}", junk("clean", 1_000_000), junk("data", 3_000_000));
        let rig = Rig::within(Limits { store, ..LIMITS }, &setup);
        let call = rig.call("rm -rf data clean .git");
        assert!(rig.store.is_due_for_pruning().unwrap() && rig.store.size().unwrap() > 4_000_000);
        rig.store.prune_at(SystemTime::now() + DAY * days).unwrap();
        assert!(!rig.store.is_due_for_pruning().unwrap());
        assert_eq!(
            (rig.losses(&call).len(), on_disk(&rig) > 500_000),
            if is_kept { (2, true) } else { (0, false) }
        );
    }
}

#[test]
fn a_project_that_pruning_has_forgotten_is_saved_again() {
    let rig = Rig::new(&format!("{REPOSITORY}; sleep 0.1"));
    let before = rig.snapshot();
    rig.call("true");
    rig.store.prune_at(SystemTime::now() + DAY * 15).unwrap();
    rig.undo(&rig.call("rm -rf .git src data"));
    assert_eq!(rig.snapshot(), before);
}

#[test]
fn the_store_is_closed_to_other_users() {
    let rig = Rig::new("chmod 755 ../../store");
    Rig::open(&rig.top, LIMITS);
    for name in ["store", "store/undo.db", "store/undo.db-wal"] {
        assert_eq!(rig.top.join(name).metadata().unwrap().mode() & 0o077, 0, "{name}");
    }
}
