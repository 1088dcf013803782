//! The project's own scripts, in files and in `package.json`, read and followed as lines.

use std::path::{Path, PathBuf};

use askgate_common::glob;

use super::args::Parsed;
use super::row::{GENERIC, Row};
use super::{Invocation, table, workspaces, wrappers};
use crate::budget::{limit, price};
use crate::fs::LARGEST_FILE;
use crate::recorder::absolute;
use crate::shell::{Dialect, ShellState};
use crate::{Arg, ArgKind, Environment, Nested, Script, Word};

/// The kernel reads no more of a file to find its interpreter.
const HEADER: usize = 512;
/// What pnpm and yarn do themselves, even if a script has the name.
const OWN_COMMANDS: &str = "add approve-builds audit autoclean bin cache check config constraints create dedupe deploy dlx doctor env exec explain \
    fetch global help i import info init install licenses link list ln login logout ls node npm outdated owner pack patch plugin prune publish \
    rb rebuild remove rm root search self-update server set setup stage store tag team un uninstall unlink unplug up update upgrade version view why \
    workspace workspaces";

/// The script that the words of a command name.
pub(super) fn named(
    program: &str,
    row: &Row,
    parsed: &Parsed,
    cwd: Option<&Path>,
    env: &Environment,
) -> Option<Script> {
    const RUNNERS: [&str; 9] = ["bun", "deno", "dotnet", "elixir", "go", "java", "julia", "swift", "tclsh"];
    const ENDINGS: [&str; 16] = [
        "cjs", "cs", "exs", "go", "jar", "java", "jl", "js", "mjs", "mts", "py", "sh", "swift", "tcl", "ts",
        "tsx",
    ];
    let is_code = |text: &str| text.rsplit_once('.').is_some_and(|(_, ending)| ENDINGS.contains(&ending));
    let is_operand = |arg: &Arg| matches!(arg.kind, ArgKind::Operand | ArgKind::Doubtful);
    let mut operands = parsed.args.iter().enumerate().filter(|(_, arg)| is_operand(arg));
    let module = parsed
        .command
        .as_ref()
        .filter(|_| table::is_interpreter(row))
        .and_then(|words| words.first()?.text());
    let module = module.and_then(|name| absolute(&format!("{}.py", name.replace('.', "/")), cwd));
    if let Some(file) = module.filter(|file| env.fs.kind(file).is_some()) {
        return Some(Script { file: Some(file), named_at: None });
    }
    let has_code = parsed.command.is_some() || parsed.has_code();
    let operand = match program.rsplit('/').next().unwrap_or_default() {
        _ if has_code => None,
        // After an option that is not known, the next word may be its value and not the script.
        name if table::is_interpreter(row) || matches!(name, "source" | ".") => operands
            .find(|(_, arg)| arg.kind == ArgKind::Operand || is_code(arg.word.start()))
            .filter(|(_, arg)| {
                !parsed.has("-c|-s") && !arg.word.is("-") && !arg.word.start().starts_with("/dev/")
            }),
        name if RUNNERS.contains(&name) => operands.take(2).find(|(_, arg)| is_code(arg.word.start())),
        _ => None,
    };
    match operand {
        Some((at, arg)) => {
            Some(Script { file: arg.word.text().and_then(|text| absolute(text, cwd)), named_at: Some(at) })
        }
        None => (row.names == GENERIC.names && (program.contains('/') || is_code(program)))
            .then(|| Script { file: absolute(program, cwd), named_at: None }),
    }
}

/// The real path of a file in the project and the text of its first bytes, unless the line has written the file.
pub(super) fn start_of(it: &Invocation, file: &Path, bytes: usize) -> Option<(String, String)> {
    let (real, recorder) = (it.env.resolve(file).real, &it.shell.recorder);
    let is_here = !matches!(recorder.nested, Some(Nested::Elsewhere(_)))
        && Path::new(&real).starts_with(&it.env.folders.project.real);
    if !is_here || recorder.changes.overwrites(&real) > 0 {
        return None;
    }
    let start = it.env.fs.read_start(real.as_ref(), bytes)?;
    recorder.budget.work(1 + start.len() / 1024, price::OPEN, limit::WORK).ok()?;
    // A shell runs a script in any encoding.
    Some((real, String::from_utf8_lossy(&start).into_owned()))
}

