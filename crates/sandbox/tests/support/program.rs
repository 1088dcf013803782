//! Stands in for askgate's two binaries: `PROGRAM keep …`, `PROGRAM FOLDER trial`, and `PROGRAM FOLDER VERB …`.

use std::env;
use std::ffi::OsString;
use std::process::ExitCode;

use askgate_sandbox::Sandbox;

fn main() -> ExitCode {
    let arguments: Vec<OsString> = env::args_os().collect();
    let word = |at: usize| arguments[at].to_string_lossy().into_owned();
    if word(1).starts_with("keep") {
        #[cfg(target_os = "linux")]
        if word(1) == "keep-without-landlock" {
            hide_landlock().expect("the kernel has seccomp");
        }
        return askgate_sandbox::keep(&arguments[2..]);
    }
    let keeper = vec![word(0), env::var("SANDBOX_TEST_KEEPER").unwrap_or("keep".into())];
    let sandbox = Sandbox { folder: word(1).into(), program: vec![word(0), word(1)], keeper };
    if word(2) == "trial" {
        println!("{}", serde_json::json!(sandbox.trial()));
        return ExitCode::SUCCESS;
    }
    askgate_sandbox::run(&sandbox, &arguments[2..])
}

/// Has the kernel answer as one without Landlock does.
#[cfg(target_os = "linux")]
fn hide_landlock() -> anyhow::Result<()> {
    use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};

    let (calls, missing) =
        ([(libc::SYS_landlock_create_ruleset, Vec::new())], SeccompAction::Errno(libc::ENOSYS as u32));
    let filter =
        SeccompFilter::new(calls.into(), SeccompAction::Allow, missing, env::consts::ARCH.try_into()?)?;
    Ok(seccompiler::apply_filter(&BpfProgram::try_from(filter)?)?)
}
