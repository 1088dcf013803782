//! Connecting to PostgreSQL with a URL as `psql` reads it, and listening for other processes' changes.

use std::env;
use std::str::FromStr;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use askgate_common::text::is_among;
use sqlx::postgres::{PgConnectOptions, PgListener, PgPoolOptions, PgSslMode};
use sqlx::{ConnectOptions, Executor, PgPool};
use tokio::time::timeout;
use url::{ParseError, Position, Url};

use super::{Change, Changes};

/// The parameters that sqlx acts on. It would ignore any other.
const PASSED_ON: &str =
    "application_name dbname host hostaddr options password port sslcert sslkey sslmode sslrootcert user";
/// The parameters that sqlx lacks, each with the values that describe what it does anyway.
const HARMLESS: [(&str, &str); 5] = [
    ("channel_binding", "disable prefer"),
    ("client_encoding", "utf8 utf-8"),
    ("gssencmode", "disable prefer"),
    ("sslnegotiation", "postgres"),
    ("target_session_attrs", "any"),
];
/// For each process, beside the one that listens. A waiting agent holds none.
const CONNECTIONS: u32 = 8;
const USUAL_TIMEOUT: Duration = Duration::from_secs(8);
/// A firewall drops an idle connection without a word, so the listener asks this often whether it is still there.
const KEEPALIVE: Duration = Duration::from_secs(5);

/// It has no `Debug`, since it may hold a password.
#[derive(Clone)]
pub struct Postgres {
    options: Box<PgConnectOptions>,
    timeout: Duration,
    /// The host and the database, for messages.
    pub(super) name: String,
}

impl FromStr for Postgres {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut url = parse_url(text).map_err(|why| format!("it is no URL ({why})"))?;
        let (mut passed_on, mut timeout) = (Vec::new(), USUAL_TIMEOUT);
        let mut root_certificate = env::var("PGSSLROOTCERT").ok();
        for (name, value) in url.query_pairs().into_owned() {
            match (name.as_str(), HARMLESS.iter().find(|(known, _)| *known == name)) {
                ("connect_timeout", _) => {
                    let seconds = value.parse().ok().filter(|seconds| *seconds > 0);
                    timeout = Duration::from_secs(seconds.ok_or("connect_timeout takes seconds, from 1")?);
                }
                ("sslrootcert", _) => root_certificate = Some(value),
                (_, Some((_, values))) if is_among(values, &value) => {}
                (_, Some(_)) => return Err(format!("askgate cannot honour {name}={value}; take it out")),
                _ if PASSED_ON.split(' ').any(|known| known == name) => passed_on.push((name, value)),
                _ => return Err(format!("askgate cannot honour the parameter {name:?}; take it out")),
            }
        }
        url.query_pairs_mut().clear().extend_pairs(passed_on);
        let options = PgConnectOptions::from_url(&url).map_err(|why| why.to_string())?;
        // PgBouncer refuses a connection that sets it.
        let options = Box::new(with_tls(options, root_certificate).extra_float_digits(None));
        Ok(Self { options, timeout, name: url[Position::BeforeHost..Position::AfterPath].into() })
    }
}

/// A socket's URL may have a user or a port but no host, as in `postgres://me@/db`, which a web URL may not.
fn parse_url(text: &str) -> Result<Url, ParseError> {
    match Url::parse(text) {
        Err(ParseError::EmptyHost) => {}
        parsed => return parsed,
    }
    let (scheme, rest) = text.split_once("://").ok_or(ParseError::EmptyHost)?;
    let authority = rest.split(['/', '?']).next().unwrap_or_default();
    let (login, rest) = rest.split_at(authority.rfind('@').map_or(0, |at| at + 1));
    let mut url = Url::parse(&format!("{scheme}://{login}localhost{rest}"))?;
    if !url.query_pairs().any(|(name, _)| name == "host") {
        url.query_pairs_mut().append_pair("host", PgConnectOptions::new_without_pgpass().get_host());
    }
    Ok(url)
}

/// Checks the server's certificate whenever `psql` would.
///
/// sqlx trusts the system's authorities beside the given one, and those vouch for anybody's own host. So a check of
/// the authority alone would prove nothing, and the host's name is always checked too.
fn with_tls(options: PgConnectOptions, root_certificate: Option<String>) -> PgConnectOptions {
    let mode = match (options.get_ssl_mode(), &root_certificate) {
        _ if options.get_socket().is_some() || options.get_host().starts_with('/') => PgSslMode::Disable,
        (PgSslMode::Disable, _) => PgSslMode::Disable,
        (PgSslMode::VerifyCa | PgSslMode::VerifyFull, _) | (_, Some(_)) => PgSslMode::VerifyFull,
        (PgSslMode::Require, None) => PgSslMode::Require,
        (PgSslMode::Allow | PgSslMode::Prefer, None) => PgSslMode::Prefer,
    };
    match root_certificate.as_deref() {
        None => options.ssl_mode(mode),
        Some("system") => options.ssl_mode(mode).ssl_root_cert_from_pem(Vec::new()),
        Some(file) => options.ssl_mode(mode).ssl_root_cert(file),
    }
}

impl Postgres {
    pub(super) fn with_password(self, password: &str) -> Self {
        Self { options: Box::new(self.options.password(password)), ..self }
    }

    pub(super) async fn connect(&self) -> Result<PgPool> {
        self.pool(CONNECTIONS).await.map_err(|why| match why {
            sqlx::Error::PoolTimedOut => anyhow!("it does not answer; start it, or mend --database"),
            other if other.to_string().contains("not valid for name") => {
                anyhow!("{other}; write the certificate's name as the host, and the address in hostaddr")
            }
            other => other.into(),
        })
    }

    /// Passes on the changes that other processes make, until the connection ends or falls silent.
    pub(super) async fn listen(&self, changes: &Changes) -> Result<()> {
        let pool = self.pool(1).await?;
        let mut listener = PgListener::connect_with(&pool).await?;
        listener.eager_reconnect(false);
        timeout(self.timeout, listener.listen("askgate")).await??;
        // What changed while nobody listened is not told again.
        changes.announce(Change::Anything);
        loop {
            let Ok(received) = timeout(KEEPALIVE, listener.try_recv()).await else {
                timeout(self.timeout, listener.execute("SELECT 1"))
                    .await
                    .context("it has stopped answering")??;
                continue;
            };
            let Some(news) = received? else { return Ok(()) };
            let id = news.payload();
            changes.announce(if id.is_empty() { Change::Anything } else { Change::Request(id.into()) });
        }
    }

    async fn pool(&self, connections: u32) -> sqlx::Result<PgPool> {
        let pool = PgPoolOptions::new().max_connections(connections).acquire_timeout(self.timeout);
        pool.connect_with((*self.options).clone()).await
    }
}
