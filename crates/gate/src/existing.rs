//! The files that a held call would edit or replace, as they were when it was held.

use std::fmt;
use std::path::{Path, PathBuf};

use askgate_analysis::{Environment, FileKind};
use askgate_common::patch::{Change, Patch};
use askgate_common::text::counted;
use askgate_policy::{Call, Layers, ToolKind};
use serde::{Deserialize, Serialize};

/// A patch may add more files than these, but its request keeps no more of their texts.
const MOST_TEXTS: usize = 10;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ExistingFile {
    /// As the call names it.
    pub name: String,
    /// The call replaces all of it.
    pub is_replaced: bool,
    pub text: Result<String, Unshown>,
    path: PathBuf,
    changed_at: Option<i64>,
}

/// Why a file's text is not kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Unshown {
    Closed,
    NoSmallText,
    PrivateKey,
    /// The reader may be a model.
    Masked,
}

impl ExistingFile {
    pub(crate) fn all(layers: &Layers, call @ Call { env, .. }: &Call) -> Vec<Self> {
        // The other parts of a patch show the lines around them by themselves.
        let named: Vec<(&str, PathBuf, bool)> = match Patch::of_call(&call.tool.name, &call.input) {
            Some(patch) => (patch.files.iter().filter(|file| file.change == Change::Add))
                .map(|file| (file.path, env.cwd().join(file.path), true))
                .collect(),
            None => (call.uses().filter(|(tool, _)| tool.is(ToolKind::Edit)))
                .filter_map(|(tool, input)| {
                    Some((input.get("file_path")?.as_str()?, tool.rule_name() == "Write"))
                })
                .map(|(name, is_replaced)| (name, env.absolute(name), is_replaced))
                .collect(),
        };
        let mut all: Vec<Self> = Vec::new();
        for (name, path, is_replaced) in named {
            let real = PathBuf::from(env.resolve(&path).real);
            if env.fs.kind(&real) == Some(FileKind::File) && all.iter().all(|known| known.path != real) {
                let changed_at = env.fs.changed_at(&real);
                let text = if all.len() < MOST_TEXTS {
                    text_of(&path, &real, layers, env)
                } else {
                    Err(Unshown::NoSmallText)
                };
                all.push(Self { name: name.to_owned(), is_replaced, text, path: real, changed_at });
            }
        }
        all
    }

    /// This reads nothing of the file.
    pub fn has_changed(&self, env: &Environment) -> bool {
        env.fs.changed_at(&self.path) != self.changed_at
    }
}

impl fmt::Display for ExistingFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the existing {}, which ", self.path.file_name().unwrap_or_default().display())?;
        match &self.text {
            Ok(text) => write!(f, "has {}", counted(text.lines().count(), "line")),
            Err(why) => write!(f, "is not shown since {why}"),
        }
    }
}

fn text_of(path: &Path, real: &Path, layers: &Layers, env: &Environment) -> Result<String, Unshown> {
    // The real path is judged too, since a link on the way to it may have been swapped.
    if [path, real].iter().any(|file| layers.closes(&file.to_string_lossy(), env)) {
        return Err(Unshown::Closed);
    }
    let text = env.fs.read(real).filter(|text| !text.contains('\0')).ok_or(Unshown::NoSmallText)?;
    // A few lines from the middle of a key would pass the masking.
    if text.contains("PRIVATE KEY-----") { Err(Unshown::PrivateKey) } else { Ok(text) }
}

impl fmt::Display for Unshown {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Closed => "the policy closes it",
            Self::NoSmallText => "it is large or binary",
            Self::PrivateKey => "it holds a private key",
            Self::Masked => "an agent is asking",
        })
    }
}
