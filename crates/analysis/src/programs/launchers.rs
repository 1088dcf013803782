//! Programs that find a tool and start it: version managers, package runners and `rtk`.

use std::path::Path;

use super::{Invocation, wrappers};
use crate::{Presence, Word};

/// `mise exec TOOL… -- COMMAND…` installs the tools that it names.
pub(super) fn mise(it: &mut Invocation) -> Word {
    let Some(command) = it.parsed.command.clone() else { return Word::ANY };
    let is_dashes = |word: &Word| word.is("--");
    if it.words[..it.words.len() - command.len()].iter().any(is_dashes) {
        return it.run_wrapped(&command);
    }
    it.imply(&["--install"], Presence::Yes);
    let after = command.iter().position(is_dashes).map_or(0, |dashes| dashes + 1);
    if after < command.len() { it.run_wrapped(&command[after..]) } else { Word::ANY }
}

/// `npx` downloads nothing if the project has the tool.
pub(super) fn npx(it: &mut Invocation) -> Word {
    let Some(command) = it.parsed.command.clone() else { return Word::ANY };
    let project = Path::new(&it.env.folders.project.real);
    let is_installed = command[0].text().filter(|name| !name.contains('/')).is_some_and(|name| {
        let folders = it.state.cwd().into_iter().flat_map(Path::ancestors);
        let mut inside =
            folders.filter(|folder| Path::new(&it.env.resolve(folder).real).starts_with(project));
        !name.starts_with('.')
            && inside.any(|folder| it.env.fs.kind(&folder.join("node_modules/.bin").join(name)).is_some())
    });
    if is_installed {
        it.imply(&["--no-install"], Presence::Yes);
    }
    it.run_wrapped(&command)
}

/// `uv run` hands a script, or a folder with a `__main__.py`, to Python, and does not look for it on the `PATH`.
pub(super) fn uv(it: &mut Invocation) -> Word {
    let Some(mut command) = it.parsed.command.clone() else { return Word::ANY };
    let name = command[0].start().to_lowercase();
    let exists = |path: &Path| it.env.fs.kind(path).is_some();
    let is_script = [".py", ".pyw", ".pyc", ".pyz", ".zip"].iter().any(|end| name.ends_with(end))
        || it.path(&command[0]).is_some_and(|path| exists(&path.join("__main__.py")));
    if let Some(name) =
        command[0].text().filter(|name| is_script && !name.contains('/') && !it.parsed.has("-m"))
    {
        command[0] = Word::Text(format!("./{name}"));
    }
    it.run_wrapped(&command)
}

/// `rtk` shortens the output of the command that follows it, and has a few verbs of its own.
pub(super) fn rtk(it: &mut Invocation) -> Word {
    let Some(command) = it.parsed.command.clone() else { return Word::ANY };
    let (verb, rest) = command.split_at(1);
    let through = |words: &[&str]| {
        words.iter().copied().map(Word::from).chain(rest.iter().cloned()).collect::<Vec<_>>()
    };
    match verb[0].text().unwrap_or_default() {
        "read" | "smart" | "json" | "log" => it.run_wrapped(&through(&["cat"])),
        "grep" => it.run_wrapped(&through(&["grep", "-r"])),
        "proxy" if rest.len() > 1 => it.run_wrapped(rest),
        "test" | "err" | "summary" | "proxy" | "run" => {
            it.parsed.command = Some(rest.to_vec());
            wrappers::joined_script(it)
        }
        _ => it.run_wrapped(&command),
    };
    Word::ANY
}
