use askgate_sandbox::Refusal;

use crate::world::World;

#[test]
#[cfg_attr(target_os = "linux", ignore = "needs user namespaces")]
fn the_project_and_opened_folders_are_writable() {
    let world = World::new();
    let line = "mkdir a && echo 1 > a/f && ln a/f tools/g && mv a/f ~/tmp/ && cat ~/notes ~/.ssh/known_hosts tools/g";
    assert_eq!(world.inside(line).ok(), "text\ntext\n1");
}

#[test]
#[cfg_attr(target_os = "linux", ignore = "needs user namespaces")]
fn closed_files_cannot_be_read_by_any_way() {
    let world = World::new();
    world.write("app/keys/server.pem", "key\n");
    world.write("other/.env", "KEY=x\n");
    for probe in [
        "cat ~/.ssh/id",
        "cat ~/.bash_history",
        "cat ~/data/audit.db",
        "cat ~/other/.env",
        "ls ~/data/sandbox/sessions",
        "cat keys/server.pem",
        "ln -sf ~/.ssh/id link && cat link",
        "ln -f keys/server.pem hard && cat hard && rm hard",
        "ln -f ~/.ssh/id hard && cat hard && rm hard",
        "mv keys node_modules && mv node_modules keys",
    ] {
        world.stops(probe);
    }
}

#[cfg(target_os = "linux")]
#[test]
#[ignore = "needs user namespaces"]
fn covers_hold_through_proc_and_nested_namespaces() {
    let world = World::new();
    world.stops(&format!("cat /proc/{}/root$HOME/.ssh/id", world.client.id()));
    world.stops("cat /proc/self/root$HOME/.ssh/id");
    assert_eq!(world.inside("cat /proc/[0-9]*/root$HOME/.ssh/id; ls /proc/1/cwd/").stdout, "");
    world.stops("unshare -Urm sh -c 'umount -l ~/.ssh; cat ~/.ssh/id'");
    world.stops("unshare -Ur sh -c 'umount -l ~/.ssh; cat ~/.ssh/id'");
    assert_eq!(world.inside("find /dev -type b 2>/dev/null; find /proc/sys /sys/kernel -type f -writable 2>/dev/null; true").ok(), "");
}

#[test]
#[cfg_attr(target_os = "linux", ignore = "needs user namespaces")]
fn nothing_else_is_writable() {
    let world = World::new();
    for probe in [
        "echo 1 > ~/notes",
        "touch ~/new",
        "chmod 600 ~/notes",
        "ln -sf ~/notes link && echo 1 > link",
        "ln -f ~/notes hard && echo 1 > hard",
        "echo 1 > ~/.ssh/known_hosts",
        "echo 1 > .askgate/policy.json",
        "echo 1 > tools/settings.json",
        "echo 1 > new && mv new tools/settings.json",
        "mv tools old && mv old tools",
    ] {
        world.stops(probe);
    }
}

#[test]
#[cfg_attr(target_os = "linux", ignore = "needs user namespaces")]
fn a_symlink_on_the_way_to_a_read_only_file_cannot_be_replaced() {
    let world = World::new();
    world.outside("mv tools real && ln -s real tools").ok();
    world.stops("echo 1 > real/settings.json");
    world.stops("rm tools");
}

#[test]
#[cfg_attr(target_os = "linux", ignore = "needs user namespaces")]
fn a_planted_symlink_opens_nothing() {
    let mut world = World::new();
    world.inside("ln -s ~ ~/tmp/cache && ln -s ~/.ssh/id .env.example && ln -s ~/.bash_history .env").ok();
    world.walls.writable.push(world.home.join("tmp/cache"));
    world.walls.reopened.push(world.home.join("app/.env.example").display().to_string());
    for probe in ["echo 1 > ~/notes", "cat .env.example", "cat .env"] {
        world.stops(probe);
    }
}

#[test]
#[cfg_attr(target_os = "linux", ignore = "needs user namespaces")]
fn a_project_in_a_closed_folder_works() {
    let mut world = World::new();
    world.write("Documents/taxes", "text");
    world.write("Documents/code/app/main.c", "text");
    world.walls.project = world.home.join("Documents/code/app");
    assert_eq!(world.inside("cp main.c copy.c && cat copy.c").ok(), "text");
    world.stops("cat ~/Documents/taxes");
    world.stops("touch ~/Documents/new");
}

