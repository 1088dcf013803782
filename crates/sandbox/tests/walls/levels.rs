//! Other machines and other users.

use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::{env, fs};

use askgate_sandbox::{Level, Trial};

use crate::world::{Ran, SECRET, World, program};

/// Its shells run in a user namespace where the kernel refuses to make another.
fn without_namespaces() -> World {
    let mut world = World::new();
    let refuse = "echo 0 > /proc/sys/user/max_user_namespaces && exec bash \"$@\"";
    world.shell = vec!["unshare", "-Ur", "sh", "-c", refuse, "sh"];
    world
}

fn trial(world: &World) -> Trial {
    serde_json::from_str(&world.outside(&format!("{} trial", world.sandbox.program.join(" "))).ok()).unwrap()
}

#[test]
#[ignore = "needs user namespaces"]
fn the_trial_finds_the_level_and_the_cure() {
    let mut world = without_namespaces();
    let found = trial(&world);
    assert_eq!(
        (found.level, world.sandbox.last_trial().unwrap().level),
        (Some(Level::Landlock), Some(Level::Landlock)),
        "{found:?}"
    );
    assert!(found.problem.unwrap().contains("cannot make a user namespace") && found.remedy.is_some());
    world.variables.push(("SANDBOX_TEST_KEEPER", "keep-without-landlock".into()));
    assert_eq!((trial(&world).level, world.sandbox.last_trial().unwrap().level), (None, None));
}

#[test]
#[ignore = "needs user namespaces"]
fn a_call_whose_walls_cannot_be_built_does_not_run() {
    let world = without_namespaces();
    let ran = world.inside("echo ran");
    assert_eq!((ran.code, ran.stdout.as_str()), (Some(125), ""));
    assert!(ran.stderr.contains("could not be built"));
    assert!(world.session().failure().unwrap().contains("user namespace"));
}

#[test]
#[ignore = "needs user namespaces"]
fn landlock_alone_closes_the_homes_secrets_and_limits_writing() {
    let mut world = without_namespaces();
    world.level = Level::Landlock;
    world.variables.push(("API_KEY", SECRET.into()));
    world
        .inside("mkdir a && echo 1 > a/f && mv a/f tools/ && cat ~/notes ~/.ssh/known_hosts > /dev/stderr")
        .ok();
    for probe in [
        "cat ~/.ssh/id",
        "cat ~/data/audit.db",
        "ln -sf ~/.bash_history link && cat link",
        "ln -f ~/.ssh/id hard",
        "echo 1 > ~/notes",
        "truncate -s 0 ~/notes",
        &format!("test $API_KEY = {SECRET}"),
    ] {
        world.stops(probe);
    }
}

/// Root has other powers and other limits, so a run as root repeats the suite as `nobody`. For anyone else, this
/// checks that a call keeps their id.
#[test]
#[ignore = "needs user namespaces"]
fn the_walls_hold_for_an_ordinary_user() {
    let user = rustix::process::geteuid();
    assert_eq!(World::new().inside("id -u").ok(), user.as_raw().to_string());
    if !user.is_root() {
        return;
    }
    let folder = tempfile::tempdir_in("/tmp").unwrap();
    fs::set_permissions(&folder, fs::Permissions::from_mode(0o755)).unwrap();
    // A copy by another process leaves no descriptor that a parallel test's child could hold open.
    let mut copy = Command::new("cp");
    assert!(
        copy.arg(env::current_exe().unwrap()).arg(program()).arg(folder.path()).status().unwrap().success()
    );
    let mut suite = Command::new(folder.path().join(env::current_exe().unwrap().file_name().unwrap()));
    suite
        .args(["--include-ignored", "--skip", "work::"])
        .env_clear()
        .env("PATH", "/usr/local/bin:/usr/bin:/bin")
        .uid(65534)
        .gid(65534);
    let ran = Ran::from(
        suite
            .env("SANDBOX_TEST_PROGRAM", folder.path().join("sandbox-test-program"))
            .current_dir("/")
            .output()
            .unwrap(),
    );
    assert_eq!(ran.code, Some(0), "{}{}", ran.stdout, ran.stderr);
}
