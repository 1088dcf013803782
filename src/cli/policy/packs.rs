//! `policy packs`.

use anyhow::{Context, Result};
use askgate_common::json::closest;
use askgate_policy::{Document, PACKS, Pack};
use clap::Args;
use serde_json::json;

use crate::cli::Exit;
use crate::cli::output::{self, cell};

#[derive(Args)]
pub(in crate::cli) struct Packs {
    /// The pack to print
    name: Option<String>,
    /// Print one pack per line
    #[arg(long)]
    json: bool,
}

impl Packs {
    pub fn run(&self) -> Result<Exit> {
        match &self.name {
            Some(name) => self.show(name),
            None => self.list(),
        }?;
        Ok(Exit::Success)
    }

    fn show(&self, name: &str) -> Result<()> {
        let pack =
            Pack::named(name).with_context(|| match closest(name, PACKS.iter().map(|pack| pack.name)) {
                Some(likely) => format!("there is no pack {name:?}; did you mean {likely:?}?"),
                None => format!("there is no pack {name:?}; `askgate policy packs` lists them"),
            })?;
        if self.json {
            output::json(&<Document>::parse(&pack.source())?)
        } else {
            output::document(pack.text)
        }
    }

    fn list(&self) -> Result<()> {
        let mut rows = Vec::new();
        for pack in PACKS {
            let Document { description, rules, .. } = <Document>::parse(&pack.source())?;
            let within: Vec<&str> = PACKS
                .iter()
                .filter(|other| other.includes.contains(&pack.name))
                .map(|other| other.name)
                .collect();
            if self.json {
                output::json(
                    &json!({ "name": pack.name, "description": description, "rules": rules.len(), "include": pack.includes, "included_by": within }),
                )?;
            }
            rows.push([
                pack.name.into(),
                within.join(", "),
                rules.len().to_string(),
                description.unwrap_or_default(),
            ]);
        }
        rows.sort_by(|one, other| one[1].cmp(&other[1]));
        if self.json {
            Ok(())
        } else {
            output::table(
                &["PACK", "PART OF", "RULES", "ABOUT"],
                rows.into_iter().map(|row| row.map(cell).into()),
            )
        }
    }
}
