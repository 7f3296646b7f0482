//! Cuts a request back to an earlier turn of its conversation.

use pressgauge_protocol::{Block, Dialect, Edits, Part, Reply};

use crate::ScriptedStep;

/// The earlier turn in which the newest tool result was the last message. Proxies treat the newest message differently
/// from history, so they must meet a result as they would in use.
pub(crate) fn turn_of_newest_result(dialect: Dialect, body: &str) -> Option<ScriptedStep> {
    turn_before(dialect, body, |blocks| blocks.iter().rposition(|block| matches!(block.part, Part::Result { .. })))
}

/// The turn that got the newest reply in this request.
pub(crate) fn previous_turn(dialect: Dialect, body: &str) -> Option<ScriptedStep> {
    turn_before(dialect, body, |blocks| {
        let newest_reply = blocks.iter().rposition(|block| block.part.is_from_model())?;
        blocks[..newest_reply].iter().rposition(|block| !block.part.is_from_model() && block.part != Part::Attachment)
    })
}

/// Cuts the request at the first reply after the block that `find` picks.
fn turn_before(dialect: Dialect, body: &str, find: impl Fn(&[Block]) -> Option<usize>) -> Option<ScriptedStep> {
    let request = dialect.read_request(body.as_bytes()).ok()?;
    let from_picked = &request.blocks[find(&request.blocks)?..];
    let later = &from_picked[from_picked.iter().position(|block| block.part.is_from_model())?..];
    let mut edits = Edits::default();
    later.iter().for_each(|block| edits.remove(block));
    Some(ScriptedStep {
        request: String::from_utf8(edits.apply(body.as_bytes())?).ok()?,
        reply: Reply::at_start_of(later),
    })
}
