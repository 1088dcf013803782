//! `policy fmt`.

use std::path::PathBuf;

use anyhow::Result;
use askgate_authoring::Draft;
use askgate_common::files;
use askgate_gate::Files;
use askgate_policy::Source;
use clap::Args;
use serde_json::json;

use super::{failure_if, for_each};
use crate::cli::{Exit, output};

#[derive(Args)]
pub(in crate::cli) struct Fmt {
    /// The policies to rewrite [default: yours]
    #[arg(value_name = "FILE")]
    named: Vec<PathBuf>,
    /// Write nothing, and exit 1 if a file would change
    #[arg(long)]
    check: bool,
    /// Print one object per file
    #[arg(long)]
    json: bool,
}

impl Fmt {
    pub fn run(&self, files: &Files) -> Result<Exit> {
        for_each(&self.named, |file| {
            let draft =
                Draft::new(file.map_or_else(|| files.user_policy(), |file| Source::read_named(file))?)?;
            let (name, text) = (&draft.source.name, draft.formatted()?);
            let differs = text != draft.source.text;
            if differs && !self.check {
                files::replace(file.unwrap_or(&files.policy), &text)?;
            }
            match (differs, self.check) {
                _ if self.json => output::json(&json!({ "file": name, "differs": differs }))?,
                (true, true) => {
                    output::line(format!("{name} is not formatted; run `askgate policy fmt` on it."))?
                }
                (true, false) => output::line(format!("Formatted {name}."))?,
                (false, _) => {}
            }
            Ok(failure_if(differs && self.check))
        })
    }
}
