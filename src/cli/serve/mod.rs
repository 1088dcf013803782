//! `serve`, and its commands for links, tokens and the export.

mod first_start;
mod sso;

use std::io::{self, IsTerminal};
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use askgate_common::address::{Address, SERVER_PORT};
use askgate_common::names::{Name, Principal};
use askgate_common::{files, text};
use askgate_gate::{Files, Time};
use askgate_server::{Database, Secret, Server, Settings, Store};
use clap::{ArgGroup, Args, Subcommand};
use jiff::{SignedDuration, Timestamp};

use self::first_start::{greet, settle_in, user};
use super::connect::check_is_person;
use super::{Exit, output};
use crate::relay::use_ring;

const USUAL_ADDRESS: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), SERVER_PORT);

#[derive(Args)]
pub(super) struct Serve {
    #[command(subcommand)]
    command: Option<Command>,
    /// The address and port to listen on
    #[arg(long, value_name = "ADDR", env = "ASKGATE_LISTEN", default_value_t = USUAL_ADDRESS)]
    listen: SocketAddr,
    /// Where people and machines find the server [default: where it listens]
    #[arg(long, value_name = "URL", env = "ASKGATE_PUBLIC_URL", global = true)]
    public_url: Option<Address>,
    /// The server's own database: postgres://… or a SQLite file [default: beside the queue]
    #[arg(long, value_name = "URL", env = "ASKGATE_DATABASE", hide_env_values = true, global = true)]
    database: Option<String>,
    /// A file that holds PostgreSQL's password
    #[arg(long, value_name = "FILE", env = "ASKGATE_DATABASE_PASSWORD_FILE", global = true)]
    database_password_file: Option<PathBuf>,
    /// Serve TLS with this certificate chain, in PEM
    #[arg(long, value_name = "FILE", env = "ASKGATE_TLS_CERT", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The certificate's key, in PEM
    #[arg(long, value_name = "FILE", env = "ASKGATE_TLS_KEY", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// How long after a request has ended its input is dropped
    #[arg(long, value_name = "DURATION", env = "ASKGATE_KEEP_INPUTS", default_value = "7d", value_parser = askgate_policy::duration)]
    keep_inputs: SignedDuration,
    /// Accept this push service too, beside the browsers' own
    #[arg(long, value_name = "URL", env = "ASKGATE_PUSH_SERVICE", value_delimiter = ',')]
    push_service: Vec<Address>,
    /// Serve /metrics for Prometheus at this address and port, with no token
    #[arg(long, value_name = "ADDR", env = "ASKGATE_METRICS")]
    metrics: Option<SocketAddr>,
    /// How the log on stderr is written
    #[arg(
        long,
        value_name = "FORMAT",
        env = "ASKGATE_LOG_FORMAT",
        default_value = "text",
        ignore_case = true
    )]
    log_format: LogFormat,
    #[command(flatten)]
    sso: sso::Flags,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

#[derive(Subcommand)]
enum Command {
    /// Print a link that signs a person in once, and add them if they are new
    #[command(after_help = "Example:\n  askgate serve invite dana --group ops")]
    Invite {
        name: Name,
        /// Put them in this group; those in `admin` manage the server
        #[arg(long, value_name = "GROUP")]
        group: Vec<Name>,
    },
    /// Print a new token for a machine, or for a person's scripts
    #[command(after_help = "Example:\n  askgate serve token ci --owner dana", group = ArgGroup::new("whose").required(true).multiple(true))]
    Token {
        /// What the inbox will call it
        name: String,
        /// Make a machine's token. Its requests go to this person, or to group:NAME
        #[arg(long, value_name = "PERSON", group = "whose")]
        owner: Option<Principal>,
        /// Make this person's own token, which can answer requests [default: NAME]. With --owner: whose agents run
        /// on the machine [default: the owner, or you if that is a group]
        #[arg(long, value_name = "PERSON", group = "whose")]
        person: Option<Option<Name>>,
    },
    /// Print the decisions that were made on the server, one JSON record per line
    #[command(after_help = "Example:\n  askgate serve export --since 30d")]
    Export {
        /// Only those from this time on: how long ago (2h, 7d) or a date
        #[arg(long, value_name = "TIME")]
        since: Option<Time>,
    },
}

