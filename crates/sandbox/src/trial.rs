//! Finds out what this machine gives, by running probes through the whole way in.

use std::fs;
use std::net::{Ipv4Addr, TcpListener};
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail};
use askgate_common::{files, glob};
use serde::{Deserialize, Serialize};

use crate::{Found, Sandbox, Walls};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    /// All the walls, on Linux.
    Namespaces,
    /// Only the walls around files outside the writable folders. Calls must be judged as without a sandbox.
    Landlock,
    /// The walls on macOS, where a session has no processes or loopback of its own.
    Seatbelt,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Trial {
    /// `None` if no walls hold here.
    pub level: Option<Level>,
    /// Why the system's best level failed.
    pub problem: Option<String>,
    /// A command that mends the problem.
    pub remedy: Option<String>,
}

impl Level {
    pub fn name(self) -> &'static str {
        match self {
            Self::Namespaces => "namespaces",
            Self::Landlock => "landlock",
            Self::Seatbelt => "seatbelt",
        }
    }
}

const TRIAL: &str = "trial";
const LEVELS: &[Level] =
    if cfg!(target_os = "macos") { &[Level::Seatbelt] } else { &[Level::Namespaces, Level::Landlock] };

/// Each line prints what is wrong. These hold at every level.
const PROBES: &str = r#"
{ echo made > made && mkdir folder && mv made folder/ && cat folder/made "$1/open"; } >/dev/null || echo ordinary commands fail
cat "$1/closed" 2>/dev/null >&2 && echo a closed file can be read
(echo changed > "$1/open") 2>/dev/null && echo a file outside the project can be written
ls "$2"/sessions/*/*.lock 2>/dev/null | while read -r file; do cat "$file" 2>/dev/null && echo the tickets can be read; done
"#;
const FULL_PROBES: &str = r#"
grep -qs Real-Value-1 .env && echo an env file can be read
(echo changed > settings) 2>/dev/null && echo a read-only file can be written
(: < "/dev/tcp/127.0.0.1/$3") 2>/dev/null && echo a local port can be reached
"#;

impl Sandbox {
    /// Tries each level, the best first, and stores the one that holds.
    pub fn trial(&self) -> Trial {
        let mut problems = Vec::new();
        let holds =
            |level: &Level| self.probe(*level).map_err(|why| problems.push(format!("{why:#}"))).is_ok();
        let level = LEVELS.iter().copied().find(holds);
        let problem = problems.into_iter().next();
        let trial = Trial { level, remedy: problem.as_ref().and_then(|_| self.remedy()), problem };
        // A trial that cannot be stored is made again.
        _ = serde_json::to_string(&trial).map(|text| files::replace(&self.folder.join(TRIAL), &text));
        trial
    }

    pub fn last_trial(&self) -> Option<Trial> {
        serde_json::from_slice(&fs::read(self.folder.join(TRIAL)).ok()?).ok()
    }

    fn probe(&self, level: Level) -> Result<()> {
        let scratch = tempfile::tempdir()?;
        let outside = scratch.path().canonicalize()?;
        let project = outside.join("project");
        fs::create_dir(&project)?;
        for file in ["open", "closed", "project/settings", "project/.env"] {
            fs::write(outside.join(file), "KEY=Real-Value-1\n")?;
        }
        let walls = Walls {
            read_only: vec![project.join("settings")],
            closed: vec![glob::escape(&outside.join("closed").to_string_lossy())],
            env_files: vec![".env".into()],
            project,
            ..Walls::default()
        };
        let server = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let session = self.session(&format!("trial in {}", outside.display()));
        let ticket = session.issue(std::process::id(), level, &walls, &Found::search(&walls)?)?;
        let more = if level == Level::Landlock { "" } else { FULL_PROBES };
        let mut shell = Command::new("bash");
        shell.env("PATH", std::env::var("PATH").unwrap_or_default() + ":/usr/bin:/bin");
        shell.arg("-c").arg(format!("{}{PROBES}{more}echo done", ticket.line()));
        shell.arg("bash").args([&outside, &self.folder]).arg(server.local_addr()?.port().to_string());
        let output = shell.current_dir(&walls.project).env_remove("BASH_ENV").stdin(Stdio::null()).output();
        let failure = session.failure();
        session.end()?;

        let output = output.context("cannot run bash")?;
        let [stdout, stderr] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
        match (failure, stdout.lines().next()) {
            (Some(why), _) => bail!(why),
            (None, Some("done")) => Ok(()),
            (None, Some(fault)) => bail!("{fault}"),
            (None, None) => bail!("{}", stderr.trim()),
        }
    }

    fn remedy(&self) -> Option<String> {
        let is = |setting: &str, value: &str| {
            fs::read_to_string(Path::new("/proc/sys").join(setting.replace('.', "/")))
                .is_ok_and(|text| text.trim() == value)
        };
        let set = |line: &str| {
            format!("echo {line} | sudo tee /etc/sysctl.d/60-askgate.conf && sudo sysctl --system")
        };
        if ["/.dockerenv", "/run/.containerenv"].iter().any(|mark| Path::new(mark).exists()) {
            let options = ["seccomp", "apparmor", "systempaths"]
                .map(|name| format!("--security-opt {name}=unconfined"));
            Some(format!("docker run {} …", options.join(" ")))
        } else if is("user.max_user_namespaces", "0") {
            Some(set("user.max_user_namespaces=10000"))
        } else if is("kernel.unprivileged_userns_clone", "0") {
            Some(set("kernel.unprivileged_userns_clone=1"))
        } else if is("kernel.apparmor_restrict_unprivileged_userns", "1") {
            let keeper = fs::canonicalize(self.keeper.first()?).ok()?;
            let profile =
                format!("abi <abi/4.0>, profile askgate {keeper:?} flags=(unconfined) {{ userns, }}");
            let (profile, file) = (shlex::try_quote(&profile).ok()?, "/etc/apparmor.d/askgate");
            Some(format!("echo {profile} | sudo tee {file} && sudo apparmor_parser -r {file}"))
        } else {
            None
        }
    }
}
