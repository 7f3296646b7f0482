//! Checks that a model's template drops no part of a conversation.

use anyhow::{Context, Result, bail};
use pressgauge_wire::{Block, Part, Request, Settings, ToolCall};
use serde_json::json;

use crate::{Model, ToolTemplate, compatible};

const MARKS: [&str; 7] =
    ["mark-definition", "mark-system", "mark-user", "mark-argument", "mark-result", "mark-reply", "mark-question"];
/// Each is one token for any model.
const PADDING_WORDS: usize = 20;

impl Model {
    /// Falls back on our template for tools where the model's own is not seen to work.
    pub(crate) async fn settle_template(&mut self) -> Result<()> {
        if self.identity.tool_template == ToolTemplate::Native {
            // A server that does not take tools refuses them twice, and a passing fault does not.
            let seen = match self.keeps_every_part().await {
                Ok(seen) => seen,
                Err(_) => self.keeps_every_part().await.unwrap_or_default(),
            };
            if seen == Some(true) {
                self.counts_tokens = true;
                return Ok(());
            }
            self.identity.tool_template = ToolTemplate::Ours;
        }
        let seen =
            self.keeps_every_part().await.with_context(|| format!("cannot run the model {}", self.identity.name))?;
        self.counts_tokens = seen.is_some();
        if seen == Some(false) {
            let name = &self.identity.name;
            bail!(
                "the template of {name} drops part of a conversation, so nothing could be measured; choose an instruction-tuned model"
            );
        }
        Ok(())
    }

    /// `None` if the server cannot show it. Only Ollama shows a prompt, but others count its tokens.
    async fn keeps_every_part(&self) -> Result<Option<bool>> {
        if self.server.is_ollama() {
            let rendered = self.render(&conversation(0)).await?;
            return Ok(rendered.map(|prompt| MARKS.iter().all(|mark| prompt.contains(mark))));
        }
        let count =
            async |words: usize| compatible::prompt_tokens(&self.server, &self.body(&conversation(words))).await;
        let (short, long) = (count(0).await?, count(PADDING_WORDS).await?);
        let without_one_part = (PADDING_WORDS * (MARKS.len() - 1) + PADDING_WORDS / 2) as u64;
        // A server that gives one count for both does not count.
        Ok(short.zip(long).filter(|(short, long)| short != long).map(|(short, long)| long > short + without_one_part))
    }
}

fn conversation(padding_words: usize) -> Request {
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
