//! The flags for sign-in by OpenID Connect.

use std::path::PathBuf;

use anyhow::Result;
use askgate_common::names::Name;
use askgate_server::{Admission, Oidc};
use clap::Args;
use jiff::SignedDuration;

#[derive(Args)]
#[command(next_help_heading = "Single sign-on")]
pub(super) struct Flags {
    /// The OpenID provider. Register the public URL with a final / as its redirect URI
    #[arg(long, value_name = "URL", env = "ASKGATE_OIDC_ISSUER", requires_all = ["oidc_client_id", "oidc_allow"])]
    oidc_issuer: Option<String>,
    /// The server's client id at the provider
    #[arg(long, value_name = "ID", env = "ASKGATE_OIDC_CLIENT_ID", requires = "oidc_issuer")]
    oidc_client_id: Option<String>,
    /// A file that holds its client secret
    #[arg(long, value_name = "FILE", env = "ASKGATE_OIDC_SECRET_FILE", requires = "oidc_issuer")]
    oidc_secret_file: Option<PathBuf>,
    /// Who may join: a name, group:NAME or @domain
    #[arg(
        long,
        value_name = "WHO",
        env = "ASKGATE_OIDC_ALLOW",
        value_delimiter = ',',
        requires = "oidc_issuer"
    )]
    oidc_allow: Vec<Admission>,
    /// The provider's group whose members are admins here
    #[arg(long, value_name = "GROUP", env = "ASKGATE_OIDC_ADMIN_GROUP", requires = "oidc_issuer")]
    oidc_admin_group: Option<Name>,
    /// The claim that holds a person's name
    #[arg(long, value_name = "CLAIM", env = "ASKGATE_OIDC_NAME_CLAIM", default_value = "email")]
    oidc_name_claim: String,
    /// The claim that holds their groups
    #[arg(long, value_name = "CLAIM", env = "ASKGATE_OIDC_GROUPS_CLAIM", default_value = "groups")]
    oidc_groups_claim: String,
    /// How long a sign-in lasts before the provider is asked again
    #[arg(long, value_name = "DURATION", env = "ASKGATE_OIDC_LIFETIME", default_value = "24h", value_parser = askgate_policy::duration)]
    oidc_lifetime: SignedDuration,
}

impl Flags {
    pub fn read(self) -> Result<Option<Oidc>> {
        let Some((issuer, client_id)) = self.oidc_issuer.zip(self.oidc_client_id) else { return Ok(None) };
        Ok(Some(Oidc {
            issuer,
            client_id,
            client_secret: self.oidc_secret_file.as_deref().map(super::read_secret).transpose()?,
            allow: self.oidc_allow,
            name_claim: self.oidc_name_claim,
            groups_claim: self.oidc_groups_claim,
            admin_group: self.oidc_admin_group,
            lifetime: self.oidc_lifetime,
        }))
    }
}
