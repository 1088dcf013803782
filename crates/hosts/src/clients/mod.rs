//! The clients. Each has a folder of its own, with its events, replies, tools, settings and quirks.

pub mod claude_code;
mod codex;
mod copilot;
mod gemini;
mod opencode;
mod pi;

use clap::builder::{PossibleValue, PossibleValuesParser};

use crate::client::Client;
use crate::setup::Setup;

macro_rules! clients {
    ($($client:path,)+) => {
        pub(crate) static CLIENTS: &[&dyn Client] = &[$(&$client),+];
        /// The first is the one that is meant where no `--agent` is given.
        pub static SETUPS: &[&dyn Setup] = &[$(&$client),+];
    };
}

clients! {
    claude_code::ClaudeCode,
    codex::Codex,
    gemini::Gemini,
    copilot::Copilot,
    opencode::OPENCODE,
    pi::PI,
}

/// The client that the audit records under this name.
pub fn named(host: &str) -> Option<&'static dyn Client> {
    CLIENTS.iter().copied().find(|client| client.profile().host.name == host)
}

// clap would print a doc comment.
#[derive(Clone, Debug, clap::Args)]
pub struct AgentFlag {
    /// The client [default: claude-code]
    #[arg(long, value_name = "NAME", ignore_case = true, value_parser = names())]
    agent: Option<String>,
}

impl AgentFlag {
    pub fn is_given(&self) -> bool {
        self.agent.is_some()
    }

    pub fn setup(&self) -> &'static dyn Setup {
        SETUPS[self.place()]
    }

    pub(crate) fn client(&self) -> &'static dyn Client {
        CLIENTS[self.place()]
    }

    fn place(&self) -> usize {
        self.agent
            .as_ref()
            .and_then(|name| CLIENTS.iter().position(|client| name_of(*client).matches(name, true)))
            .unwrap_or(0)
    }
}

fn names() -> PossibleValuesParser {
    PossibleValuesParser::new(CLIENTS.iter().map(|client| name_of(*client)))
}

fn name_of(client: &dyn Client) -> PossibleValue {
    PossibleValue::new(client.profile().host.name).alias(client.profile().program)
}
