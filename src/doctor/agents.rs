//! Checks on Codex, Gemini CLI and Copilot CLI.

use anyhow::Result;
use askgate_analysis::Environment;
use askgate_common::files;
use askgate_gate::Files;
use askgate_hosts::agents::Agent;
use askgate_hosts::agents::setup::{Gap, Setup};

use super::{Check, file_checks, files_of, hooks, round_trip};

pub(super) fn has_hook(agent: Agent, env: &Environment) -> bool {
    Setup::read(agent, env).is_ok_and(|setup| !setup.settings.registrations().is_empty())
}

pub(super) fn checks(agent: Agent, own_files: &Files, env: &Environment) -> Result<Vec<Check>> {
    let (title, install) = (agent.title(), format!("run `askgate install --agent {agent}`"));
    let mut checks = vec![match files::program(agent.as_str()) {
        Some(program) => Check::ok("client", format!("{title} is {}", program.display())),
        None => Check::warn("client", format!("no {title} on PATH"), "install it, then run this again"),
    }];
    let setup = match Setup::read(agent, env) {
        Ok(setup) => setup,
        Err(why) => {
            checks.push(Check::fail("settings", format!("{why:#}"), "mend the file: no hook in it runs"));
            return Ok(checks);
        }
    };
    let (file, gate) = (setup.settings.path.display(), setup.gate());
    let files = files_of(gate.as_ref(), own_files, env);
    let Some(gate) = gate else {
        checks.push(Check::fail("hook", format!("askgate is not registered in {file}"), install));
        checks.extend(file_checks(Some(agent), &files, own_files, env)?);
        return Ok(checks);
    };

    checks.push(match (hooks::program(&gate), &setup.altered_events()?[..]) {
        (None, _) => Check::fail(
            "hook",
            format!("{file} runs {}, which is missing or no program", gate.words[0]),
            install,
        ),
        (_, altered @ [_, ..]) => {
            let finding =
                format!("{} in {file} is missing or altered, so calls may slip by", altered.join(", "));
            Check::fail("hook", finding, install)
        }
        _ if gate.has("--observe") => {
            let finding = format!("the hook in {file} only observes: the policy is not enforced");
            Check::warn("hook", finding, format!("{install} without --observe"))
        }
        (Some(other), _) if !hooks::is_this_binary(&other) => Check::warn(
            "hook",
            format!("{file} runs {}, which is not this askgate", other.display()),
            install,
        ),
        (Some(_), []) => Check::ok("hook", format!("registered in {file}")),
    });
    let gaps = setup.gaps(env);
    checks
        .extend(gaps.is_empty().then(|| Check::ok("settings", format!("nothing turns {title}'s hooks off"))));
    checks.extend(gaps.into_iter().map(|Gap { finding, cure, is_sure }| {
        if is_sure { Check::fail("settings", finding, cure) } else { Check::warn("settings", finding, cure) }
    }));
    checks.extend(file_checks(Some(agent), &files, own_files, env)?);
    checks.push(round_trip::of_agent(agent, &gate, &files, env));
    Ok(checks)
}
