//! The builtins that change the shell, or run more of it.

use std::path::{Path, PathBuf};

use super::expand::Part;
use super::{Flow, Stdin};
use crate::actions::analysis::{Analysis, absolute};
use crate::actions::disk::tidy;
use crate::actions::world::World;
use crate::actions::{Access, Disk, Word};

/// Options of `set` that leave the meaning of later text alone.
const HARMLESS_OPTIONS: [&str; 7] =
    ["errexit", "nounset", "pipefail", "xtrace", "verbose", "errtrace", "noclobber"];

impl Analysis<'_> {
    /// `None` if the command is not one of them.
    pub(super) fn builtin(&mut self, words: &[Word], mut world: World, stdin: Stdin) -> Option<Flow> {
        let (name, arguments) = (words.first()?.text()?, &words[1..]);
        let is_option =
            |word: &&Word| word.text().is_some_and(|text| text.len() > 1 && text.starts_with('-'));
        let (options, operands) = arguments.split_at(arguments.iter().take_while(is_option).count());
        // These can be named in a rule like any program. The rest are no action.
        if matches!(
            name,
            "cd" | "pushd" | "popd" | "export" | "set" | "read" | "source" | "." | "printf" | "test" | "["
        ) {
            self.program(words, &world, stdin, None);
        }
        match name {
            ":" | "disown" | "times" | "dirs" => {}
            // `jobs -x` runs a command.
            "jobs" if operands.is_empty() => {}
            "wait"
                if options.iter().all(|option| option.is("-n"))
                    && !operands.iter().any(Word::may_hide_option) => {}
            "exit" if arguments.len() <= 1 && arguments.iter().all(Word::is_numeric) => {
                return Some(Flow::either(Vec::new()));
            }
            "exit" => {}
            "break" | "continue" | "return" => self.control.escaped.push(world.clone()),
            "shift" => world.arguments = None,
            "cd" | "pushd" => return Some(self.change_folder(options, operands, world)),
            "popd" => world.cwd = None,
            "command" if options.iter().any(|option| option.start().contains(['v', 'V'])) => {
                self.control.looks_up_a_program = true
            }
            // Quoted, or behind a wrapper, it is the program, whose options can write a file.
            "time" if !options.iter().all(|option| option.is("-p")) => return None,
            "command" | "builtin" | "time" | "noglob" | "nocorrect" => {
                return self.nested(|this| this.invoke(operands, world, stdin, name == "time"));
            }
            "exec" if options.iter().all(|option| option.is("--")) => {
                if !operands.is_empty() {
                    self.program(operands, &world, stdin, None);
                }
            }
            "eval" => match arguments
                .iter()
                .skip_while(|word| word.is("--"))
                .map(Word::text)
                .collect::<Option<Vec<_>>>()
            {
                Some(texts) => return Some(self.script(&texts.join(" "), world, stdin)),
                None => self.unknown("eval runs text that is only known at run time"),
            },
            "trap" => self.trap(operands, &world),
            "source" | "." => {
                let script = operands.first().and_then(|file| absolute(file.text()?, world.cwd()));
                if script.is_none_or(|file| file.starts_with("/dev") || self.is_overwritten(&file)) {
                    self.unknown("a script that the text does not show is sourced");
                }
                world.variables.values_mut().for_each(|value| *value = Word::ANY);
                world.has_sourced = true;
            }
            "export" | "declare" | "typeset" | "local" | "readonly" => {
                self.declare(name, arguments, &mut world)
            }
            "unset" => {
                for variable in operands {
                    if world.functions.contains_key(variable.start()) {
                        self.unknown("a function is unset");
                    }
                    self.assign_named(variable, Word::ANY, &mut world);
                }
            }
            "let" => {
                arguments.iter().for_each(|word| self.evaluate(vec![Part::Quoted(word.clone())], &mut world))
            }
            "set" => self.set(arguments, &mut world),
            "read" => self.read(arguments, &mut world, stdin),
            "mapfile" | "readarray" if options.iter().all(|option| option.is("-t")) => {
                self.assign_named(operands.first().unwrap_or(&"MAPFILE".into()), Word::ANY, &mut world);
            }
            "printf" => match arguments {
                [option, variable, ..] if option.is("-v") => {
                    self.assign_named(variable, Word::ANY, &mut world)
                }
                _ if printf_may_assign(arguments) => self.unknown("printf may set a variable"),
                _ => {}
            },
            "test" | "[" => self.test(arguments, &world),
            "wait" | "jobs" | "exec" | "mapfile" | "readarray" | "getopts" | "alias" | "shopt" | "hash"
            | "enable" | "fc" | "bind" | "complete" | "compgen" | "history" | "setopt" | "emulate"
            | "zmodload" | "autoload" | "repeat" => {
                self.program(words, &world, stdin, None);
                self.unknown(format!("{name} can change what later text means"));
            }
            _ => return None,
        }
        Some(Flow::either(vec![world]))
    }

    fn change_folder(&mut self, options: &[Word], operands: &[Word], world: World) -> Flow {
        let target = operands.first().cloned().unwrap_or_else(|| world.value("HOME", self.scene));
        let searches = world.variables.contains_key("CDPATH")
            || self.scene.variable("CDPATH").is_some_and(|path| !path.is_empty());
        let target = match target {
            _ if operands.len() > 1
                || !options.iter().all(|option| ["--", "-L", "-P"].iter().any(|known| option.is(known))) =>
            {
                Word::ANY
            }
            Word::Text(text) if text == "-" => world.value("OLDPWD", self.scene),
            Word::Text(text) if text.starts_with('+') || searches && !text.starts_with(['/', '.']) => {
                Word::ANY
            }
            other => other,
        };
        self.file(Access::List, &target, world.cwd(), None);

        let moved = |cwd: Option<String>| {
            let mut moved = World { cwd: cwd.map(PathBuf::from), ..world.clone() };
            moved.variables.insert("OLDPWD".into(), world.value("PWD", self.scene));
            moved.variables.remove("PWD");
            moved
        };
        let Some(path) = target.text().and_then(|text| absolute(text, world.cwd())) else {
            return Flow { ok: vec![moved(None)], ..Flow::either(vec![world]) };
        };
        // `cd link/..` goes by the text, unless that leads nowhere or `-P` is given.
        let (logical, real) = (tidy(&path), self.scene.resolve(&path).real);
        let mut ok = vec![moved(Some(logical.clone()))];
        let differs = self.scene.resolve(logical.as_ref()).real != real;
        if differs || options.iter().any(|option| option.is("-P")) {
            ok.push(moved(Some(real.clone())));
        }
        if differs {
            self.file(Access::List, &Word::Text(logical), None, None);
        }
        let is_touched = self.is_overwritten(&path);
        let can_enter = self.scene.disk == Disk::Local
            && nix::unistd::access(&path.join("."), nix::unistd::AccessFlags::X_OK).is_ok();
        let is_sure = can_enter && !is_touched || self.made_folders.last() == Some(&real);
        Flow { ok, ..Flow::either(if is_sure { Vec::new() } else { vec![world] }) }
    }

    /// Whether the line has written the path, or a folder above it.
    fn is_overwritten(&self, path: &Path) -> bool {
        let real = PathBuf::from(self.scene.resolve(path).real);
        self.written.iter().any(|file| real.starts_with(&file.real))
    }

    /// A trap runs later, in whatever state the shell is by then.
    fn trap(&mut self, operands: &[Word], world: &World) {
        let [script, signals @ ..] = operands else { return };
        let at_exit = signals.iter().all(|signal| signal.is("EXIT") || signal.is("0"));
        match script.text() {
            Some("" | "-") => {}
            Some(text) => {
                let later = World {
                    cwd: None,
                    functions: world.functions.clone(),
                    has_sourced: true,
                    ..World::default()
                };
                let after = self.subshell(|this| this.script(text, later.clone(), None)).worlds();
                if !at_exit && after.iter().any(|after| *after != later) {
                    self.unknown("a trap changes the shell at a time that the text does not show");
                }
            }
            None => self.unknown("a trap runs text that is only known at run time"),
        }
    }

    fn set(&mut self, arguments: &[Word], world: &mut World) {
        let mut arguments = arguments.iter();
        while let Some(word) = arguments.next() {
            let Some(letters) = word
                .text()
                .and_then(|text| text.strip_prefix(['-', '+']))
                .filter(|letters| !matches!(*letters, "" | "-"))
            else {
                if word.may_hide_option() {
                    self.unknown("set may change what later text means");
                }
                world.arguments = None;
                return;
            };
            let named: Vec<&Word> = arguments.by_ref().take(letters.matches('o').count()).collect();
            world.exports_all |= letters.contains('a') || named.iter().any(|name| name.is("allexport"));
            let is_harmless =
                |name: &&Word| name.is("allexport") || HARMLESS_OPTIONS.iter().any(|known| name.is(known));
            if letters.contains(|letter| !"aeuxvoEC".contains(letter)) || !named.iter().all(is_harmless) {
                self.unknown("set may change what later text means");
            }
        }
    }

    fn read(&mut self, arguments: &[Word], world: &mut World, stdin: Stdin) {
        let (mut names, mut reads_whole_names) = (Vec::new(), true);
        let mut arguments = arguments.iter();
        while let Some(word) = arguments.next() {
            let Some(letters) = word.text().and_then(|text| text.strip_prefix('-')) else {
                names.push(word.clone());
                continue;
            };
            let Some(at) = letters.find(|letter| "adinNptu".contains(letter)) else { continue };
            let value =
                if at + 1 < letters.len() { Some(word.after(at + 2)) } else { arguments.next().cloned() };
            reads_whole_names &=
                letters[at..].starts_with('d') && value.as_ref().is_some_and(|delimiter| delimiter.is(""));
            names.extend(value.filter(|value| letters[at..].starts_with('a') || value.splits()));
        }
        let listed =
            stdin.filter(|input| matches!(input, Word::Listed(_)) && reads_whole_names && names.len() == 1);
        names.iter().for_each(|name| self.assign_named(name, listed.cloned().unwrap_or(Word::ANY), world));
    }

    fn test(&mut self, arguments: &[Word], world: &World) {
        const ON_FILES: [&str; 12] = ["-e", "-f", "-d", "-r", "-w", "-x", "-s", "-L", "-h", "-p", "-S", "-N"];
        for pair in arguments.windows(2) {
            if ON_FILES.iter().any(|operator| pair[0].is(operator)) {
                self.file(Access::List, &pair[1], world.cwd(), None);
            }
            // `-v 'a[$(cmd)]'` runs `cmd`.
            let may_ask_for_variable = pair[0].is("-v") || pair[0].may_hide_option();
            let may_have_subscript =
                pair[1].text().is_none_or(|text| text.contains('[')) && pair[1] != Word::Number;
            if pair[0].splits() || may_ask_for_variable && may_have_subscript {
                self.unknown("test may evaluate a variable's subscript");
            }
        }
        if arguments.last().is_some_and(Word::splits) {
            self.unknown("test may evaluate a variable's subscript");
        }
    }
}

/// `-v` sets a variable, and so does `%n` in the format.
fn printf_may_assign(arguments: &[Word]) -> bool {
    let [format, rest @ ..] = &arguments[usize::from(arguments.first().is_some_and(|word| word.is("--")))..]
    else {
        return false;
    };
    let counts = |after: &str| {
        after.trim_start_matches(|c: char| c.is_ascii_digit() || "#'-+ *.hjlLtz".contains(c)).starts_with('n')
    };
    format.may_hide_option()
        || format.start().starts_with("-v")
        || !rest.is_empty()
            && format.text().is_none_or(|text| text.replace("%%", "").split('%').skip(1).any(counts))
}
