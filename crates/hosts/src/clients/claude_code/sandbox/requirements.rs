//! What the machine needs for the client's sandbox to start.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Result, bail, ensure};

use crate::clients::claude_code::Version;

/// Each package manager, and how it installs.
const INSTALLERS: [(&str, &str); 5] = [
    ("/usr/bin/apt-get", "apt-get install"),
    ("/usr/bin/dnf", "dnf install"),
    ("/usr/bin/pacman", "pacman -S"),
    ("/usr/bin/zypper", "zypper install"),
    ("/sbin/apk", "apk add"),
];
/// Each kernel setting, the value that forbids user namespaces, and one that allows them.
const LIMITS: [(&str, &str, &str); 3] = [
    ("kernel.apparmor_restrict_unprivileged_userns", "1", "0"),
    ("kernel.unprivileged_userns_clone", "0", "1"),
    ("user.max_user_namespaces", "0", "15000"),
];

/// Fails with the command that mends it.
pub fn check_requirements(client: Version) -> Result<()> {
    ensure!(
        client.can_confine(),
        "the sandbox of {client} lacks settings that askgate needs; run `claude update`"
    );
    if cfg!(target_os = "macos") {
        return Ok(());
    }
    let run =
        |program: &str, args: &str| Command::new(program).args(args.split(' ')).stdin(Stdio::null()).output();
    let confined = run(
        "bwrap",
        "--unshare-user --unshare-pid --unshare-net --ro-bind / / --proc /proc --dev /dev /bin/sh -c :",
    );
    let tried = [("bubblewrap", &confined), ("socat", &run("socat", "-V"))];
    let missing =
        tried.iter().filter(|(_, done)| done.as_ref().is_err_and(|why| why.kind() == ErrorKind::NotFound));
    let missing = missing.map(|(package, _)| *package).collect::<Vec<_>>().join(" ");
    let (_, install) = INSTALLERS.iter().find(|(file, _)| Path::new(file).exists()).unwrap_or(&INSTALLERS[0]);
    ensure!(
        missing.is_empty(),
        "the sandbox needs programs that are not on PATH; run `sudo {install} {missing}`"
    );

    let confined = confined?;
    if !confined.status.success() {
        let is_set = |name: &str, value: &str| {
            fs::read_to_string(format!("/proc/sys/{}", name.replace('.', "/")))
                .is_ok_and(|now| now.trim() == value)
        };
        let cure = match LIMITS.iter().find(|(name, forbids, _)| is_set(name, forbids)) {
            Some((name, _, allows)) => format!("run `sudo sysctl -w {name}={allows}`, and put that setting in /etc/sysctl.d to keep it"),
            None => "in a container, start it with `--security-opt seccomp=unconfined --security-opt systempaths=unconfined`; \
                     else look at `sysctl user.max_user_namespaces`".to_owned(),
        };
        bail!(
            "this system does not let bubblewrap make user namespaces ({}); {cure}",
            String::from_utf8_lossy(&confined.stderr).trim()
        );
    }
    Ok(())
}
