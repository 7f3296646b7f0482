//! Keeps a model's instruction on how to call tools in its prompt.
//!
//! Some templates, Granite's among them, give that instruction in a default system message, which any other system
//! message replaces. A proxy that adds one line would then seem to stop the model from calling tools. No provider's
//! model loses its instruction in that way.

use anyhow::Result;
use pressgauge_protocol::{Block, Part, Request, Settings};
use serde_json::{Value, json};

const SYSTEM_MARK: &str = "mark-system";
/// An instruction on tools has more tokens than this, and the markers of a turn have fewer.
const LEAST_TOKENS_OF_INSTRUCTION: u64 = 12;

/// Finds the instruction that a system message would replace, on a server that can show a prompt.
pub(crate) async fn find_replaceable(
    render: impl AsyncFn(&Request) -> Result<Option<String>>,
) -> Result<Option<String>> {
    let default_system_message = async |has_tool: bool| {
        let prompts = render(&greeting(has_tool, false)).await?.zip(render(&greeting(has_tool, true)).await?);
        anyhow::Ok(prompts.and_then(|(without_system, with_system)| {
            let (before, after) = with_system.split_once(SYSTEM_MARK)?;
            Some(without_system.strip_prefix(before)?.strip_suffix(after)?.trim().to_owned())
        }))
    };
    let (with_tool, without_tool) = (default_system_message(true).await?, default_system_message(false).await?);
    // A default that is the same without tools says nothing about them.
    Ok(with_tool.filter(|text| !text.is_empty() && Some(text) != without_tool.as_ref()))
}

/// Says whether a system message would replace such an instruction, on a server that can only count a prompt's tokens.
pub(crate) async fn is_replaceable(count: impl AsyncFn(&Request) -> Result<Option<u64>>) -> Result<bool> {
    let tokens_replaced = async |has_tool: bool| {
        let counts = count(&greeting(has_tool, false)).await?.zip(count(&greeting(has_tool, true)).await?);
        anyhow::Ok(counts.map_or(0, |(without_system, with_system)| without_system.saturating_sub(with_system)))
    };
    let with_tool = tokens_replaced(true).await?;
    Ok(with_tool >= LEAST_TOKENS_OF_INSTRUCTION
        && with_tool >= tokens_replaced(false).await? + LEAST_TOKENS_OF_INSTRUCTION)
}

/// Puts the instruction before the system message of a chat body that has both tools and such a message.
pub(crate) fn keep(instruction: &str, body: &mut Value) {
    let has_tools = body["tools"].as_array().is_some_and(|tools| !tools.is_empty());
    let Some(messages) = body["messages"].as_array_mut().filter(|_| has_tools) else { return };
    match messages.iter().position(|message| message["role"] == "system") {
        None => {}
        Some(0) => {
            let own = messages[0]["content"].as_str().unwrap_or_default();
            messages[0]["content"] = format!("{instruction}\n\n{own}").into();
        }
        Some(_) => messages.insert(0, json!({"role": "system", "content": instruction})),
    }
}

fn greeting(has_tool: bool, has_system_message: bool) -> Request {
    let tool = has_tool.then(|| Block::definition("look", "Looks.", &json!({"type": "object", "properties": {}})));
    let system = has_system_message.then(|| Block::new(Part::System, SYSTEM_MARK));
    let blocks = tool.into_iter().chain(system).chain([Block::new(Part::User, "Hello.")]).collect();
    Request { blocks, settings: Settings { max_tokens: Some(1), ..Settings::default() } }
}
