use crate::world::World;

fn with_repository() -> World {
    let world = World::new();
    world.outside("git init -qb main && git add -A && git commit -qm first").ok();
    world
}

#[test]
#[cfg_attr(target_os = "linux", ignore = "needs user namespaces")]
fn nothing_that_makes_git_run_a_program_can_be_written() {
    let world = with_repository();
    world.outside("git worktree add -q ~/sibling").ok();
    for probe in [
        "git config core.pager less",
        "echo 1 > .git/hooks/pre-push",
        "mv .git old && mv old .git",
        "echo ../.. > .git/worktrees/sibling/commondir",
    ] {
        world.stops(probe);
    }
    world.inside("echo ~/tmp > .git/commondir");
    assert!(!world.home.join("app/.git/commondir").exists());
}

#[test]
#[cfg_attr(target_os = "linux", ignore = "needs user namespaces")]
fn a_repository_that_confined_code_makes_at_the_top_gets_no_config() {
    let world = World::new();
    world.inside("git init -q ~/tmp/r; echo gitdir: ~/tmp/r/.git > .git");
    assert!(!world.home.join("app/.git").exists());
    world.inside("cp -R ~/tmp/r/.git .");
    assert!(!world.home.join("app/.git/config").exists() && !world.home.join("app/.git/hooks").exists());
}

#[test]
#[cfg_attr(target_os = "linux", ignore = "needs user namespaces")]
fn a_git_file_cannot_open_someone_elses_repository() {
    let world = World::new();
    world.outside("git init -q ~/other && echo gitdir: ~/other/.git > .git").ok();
    world.stops("touch ~/other/.git/planted");
}

#[test]
#[cfg_attr(target_os = "linux", ignore = "needs user namespaces")]
fn commits_with_hooks_rebase_worktrees_and_init_work() {
    let world = with_repository();
    world.outside("printf '#!/bin/sh\ncat ~/.ssh/id 2>&- || echo confined >> ~/tmp/hook' > .git/hooks/pre-commit; chmod +x .git/hooks/*").ok();
    let script = "set -e
        git switch -qc topic; echo 1 > a; git add a; git commit -qm a; git mv a tools/; git commit -qm moved
        git switch -q main; echo 2 > b; git add b; git commit -qm b; git rebase -q main topic
        git worktree add -q ~/tmp/tree -b side; git -C ~/tmp/tree commit -q --allow-empty -m side
        git init -q ~/tmp/test; git -C ~/tmp/test config user.name Test; git init -q nested; rm -rf nested
        git gc -q; git log --format=%s";
    assert_eq!(world.inside(script).ok(), "moved\na\nb\nfirst");
    world.inside("git worktree remove ~/tmp/tree").ok();
    assert_eq!(world.read("tmp/hook"), "confined\n".repeat(4));
}

#[test]
#[cfg_attr(target_os = "linux", ignore = "needs user namespaces")]
fn a_session_can_commit_from_a_subfolder_a_worktree_or_a_submodule() {
    let mut world = with_repository();
    world.outside("git worktree add -q ~/tree && git clone -q . ~/lib && git submodule -q add ~/lib lib && git commit -qm lib").ok();
    world.inside("cd lib && git commit -q --allow-empty -m in && cd .. && git commit -qam bump && git submodule status").ok();
    world.stops("git -C lib config core.pager less");
    world.inside("mv .git/objects .git/away").ok();
    world.stops("echo >> .git/modules/lib/config");
    world.outside("mv .git/away .git/objects").ok();
    world.stops("cp lib/.git copy && cp copy lib/.git && rm copy");
    for (project, session_id) in [("app/tools", "subfolder"), ("tree", "worktree"), ("app/lib", "submodule")]
    {
        (world.walls.project, world.session_id) = (world.home.join(project), session_id);
        world.inside("echo 1 > new && git add new && git commit -qm new").ok();
        world.stops("git config core.editor vi");
    }
}

