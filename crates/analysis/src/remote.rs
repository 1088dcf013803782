//! A repository's remotes, and the repositories that they stand for.

use std::path::Path;

use serde::{Deserialize, Serialize};
use url::Url;

use crate::repository::Config;
use crate::{Repository, tidy};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Remote {
    pub name: String,
    /// Where a push goes, without credentials.
    pub urls: Vec<String>,
    /// Known once git has recorded it, as a clone does.
    pub default_branch: Option<String>,
}

impl Remote {
    /// Each of its URLs as rules name a repository.
    pub fn repositories(&self) -> Vec<String> {
        self.urls.iter().map(|url| repository_name(url)).collect()
    }
}

/// `github.com/acme/shop`, whether the URL is for HTTPS or SSH. A folder is named by its path.
pub(crate) fn repository_name(url: &str) -> String {
    let (host, path) = match Url::parse(url).ok().filter(|_| url.contains("://")) {
        Some(url) => {
            let port = url.port().filter(|port| *port != 22).map(|port| format!(":{port}"));
            (
                format!("{}{}", url.host_str().unwrap_or_default(), port.unwrap_or_default()),
                url.path().to_owned(),
            )
        }
        None => match ssh_shorthand(url) {
            Some((login, path)) => (login.rsplit('@').next().unwrap_or(login).to_owned(), path.to_owned()),
            None => return url.to_owned(),
        },
    };
    let path = path.trim_matches('/');
    let path = path.strip_suffix(".git").filter(|_| !host.is_empty()).unwrap_or(path);
    format!("{}/{path}", host.to_lowercase())
}

/// The two parts of `git@github.com:acme/shop.git`.
fn ssh_shorthand(url: &str) -> Option<(&str, &str)> {
    url.split_once(':').filter(|(login, _)| !login.contains('/'))
}

impl Repository<'_> {
    /// git takes a `name` that no remote has for a URL.
    pub(crate) fn remote(&self, config: &Config, name: &str) -> Remote {
        let listed =
            |key: &str| config.values(&format!("remote.{name}.{key}")).map(str::to_owned).collect::<Vec<_>>();
        let for_push = |url: &str| {
            rewritten(config, "pushinsteadof", url)
                .map_or_else(|| self.url(config, url), |url| self.shown(url))
        };
        let urls = match (listed("pushurl"), listed("url")) {
            (own, _) if !own.is_empty() => own.iter().map(|url| self.url(config, url)).collect(),
            (_, shared) if !shared.is_empty() => shared.iter().map(|url| for_push(url)).collect(),
            _ => vec![for_push(name)],
        };
        let folder = format!("refs/remotes/{name}/");
        let default = self.symbolic_ref(&format!("{folder}HEAD"));
        let default_branch = default.and_then(|target| Some(target.strip_prefix(&folder)?.to_owned()));
        let name = if name.contains("://") { self.shown(name.to_owned()) } else { name.to_owned() };
        Remote { name, urls, default_branch }
    }

    /// A URL from the configuration as git would fetch from it, without credentials.
    pub(crate) fn url(&self, config: &Config, written: &str) -> String {
        self.shown(rewritten(config, "insteadof", written).unwrap_or_else(|| written.to_owned()))
    }

    fn shown(&self, url: String) -> String {
        match Url::parse(&url) {
            Ok(mut parsed) if parsed.has_host() => {
                _ = parsed.set_password(None);
                // Over HTTPS, a token can stand in the place of the user's name too.
                if parsed.scheme().starts_with("http") {
                    _ = parsed.set_username("");
                }
                parsed.set_query(None);
                parsed.into()
            }
            _ if ssh_shorthand(&url).is_some() => url,
            _ => tidy(Path::new(&self.path(&url))),
        }
    }
}

/// The URL after the longest of the `url.BASE.KEY` settings that it starts with.
fn rewritten(config: &Config, key: &str, url: &str) -> Option<String> {
    let fitting = config.in_subsections("url", key).filter(|(_, start)| url.starts_with(start));
    let (base, start) = fitting.min_by_key(|(_, start)| std::cmp::Reverse(start.len()))?;
    Some(format!("{base}{}", &url[start.len()..]))
}
