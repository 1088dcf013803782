use std::fs;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener};

use rustix::process::{Pid, Signal, kill_process};

use crate::world::{Ran, World, eventually};

/// The processes whose current folder is in this world: the keeper, its init process, and confined ones.
fn processes(world: &World) -> Vec<Pid> {
    let in_world = |entry: fs::DirEntry| {
        fs::read_link(entry.path().join("cwd")).ok().filter(|folder| folder.starts_with(&world.home))?;
        Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)
    };
    fs::read_dir("/proc").unwrap().flatten().filter_map(in_world).collect()
}

pub fn connect(address: &str) -> String {
    format!("python3 -c 'import socket; socket.socket(socket.AF_UNIX).connect(\"{address}\")'")
}

pub fn serve(path: &str) -> String {
    let program = format!(
        "import socket, time; s = socket.socket(socket.AF_UNIX); s.bind(\"{path}\"); s.listen(99); time.sleep(600)"
    );
    format!("python3 -c '{program}' >&- 2>&- & until test -S {path}; do sleep 0.05; done; sleep 0.1")
}

#[test]
#[ignore = "needs user namespaces"]
fn twenty_parallel_calls_share_one_keeper() {
    let world = World::new();
    let calls: Vec<_> =
        (0..20).map(|_| world.confined("echo 1 >> /dev/shm/calls").spawn().unwrap()).collect();
    calls.into_iter().for_each(|call| _ = Ran::from(call.wait_with_output().unwrap()).ok());
    assert_eq!(world.inside("wc -l < /dev/shm/calls").ok(), "20");
    assert_eq!(processes(&world).len(), 2);
}

#[test]
#[ignore = "needs user namespaces"]
fn a_killed_keeper_takes_its_processes_along_and_is_replaced() {
    let world = World::new();
    world.inside("setsid sleep 600 >&- 2>&- &").ok();
    let is_keeper =
        |pid: &Pid| fs::read_dir(format!("/proc/{}/task", pid.as_raw_nonzero())).unwrap().count() > 1;
    kill_process(processes(&world).into_iter().find(is_keeper).unwrap(), Signal::KILL).unwrap();
    eventually("nothing is left", || processes(&world).is_empty());
    world.stops("cat ~/.ssh/id");
}

#[test]
#[ignore = "needs user namespaces"]
fn nothing_is_left_after_the_session_ends_or_its_client_is_killed() {
    for end in
        [|world: &mut World| world.session().end().unwrap(), |world: &mut World| world.client.kill().unwrap()]
    {
        let mut world = World::new();
        for secrets in [false, true] {
            world.walls.secrets = secrets;
            world.inside("trap '' TERM HUP; setsid sleep 600 >&- 2>&- &").ok();
        }
        assert!(processes(&world).len() >= 6);
        end(&mut world);
        eventually("nothing is left", || processes(&world).is_empty());
        assert_eq!(world.outside("ls ~/data/sandbox/sessions").ok(), "");
    }
}

#[test]
#[ignore = "needs user namespaces"]
fn calls_see_the_sessions_processes_and_no_others() {
    let world = World::new();
    let pid = world.inside("sleep 600 >&- 2>&- & echo $!").ok();
    assert_eq!(world.inside(&format!("readlink /proc/{pid}/fd/0 && kill {pid}")).ok(), "/dev/null");
    world.stops(&format!("kill -0 {}", world.client.id()));
    world.stops(&format!("grep -q sleep /proc/{}/cmdline", world.client.id()));
    // If the call shared the test's process group, this would end the test.
    assert_eq!(world.inside("test $$ = $(cut -d' ' -f5 /proc/$$/stat) && kill -TERM 0").code, None);
}

#[test]
#[ignore = "needs user namespaces"]
fn outside_sockets_are_closed_with_or_without_landlock() {
    for keeper in ["keep", "keep-without-landlock"] {
        let mut world = World::new();
        world.variables.push(("SANDBOX_TEST_KEEPER", keeper.into()));
        world.write("tmp/agent/x", "");
        let paths = ["daemon.sock", "tmp/agent/ssh.sock", "app/dev.sock"].map(|path| world.home.join(path));
        let _listeners = paths.each_ref().map(|path| UnixListener::bind(path).unwrap());
        paths.iter().for_each(|path| world.stops(&connect(path.to_str().unwrap())));
        let name = world.home.to_str().unwrap();
        let _abstract = UnixListener::bind_addr(&SocketAddr::from_abstract_name(name).unwrap()).unwrap();
        world.stops(&connect(&format!("\\0{name}")));
        world.inside("mv ~/tmp/agent ~/tmp/moved; ln ~/tmp/*/ssh.sock ~/tmp/hard");
        for path in ["tmp/moved/ssh.sock", "tmp/hard"] {
            assert_eq!(world.inside(&connect(&format!("{name}/{path}"))).code, Some(1));
        }

        let own = format!("{name}/tmp/own.sock");
        world.inside(&serve(&own)).ok();
        world.inside(&connect(&own)).ok();
        world.session_id = "another";
        world.stops(&connect(&own));
    }
}

