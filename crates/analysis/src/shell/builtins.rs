//! The builtins that change the shell, or run more of it.

use std::path::{Path, PathBuf};

use super::arithmetic::Assigns;
use super::expand::Part;
use super::{Flow, Shell, ShellState, Stdin};
use crate::fs::Permission;
use crate::path::tidy;
use crate::recorder::absolute;
use crate::{Access, Environment, Word, programs};

/// Options of `set` that leave the meaning of later text alone.
const HARMLESS_OPTIONS: [&str; 7] =
    ["errexit", "nounset", "pipefail", "xtrace", "verbose", "errtrace", "noclobber"];

/// The arrays that the shell makes itself.
const ARRAYS: [&str; 4] = ["DIRSTACK", "FUNCNAME", "GROUPS", "PIPESTATUS"];

/// One builtin being run.
struct Builtin<'b, 's> {
    shell: &'b mut Shell<'s>,
    env: &'s Environment,
    state: ShellState,
    stdin: Stdin<'b>,
}

/// `None` if the command is not one of them.
pub(super) fn run(shell: &mut Shell, words: &[Word], state: ShellState, stdin: Stdin) -> Option<Flow> {
    Builtin { env: shell.recorder.env, shell, state, stdin }.run(words)
}

impl Builtin<'_, '_> {
    fn unknown(&mut self, why: impl Into<String>) {
        self.shell.unknown(why);
    }

    /// Sets a variable that an argument names.
    fn assign(&mut self, name: &Word, value: Word) {
        self.state.assign(name.text().unwrap_or_default(), value, self.shell);
    }

    fn run(mut self, words: &[Word]) -> Option<Flow> {
        let stdin = self.stdin;
        let (name, arguments) = (words.first()?.text()?, &words[1..]);
        let is_option =
            |word: &&Word| word.text().is_some_and(|text| text.len() > 1 && text.starts_with('-'));
        let (options, operands) = arguments.split_at(arguments.iter().take_while(is_option).count());
        // These can be named in a rule like any program. The rest are no action.
        if matches!(
            name,
            "cd" | "pushd" | "popd" | "export" | "set" | "read" | "source" | "." | "printf" | "test" | "["
        ) {
            programs::analyze(self.shell, words, &self.state, stdin, None);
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
            "break" | "continue" | "return" => self.shell.escaped.push(self.state.clone()),
            "shift" => self.state.arguments = None,
            // Both go to a folder on the stack, which is not followed.
            "popd" | "pushd" if name == "popd" || operands.is_empty() => {
                self.state.cwd = None;
                self.state.variables.insert("OLDPWD".into(), Word::ANY);
                self.state.variables.remove("PWD");
            }
            "cd" | "pushd" => return Some(self.change_folder(options, operands)),
            "command" if options.iter().any(|option| option.start().contains(['v', 'V'])) => {
                self.shell.looks_up_a_program = true
            }
            // Quoted, or behind a wrapper, it is the program, whose options can write a file.
            "time" if !options.iter().all(|option| option.is("-p")) => return None,
            // zsh's finds programs only, and its `exec` finds functions and builtins too.
            "command" if !operands.is_empty() && self.shell.is_zsh() => {
                drop(programs::analyze(self.shell, operands, &self.state, stdin, None))
            }
            "exec" if options.is_empty() && !operands.is_empty() && self.shell.is_zsh() => {
                return self.shell.nested(|this| this.invoke(operands, self.state, stdin, true));
            }
            "command" | "builtin" | "time" | "noglob" | "nocorrect" => {
                return self.shell.nested(|this| this.invoke(operands, self.state, stdin, name == "time"));
            }
            "exec" if options.iter().all(|option| option.is("--")) => {
                if !operands.is_empty() {
                    programs::analyze(self.shell, operands, &self.state, stdin, None);
                }
            }
            "eval" => match arguments
                .iter()
                .skip_while(|word| word.is("--"))
                .map(Word::text)
                .collect::<Option<Vec<_>>>()
            {
                Some(texts) => return Some(self.shell.script(&texts.join(" "), self.state, stdin)),
                None => self.unknown("eval runs text that is only known at run time"),
            },
            "trap" => self.shell.set_trap(operands, &self.state),
            "source" | "." => {
                let script = operands.first().and_then(|file| absolute(file.text()?, self.state.cwd()));
                if script.is_none_or(|file| file.starts_with("/dev") || self.is_overwritten(&file)) {
                    self.unknown("a script that the text does not show is sourced");
                }
                self.state.variables.values_mut().for_each(|value| *value = Word::ANY);
                self.state.arrays.clear();
                self.state.has_sourced = true;
            }
            "export" | "declare" | "typeset" | "local" | "readonly" => self.declare(name, arguments),
            "unset" => {
                for variable in operands {
                    if self.state.functions.contains_key(variable.start()) {
                        self.unknown("a function is unset");
                    }
                    self.assign(variable, Word::ANY);
                }
            }
            "let" => arguments.iter().for_each(|word| {
                self.shell
                    .expander(&mut self.state)
                    .evaluate(vec![Part::Quoted(word.clone())], Assigns::Surely)
            }),
            "set" => self.set(arguments),
            "read" => self.read(arguments),
            "mapfile" | "readarray" if options.iter().all(|option| option.is("-t")) => {
                self.assign(operands.first().unwrap_or(&"MAPFILE".into()), Word::ANY);
            }
            "printf" => match arguments {
                [option, variable, ..] if option.is("-v") => self.assign(variable, Word::ANY),
                _ if printf_may_assign(arguments) => self.unknown("printf may set a variable"),
                _ => {}
            },
            "test" | "[" => self.test(arguments),
            "wait" | "jobs" | "exec" | "mapfile" | "readarray" | "getopts" | "alias" | "shopt" | "hash"
            | "enable" | "fc" | "bind" | "complete" | "compgen" | "history" | "setopt" | "emulate"
            | "zmodload" | "autoload" | "repeat" => {
                programs::analyze(self.shell, words, &self.state, stdin, None);
                self.unknown(format!("{name} can change what later text means"));
            }
            _ => return None,
        }
        Some(Flow::either(vec![self.state]))
    }

