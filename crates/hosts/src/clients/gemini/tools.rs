//! Gemini CLI's tools.

use std::iter;
use std::net::Ipv4Addr;

use askgate_analysis::{Environment, IgnoreFiles, Operation, tidy};
use askgate_policy::{BuiltIn, Input, Tool};
use percent_encoding::percent_decode_str;
use serde_json::Value;

use crate::tools::{READ, text};
use crate::translate::{Row, Use, literal_path, same, search};

const IN_FOLDER: Row = Row { renames: &[("dir_path", "path")], readings: rewritten, ..same("", "Glob") };

#[rustfmt::skip]
pub(super) const TOOLS: &[Row] = &[
    same("run_shell_command", "Bash"),
    Row { readings: rewritten, ..same("read_file", "Read") },
    Row { readings: rewritten, ..same("write_file", "Write") },
    Row { renames: &[("allow_multiple", "replace_all")], readings: replaced, ..same("replace", "Edit") },
    Row { names: "glob", ..IN_FOLDER },
    Row { names: "list_directory", readings: |list, env| rewritten(list.with("pattern", "*"), env), ..IN_FOLDER },
    Row { renames: &[("dir_path", "path"), ("include_pattern", "glob")], readings: |grep, env| rewritten(Use { tool: Some(&GREP), ..grep }, env),
          ..same("grep_search search_file_content", "Grep") },
    Row { readings: fetched, ..same("web_fetch", "WebFetch") },
    same("google_web_search", "WebSearch"),
    same("read_mcp_resource", "ReadMcpResourceTool"),
    same("list_mcp_resources", "ListMcpResourcesTool"),
    same("read_background_output", "BashOutput"),
    same("list_background_processes tracker_get_task tracker_list_tasks tracker_visualize", "TaskList"),
    same("write_todos update_topic tracker_create_task tracker_update_task tracker_add_dependency", "TodoWrite"),
    same("invoke_agent", "Agent"),
    same("complete_task", "StructuredOutput"),
    Row { renames: &[("name", "skill")], ..same("activate_skill", "Skill") },
    same("get_internal_docs", "ToolSearch"),
    same("enter_plan_mode", "EnterPlanMode"),
    same("exit_plan_mode", "ExitPlanMode"),
    same("ask_user", "AskUserQuestion"),
];

static GREP: BuiltIn = BuiltIn { name: "Grep", operations: searches, ..READ };

/// It runs ripgrep if it has one, and else `git grep`, which skips other files and reads a pattern otherwise.
fn searches(input: &Input) -> Vec<Operation<'_>> {
    let skips_nothing = input.get("no_ignore").is_some_and(|flag| *flag != false);
    let by_ripgrep =
        search(input, None, if skips_nothing { IgnoreFiles::None } else { IgnoreFiles::Ripgrep });
    let is_ending = |glob: &&str| {
        glob.trim_start_matches("**/")
            .strip_prefix("*.")
            .is_some_and(|end| !end.contains(['/', '*', '?', '[']))
    };
    let by_git = Operation::Search {
        path: text(input, "path").unwrap_or_default(),
        globs: text(input, "glob").into_iter().filter(is_ending).collect(),
        file_type: None,
        ignored: IgnoreFiles::Git,
    };
    vec![by_ripgrep, by_git]
}

/// After the hook, Gemini CLI may drop an `@` and NULs from a path, and decodes its percent signs, at most twice.
fn rewritings(path: &str, env: &Environment) -> Vec<String> {
    let path = path.replace('\0', "");
    let bare = path.strip_prefix('@').map(|rest| rest.trim_start_matches(['/', '\\']));
    let decoded = |path: &String| Some(tidy(percent_decode_str(path).decode_utf8_lossy().as_ref().as_ref()));
    let starts = [path.as_str()].into_iter().chain(bare).map(|path| literal_path(path, env));
    starts.flat_map(|start| iter::successors(Some(start), decoded).take(3)).collect()
}

