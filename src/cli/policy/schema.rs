//! `policy schema`.

use anyhow::Result;
use askgate_authoring::Format;
use clap::Args;

use crate::cli::{Exit, output};

#[derive(Args)]
pub(in crate::cli) struct Schema {
    #[arg(default_value = "policy", ignore_case = true)]
    kind: Format,
    /// Print it on one line
    #[arg(long)]
    json: bool,
}

impl Schema {
    pub fn run(&self) -> Result<Exit> {
        let schema = self.kind.schema();
        if self.json { output::json(&schema) } else { output::document(&format!("{schema:#}\n")) }?;
        Ok(Exit::Success)
    }
}
