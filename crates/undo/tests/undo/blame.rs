//! A call is charged with its own changes only.

use super::*;

fn between_calls(rig: &Rig) -> Vec<String> {
    let entries = rig.store.entries().unwrap().into_iter().filter(|entry| entry.session.is_none());
    entries.flat_map(|entry| rig.losses(&entry.target)).collect()
}

#[test]
fn the_persons_edits_between_calls_are_not_undone() {
    let rig = Rig::new(REPOSITORY);
    rig.call("rm notes; echo agent > src/changed");
    rig.sh("echo person | tee src/clean src/changed; echo mine > mine");
    rig.call("rm data/rows; echo again >> src/changed");
    let restored = rig.restore(Restore { remove_created: true, ..request(&session("s")) });
    assert_eq!(rig.left(&restored), [("src/changed".into(), Obstacle::Doubtful(Doubt::EditedBetween))]);
    assert_eq!(
        rig.sh("cat notes data/rows src/clean mine src/changed"),
        "untracked\nignored\nperson\nmine\nperson\nagain"
    );
}

#[test]
fn a_file_that_has_changed_since_is_left_unless_forced() {
    let rig = Rig::new(REPOSITORY);
    let call = rig.call("echo agent > notes; rm data/rows");
    rig.sh("echo later | tee notes data/rows");
    let left = ["data/rows", "notes"].map(|name| (name.to_owned(), Obstacle::ChangedSince));
    assert_eq!(rig.left(&rig.undo(&call)), left);
    assert_eq!(rig.sh("cat notes data/rows"), "later\nlater");
    rig.restore(Restore { force: true, ..request(&call) });
    assert_eq!(rig.sh("cat notes data/rows"), "untracked\nignored");
}

#[test]
fn two_sessions_in_one_repository_are_undone_apart() {
    let rig = Rig::new(REPOSITORY);
    rig.call_in("a", &["."], "rm notes");
    rig.call_in("b", &["."], "rm data/rows");
    rig.call_in("a", &["."], "echo a > src/changed");
    rig.undo(&session("a"));
    assert_eq!(rig.sh("cat notes src/changed; ls data"), "untracked\nnew");
}

#[test]
fn sessions_that_save_at_once_lose_nothing() {
    let rig = Rig::new("for s in a b c d; do for n in 0 1 2 3 4; do echo $s$n > $s$n; done; done");
    let (before, top) = (rig.snapshot(), &rig.top);
    std::thread::scope(|threads| {
        for (first, name) in (0..).step_by(100).zip(["a", "b", "c", "d"]) {
            threads.spawn(move || {
                let own = Rig { calls: Cell::new(first), ..Rig::open(top, LIMITS) };
                (0..5).for_each(|n| {
                    drop(own.call_in(name, &[".", &format!("{name}{n}")], &format!("rm {name}{n}")))
                });
            });
        }
    });
    assert_eq!(rig.losses(&session("c")), ["c0", "c1", "c2", "c3", "c4"]);
    ["a", "b", "c", "d"].iter().for_each(|name| drop(rig.undo(&session(name))));
    assert_eq!(rig.snapshot(), before);
}

#[test]
fn of_overlapping_calls_the_one_that_names_a_file_has_changed_it() {
    let rig = Rig::new(REPOSITORY);
    let (long, _) = rig.begin("a", &["."]);
    let edit = rig.call_in("b", &["notes"], "echo edit > notes");
    let script = rig.call_in("b", &["."], "echo script > src/changed");
    rig.sh("rm data/rows");
    rig.store.finish(&long, None).unwrap();
    let long = Target::Call(long);

    assert_eq!(rig.losses(&edit), ["notes"]);
    assert_eq!(rig.losses(&long), ["data/rows", "src/changed"]);
    for call in [long, script] {
        assert_eq!(
            rig.left(&rig.undo(&call)),
            [("src/changed".into(), Obstacle::Doubtful(Doubt::Overlapping))]
        );
    }
    assert_eq!(rig.sh("cat notes data/rows"), "edit\nignored");
}

#[test]
fn a_walk_that_has_gone_stale_records_nothing_false() {
    let rig = Rig::new(REPOSITORY);
    let stale = rig.store.walk(rig.scope(&["."]));
    rig.call("echo made > made; rm notes");
    rig.store.begin(Call { id: "late", session: "b" }, &stale).unwrap();
    rig.store.finish("late", None).unwrap();
    assert!(rig.store.changes(&session("b")).unwrap().files.is_empty() && between_calls(&rig).is_empty());
}

