//! Checks that the sandbox stands, if the policy has one.

use askgate_analysis::Environment;
use askgate_gate::{Audit, Files, Judge};
use askgate_hosts::clients::claude_code::sandbox::{Record, check_requirements, loosened_by_project};
use askgate_hosts::clients::claude_code::settings::read_session;
use askgate_hosts::clients::claude_code::{self, ClaudeCode, Version};
use askgate_hosts::setup::{Check, Setup};
use askgate_hosts::{Client, tools};
use askgate_policy::{Confinement, Placement};

use super::trial;

const CHECK: &str = "sandbox";
/// No rule can allow it, since its text does not show what it does.
const PROBE: &str = r#"eval "$(printf 'rpub pbasvarq' | tr a-z n-za-m)""#;
const PROBE_PRINTS: &str = "confined";

pub(super) fn check(
    client: &dyn Setup,
    is_registered: bool,
    files: &Files,
    env: &Environment,
) -> Option<Check> {
    if client.profile().host != ClaudeCode.profile().host {
        return None;
    }
    let call = tools::shell_call(PROBE, env.clone());
    // A broken policy has its own check.
    let judge = Judge::open(files.clone()).ok()?;
    let layers = judge.layers(env).ok()?;
    if !layers.has_sandbox() {
        let settings = read_session(env);
        let (_, left) = settings.iter().find(|(_, settings)| !matches!(Record::of(settings), Ok(None)))?;
        let finding =
            format!("{} still has the sandbox that the policy no longer asks for", left.path.display());
        return Some(Check::warn(
            CHECK,
            finding,
            "run `askgate install` to remove it, or `askgate install --sandbox` to use it",
        ));
    }
    let (version, host) = (Version::detect(), claude_code::facts(&layers, &call));
    if let Err(why) = check_requirements(version) {
        return Some(Check::fail(CHECK, why, "until then Claude Code does not start"));
    }
    if let Confinement::Unproven(why) = &host.confinement {
        let whose = if loosened_by_project(env).is_some() { "in this project " } else { "" };
        return Some(Check::fail(
            CHECK,
            why,
            format!("until then calls {whose}are judged as without a sandbox"),
        ));
    }
    let is_relied_on =
        matches!(judge.verdict(&layers, &call, None, &host).ok()?.placement(), Some(Placement::Checked(_)));
    if version == Version::Absent || !is_registered || !is_relied_on {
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
