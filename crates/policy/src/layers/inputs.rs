//! The files from which a call takes SQL, commands or tasks, beside the scripts that the analysis follows.

use std::path::PathBuf;

use askgate_analysis::{Access, Action, Actions, Below, Environment, FileKind, FileUse, Step};
use askgate_common::text::is_among;

/// Task runners, and the names of the files that hold their tasks.
const TASK_FILES: [(&str, &str); 3] = [
    ("make gmake", "GNUmakefile makefile Makefile"),
    ("just", "justfile Justfile .justfile"),
    ("task", "Taskfile.yml Taskfile.yaml"),
];
const MOST_TASK_FILES: usize = 200;

pub(super) fn of(actions: &Actions, env: &Environment) -> Vec<PathBuf> {
    [read_as_code(actions, env), task_files(actions, env)].concat()
}

/// If the call sends SQL, or runs text that it does not show, that may come from any file that it reads.
fn read_as_code(actions: &Actions, env: &Environment) -> Vec<PathBuf> {
    let takes_code = |step: &Step| matches!(step.action, Action::Sql(_) | Action::Unknown(_));
    if !actions.steps.iter().any(takes_code) {
        return Vec::new();
    }
    // A client's own command to read a file, in an argument.
    let words = actions.runs().flat_map(|run| run.args.iter().filter_map(|arg| arg.word.text()));
    let named = words
        .filter_map(|word| [".read ", "\\i ", "source "].iter().find_map(|verb| word.strip_prefix(verb)));
    named.map(|file| env.absolute(file.trim())).chain(used(actions, Access::Read)).collect()
}

/// The files in which the call's task runners would look for their tasks, and those that these include.
fn task_files(actions: &Actions, env: &Environment) -> Vec<PathBuf> {
    let is_run = |(runners, _): &&(&str, &str)| actions.runs().any(|run| is_among(runners, run.name()));
    let names: Vec<&str> = TASK_FILES.iter().filter(is_run).flat_map(|(_, names)| names.split(' ')).collect();
    if names.is_empty() {
        return Vec::new();
    }
    let folders: Vec<PathBuf> =
        [env.cwd().to_owned()].into_iter().chain(used(actions, Access::List)).collect();
    let in_each_folder = |name: &str| folders.iter().map(|folder| folder.join(name)).collect::<Vec<_>>();
    let runners =
        actions.runs().filter(|run| TASK_FILES.iter().any(|(runners, _)| is_among(runners, run.name())));
    // As in `-f FILE`, `-fFILE` and `--file=FILE`.
    let words = runners.flat_map(|run| run.args.iter().filter_map(|arg| arg.word.text()));
    let named =
        words.filter_map(|word| word.trim_start_matches("-f").rsplit('=').next()).flat_map(in_each_folder);
    let named = named.filter(|file| env.fs.target_kind(file) == Some(FileKind::File));
    let mut files: Vec<PathBuf> = names.into_iter().flat_map(in_each_folder).chain(named).collect();
    let mut next = 0;
    while let Some(file) = files.get(next).filter(|_| files.len() < MOST_TASK_FILES) {
        let text = env.fs.read(file).unwrap_or_default();
        let lists = text
            .lines()
            .filter_map(|line| line.split_once(' '))
            .filter(|(verb, _)| is_among("include -include sinclude import", verb));
        for included in lists
            .flat_map(|(_, list)| list.split_whitespace())
            .flat_map(|name| in_each_folder(name.trim_matches(['"', '\''])))
        {
            files.extend((!files.contains(&included)).then_some(included));
        }
        next += 1;
    }
    files
}

/// The single files or folders that the call surely uses in this way.
fn used(actions: &Actions, wanted: Access) -> impl Iterator<Item = PathBuf> {
    actions.steps.iter().filter_map(move |step| match &step.action {
        Action::File(FileUse {
            path: Some(path),
            access,
            guessed: false,
            is_remote: false,
            below: Below::Nothing,
            ..
        }) if *access == wanted && !path.real.starts_with("/dev/") => Some(PathBuf::from(path.written())),
        _ => None,
    })
}