/// Like [`start_of`], for the whole of a file that says which commands run.
pub(super) fn text_of(it: &Invocation, file: &Path) -> Option<(String, String)> {
    let (real, text) = start_of(it, file, LARGEST_FILE + 1)?;
    if text.len() > LARGEST_FILE {
        it.shell.recorder.budget.skip_code(limit::FILE_SIZE);
        return None;
    }
    Some((real, text))
}

/// `./check.sh`, if its first line names a shell or nothing.
pub(super) fn executable(it: &mut Invocation) {
    let Some((_, text)) = it.path(&it.words[0]).and_then(|file| start_of(it, &file, HEADER)) else { return };
    let is_binary = !text.starts_with("#!") && text.contains('\0');
    if is_binary {
        return;
    }
    let first = text.lines().next().unwrap_or_default();
    let mut words =
        first.strip_prefix("#!").unwrap_or("sh").split_whitespace().filter(|word| !word.ends_with("/env"));
    let shell = words
        .next()
        .and_then(|path| path.rsplit('/').next())
        .filter(|name| wrappers::SHELLS.split(' ').any(|shell| shell == *name));
    if let Some(shell) = shell {
        let has_odd_option = words.any(|option| option.contains(|letter| !"-eux".contains(letter)));
        file(
            it,
            shell,
            it.words,
            has_odd_option.then_some("the script starts its shell with an option that changes what it means"),
        );
    }
}

/// A sourced script changes the shell that it runs in, which is not followed. So its actions are never all there is.
pub(super) fn sourced(it: &mut Invocation) -> Word {
    file(it, "bash", &it.parsed.operands.clone(), Some("a sourced script can change what later text means"));
    Word::ANY
}

/// Follows the script that `words` starts with. `doubt` says why it may do more than that shows.
pub(super) fn file(it: &mut Invocation, shell: &str, words: &[Word], doubt: Option<&'static str>) {
    let Some((name, arguments)) = words.split_first() else { return };
    let Some((real, text)) = it.path(name).and_then(|file| text_of(it, &file)) else { return };
    let state = ShellState {
        script: name.text().map(str::to_owned),
        arguments: Some(arguments.to_vec()),
        ..it.state.clone()
    };
    follow(it, real, shell, &[(text, state)], doubt);
}

/// `npm run build`, `npm test`, `pnpm lint` and the like, with the scripts that run before and after.
/// Returns whether there is such a script.
pub(super) fn package(it: &mut Invocation) -> bool {
    let (parsed, client) = (&it.parsed, it.words[0].start());
    let mut filters: Vec<Word> =
        parsed.values_of("--workspace").chain(parsed.values_of("-F")).cloned().collect();
    let (is_run, operands) = match parsed.operands.as_slice() {
        [verb, member, rest @ ..] if verb.is("workspace") && client.ends_with("yarn") => {
            filters.push(member.clone());
            rest.split_first()
                .filter(|(verb, _)| verb.is("run"))
                .map_or((false, rest), |(_, rest)| (true, rest))
        }
        all => (parsed.row.is_named("run"), all),
    };
    let Some((name, arguments)) =
        operands.split_first().and_then(|(name, rest)| Some((name.text()?, rest.to_vec())))
    else {
        return false;
    };
    let name = match (client.ends_with("npm") && !client.ends_with("pnpm"), name) {
        _ if is_run => name,
        (_, "t") => "test",
        (true, "test" | "start" | "stop" | "restart") => name,
        (false, _) if !client.ends_with("bun") && !OWN_COMMANDS.split(' ').any(|own| own == name) => name,
        (false, "lint" | "typecheck") => name,
        _ => return false,
    }
    .to_owned();

    let has_manifest = |folder: &&Path| it.env.fs.kind(&folder.join("package.json")).is_some();
    let mut around =
        it.state.cwd().into_iter().flat_map(Path::ancestors).filter(has_manifest).map(PathBuf::from);
    let folders: Vec<PathBuf> = if !filters.is_empty() || parsed.has("-r|--workspaces") {
        workspaces::selected(it, &filters)
    } else if parsed.has("-w") {
        // To pnpm it means the workspace's root.
        around.filter(|folder| workspaces::manifest(it, folder).is_some()).last().into_iter().collect()
    } else {
        around.next().into_iter().collect()
    };
    // Only a package's own name surely selects that one, and no other.
    let names_one = match (filters.as_slice(), folders.as_slice()) {
        ([], _) => !parsed.has("-w"),
        ([filter], [folder]) => workspaces::manifest(it, folder)
            .is_some_and(|(_, keys)| keys["name"].as_str().is_some_and(|name| filter.is(name))),
        _ => false,
    };
    let is_plain = names_one
        && !parsed.open
        && parsed.only_has(&["-s", "-q", "--if-present", "-C", "-F", "--workspace"]);
    let doubt = (!is_plain).then_some("the script is given options that askgate does not follow");
    folders.iter().filter(|folder| of_package(it, folder, &name, &arguments, doubt)).count() > 0
}

