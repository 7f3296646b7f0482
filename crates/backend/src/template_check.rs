//! Checks that a model's template drops no part of a conversation.

use anyhow::{Context, Result, ensure};
use pressgauge_protocol::{Block, Part, Request, Settings, ToolCall};
use serde_json::json;

use crate::{Model, ToolTemplate};

/// One word for each part of a conversation, by which that part can be found in a prompt.
pub(crate) const MARKS: [&str; 7] =
    ["mark-definition", "mark-system", "mark-user", "mark-argument", "mark-result", "mark-reply", "mark-question"];

/// Falls back on our template for tools where the model's own is not seen to work.
///
/// `keeps_every_part` tries the model on the [`marked_conversation`], and gives `None` if the server cannot show what
/// became of it. This returns whether the server could.
pub(crate) async fn choose_tool_template(
    model: &mut Model,
    keeps_every_part: impl AsyncFn(&Model) -> Result<Option<bool>>,
) -> Result<bool> {
    if model.identity.tool_template == ToolTemplate::Native {
        // A server that does not take tools refuses them twice, and a passing fault does not.
        let seen = match keeps_every_part(model).await {
            Ok(seen) => seen,
            Err(_) => keeps_every_part(model).await.unwrap_or_default(),
        };
        if seen == Some(true) {
            return Ok(true);
        }
        model.identity.tool_template = ToolTemplate::Ours;
    }
    let name = &model.identity.name;
    let seen = keeps_every_part(model).await.with_context(|| format!("cannot run the model {name}"))?;
    ensure!(
        seen != Some(false),
        "the template of {name} drops part of a conversation, so nothing could be measured; choose an instruction-tuned model"
    );
    Ok(seen.is_some())
}

/// A conversation with a mark in each part. Every mark is followed by `padding_words` words of one token each.
pub(crate) fn marked_conversation(padding_words: usize) -> Request {
    let marks = MARKS.map(|mark| format!("{mark}{}", " the".repeat(padding_words)));
    let [definition, system, user, argument, result, reply, question] = marks;
    let call =
        ToolCall { id: "call_0".to_owned(), name: "look".to_owned(), arguments: json!({"at": argument}).to_string() };
    let blocks = vec![
        Block::definition("look", &definition, &json!({"type": "object", "properties": {"at": {"type": "string"}}})),
        Block::new(Part::System, system),
        Block::new(Part::User, user),
        Block::call(&call),
        Block::result(&call, result),
        Block::new(Part::Assistant, reply),
        Block::new(Part::User, question),
    ];
    Request { blocks, settings: Settings { max_tokens: Some(1), ..Settings::default() } }
}
