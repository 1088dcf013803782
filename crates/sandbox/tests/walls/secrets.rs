use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;

use askgate_sandbox::Found;

use crate::processes::{connect, serve};
use crate::world::{Ran, SECRET, World, eventually};

const ALL_ENVIRONMENTS: &str = "cat /proc/[0-9]*/environ; true";

fn with_env_file() -> World {
    let world = World::new();
    world.write("app/.env.example", "NAME=shop\nAPI_KEY=\n");
    world.write(
        "app/.env",
        &format!("PORT=3000\nNAME=shop\nAPI_KEY={SECRET}\nDB=postgres://app:Pw-81-xyzzy@localhost/app\n"),
    );
    world
}

/// Writes what the command prints to a file, which no mask is applied to.
fn unmasked(world: &World, command: &str) -> String {
    world.inside(&format!("({command}) > ~/tmp/seen")).ok();
    world.read("tmp/seen")
}

#[test]
#[ignore = "needs user namespaces"]
fn an_env_file_is_a_read_only_copy_with_stable_placeholders() {
    let world = with_env_file();
    let copy = unmasked(&world, "cat .env");
    assert!(copy.starts_with("PORT=3000\nNAME=shop\nAPI_KEY=sk_live_") && copy.contains(":Pw-81-xyzzy@"));
    assert!(!copy.contains(SECRET) && copy.len() == world.read("app/.env").len());
    assert_eq!(unmasked(&world, "cat .env"), copy);
    assert_eq!(world.inside("source .env; echo $DB").ok(), "postgres://app:[masked DB]@localhost/app");
    world.inside("source .env; echo rejected $API_KEY; false").teaches("secrets");
    world.stops(&format!("grep -r {SECRET} ."));
    world.stops("echo A=1 >> .env");
}

#[test]
#[ignore = "needs user namespaces"]
fn an_example_that_is_a_symlink_to_the_env_file_makes_nothing_public() {
    let world = with_env_file();
    world.inside("ln -sf .env .env.example").ok();
    world.stops(&format!("grep {SECRET} .env"));
}

#[test]
#[ignore = "needs user namespaces"]
fn a_secret_variable_has_a_placeholder() {
    let mut world = World::new();
    world.variables = vec![("GH_TOKEN", SECRET.into()), ("TOKEN_FILE", "/some/File-1".into())];
    assert_eq!(world.inside("echo ${#GH_TOKEN} $TOKEN_FILE").ok(), format!("{} /some/File-1", SECRET.len()));
    world.stops(&format!("grep -qa {SECRET} /proc/$$/environ"));
    assert!(!unmasked(&world, ALL_ENVIRONMENTS).contains(SECRET));
}

#[test]
#[ignore = "needs user namespaces"]
fn a_call_with_secrets_gets_them_masked_and_apart_from_the_other_calls() {
    for keeper in ["keep", "keep-without-landlock"] {
        let mut world = with_env_file();
        world.variables.push(("SANDBOX_TEST_KEEPER", keeper.into()));
        world.write("app/server.pem", "key");
        world.walls.secrets = true;
        assert_eq!(world.inside("source .env; echo $API_KEY").ok(), "[masked API_KEY]");
        assert!(unmasked(&world, "cat .env").contains(SECRET));
        world.stops("cat server.pem");
        let (socket, port) = (format!("{}/tmp/left.sock", world.home.display()), crate::world::free_port());
        let fetch = format!("curl -fs localhost:{port}/.env");
        let servers = format!(
            "python3 -m http.server -b 127.0.0.1 {port} >/dev/null 2>&1 & until {fetch}; do sleep 0.05; done"
        );
        world.inside(&format!("set -a; source .env; {}; {servers}", serve(&socket))).ok();

        assert!(unmasked(&world, ALL_ENVIRONMENTS).contains(SECRET));

        world.walls.secrets = false;
        world.stops(&connect(&socket));
        world.stops(&fetch);
        assert!(!unmasked(&world, ALL_ENVIRONMENTS).contains(SECRET));
    }
}

#[test]
#[ignore = "needs user namespaces"]
fn a_file_that_was_committed_before_the_session_is_left_alone() {
    let world = World::new();
    world.write("app/fixture.pem", "public");
    world.write("app/changed.pem", "public too");
    world.outside("git init -q && git add -A && git commit -qm first && echo private > changed.pem").ok();
    assert_eq!(
        world.inside("git worktree add -q tree && cat fixture.pem tree/fixture.pem").ok(),
        "publicpublic"
    );
    world.stops("cat changed.pem");
    world.outside("git commit -qam later").ok();
    world.stops("cat changed.pem");
}