impl Serve {
    pub fn run(self, files: &Files) -> Result<Exit> {
        use_ring();
        tokio::runtime::Runtime::new()?.block_on(async {
            let mut database = match &self.database {
                Some(url) => url.parse().map_err(|why| anyhow!("--database: {why}"))?,
                None => Database::Sqlite(files::beside(&files.db, "-server")),
            };
            if let Some(file) = &self.database_password_file {
                database = database.with_password(read_secret(file)?.expose())?;
            }
            self.protect(&database, files);
            match &self.command {
                Some(command) => {
                    check_is_person(files)?;
                    self.manage(command, &Store::open(database).await?).await
                }
                None => self.serve(Store::open(database).await?, files).await,
            }
        })?;
        Ok(Exit::Success)
    }

    /// Closes the server's own files to this machine's agents, who could approve with what is in them.
    fn protect(&self, database: &Database, files: &Files) {
        let sqlite = if let (Database::Sqlite(file), Some(_)) = (database, &self.database) {
            Some(file)
        } else {
            None
        };
        let named = [sqlite, self.database_password_file.as_ref(), self.tls_key.as_ref()];
        // A pipe, as in `<(pass show db)`, has a name that means nothing afterwards.
        let lasting: Vec<&Path> = named
            .into_iter()
            .flatten()
            .map(PathBuf::as_path)
            .filter(|file| file.is_file() || !file.exists())
            .collect();
        // In a container there may be no home to write to, and then no agent either.
        if let Err(why) = files.keep_private(&lasting) {
            text::warn(format!("agents on this machine are not kept from the server's files: {why:#}"));
        }
    }

    async fn serve(self, store: Store, files: &Files) -> Result<()> {
        let log = tracing_subscriber::fmt().with_writer(io::stderr).with_target(false);
        match self.log_format {
            LogFormat::Text => log.init(),
            LogFormat::Json => log.json().flatten_event(true).init(),
        }
        let settings = Settings {
            listen: self.listen,
            public_url: self.public_url,
            tls: self.tls_cert.zip(self.tls_key),
            keep_inputs: self.keep_inputs,
            push_services: self.push_service,
            oidc: self.sso.read()?,
            metrics: self.metrics,
        };
        // Other commands may have written to the database, but only a start records its address.
        let is_first = store.public_url().await?.is_none();
        let server = Server::bind(settings, store.clone()).await?;
        let welcome =
            if self.database.is_none() { settle_in(&server, &store, files, is_first).await? } else { None };
        output::line(format!("Serving at {}", server.public_url()))?;
        if let Some(owner) = welcome {
            greet(&owner, server.public_url(), &store, files).await?;
        }
        server.run().await
    }

    async fn manage(&self, command: &Command, store: &Store) -> Result<()> {
        match command {
            Command::Invite { name, group } => {
                let usual = format!("http://{USUAL_ADDRESS}").parse().ok();
                let url = self.public_url.clone().or(store.public_url().await?).or(usual);
                store.add_person(name, group).await?;
                print_link(name, &url.context("give --public-url")?, store).await
            }
            Command::Token { name, owner, person } => {
                let person = match (person.clone().flatten(), owner) {
                    (Some(person), _) => person,
                    (None, Some(Principal::Person(owner))) => owner.clone(),
                    (None, Some(Principal::Group(_))) => {
                        let user = user()?;
                        text::warn(format!(
                            "the agents on this machine count as {user}'s; --person names another"
                        ));
                        user
                    }
                    (None, None) => name.parse().map_err(anyhow::Error::msg)?,
                };
                if store.add_person(&person, &[]).await? {
                    text::warn(format!(
                        "{person} is new here; `askgate serve invite {person}` prints their sign-in link"
                    ));
                }
                let token = match owner {
                    Some(owner) => store.add_machine(name, owner, &person).await?,
                    None => store.add_personal_token(name, &person).await?,
                };
                output::line(token.expose())
            }
            Command::Export { since } => {
                store.export(Timestamp::from_millisecond(since.map_or(0, Time::millis))?, output::json).await
            }
        }
    }
}

fn read_secret(file: &Path) -> Result<Secret> {
    let text = files::read_named(file)?;
    let secret = text::without_bom(&text).trim_end_matches(['\r', '\n']);
    ensure!(!secret.is_empty(), "{}: the file is empty; put the secret in it", file.display());
    Ok(secret.into())
}

/// Prints a new sign-in link, and in a terminal its QR code if a phone could open it.
async fn print_link(person: &Name, server: &Address, store: &Store) -> Result<()> {
    let link = store.add_link(person, server).await?;
    output::line(&link)?;
    if !io::stdout().is_terminal() {
        return Ok(());
    }
    if server.is_loopback() {
        return output::line("It works on this machine only. To answer from a phone, run `askgate phone`.");
    }
    output::qr_code(&link)
}
