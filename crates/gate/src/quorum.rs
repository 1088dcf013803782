//! The gate's part in rules that name approvers. Their calls are answered on a server, or not at all.

use std::path::Path;

use anyhow::Result;
use askgate_common::names::Approvers;
use askgate_policy::{Decision, Effect, Quorum};

use crate::Connection;

/// A denial, if no server that counts can be asked.
pub(crate) fn unreachable(quorum: &Quorum, db: &Path) -> Result<Option<Decision>> {
    if quorum.is_empty() {
        return Ok(None);
    }
    let (code, fault) = match Connection::read(db)? {
        None => ("no_server", "this machine is connected to no server".to_owned()),
        Some(connection) => match quorum.server_other_than(&connection.route.url) {
            Some(named) => ("wrong_server", format!("this machine is not connected to {named}")),
            None => return Ok(None),
        },
    };
    Ok(Some(denial(quorum, code, &format!("{fault}; the user can run `askgate connect`"))))
}

pub(crate) fn denial(quorum: &Quorum, reason_code: &str, fault: &str) -> Decision {
    Decision {
        rule_id: quorum.approvers.first().and_then(|needed| needed.rule.clone()),
        advice: Some(format!(
            "It needs the approval of {}, and {fault}.",
            Approvers::in_words(&quorum.approvers)
        )),
        ..Decision::because(Effect::Deny, reason_code)
    }
}
