//! Opens the package registries that the user's own configuration names. A project's configuration opens none.

use std::path::Path;

use anyhow::Result;
use askgate_analysis::Environment;
use askgate_common::{files, glob, text};
use askgate_sandbox::Walls;
use url::{Host, Url};

use crate::Files;

const NPMRC: &str = ".npmrc";
/// From the home folder, unless they start with `/`.
const FILES: [&str; 12] = [
    NPMRC,
    ".yarnrc",
    ".bunfig.toml",
    ".config/pip/pip.conf",
    ".pip/pip.conf",
    "Library/Application Support/pip/pip.conf",
    "/etc/pip.conf",
    ".config/uv/uv.toml",
    "/etc/uv/uv.toml",
    ".cargo/config.toml",
    ".config/go/env",
    "Library/Application Support/go/env",
];
const VARIABLES: &str = "npm_config_registry NPM_CONFIG_REGISTRY YARN_NPM_REGISTRY_SERVER PIP_INDEX_URL \
    PIP_EXTRA_INDEX_URL UV_DEFAULT_INDEX UV_INDEX UV_INDEX_URL UV_EXTRA_INDEX_URL GOPROXY";
/// A setting names a registry if its key is one of these, with or without a scope before it.
const KEYS: &str = "registry index index-url extra-index-url default-index url goproxy";

pub(super) fn open(walls: &mut Walls, env: &Environment, own: &Files) -> Result<()> {
    let cargo = files::variable("CARGO_HOME").map(|folder| folder.join("config.toml"));
    let paths = FILES.iter().map(|name| env.home().join(name)).chain(cargo);
    // Confined code must not choose its own hosts.
    let is_users = |path: &Path| !Path::new(&env.resolve(path).real).starts_with(&walls.project);
    let texts: Vec<String> =
        paths.filter_map(|path| env.fs.read(&path).filter(|_| is_users(&path))).collect();
    // Not through `env`, which would store their passwords with a request.
    let variables: Vec<String> =
        VARIABLES.split_whitespace().filter_map(|name| std::env::var(name).ok()).collect();
    let values =
        texts.iter().flat_map(|text| registry_settings(text)).chain(variables.iter().map(String::as_str));
    for url in values.flat_map(urls) {
        match (url.host(), url.port_or_known_default()) {
            (Some(Host::Domain("localhost")), Some(port)) => walls.ports.push(port),
            (Some(Host::Ipv4(address)), Some(port)) if address.is_loopback() => walls.ports.push(port),
            (Some(host), Some(port)) => {
                walls.private_hosts.push(format!("{}:{port}", host.to_string().trim_matches(['[', ']'])))
            }
            _ => {}
        }
    }
    serve_npmrc(walls, env, own)
}

/// npm keeps its registries and its tokens in one file, which is closed. It gets a copy without the tokens.
fn serve_npmrc(walls: &mut Walls, env: &Environment, own: &Files) -> Result<()> {
    let real = env.home().join(NPMRC);
    let Some(text) = env.fs.read(&real) else { return Ok(()) };
    let shown = if walls.secrets { real } else { files::beside(&own.db, "-npmrc") };
    if !walls.secrets {
        let copy = without_credentials(&text);
        if env.fs.read(&shown).as_ref() != Some(&copy) {
            files::replace(&shown, &copy)?;
        }
        if files::variable("NPM_CONFIG_USERCONFIG").or(files::variable("npm_config_userconfig")).is_none() {
            walls.variables.push(("NPM_CONFIG_USERCONFIG".into(), shown.to_string_lossy().into()));
        }
    }
    walls.reopened.push(glob::escape(&env.resolve(&shown).real));
    Ok(())
}

/// The values of the settings that name a registry, with the indented lines that continue them.
fn registry_settings(text: &str) -> impl Iterator<Item = &str> {
    let mut is_registry = false;
    text.lines().filter(|line| !line.trim_start().starts_with(['#', ';'])).filter(move |line| {
        let start = line.find("http://").or(line.find("https://")).unwrap_or(line.len());
        let mut words =
            line[..start].trim_end_matches("sparse+").rsplit(|c: char| !c.is_alphanumeric() && c != '-');
        if let Some(key) = words.find(|word| !word.is_empty()) {
            is_registry = text::is_among(KEYS, &key.to_lowercase());
        }
        is_registry
    })
}

fn urls(value: &str) -> impl Iterator<Item = Url> {
    let words = value.split(|c: char| c.is_whitespace() || "\"',|".contains(c));
    words.filter_map(|word| word[word.find("https://").or(word.find("http://"))?..].parse().ok())
}

fn without_credentials(npmrc: &str) -> String {
    let is_public = |line: &&str| {
        let (key, value) = line.split_once('=').unwrap_or_default();
        let key = key.trim().to_lowercase();
        !key.is_empty()
            && !key.starts_with(['/', '_', '#', ';'])
            && !["auth", "token", "password", "secret", "key", "otp"].iter().any(|word| key.contains(word))
            && urls(value).all(|url| url.username().is_empty() && url.password().is_none())
    };
    npmrc.lines().filter(is_public).flat_map(|line| [line, "\n"]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_settings_for_registries_name_hosts() {
        let text = "registry=https://a.test/npm/\r\n# index-url = https://comment.test\nproxy = http://proxy.test:3128\n\
            extra-index-url =\n    https://me:pw@b.test/simple\n    http://c.test:8080\ninit-author-url = https://me.test\n\
            index = \"sparse+https://d.test/\"\nGOPROXY=https://e.test,direct";
        let hosts: Vec<_> =
            registry_settings(text).flat_map(urls).map(|url| url.host_str().unwrap().to_owned()).collect();
        assert_eq!(hosts, ["a.test", "b.test", "c.test", "d.test", "e.test"]);
    }

    #[test]
    fn the_copy_of_npmrc_has_no_credential() {
        let npmrc = "@a:registry=https://a.test/\n//a.test/:_authToken=t1\n_auth=t2\n; old=t3\nregistry=https://me:t4@b.test\nfund=false";
        assert_eq!(without_credentials(npmrc), "@a:registry=https://a.test/\nfund=false\n");
    }
}
