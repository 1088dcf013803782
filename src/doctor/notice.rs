//! Checks that a person would hear of a request that waits.

use askgate_analysis::Environment;
use askgate_common::files;
use askgate_gate::notify::desktop::{self, PROGRAM};
use askgate_gate::{Approvals, Away, Connection, Files, Judge, Phone, Time, notify};
use askgate_hosts::setup::Level;

use super::Check;
use crate::relay::block_on;
use crate::relay::phone::pairing;

const CHECK: &str = "notification";

/// A policy or a database that cannot be read has a check of its own.
pub(super) fn checks(files: &Files, env: &Environment) -> impl Iterator<Item = Check> {
    let away = Approvals::open_or_empty(files).and_then(|approvals| approvals.away(Time::now()));
    let away = away.ok().flatten().map(|Away { until }| {
        let end = until.map(|end| format!(" until {}", end.local())).unwrap_or_default();
        Check::warn(
            "away",
            format!("you are away{end}, so held calls are parked at once"),
            "run `askgate away --end`",
        )
    });
    let phone = phone(files);
    let has_phone = phone.as_ref().is_some_and(|check| check.level == Level::Ok);
    [phone, channels(files, env, has_phone), away].into_iter().flatten()
}

/// `None` if no phone is set up.
fn phone(files: &Files) -> Option<Check> {
    let reached = Phone::read(&files.db)
        .transpose()?
        .and_then(|phone| block_on(pairing::check(&phone))?.map(|()| phone.route.url));
    Some(match reached {
        Ok(url) => Check::ok("phone", format!("{url} is reachable")),
        Err(why) => {
            Check::warn("phone", format!("{why:#}"), "mend the ntfy server, or run `askgate phone` again")
        }
    })
}

fn channels(files: &Files, env: &Environment, has_phone: bool) -> Option<Check> {
    // A pipe has been read already.
    let layers = Judge::open(Files { policy_may_be_pipe: false, ..files.clone() }).ok()?.layers(env).ok()?;
    let fault = if layers.notifies_desktop() {
        desktop_fault(files, env)
    } else {
        Some("\"notify_desktop\" is false".into())
    };
    let has_notifier = layers.notifiers().any(|notifier| {
        notifier.command.first().is_some_and(|program| notify::is_runnable(program, env.home()))
            && notify::last_failure(&files.db, notifier.command).is_none()
    });
    let channels = [
        (fault.is_none(), "your desktop"),
        (has_phone, "your phone"),
        (has_notifier, "your notify program"),
        (matches!(Connection::read(&files.db), Ok(Some(_))), "the web inbox"),
    ];
    let working: Vec<&str> = channels.into_iter().filter_map(|(works, name)| works.then_some(name)).collect();
    Some(match fault {
        Some(fault) if working.is_empty() => Check::warn(
            CHECK,
            format!("nothing tells you when a call waits, since {fault}"),
            "run `askgate phone`, keep `askgate inbox` open, or get desktop notifications working",
        ),
        _ => Check::ok(CHECK, format!("a waiting call is sent to {}", working.join(" and "))),
    })
}

fn desktop_fault(files: &Files, env: &Environment) -> Option<String> {
    let has_bus = || {
        files::variable("DBUS_SESSION_BUS_ADDRESS").is_some()
            || files::variable("XDG_RUNTIME_DIR").is_some_and(|folder| folder.join("bus").exists())
    };
    if desktop::program(env.project()).is_none() {
        Some(format!("{PROGRAM} is not installed"))
    } else if cfg!(target_os = "linux") && !has_bus() {
        Some("this login has no desktop".into())
    } else {
        desktop::last_failure(&files.db)
            .map(|status| format!("{PROGRAM} failed with status {status} at the last request"))
    }
}
