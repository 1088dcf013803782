//! A verdict's walls, as the paths and globs that the sandbox takes.

use std::path::{Path, PathBuf};

use anyhow::Result;
use askgate_analysis::{Actions, Environment, Run, Word, is_utility};
use askgate_common::address::{Address, SERVER_PORT};
use askgate_common::glob;
use askgate_policy::{Opening, Openings, Place, Program, below};
use askgate_sandbox::Walls;

use super::registries;
use crate::Files;

pub(super) fn of(
    wanted: &askgate_policy::Walls,
    actions: &Actions,
    env: &Environment,
    server: Option<&Address>,
    files: &Files,
) -> Result<Walls> {
    let (project, home) = (&env.folders.project.real, &env.folders.home.real);
    let mut walls = Walls {
        project: project.into(),
        writable: wanted.writable.iter().map(PathBuf::from).collect(),
        secret_variables: wanted.secret_variables.clone(),
        hosts: wanted.hosts.iter().cloned().collect(),
        denied_hosts: wanted.denied_hosts.iter().cloned().collect(),
        ports: wanted.ports.iter().copied().collect(),
        own_ports: own_ports(server),
        secrets: wanted.has_secrets,
        may_build: actions.runs().any(|run| !is_utility(run.name()) && Program::named(run.name()).is_none()),
        ..Walls::default()
    };
    for (place, _) in &wanted.unreadable {
        match place {
            Place::Absolute(glob) => walls.closed.push(glob.clone()),
            _ if place.is_env_file() => walls.env_files.push(from_project(place)),
            _ => walls.secret_files.push(from_project(place)),
        }
    }
    walls.reopened.extend(wanted.readable.iter().map(|(place, _)| match place {
        Place::Absolute(glob) => glob.clone(),
        _ => format!("{}/{}", glob::escape(project), from_project(place)),
    }));
    walls.read_only.extend(wanted.unwritable.iter().map(|place| Path::new(project).join(place.glob())));
    if wanted.writable.iter().any(|folder| folder != home && below(folder, home).is_some())
        && !wanted.writable.contains(home)
    {
        walls.read_only.push(home.into());
    }
    // The person may add a policy here at any time, and it must not be set aside. A folder with no repository stays
    // empty, for the tools that start a project in one.
    if env.fs.kind(&walls.project.join(".git")).is_some() {
        walls.read_only_folders.push(walls.project.join(".askgate"));
    }
    registries::open(&mut walls, env, files)?;
    if actions.runs().any(may_start_branch) {
        // git would fail on noting the upstream in its config, which is read-only.
        set_for_git(&mut walls, &[("branch.autoSetupMerge", "false")], env);
    }
    Ok(walls)
}

/// Adds to the settings that git gets in the call.
pub(super) fn set_for_git(walls: &mut Walls, settings: &[(&str, &str)], env: &Environment) {
    const NAME: &str = "GIT_CONFIG_PARAMETERS";
    let earlier = walls.variables.iter().rfind(|(name, _)| name == NAME).map(|(_, value)| value.clone());
    walls.variables.push((NAME.into(), git_parameters(earlier.or_else(|| env.variable(NAME)), settings)));
}

/// The value in which git passes on its `-c` options, with more of those after the `earlier` ones.
pub(super) fn git_parameters(earlier: Option<String>, settings: &[(&str, &str)]) -> String {
    let quoted =
        settings.iter().map(|(key, value)| format!("'{}'", format!("{key}={value}").replace('\'', r"'\''")));
    earlier.into_iter().chain(quoted).collect::<Vec<_>>().join(" ")
}

/// Has the session keep what was opened for this call. What the policy opens is read anew for each.
pub(super) fn make_last(walls: &mut Walls, openings: &Openings, env: &Environment) {
    for opening in openings {
        match opening {
            Opening::Host(host) => _ = walls.lasting.hosts.insert(host.clone()),
            Opening::Port(port) => _ = walls.lasting.ports.insert(*port),
            Opening::Write(folder) => {
                let real = PathBuf::from(env.resolve(&env.absolute(folder)).real);
                walls.lasting.folders.extend(walls.writable.contains(&real).then_some(real));
            }
            Opening::Secrets | Opening::Outside => {}
        }
    }
}

fn from_project(place: &Place) -> String {
    match place {
        Place::Anywhere(name) => format!("**/{name}"),
        Place::Absolute(glob) | Place::InProject(glob) => glob.clone(),
    }
}

/// Where a server of askgate's may listen on this machine.
fn own_ports(server: Option<&Address>) -> Vec<u16> {
    let connected =
        server.filter(|server| server.is_loopback()).and_then(|server| server.url().port_or_known_default());
    [SERVER_PORT].into_iter().chain(connected).collect()
}

fn may_start_branch(run: &Run) -> bool {
    run.name() == "git"
        && matches!(
            run.operands().next().map(Word::start),
            Some("switch" | "checkout" | "branch" | "worktree")
        )
}