fn rewritten(written: Use, env: &Environment) -> Vec<Use> {
    let paths = written.path().map(|path| rewritings(path, env)).unwrap_or_default();
    written.and_at(paths, env)
}

/// If a relative path names no file, `replace` looks for one of that name elsewhere.
fn replaced(edit: Use, env: &Environment) -> Vec<Use> {
    let is_missing = |path: &str| {
        let once = percent_decode_str(&literal_path(path, env)).decode_utf8_lossy().into_owned();
        !path.starts_with('/')
            && [literal_path(path, env), once].iter().any(|file| env.fs.target_kind(file.as_ref()).is_none())
    };
    let searches = text(&edit.input, "old_string") != Some("") && edit.path().is_some_and(is_missing);
    let anywhere = searches.then(|| edit.with("file_path", Value::Null));
    rewritten(edit, env).into_iter().chain(anywhere).collect()
}

/// Each URL in the prompt. With none, the use could fetch anything.
fn fetched(fetch: Use, _: &Environment) -> Vec<Use> {
    // As JavaScript splits it. A URL that was cut elsewhere could seem to have another host.
    let is_blank = |c: char| c.is_whitespace() && c != '\u{85}' || c == '\u{feff}';
    let words = text(&fetch.input, "prompt").unwrap_or_default().split(is_blank);
    let urls: Vec<String> =
        text(&fetch.input, "url").map(str::to_owned).into_iter().chain(words.flat_map(urls_in)).collect();
    // It fetches a file on GitHub from another host.
    let raw = urls.iter().filter_map(|url| {
        let (_, path) = url.split_once("github.com/").filter(|_| url.contains("/blob/"))?;
        Some(format!("https://raw.githubusercontent.com/{}", path.replacen("/blob/", "/", 1)))
    });
    let uses: Vec<Use> = urls.iter().cloned().chain(raw).map(|url| fetch.with("url", url)).collect();
    if uses.is_empty() { vec![fetch] } else { uses }
}

/// The prompt goes to a model that fetches, so every URL in a word counts, and so does a host with a path.
fn urls_in(word: &str) -> Vec<String> {
    let word = word.trim_end_matches(|c| ".,;:!?)>\"'`".contains(c));
    let lower = word.to_ascii_lowercase();
    // After `=` or `/`, one is part of another's address.
    let starts = ["http://", "https://"].into_iter().flat_map(|scheme| lower.match_indices(scheme));
    let starts = starts
        .map(|(at, _)| at)
        .filter(|at| !word[..*at].ends_with(['=', '/']) || !word[..*at].contains("://"));
    let urls: Vec<String> = starts.map(|at| word[at..].to_owned()).collect();
    let bare = word.trim_start_matches(|c| "(<[\"'`".contains(c));
    match bare.split_once(['/', '?']) {
        _ if !urls.is_empty() => urls,
        _ if bare.contains("://") => vec![bare.to_owned()],
        Some((host, _)) if is_host(host) => vec![format!("https://{bare}")],
        _ => Vec::from_iter(bare.starts_with("www.").then(|| format!("https://{bare}"))),
    }
}

/// Not so for `Node.js` or `3.12`.
fn is_host(text: &str) -> bool {
    const NO_DOMAINS: [&str; 8] = ["css", "html", "js", "json", "lock", "toml", "ts", "yaml"];
    let name = text.split(':').next().unwrap_or_default().to_lowercase();
    let is_domain = |(start, end): (&str, &str)| {
        !start.is_empty()
            && end.len() > 1
            && end.chars().all(char::is_alphabetic)
            && !NO_DOMAINS.contains(&end)
    };
    name.parse::<Ipv4Addr>().is_ok() || name.rsplit_once('.').is_some_and(is_domain)
}

/// The event names the server apart, so the tool has the name that rules use already.
pub(super) fn mcp_tool(name: &str) -> Option<Tool> {
    name.starts_with("mcp_").then(|| Tool::external(name))
}