#[test]
#[ignore = "needs user namespaces"]
fn a_socket_that_appears_later_is_closed_to_a_running_process() {
    let mut world = World::new();
    world.variables.push(("SANDBOX_TEST_KEEPER", "keep-without-landlock".into()));
    let call =
        world.confined("echo 1 > ready; until test -c ~/tmp/late.sock; do sleep 0.05; done").spawn().unwrap();
    eventually("the call is ready", || world.read("app/ready") == "1\n");
    let _listener = UnixListener::bind(world.home.join("tmp/late.sock")).unwrap();
    Ran::from(call.wait_with_output().unwrap()).ok();
}

#[test]
#[ignore = "needs user namespaces"]
fn a_call_has_a_terminal_if_the_client_does_but_cannot_type_into_it() {
    let world = World::new();
    let in_terminal = |line: String| {
        let program = "import pty, sys; pty.spawn(['bash', '-c', sys.argv[1]])";
        Ran::from(world.command("python3").args(["-c", program, &line]).output().unwrap()).ok()
    };
    // The request is also made of a pipe, where only the filter answers EPERM. Many kernels refuse it anyway.
    let probe = "test -t 1 && echo terminal; (: < /dev/tty) 2>&- && echo controlling
        echo | python3 -c 'import fcntl, termios; fcntl.ioctl(0, termios.TIOCSTI, b\"x\")' 2>&1 | tail -1 | cut -d: -f1";
    assert_eq!(in_terminal(probe.into()), "terminal\r\ncontrolling\r\nOSError");
    assert_eq!(in_terminal(format!("{}\n{probe}", world.ticket().line())), "terminal\r\nPermissionError");
}

#[test]
#[ignore = "needs user namespaces"]
fn no_descriptor_of_the_clients_or_the_keepers_gets_in() {
    let world = World::new();
    let open_one = "test -n \"$ASKGATE_TICKET\" || exec 7< ~/.ssh/id";
    let line = format!("{open_one}\n{}\nls /proc/$$/fd; true", world.ticket().line());
    assert_eq!(world.outside(&line).ok(), "0\n1\n2");
}

#[test]
#[ignore = "needs user namespaces"]
fn the_file_behind_standard_input_cannot_be_changed() {
    let world = World::new();
    let with_notes = |mut command: std::process::Command| {
        Ran::from(command.stdin(fs::File::open(world.home.join("notes")).unwrap()).output().unwrap())
    };
    let probe = "cat; echo changed > /proc/self/fd/0";
    assert_eq!(with_notes(world.confined(probe)).stdout, "text\n");
    assert_eq!(world.read("notes"), "text\n");
    with_notes(world.unconfined(probe)).ok();
    assert_eq!(world.read("notes"), "changed\n");
    // On the machine's own mount, root could change the mode of `/dev/null` for everyone.
    world.stops("python3 -c 'import os; assert not os.fstatvfs(0).f_flag & os.ST_RDONLY'");
}

/// Since Linux 7.0, `open_tree` with the flag 2 makes a mount namespace.
#[test]
#[ignore = "needs user namespaces"]
fn open_tree_makes_no_mount_namespace() {
    let program = "import ctypes, errno; c = ctypes.CDLL(None, use_errno=True); c.unshare(0x10000000)
assert c.syscall(428, -100, b\"/\", 0x8002) >= 0 or ctypes.get_errno() == errno.EINVAL";
    World::new().stops(&format!("python3 -c '{program}'"));
}

#[test]
#[ignore = "needs user namespaces"]
fn connections_to_the_proxy_cannot_use_up_the_keepers_descriptors() {
    let mut world = World::new();
    world.shell = vec!["prlimit", "--nofile=100:", "bash"];
    let line = "ulimit -Sn 512; for _ in {1..110}; do exec {fd}<> /dev/tcp/127.0.0.1/${http_proxy##*:}; sleep 0.002; done
        sleep 0.3; echo planted > .mcp.json; for _ in {1..100}; do test -e .mcp.json || exit 0; sleep 0.05; done; false";
    world.inside(line).ok();
}
