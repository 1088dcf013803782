//! A client's tools as uses of the tools that rules name.

use askgate_analysis::{Environment, IgnoreFiles, Operation, tidy};
use askgate_common::patch::{Change, Mark, Patch};
use askgate_policy::{BuiltIn, Call, Input, Spelling, Tool, Translation};
use serde_json::Value;

use crate::tools::{self, DELETES, READ, text};

pub(crate) struct Row {
    /// The client's names for the tool, separated by spaces.
    pub names: &'static str,
    /// The name that rules use.
    pub tool: &'static str,
    /// Pairs of the client's field and the one that rules use.
    pub renames: &'static [(&'static str, &'static str)],
    /// All that the renamed use may stand for.
    pub readings: fn(Use, &Environment) -> Vec<Use>,
}

#[derive(Clone)]
pub(crate) struct Use {
    pub tool: Option<&'static BuiltIn>,
    pub input: Input,
}

/// The row of a tool that differs from the one that rules name only in its name.
pub(crate) const fn same(names: &'static str, tool: &'static str) -> Row {
    Row { names, tool, renames: &[], readings: |plain, _| vec![plain] }
}

pub(crate) const PATCH: Row = Row { readings: patched_files, ..same(askgate_common::patch::TOOL, "Edit") };
/// What is typed into a running program could be anything, as could a shell call with no command.
pub(crate) const fn typing(names: &'static str) -> Row {
    Row { readings: |typed, _| vec![Use { input: Input::new(), ..typed }], ..same(names, "Bash") }
}

/// A search by ripgrep with one glob.
pub(crate) static RIPGREP: BuiltIn =
    BuiltIn { name: "Grep", operations: |input| vec![search(input, None, IgnoreFiles::Ripgrep)], ..READ };

/// For a client that names MCP tools as rules do, but writes `_` for `-`.
pub(crate) fn underscored_mcp_tool(name: &str) -> Option<Tool> {
    name.starts_with("mcp__").then(|| Tool { spelling: Spelling::Underscored, ..Tool::external(name) })
}

/// For a client that joins the names of server and tool. `joints` are where they may meet, the likeliest first.
pub(crate) fn ambiguous_mcp_tool<'n>(
    name: &str,
    joints: impl Iterator<Item = (usize, &'n str)>,
) -> Option<Tool> {
    const MOST_READINGS: usize = 32;
    let mut readings = joints
        .take(MOST_READINGS)
        .map(|(at, joint)| tools::of_server(&name[..at], &name[at + joint.len()..]));
    let likeliest = readings.next()?;
    Some(Tool { spelling: Spelling::Ambiguous(readings.map(|other| other.name).collect()), ..likeliest })
}

/// The call of a client's tool. `mcp_tool` reads a name that is in no row.
pub(crate) fn call(
    rows: &[Row],
    mcp_tool: fn(&str) -> Option<Tool>,
    name: &str,
    input: Input,
    env: Environment,
) -> Call {
    match rows.iter().find(|row| row.names.split_ascii_whitespace().any(|own| own == name)) {
        Some(row) => row.call(name, input, env),
        None => Call::new(mcp_tool(name).unwrap_or_else(|| Tool::new(name, None)), input, env),
    }
}

impl Row {
    fn call(&self, name: &str, input: Input, env: Environment) -> Call {
        let mut renamed = input.clone();
        for (own, known) in self.renames {
            // The client ignores a field by the other name, so a model could mislead with one.
            renamed.shift_remove(*known);
            renamed.shift_remove(*own).map(|value| renamed.insert((*known).to_owned(), value));
        }
        let uses = (self.readings)(Use { tool: tools::find(self.tool), input: renamed }, &env);
        let tool = Tool::new(name, uses.first().and_then(|first| first.tool));
        let translation = Translation::of(uses.into_iter().map(|one| (Tool::new(name, one.tool), one.input)));
        Call { tool, input, env, translation }
    }
}

impl Use {
    pub fn of<const N: usize>(tool: &str, fields: [(&str, Value); N]) -> Self {
        Self {
            tool: tools::find(tool),
            input: fields.into_iter().map(|(key, value)| (key.to_owned(), value)).collect(),
        }
    }

    pub fn with(&self, field: &str, value: impl Into<Value>) -> Self {
        let mut other = self.clone();
        other.input.insert(field.to_owned(), value.into());
        other
    }

    pub fn path(&self) -> Option<&str> {
        text(&self.input, self.tool?.path_field?)
    }

    /// Itself, and one more use for each of these absolute paths that is another.
    pub fn and_at(self, paths: impl IntoIterator<Item = String>, env: &Environment) -> Vec<Self> {
        let (Some(field), Some(written)) = (self.tool.and_then(|tool| tool.path_field), self.path()) else {
            return vec![self];
        };
        let (mut seen, mut others) = (vec![env.absolute(written)], Vec::new());
        for path in paths {
            if seen.iter().all(|known| known != std::path::Path::new(&path)) {
                seen.push(path.clone().into());
                others.push(self.with(field, path));
            }
        }
        others.insert(0, self);
        others
    }
}

/// These clients expand no `~`, and take `..` by the text before they follow any link.
pub(crate) fn literal_path(path: &str, env: &Environment) -> String {
    tidy(&env.cwd().join(path))
}

pub(crate) fn at_literal_path(written: Use, env: &Environment) -> Vec<Use> {
    let literal = written.path().map(|path| literal_path(path, env));
    written.and_at(literal, env)
}

/// A search with the use's `glob` as one pattern.
pub(crate) fn search<'i>(
    input: &'i Input,
    file_type: Option<&'i str>,
    ignored: IgnoreFiles,
) -> Operation<'i> {
    let globs = text(input, "glob").into_iter().filter(|glob| !glob.is_empty()).collect();
    Operation::Search { path: text(input, "path").unwrap_or_default(), globs, file_type, ignored }
}

fn patched_files(whole: Use, env: &Environment) -> Vec<Use> {
    // An edit without a path could be of any file.
    let Some(patch) = text(&whole.input, "command").and_then(Patch::parse) else {
        return vec![Use::of("Edit", []), Use::of("Write", [])];
    };
    let mut uses = Vec::new();
    for file in &patch.files {
        let (path, [old, new]) =
            (Value::from(file.path), [Mark::Removed, Mark::Added].map(|mark| file.text_with(mark)));
        let write = |path| Use::of("Write", [("file_path", path), ("content", new.as_str().into())]);
        uses.push(match file.change {
            Change::Add => write(path.clone()),
            Change::Delete => Use::of(
                "Write",
                [("file_path", path.clone()), ("content", "".into()), (DELETES, true.into())],
            ),
            Change::Update => Use::of(
                "Edit",
                [
                    ("file_path", path.clone()),
                    ("old_string", old.into()),
                    ("new_string", new.as_str().into()),
                ],
            ),
        });
        if let Some(target) = file.moved_to {
            uses.extend([write(target.into()), Use::of("Read", [("file_path", path)])]);
        }
    }
    uses.into_iter().flat_map(|one| at_literal_path(one, env)).collect()
}
