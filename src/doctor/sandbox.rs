//! Checks that the sandbox stands, if the policy has one.

use askgate_analysis::Environment;
use askgate_gate::{Audit, Files, Judge};
use askgate_hosts::claude_code::sandbox::{Record, check_requirements, loosened_by_project, prove};
use askgate_hosts::claude_code::setup::{Client, Scope, Settings};
use askgate_hosts::claude_code::tools;
use askgate_policy::Placement;

use super::{Check, trial};
use crate::sandbox::layers_for;

const CHECK: &str = "sandbox";
/// No rule can allow it, since its text does not show what it does.
const PROBE: &str = r#"eval "$(printf 'rpub pbasvarq' | tr a-z n-za-m)""#;
const PROBE_PRINTS: &str = "confined";

pub(super) fn check(
    settings: &[(Scope, Settings)],
    is_registered: bool,
    client: Client,
    files: &Files,
    env: &Environment,
) -> Option<Check> {
    let call = tools::shell_call(PROBE, env.clone());
    // A broken policy has its own check.
    let judge = Judge::open(files.clone()).ok()?;
    let layers = layers_for(&judge, &call).ok()?;
    let Some(walls) = layers.walls(&call.tool, env) else {
        let (_, left) = settings.iter().find(|(_, settings)| !matches!(Record::of(settings), Ok(None)))?;
        let finding =
            format!("{} still has the sandbox that the policy no longer asks for", left.path.display());
        return Some(Check::warn(
            CHECK,
            finding,
            "run `askgate install` to remove it, or `askgate install --sandbox` to use it",
        ));
    };
    if let Err(why) = check_requirements(client) {
        return Some(Check::fail(CHECK, why, "until then Claude Code does not start"));
    }
    if let Err(why) = prove(&walls, env) {
        let whose = if loosened_by_project(env).is_some() { "in this project " } else { "" };
        return Some(Check::fail(
            CHECK,
            why,
            format!("until then calls {whose}are judged as without a sandbox"),
        ));
    }
    let is_relied_on =
        matches!(judge.judge_with_grants(&layers, &call, None).ok()?.placement, Some(Placement::Checked(_)));
    if client == Client::Absent || !is_registered || !is_relied_on {
        let cure = "a trial takes Claude Code, the hook, and a policy under which `askgate explain 'eval \"$X\"'` says sandboxed";
        return Some(Check::warn(CHECK, "its settings match the policy, but it was not tried", cure));
    }
    Some(match trial::run(PROBE) {
        Ok(trial::Outcome { session, output }) => {
            let _ = Audit::open_or_empty(files).and_then(|audit| audit.forget_session(&session));
            match output.trim() == PROBE_PRINTS {
                true => Check::ok(
                    CHECK,
                    "Claude Code ran a probe confined, unable to read the database or write a policy",
                ),
                false => Check::fail(CHECK, format!("a probe ended with: {output}"), "mend what it says"),
            }
        }
        Err(why) => Check::fail(CHECK, format!("{why:#}"), "see whether `claude -p hello` starts"),
    })
}
