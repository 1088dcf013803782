//! Reads a person's address and groups from the claims, which each provider words in its own way.

use askgate_common::names::Name;
use serde_json::Value;

use super::{Claims, EMAIL};
use crate::store::without_slash;

/// The Entra ID tenant of all personal Microsoft accounts.
const MICROSOFT_CONSUMERS: &str = "9188040d-6c67-4c5b-b112-36a304b66dad";

/// How far the provider vouches for a person's address.
pub(super) enum Email<'c> {
    Verified(&'c str),
    /// Google verified it once, for an account that the domain does not manage. It outlives its holder's employment.
    OfPersonalAccount(&'c str),
    Unverified,
}

impl<'c> Email<'c> {
    pub fn of(claims: &'c Claims, is_google: bool) -> Option<Self> {
        let text = |name: &str| claims.get(name).and_then(Value::as_str);
        let is_true = |value: &Value| *value == true || *value == 1 || value == "true" || value == "1";
        // Entra ID has only the second, and only if the application asks for it.
        let is_verified = claims.get("email_verified").or(claims.get("xms_edov")).is_some_and(is_true);
        match text(EMAIL) {
            Some(address) if is_verified => {
                let domain = address.rsplit('@').next().unwrap_or_default();
                let is_managed = text("hd").unwrap_or("gmail.com").eq_ignore_ascii_case(domain);
                Some(if is_google && !is_managed {
                    Self::OfPersonalAccount(address)
                } else {
                    Self::Verified(address)
                })
            }
            address => entra_sign_in_name(claims).map(Self::Verified).or(address.map(|_| Self::Unverified)),
        }
    }
}

/// Entra ID does not check `email`. But a member's sign-in name is set by an admin, in a domain that the tenant has
/// proved to own. A guest, whom `idp` marks, brings a name from elsewhere.
fn entra_sign_in_name(claims: &Claims) -> Option<&str> {
    let text = |name: &str| claims.get(name).and_then(Value::as_str);
    let tenant = text("tid").filter(|tenant| *tenant != MICROSOFT_CONSUMERS)?;
    let is_member =
        !claims.contains_key("email_verified") && text("idp").is_none_or(|home| home.contains(tenant));
    text("upn").or(text("preferred_username")).filter(|name| is_member && name.contains('@'))
}

/// The groups in a list, a single name, or the keys of an object, as Zitadel writes its roles.
pub(super) fn groups_in(claim: &Value) -> Vec<Name> {
    let names: Vec<&str> = match claim {
        Value::Array(names) => names.iter().filter_map(Value::as_str).collect(),
        Value::Object(roles) => roles.keys().map(String::as_str).collect(),
        other => other.as_str().into_iter().collect(),
    };
    names.into_iter().filter_map(|name| name.parse().ok()).map(|name| without_slash(&name)).collect()
}

/// Adds what the ID token lacks from the user info. A verification counts only for the address that it came with.
pub(super) fn complete(claims: &mut Claims, mut user_info: Claims) {
    if !claims.contains_key(EMAIL) {
        claims.remove("email_verified");
    } else if claims.get(EMAIL) != user_info.get(EMAIL) {
        user_info.remove("email_verified");
    }
    for (name, value) in user_info {
        claims.entry(name).or_insert(value);
    }
}
