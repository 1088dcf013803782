//! The settings that `install` writes for the sandbox.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use askgate_analysis::{Environment, Repository};
use askgate_gate::Files;
use askgate_policy::{Policy, Source, Walls, project_file};

use super::{Record, Setup, TOOL, loosened_by_project};
use crate::tools;

/// The sandbox that a policy asks for.
pub(crate) struct Plan {
    pub setup: Setup,
    /// What the user should know of it.
    pub notes: Vec<String>,
}

impl Plan {
    /// One file of settings serves all projects, so it keeps the denies of those that `earlier` was made for.
    pub fn new(policy: &Source, files: &Files, earlier: &Record, env: &Environment) -> Result<Self> {
        let in_project = |project: &Path| {
            let mut there = env.clone();
            (there.folders.cwd, there.folders.project) = (project.to_owned(), env.resolve(project));
            there
        };
        let mut projects: Vec<PathBuf> =
            earlier.projects.iter().filter(|other| *other != env.project()).cloned().collect();
        projects.push(env.project().to_owned());
        projects.retain(|project| {
            let env = in_project(project);
            let git = Repository::around(project, &env);
            project_file(&env).is_file() || git.is_some_and(|git| !git.hooks_and_includes().is_empty())
        });

        let walls_in = |env: Environment| -> Result<Walls> {
            let layers = files.protect(Policy::parse(policy)?)?.with_other_layers(
                &files.system_policy,
                &env,
                |_| Ok(false),
            )?;
            layers.walls(&tools::named(TOOL), &env).context("the policy has no \"sandbox\"")
        };
        let places = [env.project()].into_iter().chain(projects.iter().map(PathBuf::as_path));
        let walls = places.map(|project| walls_in(in_project(project))).collect::<Result<Vec<_>>>()?;
        Ok(Self { notes: notes(&walls[0], env), setup: Setup::new(&walls, projects, earlier, env) })
    }
}

fn notes(walls: &Walls, env: &Environment) -> Vec<String> {
    let mut gaps: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    walls.gaps.iter().for_each(|gap| gaps.entry(&gap.rule_id).or_default().push(gap.why));
    let gaps = gaps.iter().map(|(rule, why)| {
        format!("rule {rule} is not fully enforced on confined code: {}", why.join(", and "))
    });
    let has_tmp = walls.writable.contains(&env.resolve("/tmp".as_ref()).real);
    let others = [
        (!has_tmp).then_some("/tmp stays closed to confined code, since your home folder is in it"),
        Some("a rule hides the files that exist; confined code can still make a new one of such a name"),
        Some(
            "rules on commands, variables and SQL judge a call's text, and do not bind what a confined program goes on to do",
        ),
    ];
    gaps.chain(others.into_iter().flatten().map(str::to_owned)).chain(loosened_by_project(env)).collect()
}
