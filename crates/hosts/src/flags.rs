//! The flags that say how a host's calls are to be handled.

use askgate_common::text_enum;
use askgate_gate::HostOptions;
use askgate_policy::Lifetime;

use crate::local::FolderFlags;

text_enum! {
    /// How an ask reaches a person.
    #[derive(clap::ValueEnum)]
    pub enum AskMode {
        /// The client's dialog opens, and either it or the queue answers
        Dialog = "dialog",
        /// The call waits for an answer from the queue
        Wait = "wait",
        /// Nobody can answer, so the call is refused at once
        Deny = "deny",
    }
}

text_enum! {
    /// Whose settings register the hook.
    #[derive(clap::ValueEnum)]
    pub enum Scope {
        User = "user",
        Project = "project",
        Local = "local",
        Managed = "managed",
    }
}

impl Scope {
    pub const ALL: [Self; 4] = [Self::User, Self::Project, Self::Local, Self::Managed];
}

// The flags of every client's hook. clap would print a doc comment.
#[derive(Clone, Debug, Default, clap::Args)]
pub(crate) struct HookFlags {
    /// How an ask reaches a person [default: dialog if the client has one and is attended, else wait]
    #[arg(long, value_name = "WAY", ignore_case = true)]
    pub ask: Option<AskMode>,
    /// The longest that a request may live; keep it below the hook's timeout [default: a little less than the
    /// client's own default timeout]
    #[arg(long, value_name = "DURATION")]
    pub max_wait: Option<Lifetime>,
    /// Judge and audit every call, but tell the client nothing
    #[arg(long)]
    pub observe: bool,
    /// The settings file that registers this hook, which a running session must not empty
    #[arg(long, value_name = "SCOPE")]
    pub registered_in: Option<Scope>,
    #[command(flatten)]
    pub folders: FolderFlags,
}

impl HookFlags {
    /// `timeout` is how many seconds the client gives a hook that names no timeout, after which it would run the call.
    pub fn options(&self, timeout: u32, client_pid: Option<i32>) -> HostOptions {
        let max_wait =
            (self.ask != Some(AskMode::Deny)).then(|| self.max_wait.unwrap_or(Lifetime::within(timeout)));
        HostOptions { max_wait, client_pid, is_observed: self.observe, ..HostOptions::default() }
    }
}

text_enum! {
    /// What becomes of an ask on a host that has no dialog.
    #[derive(clap::ValueEnum)]
    enum Ask {
        /// The call waits for an answer from the queue
        Wait = "wait",
        /// Nobody can answer, so the call is refused at once
        Deny = "deny",
    }
}

// The flags of the apps, which have no dialog, and no time limit of their own. clap would print a doc comment.
#[derive(Clone, Copy, Debug, clap::Args)]
pub(crate) struct AppFlags {
    /// What becomes of a call that needs a person
    #[arg(long, value_name = "WAY", default_value = "wait", ignore_case = true)]
    ask: Ask,
    /// The longest that a request may live, if that is less than the policy gives it
    #[arg(long, value_name = "DURATION", default_value = "24h")]
    max_wait: Lifetime,
    /// Serve no call, and tidy the database
    #[arg(long, hide = true)]
    pub maintain: bool,
}

impl AppFlags {
    /// It names no client process, since the app is not the agent, and may have its own way for people to approve.
    pub fn options(self) -> HostOptions {
        HostOptions { max_wait: (self.ask == Ask::Wait).then_some(self.max_wait), ..HostOptions::default() }
    }
}
