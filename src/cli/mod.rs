//! The command line: what each command takes, and the one place where errors become exit codes.

mod allow;
mod answer;
mod audit;
mod away;
mod connect;
mod doctor;
mod explain;
mod grants;
mod help;
mod install;
mod manual;
mod offers;
mod output;
mod phone;
mod policy;
mod queue;
mod resume;
mod schemas;
mod serve;
mod summary;
mod undo;

use std::process::ExitCode;

use anyhow::Result;
use askgate_common::text;
use askgate_gate::{Choice, confine, notify};
use askgate_hosts::{FileFlags, agent_sdk, hook, managed_agents};
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

/// A permission gate for coding agents: one policy, one approval queue, one audit
#[derive(Parser)]
#[command(version, after_help = "Example:\n  askgate explain 'git push --force'")]
struct Cli {
    #[command(flatten)]
    places: FileFlags,
    #[command(subcommand)]
    command: Command,
}

// Deferred, so that a command builds the arguments of no other.
#[derive(Subcommand)]
#[command(defer = true)]
enum Command {
    /// Register the hook with Claude Code, or with another agent
    #[command(after_help = "Example:\n  askgate install --local --ask wait\n  askgate install --agent codex")]
    Install(install::Install),
    /// Remove the hook from Claude Code's settings, or another agent's
    #[command(after_help = "Example:\n  askgate uninstall --dry-run")]
    Uninstall(install::Uninstall),
    /// Check the installation, and say how to mend what is wrong
    #[command(after_help = "Example:\n  askgate doctor")]
    Doctor(doctor::Doctor),
    /// List the requests that wait for an answer
    #[command(after_help = "Example:\n  askgate pending --follow --json")]
    Pending(queue::Pending),
    /// Show a request in full, with what its call would do
    #[command(after_help = "Example:\n  askgate show 7QK2MD")]
    Show(queue::Show),
    /// Let a waiting call run, and perhaps others of its kind
    #[command(
        after_help = "Example:\n  askgate approve 7QK2MD --note 'agreed in review'\n  askgate approve 7QK2MD --for session\n  askgate approve 7QK2MD --always --dry-run"
    )]
    Approve(answer::Approve),
    /// Refuse a waiting call
    #[command(after_help = "Example:\n  askgate deny 7QK2MD --message 'Push to a branch instead.'")]
    Deny(answer::ReviewArgs),
    /// Write the rule that allows a kind of command, with no request at hand
    #[command(
        after_help = "Example:\n  askgate allow 'gh pr create --fill'\n  askgate allow 'git push origin fix' --dry-run"
    )]
    Allow(allow::Allow),
    /// List and revoke what `approve --for` has granted
    #[command(after_help = "Example:\n  askgate grants")]
    Grants(grants::Grants),
    /// Watch and answer requests in a full-screen list
    #[command(after_help = "Example:\n  askgate inbox")]
    Inbox,
    /// Answer requests from your phone, through the ntfy app
    #[command(after_help = "Example:\n  askgate phone\n  askgate phone --ntfy https://ntfy.example.com")]
    Phone(phone::PhoneCommand),
    /// Park held calls at once, so that no agent waits while you are away
    #[command(after_help = "Example:\n  askgate away 8h\n  askgate away --end")]
    Away(away::AwayCommand),
    /// List the sessions with parked calls, or continue one with your answers
    #[command(after_help = "Example:\n  askgate resume\n  askgate resume 42264fd2")]
    Resume(resume::Resume),
    /// Serve the web inbox, for answering from a browser or a phone
    #[command(
        after_help = "Example:\n  askgate serve\n  askgate serve --public-url https://askgate.example.com"
    )]
    Serve(Box<serve::Serve>),
    /// Send this machine's requests to a server too; its token is read from stdin
    #[command(after_help = "Example:\n  askgate connect https://askgate.example.com < token.txt")]
    Connect(connect::Connect),
    /// Stop sending this machine's requests to a server
    #[command(after_help = "Example:\n  askgate disconnect")]
    Disconnect,
    /// List past calls, latest first
    #[command(
        after_help = "Example:\n  askgate audit --since 2h --effect deny\n  askgate audit --summary\n  askgate audit --project shop --tool 'mcp__*' --stats"
    )]
    Audit(audit::AuditCommand),
    /// List what recent calls deleted or overwrote, or bring it back
    #[command(
        after_help = "Example:\n  askgate undo\n  askgate undo 7QK2MD --dry-run\n  askgate undo 7QK2MD src/app.js\n  askgate undo --session 42264fd2"
    )]
    Undo(undo::UndoCommand),
    /// Say how a call would be judged, and why; nothing is recorded
    #[command(after_help = "Example:\n  askgate explain 'cd sub && rm -fr .'")]
    Explain(explain::Explain),
    /// Write, check and compare policies
    #[command(subcommand, after_help = "Example:\n  askgate policy init guard")]
    Policy(policy::Command),
    /// Store the JSON Schemas that MCP and custom tools' calls are checked against
    #[command(subcommand, after_help = "Example:\n  askgate schemas sync")]
    Schemas(schemas::Command),
    /// Serve one of a client's hook events, from stdin
    #[command(after_help = "Example:\n  askgate hook --ask deny < examples/calls/allow.json")]
    Hook(hook::Options),
    /// Settle one tool call of an Agent SDK or Messages API app, from stdin
    #[command(after_help = r#"Example:
  echo '{"id":"toolu_1","name":"Bash","input":{"command":"ls"}}' | askgate can-use-tool --session demo"#)]
    CanUseTool(agent_sdk::Options),
    /// Gate a Managed Agents session: its events on stdin, the replies on stdout
    #[command(after_help = "Example:\n  askgate managed-agents --session sesn_01 < events.jsonl")]
    ManagedAgents(managed_agents::Options),
    /// Print a shell's completion script
    #[command(after_help = "Example:\n  askgate completions fish > ~/.config/fish/completions/askgate.fish")]
    Completions { shell: clap_complete::Shell },
    /// Print the man page
    #[command(after_help = "Example:\n  askgate man > ~/.local/share/man/man1/askgate.1")]
    Man,
    /// Wait for a request to end, and tell a notifier
    #[command(hide = true)]
    NotifyEnd(notify::Watch),
    /// Copy requests to the server and the phone, and bring their answers back
    #[command(hide = true)]
    Relay(connect::Relay),
}