fn of_package(
    it: &mut Invocation,
    folder: &Path,
    name: &str,
    arguments: &[Word],
    doubt: Option<&'static str>,
) -> bool {
    let Some((real, manifest)) = workspaces::manifest(it, folder) else { return false };
    let script = |prefix: &str| manifest["scripts"][format!("{prefix}{name}")].as_str();
    let Some(main) = script("") else { return false };
    let state = |arguments: &[Word]| ShellState {
        cwd: Some(folder.to_owned()),
        arguments: Some(arguments.to_vec()),
        ..it.state.clone()
    };
    let main = if arguments.is_empty() { main.to_owned() } else { format!("{main} \"$@\"") };
    let [before, after] = ["pre", "post"].map(|when| script(when).map(|text| (text.to_owned(), state(&[]))));
    let lines: Vec<_> = [before, Some((main, state(arguments))), after].into_iter().flatten().collect();
    // Where several packages run, no one file holds the code.
    it.amend(|run| {
        run.script = Some(Script { file: run.script.is_none().then(|| real.clone().into()), named_at: None })
    });
    follow(it, real, "sh", &lines, doubt);
    true
}

/// `run-s lint 'test:*'` runs the scripts that it names, and `concurrently` takes lines or `npm:NAME`.
pub(super) fn several(it: &mut Invocation) -> Word {
    let takes_lines = it.words[0].start().ends_with("concurrently");
    let manifest = it
        .state
        .cwd()
        .and_then(|cwd| workspaces::manifest(it, cwd))
        .map(|(_, keys)| keys)
        .unwrap_or_default();
    let scripts: Vec<&String> =
        manifest["scripts"].as_object().into_iter().flat_map(|all| all.keys()).collect();
    for word in it.parsed.operands.clone() {
        let client = word
            .start()
            .split_once(':')
            .filter(|(client, _)| ["npm", "pnpm", "yarn", "bun"].contains(client));
        match client.map(|(_, rest)| rest).or(word.text().filter(|_| !takes_lines)) {
            Some(task) => {
                let pattern = task.split(' ').next().unwrap_or_default();
                for name in scripts.iter().filter(|name| glob::matches_text(pattern, name)) {
                    it.run_command(&["npm".into(), "run".into(), name.as_str().into()], None);
                }
            }
            None => it.run_script(&word, None),
        }
    }
    Word::ANY
}

fn follow(
    it: &mut Invocation,
    file: String,
    shell: &str,
    lines: &[(String, ShellState)],
    doubt: Option<&'static str>,
) {
    let (Some(step), stdin) = (it.step, it.stdin.map(|_| Word::ANY)) else { return };
    let steps = &it.shell.recorder.steps;
    let mut around = std::iter::successors(steps[step].nested, |nested| steps[nested.runner()].nested);
    let is_recursive = around.any(|nested| steps[nested.runner()].action == steps[step].action);
    it.shell.recorder.scripts.push((file, step));
    it.shell.within(Nested::Script(step), |this| {
        // Its commands are among the actions already.
        if is_recursive {
            return this.recorder.unknown("the script runs itself");
        }
        doubt.into_iter().for_each(|why| this.recorder.unknown(why));
        for (text, state) in lines {
            if wrappers::may_misread(shell, text) {
                this.recorder.unknown("sh may read this script otherwise than bash");
            }
            this.in_dialect(Dialect::of(shell), |this| {
                drop(this.script(text, state.clone(), stdin.as_ref()))
            });
        }
    });
}
