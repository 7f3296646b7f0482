//! The structural rules for which a provider refuses a request with status 400, before any model reads it.

mod anthropic;
mod chat;
mod findings;
mod responses;

use self::findings::{CALL_WITHOUT_RESULT, Findings, RESULT_WITHOUT_CALL};
use crate::Dialect;
use crate::raw::Object;

/// The first rule that `arrived` breaks and `sent` does not. Each is a body with its dialect.
///
/// A rule that the client breaks too is not held against the proxy: the client's own provider may not have it.
pub fn broken_rule(sent: (Dialect, &[u8]), arrived: (Dialect, &[u8])) -> Option<&'static str> {
    if sent == arrived {
        return None;
    }
    let (sent, arrived) = (check(sent)?, check(arrived)?);
    let needed = &sent.signed[sent.signed.len() - sent.signed_in_open_turn..];
    if let Some(rule) = arrived.broken.iter().find(|rule| !sent.broken.contains(rule)) {
        Some(rule)
    } else if arrived.results_of_stored_calls.iter().any(|id| !sent.results_of_stored_calls.contains(id)) {
        Some(RESULT_WITHOUT_CALL)
    } else if sent.results_of_stored_calls.iter().any(|id| !arrived.results_of_stored_calls.contains(id)) {
        Some(CALL_WITHOUT_RESULT)
    } else if arrived.signed.iter().any(|reasoning| !sent.signed.contains(reasoning)) {
        Some("signed thinking or encrypted reasoning was altered")
    } else if needed.iter().any(|reasoning| !arrived.signed.contains(reasoning)) {
        Some("the signed thinking before the latest tool call is missing")
    } else {
        None
    }
}

fn check((dialect, body): (Dialect, &[u8])) -> Option<Findings> {
    let (root, mut findings) = (Object::root(body).ok()?, Findings::default());
    findings.require(!root.text("model").is_empty(), "`model` is missing");
    match dialect {
        Dialect::Chat => chat::check(&root, &mut findings),
        Dialect::Responses => responses::check(&root, &mut findings),
        Dialect::Anthropic => anthropic::check(&root, &mut findings),
    }
    findings.require_all_answered();
    Some(findings)
}
