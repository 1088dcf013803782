//! `policy schema`.

use anyhow::Result;
use clap::Args;

use crate::authoring::Kind;
use crate::cli::{Outcome, output};

#[derive(Args)]
pub(in crate::cli) struct Schema {
    #[arg(default_value = "policy", ignore_case = true)]
    kind: Kind,
    /// Print it on one line
    #[arg(long)]
    json: bool,
}

impl Schema {
    pub fn run(&self) -> Result<Outcome> {
        let schema = self.kind.schema();
        if self.json { output::json(&schema) } else { output::document(&format!("{schema:#}\n")) }?;
        Ok(Outcome::Done)
    }
}
