//! The actions of the built-in tools.

use std::path::Path;

use serde_json::Value;

use super::analysis::{Analysis, LONGEST_PATH};
use super::tree::{Filter, Links, Ripgrep};
use super::{Access, Actions, Word};
use crate::call::Call;
use crate::glob;

/// What `call` would do. `wrappers` are the policy's additions to the program table.
pub(crate) fn of(call: &Call, wrappers: &[String]) -> Actions {
    let scene = &call.scene;
    let mut analysis = Analysis::new(scene, wrappers);
    let text = |field: &str| call.input.get(field).and_then(Value::as_str);
    let written = call.tool.path_field().and_then(text);
    if written.is_some_and(|path| path != path.trim() || path.len() > LONGEST_PATH) {
        analysis.unknown("the path is too long, or has a blank at one end that the host may trim");
    }
    let given =
        written.filter(|path| path.len() <= LONGEST_PATH).map(|path| scene.absolute(path, &scene.cwd));
    let word = |path: &Path| Word::Text(path.to_string_lossy().into_owned());
    let cwd = Some(scene.cwd.as_path());

    match (call.tool.built_in, &given) {
        (Some("Bash" | "Monitor"), _) => {
            let socket = call.input.get("ws").and_then(|socket| socket["url"].as_str());
            socket.inspect(|url| analysis.url(&Word::from(*url), cwd, None));
            match text("command") {
                Some(command) => analysis.shell_line(command),
                None if socket.is_some() => {}
                None => analysis.unknown("the call has no command"),
            }
        }
        (Some("PowerShell"), _) => analysis.unknown("askgate does not read PowerShell"),
        (Some("WebFetch"), _) => analysis.url(&text("url").map_or(Word::ANY, Word::from), cwd, None),
        (Some("Read"), _) => {
            analysis.file(Access::Read, &given.as_deref().map_or(Word::ANY, word), cwd, None)
        }
        (Some("Write" | "Edit" | "MultiEdit" | "NotebookEdit"), _) => {
            analysis.file(Access::Write, &given.as_deref().map_or(Word::ANY, word), cwd, None);
        }
        (Some("Glob"), folder) => {
            let start = fixed_start(text("pattern").unwrap_or_default());
            let start =
                start.map(|start| word(&scene.absolute(start, folder.as_ref().unwrap_or(&scene.cwd))));
            analysis.file(Access::List, &start.unwrap_or(Word::ANY), cwd, None);
        }
        (Some("Grep"), folder) => {
            let filter = Filter::Ripgrep(grep_filter(text("glob"), text("type")));
            analysis.tree(Access::Read, &word(folder.as_ref().unwrap_or(&scene.cwd)), cwd, &filter, None);
        }
        _ => {}
    }
    Actions { steps: analysis.steps, path_field: given.map(|path| scene.resolve(&path)) }
}

/// The folder that a glob starts in, unless it can climb out of it further on.
fn fixed_start(pattern: &str) -> Option<&str> {
    let Some(wild) = pattern.find(glob::is_special) else { return Some(pattern) };
    let (start, rest) = pattern.split_at(pattern[..wild].rfind('/').map_or(0, |slash| slash + 1));
    let may_restart = start.is_empty() && ["{/", ",/", "{~", ",~"].iter().any(|mark| rest.contains(mark));
    (!rest.contains("..") && !may_restart).then_some(start)
}

/// The client's Grep is ripgrep with `--hidden`, less the folders of version control.
fn grep_filter(globs: Option<&str>, kind: Option<&str>) -> Ripgrep {
    let split = |word: &str| -> Vec<String> {
        if word.contains('{') { vec![word.to_owned()] } else { word.split(',').map(str::to_owned).collect() }
    };
    let given = globs.unwrap_or_default().split_whitespace().flat_map(split).filter(|glob| !glob.is_empty());
    Ripgrep {
        hidden: true,
        ignored: false,
        globs: ["!.git".to_owned()].into_iter().chain(given).collect(),
        types: kind.map(str::to_owned).into_iter().collect(),
        links: Links::Itself,
    }
}