#[test]
fn a_call_that_never_finishes_gives_back_what_is_gone_and_ends_at_the_next_look() {
    let rig = Rig::new(REPOSITORY);
    let interrupted = Target::Call(rig.begin("s", &["."]).0);
    rig.sh("rm notes; echo perhaps the person > src/changed");
    rig.call("rm data/rows");
    assert_eq!(
        rig.left(&rig.undo(&interrupted)),
        [("src/changed".into(), Obstacle::Doubtful(Doubt::Unfinished))]
    );
    assert_eq!(rig.sh("cat notes; ls data"), "untracked");

    let last = Target::Call(rig.begin("s", &["notes"]).0);
    rig.sh("rm notes");
    rig.store.end_open_calls(Some("s")).unwrap();
    assert_eq!(rig.losses(&last), ["notes"]);
}

#[test]
fn what_a_background_command_deletes_between_calls_can_be_restored() {
    let rig = Rig::new(REPOSITORY);
    rig.call("true");
    rig.sh("rm -r data");
    rig.store.catch_up_around(&rig.project.join("src")).unwrap();
    assert_eq!((rig.losses(&session("s")), between_calls(&rig)), (vec![], vec!["data/rows".to_owned()]));
    rig.undo(&rig.store.entries().unwrap()[0].target);
    assert_eq!(rig.sh("cat data/rows"), "ignored");
}

#[test]
fn edits_that_were_made_while_a_call_waited_are_saved_and_are_not_the_calls() {
    let rig = Rig::new(REPOSITORY);
    let (id, _) = rig.begin("s", &["."]);
    rig.sh("echo while waiting | tee notes src/changed");
    rig.store.refresh(&id).unwrap();
    std::thread::sleep(Duration::from_millis(2100));
    rig.sh("rm notes");
    rig.store.finish(&id, Some(Duration::ZERO)).unwrap();
    rig.undo(&Target::Call(id));
    assert_eq!(rig.sh("cat notes src/changed"), "while waiting\nwhile waiting");
}

#[test]
fn a_session_has_created_its_new_files_but_not_those_that_it_moved() {
    let rig = Rig::new(&format!("{REPOSITORY}; echo far > ~/far; sleep 0.05"));
    rig.call(
        "mkdir scratch; echo a > scratch/a; mv notes moved; echo more >> moved; mv ~/far near; touch again",
    );
    rig.call("cp data/rows copied; rm data/rows; rm again");
    rig.call_in("s", &["deep/er/file"], "mkdir -p deep/er; echo b > deep/er/file");
    rig.call_in("other", &["."], "echo c > theirs");
    rig.sh("echo d | tee mine again");
    let created = rig.store.created_by("s").unwrap();
    let names =
        "scratch scratch/a deep deep/er/file moved near copied again theirs mine src/changed".split(' ');
    let own: Vec<_> = names.filter(|name| created.contains(&rig.project.join(name))).collect();
    assert_eq!(own, ["scratch", "scratch/a", "deep", "deep/er/file"]);
}

#[test]
fn a_loss_is_beyond_git_unless_a_commit_has_the_bytes() {
    let rig = Rig::new(&format!("{REPOSITORY}; git add notes"));
    rig.restore(Restore { beyond_git: true, ..request(&rig.call("rm -r src notes")) });
    assert_eq!(rig.sh("cat notes; ls src"), "untracked\nchanged");
}

#[test]
fn an_edit_between_calls_makes_a_created_file_the_persons() {
    let rig = Rig::new("");
    let is_created = || rig.store.created_by("s").unwrap().contains(&rig.project.join("plan.md"));
    rig.call("echo agent > plan.md");
    rig.call("echo more >> plan.md");
    assert!(is_created());
    rig.sh("echo person >> plan.md");
    assert!(!is_created());
    rig.call("echo again >> plan.md");
    assert!(!is_created());
    rig.sh("echo last >> plan.md");
    rig.call("rm plan.md");
    assert_eq!(rig.losses(&session("s")), ["plan.md"]);
    rig.undo(&session("s"));
    assert_eq!(rig.sh("cat plan.md"), "agent\nmore\nperson\nagain\nlast");
}

#[test]
fn a_call_that_names_all_its_files_is_blamed_for_no_others() {
    let rig = Rig::new(REPOSITORY);
    rig.call("true");
    let (id, _) = rig.begin("s", &["src/changed"]);
    rig.sh("echo agent > src/changed; echo person | tee src/clean src/mine");
    rig.begin("other", &["."]);
    rig.store.finish(&id, None).unwrap();
    rig.restore(Restore { remove_created: true, force: true, ..request(&Target::Call(id)) });
    assert_eq!(rig.sh("cat src/changed src/clean src/mine"), "new\nperson\nperson");
}