    fn change_folder(self, options: &[Word], operands: &[Word]) -> Flow {
        let target = operands.first().cloned().unwrap_or_else(|| self.state.value("HOME", self.env));
        let searches = self.state.variables.contains_key("CDPATH")
            || self.env.variable("CDPATH").is_some_and(|path| !path.is_empty());
        let target = match target {
            _ if operands.len() > 1
                || !options.iter().all(|option| ["--", "-L", "-P"].iter().any(|known| option.is(known))) =>
            {
                Word::ANY
            }
            Word::Text(text) if text == "-" => self.state.value("OLDPWD", self.env),
            Word::Text(text) if text.starts_with('+') || searches && !text.starts_with(['/', '.']) => {
                Word::ANY
            }
            other => other,
        };
        self.shell.recorder.file(Access::List, &target, self.state.cwd(), None);

        let moved = |cwd: Option<String>| {
            let mut moved = ShellState { cwd: cwd.map(PathBuf::from), ..self.state.clone() };
            moved.variables.insert("OLDPWD".into(), self.state.value("PWD", self.env));
            moved.variables.remove("PWD");
            moved
        };
        let Some(path) = target.text().and_then(|text| absolute(text, self.state.cwd())) else {
            return Flow { ok: vec![moved(None)], ..Flow::either(vec![self.state]) };
        };
        // `cd link/..` goes by the text, unless that leads nowhere or `-P` is given.
        let (logical, real) = (tidy(&path), self.env.resolve(&path).real);
        let mut ok = vec![moved(Some(logical.clone()))];
        let differs = self.env.resolve(logical.as_ref()).real != real;
        if differs || options.iter().any(|option| option.is("-P")) {
            ok.push(moved(Some(real.clone())));
        }
        if differs {
            self.shell.recorder.file(Access::List, &Word::Text(logical), None, None);
        }
        let is_touched = self.is_overwritten(&path);
        let can_enter = self.env.fs.permits(&path, Permission::Enter);
        let is_sure =
            can_enter && !is_touched || self.shell.recorder.changes.made_folders.last() == Some(&real);
        let prints = if operands.iter().any(|word| word.is("-")) { Word::ANY } else { "".into() };
        Flow { ok, prints, ..Flow::either(if is_sure { Vec::new() } else { vec![self.state] }) }
    }

    /// Whether the line has written the path, or a folder above it.
    fn is_overwritten(&self, path: &Path) -> bool {
        self.shell.recorder.changes.overwrites(&self.env.resolve(path).real) > 0
    }

