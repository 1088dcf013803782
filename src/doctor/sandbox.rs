//! Tries the sandbox, and says which walls hold.

use std::collections::BTreeMap;

use anyhow::Result;
use askgate_analysis::Environment;
use askgate_gate::{Files, Judge};
use askgate_hosts::setup::{Check, Setup};
use askgate_hosts::tools;
use askgate_policy::{Confinement, Layers};
use askgate_sandbox::{Level, Trial};

const CHECK: &str = "sandbox";

pub(super) fn checks(client: &dyn Setup, files: &Files, env: &Environment) -> Result<Vec<Check>> {
    // A broken policy has its own check.
    let Ok(layers) = Judge::open(files.clone()).and_then(|judge| judge.layers(env)) else {
        return Ok(Vec::new());
    };
    if layers.sandbox().is_none() {
        let is_chosen = layers.user().document.sandbox.is_some();
        let finding = "shell commands are not confined";
        return Ok(vec![match is_chosen {
            true => Check::ok(CHECK, format!("{finding}, as the policy says")),
            false => {
                Check::warn(CHECK, finding, "run `askgate install --sandbox`, or --no-sandbox to keep it so")
            }
        }]);
    }
    if let Some(check) = client.check_sandbox(env) {
        return Ok(vec![check]);
    }
    let trial = files.try_sandbox()?;
    let here = match files.confinement(env)? {
        Confinement::Unavailable(why) if trial.level.is_some() => {
            Some(Check::warn(CHECK, "a session that starts here is not confined", why))
        }
        _ => None,
    };
    Ok([of_trial(&trial)]
        .into_iter()
        .chain(here)
        .chain(client.check_entry(env))
        .chain(gaps(&layers, env))
        .collect())
}

pub(crate) fn of_trial(Trial { level, problem, remedy }: &Trial) -> Check {
    let problem = problem.as_deref().unwrap_or_default();
    let cure = remedy.as_ref().map_or_else(
        || "allow user namespaces on this machine, and run `askgate doctor`".to_owned(),
        |command| format!("run `{command}`, and then `askgate doctor`"),
    );
    match level {
        Some(Level::Namespaces) => {
            Check::ok(CHECK, "the walls around files, secrets, the network and processes hold")
        }
        Some(Level::Seatbelt) => Check::ok(CHECK, "the walls around files, secrets and the network hold"),
        Some(Level::Landlock) => Check::warn(
            CHECK,
            format!(
                "only the walls around askgate's files, the home's secrets and writing hold, so calls are judged as \
                 without a sandbox ({problem})"
            ),
            cure,
        ),
        None => Check::warn(
            CHECK,
            format!("no walls hold, so calls run and are judged without them ({problem})"),
            cure,
        ),
    }
}

/// The user's own rules that confined code can get round. The manual names those of the packs.
fn gaps(layers: &Layers, env: &Environment) -> Vec<Check> {
    let mut by_rule: BTreeMap<String, Vec<&str>> = BTreeMap::new();
    let walls = layers.walls(&tools::shell_call("", env.clone()).tool, env);
    for gap in walls.into_iter().flat_map(|walls| walls.gaps).filter(|gap| !gap.is_from_pack) {
        by_rule.entry(gap.rule_id).or_default().push(gap.why);
    }
    let check = |(rule, why): (String, Vec<&str>)| {
        let finding = format!("rule {rule} judges only a call's text, since {}", why.join(", and "));
        Check::warn(CHECK, finding, "to have it bind confined programs too, give it plain paths or hosts")
    };
    by_rule.into_iter().map(check).collect()
}
