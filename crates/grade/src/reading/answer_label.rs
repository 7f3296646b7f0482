//! Reads past the label that a model copies from its examples.

/// Gives what follows the "A:" with which a reply opens. After examples of the form "Q: … A: …", a model opens so whatever it answers.
pub(crate) fn after_answer_label(reply: &str) -> Option<&str> {
    reply.trim_start().strip_prefix("A:").map(str::trim_start)
}

/// Gives a reply without the space around it, and without an "A:" at its start.
pub fn without_answer_label(reply: &str) -> &str {
    after_answer_label(reply).unwrap_or(reply).trim()
}