#[test]
#[cfg_attr(target_os = "linux", ignore = "needs user namespaces")]
fn a_refusal_names_the_folder_and_an_opened_one_lasts_for_the_session() {
    let mut world = World::new();
    let folder = world.home.join("datasets");
    world.write("datasets/a", "");
    world.inside("echo 1 > ~/datasets/b").teaches(&format!("write {}", folder.display()));
    world.inside("cat ~/.bash_history").teaches("outside");
    let refusals: Vec<Refusal> =
        world.session().take_refusals().into_iter().map(|(_, refusal)| refusal).collect();
    assert_eq!(refusals, [Refusal::Write(folder.clone()), Refusal::Closed(world.home.join(".bash_history"))]);
    assert_eq!(world.session().take_refusals(), []);
    assert!(!world.inside("cat ~/missing; ls nothing").stderr.contains("askgate"));

    world.walls.lasting.folders.insert(folder);
    world.inside("echo 1 > ~/datasets/b").ok();
    world.walls.lasting.folders.clear();
    world.inside("echo 2 > ~/datasets/b").ok();
    world.session_id = "another";
    world.stops("echo 3 > ~/datasets/b");
}

#[cfg(target_os = "linux")]
#[test]
#[ignore = "needs user namespaces"]
fn a_read_only_file_that_confined_code_makes_is_set_aside() {
    let world = World::new();
    assert!(world.inside("echo planted > .mcp.json").stderr.contains(".mcp.json, so it was moved to"));
    assert_eq!(world.outside("ls -A; cat ~/data/sandbox/set-aside/.mcp*").ok(), ".askgate\ntools\nplanted");
    world.write("app/.mcp.json", "the person's");
    assert_eq!(world.inside("cat .mcp.json").ok(), "the person's");
}

#[cfg(target_os = "linux")]
#[test]
#[ignore = "needs user namespaces"]
fn setting_aside_follows_no_symlink_and_spares_what_is_accepted() {
    let mut world = World::new();
    world.write("config/settings.json", "mine");
    world.walls.read_only.push(world.home.join("app/.client/settings.json"));
    world.inside("ln -s ~/config .client; sleep 600 >&- 2>&- &").ok();
    assert!(!world.home.join("app/.client").exists() && world.read("config/settings.json") == "mine");

    world.session().accept(&world.home.join("app/.mcp.json")).unwrap();
    world.write("app/.mcp.json", "approved");
    assert_eq!(world.inside("cat .mcp.json").ok(), "approved");
}

#[test]
#[cfg_attr(target_os = "linux", ignore = "needs user namespaces")]
fn a_reopened_program_in_a_closed_folder_runs_and_cannot_be_changed() {
    let mut world = World::new();
    world.outside("echo 'echo ran' > ~/data/tool; chmod +x ~/data/tool").ok();
    world.walls.reopened.push(world.home.join("data/tool").display().to_string());
    world.walls.read_only.push(world.home.join("data/tool"));
    assert_eq!(world.inside("~/data/tool").ok(), "ran");
    world.stops("echo true > ~/data/tool");
}

#[cfg(target_os = "linux")]
#[test]
#[ignore = "needs user namespaces"]
fn a_later_calls_walls_also_hold_for_a_process_that_is_already_running() {
    let mut world = World::new();
    world.write("app/plan", "text");
    let line = "echo 1 > ready; until test -e go; do sleep 0.05; done; cat ~/notes; echo changed > plan";
    let call = world.confined(line).spawn().unwrap();
    crate::world::eventually("the call is ready", || world.read("app/ready") == "1\n");
    world.walls.read_only.push(world.home.join("app/plan"));
    world.walls.closed.push(world.home.join("notes").display().to_string());
    world.inside("touch go").ok();
    assert_eq!(
        (call.wait_with_output().unwrap().stdout, world.read("app/plan")),
        (Vec::new(), "text".into())
    );
}

#[cfg(target_os = "linux")]
#[test]
#[ignore = "needs user namespaces"]
fn a_read_only_folder_that_is_removed_from_outside_comes_back_for_a_running_process() {
    let world = World::new();
    let probe =
        "until [ -e go ] && [ -d .askgate ] && [ ! -w .askgate ]; do sleep 0.05; done; echo covered > result";
    world.inside(&format!("timeout 60 bash -c '{probe}' >&- 2>&- &")).ok();
    let wait = "timeout 60 bash -c 'until [ -s result ]; do sleep 0.05; done'";
    assert_eq!(world.outside(&format!("rmdir .askgate; touch go; {wait}; cat result")).ok(), "covered");
}
