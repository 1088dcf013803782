//! Variables that are harmless with their usual values, and load code or redirect a program with others.

use std::path::Path;

use crate::recorder::absolute;
use crate::{Environment, Word};

const NODE_OPTIONS: &str = "--max-old-space-size= --max_old_space_size= --experimental-vm-modules --enable-source-maps \
    --no-warnings --no-deprecation --trace-warnings --trace-deprecation --openssl-legacy-provider";
const GO_OPTIONS: &str = "-mod= -count= -tags= -buildvcs= -p= -race -trimpath";

/// Whether nothing is known against this value of the variable.
pub(super) fn is_vetted(name: &str, value: &Word, cwd: Option<&Path>, env: &Environment) -> bool {
    let is_in = |folder: &str, path: &str| {
        !path.starts_with('~')
            && absolute(path, cwd).is_some_and(|path| Path::new(&env.resolve(&path).real).starts_with(folder))
    };
    let is_scratch = |path: &str| {
        (is_in(&env.folders.tmp.real, path) || is_in(&env.resolve("/tmp".as_ref()).real, path))
            && !is_in(&env.folders.home.real, path)
    };
    let (text, project) = (value.start(), &env.folders.project.real);
    let all_among = |options: &str| {
        let is_listed = |word: &str| {
            options
                .split_whitespace()
                .any(|known| word == known || known.ends_with('=') && word.starts_with(known))
        };
        !text.contains(['"', '\'']) && text.split_whitespace().all(is_listed)
    };
    let is_usual = match name {
        "PAGER" | "GIT_PAGER" | "GH_PAGER" | "AWS_PAGER" => matches!(text, "" | "cat"),
        "GIT_EDITOR" => matches!(text, "true" | ":"),
        "GIT_CONFIG_GLOBAL" | "GIT_CONFIG_SYSTEM" => text == "/dev/null",
        "GOWORK" => text == "off",
        // A test suite empties the database of the environment that it runs in.
        "MIX_ENV" | "RAILS_ENV" | "RACK_ENV" | "APP_ENV" => {
            matches!(text, "test" | "testing" | "dev" | "development")
        }
        "PYTHONPATH" => text.split(':').all(|folder| is_in(project, folder)),
        // The tools' own `clean` removes these folders.
        "CARGO_TARGET_DIR" | "GOCACHE" => {
            let is_for_builds = |last: &str| last.contains("target") || last.contains("cache");
            is_scratch(text) || is_in(project, text) && text.rsplit('/').next().is_some_and(is_for_builds)
        }
        "NODE_OPTIONS" => all_among(NODE_OPTIONS),
        "GOFLAGS" => all_among(GO_OPTIONS),
        "RUSTFLAGS" | "RUSTDOCFLAGS" => text.split_whitespace().all(is_about_lints),
        _ => return true,
    };
    is_usual && value.text().is_some()
}

/// A word of `-D warnings`, `-Adead_code` or `--cfg docsrs`.
fn is_about_lints(word: &str) -> bool {
    let name =
        ["-D", "-A", "-W", "--cfg"].iter().find_map(|option| word.strip_prefix(option)).unwrap_or(word);
    !name.starts_with('-') && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-:".contains(c))
}
