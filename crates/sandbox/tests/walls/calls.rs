//! A confined call behaves as it would without the sandbox, and gets in only with a ticket.

use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process};

use crate::world::{Ran, World, eventually, program};

#[test]
#[cfg_attr(target_os = "linux", ignore = "needs user namespaces")]
fn streams_exit_codes_and_cd_come_through_in_bash_and_zsh() {
    let mut world = World::new();
    for shell in ["bash", "zsh"] {
        world.shell = vec![shell];
        let command = format!(
            "{}\ncd tools; greet; cat; echo oops >&2; cat ~/.ssh/id 2>&-; true",
            world.ticket().line()
        );
        let line = format!(
            "greet() {{ echo $0; }}; eval {} && pwd -P >| $TMPDIR/cwd; exit 7",
            shlex::try_quote(&command).unwrap()
        );
        let mut call = world.unconfined(&line).stdin(Stdio::piped()).spawn().unwrap();
        call.stdin.take().unwrap().write_all(b"typed\n").unwrap();
        let ran = Ran::from(call.wait_with_output().unwrap());
        let expected = if shell == "bash" { "bash\ntyped\n" } else { "greet\ntyped\n" };
        assert_eq!((ran.code, ran.stdout.as_str(), ran.stderr.as_str()), (Some(7), expected, "oops\n"));
        assert!(world.read("tmp/cwd").ends_with("app/tools\n"));
    }
}

#[test]
#[cfg_attr(target_os = "linux", ignore = "needs user namespaces")]
fn the_line_works_in_a_subshell() {
    let world = World::new();
    let ran = world.outside(&format!("(\n{}\necho once; touch ~/notes\n); exit $?", world.ticket().line()));
    assert_eq!((ran.code, ran.stdout.as_str()), (Some(1), "once\n"));
}

#[test]
#[cfg_attr(target_os = "linux", ignore = "needs user namespaces")]
fn much_output_arrives_whole_and_in_order() {
    let world = World::new();
    let line = format!("exec 2>&1; {}\nseq 200000; echo last >&2", world.ticket().line());
    assert_eq!(world.outside(&line).ok(), world.outside("seq 200000; echo last").ok());
}

#[test]
#[cfg_attr(target_os = "linux", ignore = "needs user namespaces")]
fn signals_reach_the_call_and_its_death_by_one_shows() {
    let world = World::new();
    let mut call =
        world.confined("trap 'exit 9' INT; echo 1 > ready; while :; do sleep 0.05; done").spawn().unwrap();
    eventually("the call is ready", || world.read("app/ready") == "1\n");
    kill_process(Pid::from_child(&call), Signal::INT).unwrap();
    assert_eq!(call.wait().unwrap().code(), Some(9));
    assert_eq!(world.confined("kill -TERM $$").status().unwrap().signal(), Some(Signal::TERM.as_raw()));
}

#[test]
#[cfg_attr(target_os = "linux", ignore = "needs user namespaces")]
fn a_timeout_that_kills_the_shell_ends_its_children() {
    let world = World::new();
    let jobs = "sleep 600 & set -m; sleep 600 & echo 1 > ready; wait";
    let mut call = world.confined(jobs).spawn().unwrap();
    eventually("the call is ready", || world.read("app/ready") == "1\n");
    call.kill().unwrap();
    // The output ends only when each `sleep` has.
    assert_eq!(call.wait_with_output().unwrap().status.code(), None);
}

#[test]
#[cfg_attr(target_os = "linux", ignore = "needs user namespaces")]
fn a_background_job_outlives_its_call_and_keeps_its_output() {
    let world = World::new();
    let mut call = world.confined("(until test -e go; do sleep 0.05; done; echo late) &").spawn().unwrap();
    assert!(call.wait().unwrap().success());
    world.write("app/go", "");
    assert_eq!(Ran::from(call.wait_with_output().unwrap()).ok(), "late");
}

#[test]
#[cfg_attr(target_os = "linux", ignore = "needs user namespaces")]
fn a_ticket_cannot_be_used_twice_or_made_up() {
    let world = World::new();
    let (ticket, unused) = (world.ticket(), world.ticket());
    assert_eq!(world.outside(&format!("{}\necho ran", ticket.line())).ok(), "ran");
    let altered = unused.line().replace(unused.id(), &format!("{}0", unused.id()));
    let with_secrets = unused.line().replace(world.level.name(), &format!("{}_secrets", world.level.name()));
    for line in [ticket.line(), altered, with_secrets] {
        let ran = world.outside(&format!("{line}\necho ran"));
        assert_eq!((ran.code, ran.stdout.as_str()), (Some(125), ""), "{line}");
    }
    assert_eq!(world.session().failure(), None);
    // A confined call cannot spend a ticket that it has learnt.
    world.stops(&format!("bash -c '{}\ntrue'", unused.line()));
}

#[test]
#[cfg_attr(target_os = "linux", ignore = "needs user namespaces")]
fn each_call_has_its_own_umask() {
    let world = World::new();
    for umask in ["0022", "0007"] {
        assert_eq!(
            world.outside(&format!("umask {umask}; bash -c '{}\numask'", world.ticket().line())).ok(),
            umask
        );
    }
}

#[cfg(target_os = "linux")]
#[test]
#[ignore = "needs user namespaces"]
fn a_session_that_has_had_walls_cannot_lose_them() {
    let world = World::new();
    world.inside("true").ok();
    let ran =
        Ran::from(world.confined("echo ran").current_dir(world.home.join("data/sandbox")).output().unwrap());
    assert_eq!((ran.code, ran.stdout.as_str()), (Some(125), ""));
    let forged = "askgate: this command did not run, because the sandbox for T could not be built";
    assert!(world.session().find_failure("T", forged).unwrap());
    assert_eq!(world.session().failure(), None);
}

#[test]
#[cfg_attr(target_os = "linux", ignore = "needs user namespaces")]
fn the_line_works_when_the_programs_path_needs_quoting() {
    let mut world = World::new();
    let link = world.home.join("it's here");
    std::os::unix::fs::symlink(program(), &link).unwrap();
    world.sandbox.program[0] = link.display().to_string();
    let command = format!("{}\necho ran; touch ~/notes", world.ticket().line());
    let ran = world.outside(&format!("eval {}", shlex::try_quote(&command).unwrap()));
    assert_eq!((ran.code, ran.stdout.as_str()), (Some(1), "ran\n"));
}