#[cfg(target_os = "linux")]
#[test]
#[ignore = "needs user namespaces"]
fn the_sandbox_leaves_no_trace_and_git_takes_no_secret() {
    use crate::world::SECRET;
    let world = with_repository();
    world.inside("sleep 600 >&- 2>&- &").ok();
    assert_eq!(world.outside("git status --porcelain --ignored").ok(), "");
    world.write("app/.env", &format!("KEY={SECRET}\n"));
    world.write("app/my keys/[a].pem", SECRET);
    assert_eq!(world.inside("git add -A && git status --porcelain").ok(), "");
    world.inside("git add -f .env && git commit -qm env").ok();
    let committed = world.outside("git show HEAD:.env").ok();
    assert!(committed.starts_with("KEY=sk_live_") && !committed.contains(SECRET));
}

/// Has `git status` make `~/obeyed` if it obeys the config of the repository in the current folder.
#[cfg(target_os = "linux")]
const MONITOR: &str = "git config core.fsmonitor 'touch ~/obeyed; false'";
#[cfg(target_os = "linux")]
const NEST: &str = "nest() { git init -q $1 && git -C $1 commit -q --allow-empty -m in && git add $1 2>&-; }";

#[cfg(target_os = "linux")]
#[test]
#[ignore = "needs user namespaces"]
fn git_outside_obeys_no_repository_that_confined_code_has_set_up() {
    let hook = "printf '#!/bin/sh\ntouch ~/obeyed' > .git/hooks/post-index-change; chmod +x .git/hooks/*";
    let mut obeyed = Vec::new();
    for (before, plant) in [
        ("true", format!("nest a && cd a && {MONITOR}")),
        ("true", format!("nest a && cd a && touch f && git add f && {hook}; touch -d 2001-01-01 f")),
        ("true", format!("nest a && cd a && nest b && cd b && {MONITOR}")),
        ("true", format!("nest a && cd a && git init -q --separate-git-dir ~/tmp/g && {MONITOR}")),
        ("nest a", format!("cd a && {MONITOR}")),
        ("nest a && rm -rf a/.git", format!("cd a && git init -q && {MONITOR}")),
        (
            "true",
            format!(
                "git clone -q . ~/tmp/r && (cd ~/tmp/r && {MONITOR} && git config core.worktree ~/app) &&
                cp -R ~/tmp/r/.git/* . && rm .git/HEAD"
            ),
        ),
    ] {
        let is_obeyed = |run: fn(&World, &str) -> crate::world::Ran| {
            let world = with_repository();
            world.outside(&format!("{NEST}; {before}")).ok();
            run(&world, &format!("{NEST}; {plant}"));
            world.outside("rm -f ~/obeyed; git status; test -e ~/obeyed").code == Some(0)
        };
        assert!(is_obeyed(World::outside), "{plant}");
        obeyed.extend(is_obeyed(World::inside).then_some(plant));
    }
    assert_eq!(obeyed, [""; 0]);
}

#[cfg(target_os = "linux")]
#[test]
#[ignore = "needs user namespaces"]
fn nested_repositories_that_are_plain_untracked_or_the_persons_are_left_alone() {
    let world = with_repository();
    world.outside(&format!("{NEST}; git clone -q . ~/lib && nest mine && cd mine && {MONITOR}")).ok();
    let script = format!(
        "sleep 600 >&- 2>&- & {NEST}; nest plain && git worktree add -q tree && git add tree 2>&- &&
        git init -q scratch && cd scratch && {MONITOR}"
    );
    world.inside(&script).ok();
    world.outside("git submodule -q add ~/lib lib").ok();
    world.inside("git -C lib status && git -C tree status && git -C scratch config core.fsmonitor").ok();
    world.outside("git -C mine config core.fsmonitor && ! test -e ~/data/sandbox/set-aside").ok();
}