    fn set(&mut self, arguments: &[Word]) {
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
                self.shell.values.keep();
                self.state.arguments = None;
                return;
            };
            let named: Vec<&Word> = arguments.by_ref().take(letters.matches('o').count()).collect();
            self.state.exports_all |= letters.contains('a') || named.iter().any(|name| name.is("allexport"));
            if letters.contains('x') || named.iter().any(|name| name.is("xtrace")) {
                self.state.traces = word.start().starts_with('-');
            }
            let is_harmless =
                |name: &&Word| name.is("allexport") || HARMLESS_OPTIONS.iter().any(|known| name.is(known));
            if letters.contains(|letter| !"aeuxvoEC".contains(letter)) || !named.iter().all(is_harmless) {
                self.unknown("set may change what later text means");
            }
        }
    }

    fn read(&mut self, arguments: &[Word]) {
        let (mut names, mut reads_whole_names) = (Vec::new(), true);
        let mut arguments = arguments.iter();
        while let Some(word) = arguments.next() {
            let Some(letters) = word.text().and_then(|text| text.strip_prefix('-')) else {
                names.push(word.clone());
                continue;
            };
            reads_whole_names &=
                letters.starts_with(['r', 'd']) && !letters.contains(|letter| !"rd".contains(letter));
            let Some(at) = letters.find(|letter| "adinNptu".contains(letter)) else { continue };
            let value =
                if at + 1 < letters.len() { Some(word.after(at + 2)) } else { arguments.next().cloned() };
            reads_whole_names &=
                letters[at..].starts_with('d') && value.as_ref().is_some_and(|delimiter| delimiter.is(""));
            // In zsh most of these options take no value, so the word is a name.
            let mut is_name =
                |value: &Word| value.text().is_some_and(super::variables::is_name) && self.shell.is_zsh();
            names.extend(
                value.filter(|value| letters[at..].starts_with('a') || value.splits() || is_name(value)),
            );
        }
        let listed = self
            .stdin
            .filter(|input| matches!(input, Word::Listed(_)) && reads_whole_names && names.len() == 1);
        names.iter().for_each(|name| self.assign(name, listed.cloned().unwrap_or(Word::ANY)));
    }

    /// `export`, `declare`, `local` and their kin.
    fn declare(&mut self, builtin: &str, arguments: &[Word]) {
        let options: Vec<&str> = arguments.iter().map_while(|word| word.text()?.strip_prefix('-')).collect();
        let (options, operands) = (options.concat(), &arguments[options.len()..]);
        if options.contains(|option| !"-xrapg".contains(option)) {
            self.unknown(format!("{builtin} -{options} changes what a variable means"));
        }
        // With no name it prints every variable of its kind.
        if operands.is_empty() {
            programs::analyze(self.shell, &["env".into()], &self.state, None, None);
        }
        for word in operands {
            let (name, value) = match word.start().split_once('=') {
                Some((name, _)) if !word.splits() => (name, Some(word.after(name.len() + 1))),
                _ => (word.text().unwrap_or_default(), None),
            };
            // With `-p` or without a value it may only print, and whether it assigns depends on the shell.
            let only_prints = options.contains('p');
            if only_prints
                || value.is_none()
                    && matches!(builtin, "declare" | "typeset" | "local")
                    && options.is_empty()
                    && self.shell.locals.is_none()
                    && self.shell.is_zsh()
            {
                self.shell.values.used(Some(name), self.state.variables.contains_key(name));
                self.shell
                    .values
                    .given
                    .iter()
                    .for_each(|variable| self.shell.recorder.print(variable.clone(), None));
            }
            let value = if only_prints { value.and(Some(Word::ANY)) } else { value };
            // Into an array, a quoted `(…)` is expanded once more.
            let is_fresh =
                self.shell.locals.as_ref().is_some_and(|locals| !locals.iter().any(|local| local == name));
            let may_be_array = options.contains('a')
                || builtin != "export"
                    && (!is_fresh || options.contains('g'))
                    && (self.state.variables.get(name) == Some(&Word::ANY) || ARRAYS.contains(&name));
            if value
                .as_ref()
                .is_some_and(|value| value.start().starts_with('(') || may_be_array && value.text().is_none())
            {
                self.unknown("a declaration may evaluate its value");
            }
            // Outside a function `local` fails, and the old value stays.
            let value = value.filter(|_| builtin != "local" || self.shell.locals.is_some());
            if builtin == "export" || options.contains('x') {
                self.state.export(name, value, self.shell);
            } else {
                self.state.assign(name, value.unwrap_or(Word::ANY), self.shell);
            }
            if builtin == "readonly" || options.contains('r') {
                self.state.frozen.insert(name.to_owned());
            }
            if let Some(locals) = self.shell.locals.as_mut().filter(|_| builtin != "export") {
                locals.push(name.to_owned());
            }
        }
    }

    fn test(&mut self, arguments: &[Word]) {
        const ON_FILES: [&str; 12] = ["-e", "-f", "-d", "-r", "-w", "-x", "-s", "-L", "-h", "-p", "-S", "-N"];
        for pair in arguments.windows(2) {
            if ON_FILES.iter().any(|operator| pair[0].is(operator)) {
                self.shell.recorder.file(Access::List, &pair[1], self.state.cwd(), None);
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
