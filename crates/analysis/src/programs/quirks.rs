//! Programs with one habit that their row cannot describe.

use super::row::Role;
use super::{Invocation, environment, scripts};
use crate::{Presence, Word};

/// The tools that `pnpm NAME` and `yarn NAME` are known to run, where no script has the name.
const NODE_TOOLS: &str = "astro ava biome eslint jest knip mocha next ng nx oxlint playwright prettier prisma stylelint \
    svelte-check tsc tsup turbo vite vitest vue-tsc";

/// In `yarn workspace api add` and `yarn npm publish` the verb comes later.
pub(super) fn yarn(it: &mut Invocation) -> Word {
    let is_scope = |word: &Word| {
        ["workspace", "workspaces", "global", "npm", "recursive"].iter().any(|scope| word.is(scope))
    };
    if it.parsed.operands.first().is_some_and(is_scope) {
        it.amend(|run| run.unordered_from = Some(0));
    }
    package(it)
}

/// A JavaScript package manager.
pub(super) fn package(it: &mut Invocation) -> Word {
    let is_script = scripts::package(it);
    let (first, is_npm) =
        (it.parsed.operands.first().cloned(), it.words[0].start().rsplit('/').next() == Some("npm"));
    let is_among =
        |names: &str| first.as_ref().is_some_and(|first| names.split(' ').any(|name| first.is(name)));
    if is_among(NODE_TOOLS) && !is_script && !is_npm {
        let at = it.words.iter().position(|word| Some(word) == first.as_ref()).unwrap_or_default();
        it.run_command(&it.words[at..], it.stdin);
    } else if is_among("view info show") {
        // A package may be named by a URL or a repository, which is then fetched.
        let is_place = |word: &&Word| {
            word.text().is_none_or(|text| text.contains(':') || text.contains('/') && !text.starts_with('@'))
        };
        it.parsed.operands.get(1).filter(is_place).cloned().inspect(|place| it.apply(Role::Url, place, None));
    }
    settings(it)
}

/// `--cov-report=html:DIR`, and `-p`, which loads a plugin unless it is `-p no:NAME`.
pub(super) fn pytest(it: &mut Invocation) -> Word {
    if it.parsed.values_of("-p").any(|plugin| !plugin.start().starts_with("no:")) {
        it.unknown("-p loads a plugin");
    }
    for setting in it.parsed.values_of("-o").cloned().collect::<Vec<_>>() {
        match setting.start().split_once('=').map(|(key, _)| (key.trim(), setting.after(key.len() + 1))) {
            Some(("addopts", options)) if !options.is("") => it.unknown("is given more options in a setting"),
            Some(("cache_dir", folder)) => it.apply(Role::Emptied, &folder, None),
            None if setting.text().is_none() => {
                it.unknown("is given a setting that is only known at run time")
            }
            _ => {}
        }
    }
    for report in it.parsed.values_of("--cov-report").cloned().collect::<Vec<_>>() {
        match report.start().split_once(':') {
            Some((kind, _)) if !kind.starts_with("term") => {
                it.apply(Role::Write, &report.after(kind.len() + 1), None)
            }
            None if report.text().is_none() => it.apply(Role::Write, &Word::ANY, None),
            _ => {}
        }
    }
    Word::ANY
}

/// `3.12`, `python3.12` or `pypy@3.11`.
pub(super) fn is_python_version(text: &str) -> bool {
    let number =
        ["cpython", "python", "pypy"].iter().find_map(|name| text.strip_prefix(name)).unwrap_or(text);
    let number = number.trim_start_matches(['@', '-']);
    number.starts_with(|c: char| c.is_ascii_digit()) && number.chars().all(|c| c.is_ascii_digit() || c == '.')
}