/// How a command ended, if not with an error.
#[must_use]
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Exit {
    Success,
    /// A finding or a refusal, which the command has reported itself.
    Failure,
}

/// Runs the command in this process's arguments.
pub fn main() -> ExitCode {
    // First of all, since a keeper forks.
    if let [_, verb, arguments @ ..] = &std::env::args_os().collect::<Vec<_>>()[..]
        && verb == confine::KEEP
    {
        return askgate_sandbox::keep(arguments);
    }
    askgate_hosts::prepare_process();
    let matches = help::grouped(Cli::command()).get_matches();
    let Cli { places, command } = Cli::from_arg_matches(&matches).unwrap_or_else(|why| why.exit());
    match run(command, &places) {
        Ok(code) => code,
        Err(why) if output::has_lost_reader(&why) => ExitCode::SUCCESS,
        Err(why) => {
            text::warn(format!("{why:#}"));
            ExitCode::FAILURE
        }
    }
}

fn run(command: Command, places: &FileFlags) -> Result<ExitCode> {
    let files = || places.locate();
    let outcome = match command {
        Command::Hook(options) => return Ok(hook::run(&options, places)),
        Command::CanUseTool(options) => agent_sdk::serve(&options, places).map(|()| Exit::Success),
        Command::ManagedAgents(options) => managed_agents::serve(&options, files()?).map(|()| Exit::Success),
        Command::Schemas(command) => command.run(&files()?),
        Command::Install(install) => install.run(places),
        Command::Uninstall(uninstall) => uninstall.run(),
        Command::Doctor(doctor) => doctor.run(&files()?),
        Command::Completions { shell } => manual::completions(shell),
        Command::Man => manual::man(),
        Command::Pending(pending) => pending.run(&files()?),
        Command::Show(show) => show.run(files()?),
        Command::Approve(approve) => approve.run(&files()?),
        Command::Deny(answer) => answer.run(Choice::Deny, &files()?),
        Command::Allow(allow) => allow.run(&files()?),
        Command::Grants(grants) => grants.run(&files()?),
        Command::NotifyEnd(watch) => watch.run(&files()?).map(|()| Exit::Success),
        Command::Inbox => crate::inbox::run(&files()?).map(|()| Exit::Success),
        Command::Phone(phone) => phone.run(&files()?),
        Command::Away(away) => away.run(&files()?),
        Command::Resume(resume) => resume.run(&files()?),
        Command::Serve(serve) => serve.run(&files()?),
        Command::Connect(connect) => connect.run(&files()?),
        Command::Disconnect => connect::disconnect(&files()?),
        Command::Relay(relay) => relay.run(files()?),
        Command::Audit(audit) => audit.run(&files()?),
        Command::Undo(undo) => undo.run(&files()?),
        Command::Explain(explain) => explain.run(files()?),
        Command::Policy(command) => command.run(files()?),
    };
    Ok(if outcome? == Exit::Success { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
