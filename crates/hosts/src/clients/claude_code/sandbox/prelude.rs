//! The lines that askgate puts before a command, and the work that they start.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::{env, iter};

use anyhow::{Context, Result, bail};
use askgate_analysis::{Disk, FileSystem, Run, Word};
use askgate_common::{files, glob, text};
use askgate_gate::{Files, Gate, HostCall, Report, Side};
use askgate_policy::{Effect, Input, Placement, Verdict};

pub(in crate::clients::claude_code) fn input_for(
    HostCall { id, call, .. }: &HostCall,
    verdict: &Verdict,
    files: &Files,
) -> Result<Option<Input>> {
    let Some(placement) = verdict.placement().filter(|_| verdict.effect() != Effect::Pass) else {
        return Ok(None);
    };
    let (mut input, mut lines) = (call.input.clone(), Vec::new());
    let [db, policy, project] =
        [&files.db, &files.policy, call.env.project()].map(|path: &Path| path.to_string_lossy());
    match placement {
        Placement::Checked(_) => {
            let check = hook(&[
                "--check-sandbox",
                &id.tool_use_id,
                "--db",
                &db,
                "--policy",
                &policy,
                "--project",
                &project,
            ])?;
            lines.push(format!("{check} || exit 126"));
        }
        Placement::Outside { variables, .. } => {
            input.insert("dangerouslyDisableSandbox".into(), true.into());
            let set =
                variables.iter().map(|(name, value)| Ok(format!(" {name}={}", shlex::try_quote(value)?)));
            let set = set.collect::<Result<String>>()?;
            lines.extend((!set.is_empty()).then(|| format!("export{set}")));
        }
        Placement::Inside | Placement::Kept(_) | Placement::Unproven(_) => {}
    }
    let trips = verdict.actions().runs().any(trips_git);
    if trips && cfg!(target_os = "linux") && Side::of(placement) == Some(Side::Inside) {
        let settings = hook(&["--git-settings", "--project", &project])?;
        lines.push(format!(r#"export GIT_CONFIG_PARAMETERS="$({settings})""#));
    }
    if !lines.is_empty() {
        let command =
            input.get("command").and_then(|line| line.as_str()).context("the call has no command")?;
        input.insert("command".into(), format!("{}\n{command}", lines.join("\n")).into());
    }
    Ok((input != call.input).then_some(input))
}

/// Whether git would fail on a stand-in, or on noting a new branch's upstream in its closed configuration.
fn trips_git(run: &Run) -> bool {
    let words: Vec<&str> = run.operands().map(Word::start).collect();
    run.name() == "git"
        && matches!(
            words[..],
            ["add" | "stage" | "stash", ..] | ["switch" | "checkout", _, ..] | ["branch", _, _, ..]
        )
}

/// A line that runs this very program as the hook.
fn hook(args: &[&str]) -> Result<String> {
    let this = env::current_exe()?;
    let subcommand = (!this.ends_with("askgate-hook")).then_some("hook");
    Ok(shlex::try_join(iter::once(&*this.to_string_lossy()).chain(subcommand).chain(args.iter().copied()))?)
}

// What those lines ask of the hook. clap would print a doc comment.
#[derive(Clone, Debug, clap::Args)]
pub(crate) struct Prelude {
    /// Serve no event, and fail unless this process is confined
    #[arg(long, hide = true, value_name = "TOOL_USE_ID", requires = "project")]
    check_sandbox: Option<String>,
    /// Serve no event, and print the settings that git needs in the sandbox
    #[arg(long, hide = true, requires = "project")]
    git_settings: bool,
    #[arg(long, hide = true)]
    project: Option<PathBuf>,
}

impl Prelude {
    /// `None` if the hook was started for an event.
    pub fn run(&self, files: impl FnOnce() -> Result<Files>) -> Option<ExitCode> {
        let done = match (&self.check_sandbox, &self.project) {
            (Some(id), Some(project)) => files().and_then(|files| check(id, files, project)),
            (None, Some(project)) if self.git_settings => print_git_settings(project),
            _ => return None,
        };
        Some(
            done.map_err(|why| text::warn(format!("{why:#}")))
                .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS),
        )
    }
}

/// Tries a wall of each kind.
fn check(tool_use_id: &str, files: Files, project: &Path) -> Result<()> {
    let can_make = |folder: PathBuf| fs::create_dir(&folder).and_then(|()| fs::remove_dir(&folder)).is_ok();
    let own = project.join(".askgate");
    let hole = if File::open(&files.db).is_ok() {
        // Which is what lets it say so in the audit.
        let _ = Gate::open(files).and_then(|gate| gate.report(Report::Unconfined { tool_use_id }));
        "read askgate's database"
    } else if File::options().append(true).open(&files.policy).is_ok() {
        "write the user's policy"
    } else if can_make(own.join("probe")) || can_make(own) {
        "write the project's policy"
    } else {
        return Ok(());
    };
    bail!(
        "this command did not run. It was allowed only in the sandbox, and here it could {hole}. Do not retry it; tell the user \
         that this session has the sandbox off or loosened, and needs a restart without settings that do so."
    )
}

/// The client mounts a device or an empty folder over what is hidden, and where a closed path does not exist yet. git can
/// neither add nor remove those.
fn print_git_settings(project: &Path) -> Result<()> {
    let earlier = env::var("GIT_CONFIG_PARAMETERS").unwrap_or_default();
    print!("{earlier}");
    let project = fs::canonicalize(project)?;
    let root = <dyn FileSystem>::work_tree(&Disk, &project).unwrap_or(project);
    let named = Command::new("git").args(["config", "--path", "core.excludesFile"]).output()?.stdout;
    let users = match String::from_utf8(named)?.trim() {
        "" => files::variable("XDG_CONFIG_HOME").unwrap_or(files::home()?.join(".config")).join("git/ignore"),
        named => named.into(),
    };
    let mut ignored = files::read_if_present(&users)?.unwrap_or_default();
    for mount in fs::read_to_string("/proc/self/mountinfo")?.lines() {
        let fields: Vec<&str> = mount.split(' ').collect();
        let Some([source, place]) = fields.get(3..5) else { continue };
        let place = PathBuf::from(place.replace("\\040", " "));
        let is_stand_in =
            || *source == "/null" || fs::read_dir(&place).is_ok_and(|mut entries| entries.next().is_none());
        if let Some(file) =
            place.strip_prefix(&root).ok().filter(|file| file.file_name().is_some() && is_stand_in())
        {
            ignored += &format!("\n/{}", glob::escape(&file.to_string_lossy()));
        }
    }
    let list = env::temp_dir().join(format!(
        "askgate{}.ignore",
        root.to_string_lossy().replace(|c: char| !c.is_alphanumeric(), "-")
    ));
    files::replace(&list, &ignored)?;
    let space = if earlier.is_empty() { "" } else { " " };
    print!(
        "{space}'branch.autoSetupMerge=false' 'core.excludesFile={}'",
        list.to_string_lossy().replace('\'', r"'\''")
    );
    Ok(())
}