/// JavaScript tools import what an option names, and a `data:` URL holds the code itself.
pub(super) fn code_in_urls(it: &mut Invocation) {
    let holds_code = |text: String| text.starts_with("data:") && text.contains("script");
    let value = |word: &Word| {
        let text = word.start();
        text.split_once('=')
            .filter(|_| text.starts_with('-'))
            .map_or(text, |(_, value)| value)
            .trim()
            .to_lowercase()
    };
    if it.words.iter().map(value).any(holds_code) {
        it.unknown("is given code in a URL");
    }
}

/// MSBuild takes a switch in many spellings, and a property such as `PreBuildEvent` is a command.
pub(super) fn dotnet(it: &mut Invocation) -> Word {
    const POTENT: &str = "event command cmd exe tool path dir file target props import hook task deploy publish push source run launch";
    let is_harmless = |setting: &str| {
        setting.split_once('=').is_some_and(|(name, value)| {
            (name == "targetframework" || !POTENT.split(' ').any(|part| name.contains(part)))
                && value.chars().all(|c| c.is_ascii_alphanumeric() || ".-".contains(c))
        })
    };
    // After `--` come the test run's settings, some of which name programs.
    if it.words.iter().skip_while(|word| !word.is("--")).any(|word| word.start().contains('=')) {
        it.imply(&["--property"], Presence::Maybe);
    }
    for word in it.words {
        let text = word.start().to_lowercase();
        let Some(switch) = text.strip_prefix(['-', '/']) else { continue };
        let switch = switch.trim_start_matches('-');
        let (name, value) = switch.split_once([':', '=']).unwrap_or((switch, ""));
        let implied = match name {
            "p" | "property" if word.text().is_some() && value.split([';', ',']).all(is_harmless) => continue,
            "p" | "property" | "rp" | "restoreproperty" => "--property",
            "t" | "target" if value.is_empty() || value == "rebuild" => continue,
            "t" | "target" => "--target",
            "l" | "logger" | "dl" | "distributedlogger" if text.contains(".dll") => "--test-adapter-path",
            _ => continue,
        };
        it.imply(&[implied], Presence::Yes);
    }
    option_files(it)
}

/// After `--`, the words of `cmake --build` are the build tool's, and may be targets.
pub(super) fn cmake(it: &mut Invocation) -> Word {
    let mut native = it.words.iter().skip_while(|word| !word.is("--")).skip(1);
    if native.any(|word| !word.start().starts_with("-j") && !word.is_numeric()) {
        it.imply(&["--target"], Presence::Maybe);
    }
    Word::ANY
}

/// Settings that name a program: `pnpm --config.script-shell=sh`, `cargo clippy -- -C linker=cc`.
pub(super) fn settings(it: &mut Invocation) -> Word {
    let is_setting = |text: &str| {
        text.starts_with("--config.") || ["linker=", "link-arg"].iter().any(|key| text.contains(key))
    };
    if it.words.iter().any(|word| is_setting(word.start())) {
        it.unknown("has a setting that can run anything");
    }
    Word::ANY
}

/// `strings @FILE` takes its arguments from the file.
pub(super) fn option_files(it: &mut Invocation) -> Word {
    if it.words.iter().any(|word| word.start().starts_with('@')) {
        it.unknown("takes its arguments from a file");
    }
    Word::ANY
}

/// A filter that starts with a module directive can load any JSON file.
pub(super) fn jq(it: &mut Invocation) -> Word {
    let may_load = |filter: &Word| {
        let start = filter.start().trim_start();
        let may_start_with =
            |word| start.starts_with(word) || filter.text().is_none() && str::starts_with(word, start);
        ["import", "include", "module", "#"].into_iter().any(may_start_with)
    };
    if it.parsed.has("-f") || it.parsed.operands.first().is_some_and(may_load) {
        it.apply(Role::Read, &Word::ANY, None);
    }
    it.parsed.operands.first().cloned().inspect(|filter| environment::named_in(it, filter.start()));
    if it.parsed.operands.first().is_some_and(|filter| environment::is_in_jq(filter.start())) {
        environment::printed(it);
    }
    Word::ANY
}