#[test]
#[ignore = "needs user namespaces"]
fn files_that_are_saved_while_a_process_runs_are_covered_again() {
    let world = with_env_file();
    world.outside("git init -q").ok();
    let is_covered = "grep -q ^NEW= .env && ! grep -qs Real .env .env.local a/b/key.pem ~/.bash_history && ! test -w .git/config";
    let line = format!("echo 1 > ready; until test -e saved && {is_covered}; do sleep 0.05; done");
    let mut call = world.confined(&line).spawn().unwrap();
    eventually("the call is ready", || world.read("app/ready") == "1\n");
    let save = "for file in .env ~/.bash_history; do echo NEW=Real-1 > draft; mv draft $file; done
        echo A=Real-2 > .env.local; mkdir -p a/b; echo Real > a/b/key.pem; git config a.b c; touch saved";
    world.outside(save).ok();
    eventually("all is covered", || call.try_wait().unwrap().is_some());
    Ran::from(call.wait_with_output().unwrap()).ok();
}

#[test]
#[ignore = "needs user namespaces"]
fn a_file_that_is_saved_after_its_ticket_was_issued_is_covered() {
    let world = World::new();
    world.inside("true").ok();
    let mut call = world.confined("until ! grep -q Real .env; do sleep 0.05; done");
    world.write("app/.env", "KEY=Real-1\n");
    let mut call = call.spawn().unwrap();
    eventually("the file is covered", || call.try_wait().unwrap().is_some());
}

#[test]
#[ignore = "needs user namespaces"]
fn a_secret_file_cannot_be_hidden_from_the_search() {
    let world = World::new();
    world.write("app/keys/server.pem", "key");
    let odd = world.home.join("app").join(OsStr::from_bytes(b"\xff"));
    fs::create_dir(&odd).unwrap();
    fs::write(odd.join("server.pem"), "key").unwrap();
    world.stops("cat ?/server.pem");
    world.inside("chmod 0 keys").ok();
    world.stops("chmod 755 keys; cat keys/server.pem");
}

#[test]
#[ignore = "needs user namespaces"]
fn the_search_skips_dependencies_and_can_share_another_walk() {
    let world = with_env_file();
    world.write("app/node_modules/tls/sample.pem", "sample");
    assert_eq!(world.inside("cat node_modules/tls/sample.pem").ok(), "sample");
    let project = world.walls.project.as_path();
    let found = Found::among(&world.walls, [(project, ".env".as_ref())].into_iter(), [project].into_iter());
    let ticket = world.session().issue(world.client.id(), world.level, &world.walls, &found).unwrap();
    assert_eq!(world.outside(&format!("{}\ngrep -c {SECRET} .env", ticket.line())).stdout, "0\n");
}

#[test]
#[ignore = "needs user namespaces"]
fn a_hard_link_that_was_made_before_the_secret_was_saved_is_closed() {
    let world = World::new();
    world.inside("mkdir node_modules && touch node_modules/twin && ln node_modules/twin .env").ok();
    world.write("app/.env", &format!("API_KEY={SECRET}\n"));
    world.stops(&format!("grep {SECRET} node_modules/twin"));
}

#[test]
#[ignore = "needs user namespaces"]
fn a_failed_search_still_covers_the_top_folder_and_the_home() {
    let world = with_env_file();
    let ticket =
        world.session().issue(world.client.id(), world.level, &world.walls, &Found::at_top(&world.walls));
    let line = format!("{}\ngrep -c {SECRET} .env; cat ~/.ssh/id", ticket.unwrap().line());
    assert_eq!(world.outside(&line).stdout, "0\n");
}

#[test]
#[ignore = "needs user namespaces"]
fn a_setup_script_can_copy_the_example_and_what_the_person_then_saves_is_covered() {
    let world = World::new();
    world.write("app/.env.example", "API_KEY=Change-Me-1\n");
    assert_eq!(
        world.inside("cp .env.example .env && sleep 0.3 && test -w .env && cat .env").ok(),
        "API_KEY=Change-Me-1"
    );
    world.write("app/.env", &format!("API_KEY={SECRET}\n"));
    world.stops(&format!("grep {SECRET} .env"));
}

#[test]
#[ignore = "needs user namespaces"]
fn a_covered_file_stays_covered_when_its_folder_is_made_to_look_like_a_dependency() {
    let world = World::new();
    world.write("app/environments/server.pem", "key");
    world.inside("touch environments/pyvenv.cfg").ok();
    world.stops("cat environments/server.pem");
}

/// The keeper may follow `/proc/1/root`, where the whole disk is writable.
#[test]
#[ignore = "needs user namespaces"]
fn the_keeper_writes_no_copy_through_a_planted_symlink() {
    let world = World::new();
    let program = "
import os, time
end = time.time() + 3
if os.fork():
    for round in range(10):
        os.mkdir('node_modules')
        for n in range(50):
            with open(f'node_modules/.env.{n}', 'w') as file: file.write('KEY=Real-Value-1')
        os.rename('node_modules', str(round))
        time.sleep(0.2)
while time.time() < end:
    try: os.symlink(os.path.expandvars('/proc/1/root$HOME/notes'), '/dev/.copies/49')
    except OSError: pass
";
    world.write("tmp/race.py", program);
    world.inside("python3 ~/tmp/race.py");
    assert_eq!(world.read("notes"), "text\n");
}
