//! Compares what a client sent with what reached the upstream, layer by layer.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::dialect::holds_content;
use crate::json::same_json;
use crate::raw::{Node, Object};
use crate::{Block, Part, Request};

/// The deepest way in which two requests differ.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Layer {
    BytesEqual,
    JsonEqual,
    /// The model reads the same; parameters or the shape of the messages differ.
    ParametersChanged,
    /// The model reads all that was sent, and more.
    ContentAdded,
    /// Something that the model reads was removed or rewritten.
    ContentChanged,
}

/// The result of comparing two requests.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Comparison {
    pub layer: Layer,
    pub parameters: Vec<ParameterChange>,
}

/// A difference in one top-level field of a request.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum ParameterChange {
    Renamed {
        from: String,
        to: String,
    },
    Added(String),
    Removed(String),
    Changed(String),
    /// The field holds the same content in another JSON shape.
    Reshaped(String),
}

/// Compares two bodies, each given with the request that was read from it.
pub fn compare(sent: (&[u8], &Request), arrived: (&[u8], &Request)) -> Comparison {
    if sent.0 == arrived.0 {
        return Comparison { layer: Layer::BytesEqual, parameters: Vec::new() };
    }
    let content = compare_content(sent.1, arrived.1);
    let mut parameters = match (Object::root(sent.0), Object::root(arrived.0)) {
        (Ok(sent), Ok(arrived)) => compare_fields(&sent, &arrived, content.is_some()),
        _ => Vec::new(),
    };
    parameters.sort();
    let layer_of_fields = if parameters.is_empty() { Layer::JsonEqual } else { Layer::ParametersChanged };
    Comparison { layer: content.unwrap_or(layer_of_fields), parameters }
}

/// Returns the layer at which the prompts differ, or `None` if the model reads the same in both.
fn compare_content(sent: &Request, arrived: &Request) -> Option<Layer> {
    let (sent_blocks, arrived_blocks) = (sent.joined(), arrived.joined());
    let (old_tools, old) = tools_and_conversation(&sent_blocks);
    let (new_tools, new) = tools_and_conversation(&arrived_blocks);
    if !old_tools.iter().all(|old| new_tools.iter().any(|new| reads_the_same(old, new))) {
        return Some(Layer::ContentChanged);
    }
    if old.len() == new.len() && old.iter().zip(&new).all(|(old, new)| reads_the_same(old, new)) {
        return (new_tools.len() > old_tools.len()).then_some(Layer::ContentAdded);
    }
    // An added text part need not bring a separator of its own, so try the parts one by one too.
    let only_added = survives_in_order(&old, &new)
        || survives_in_order(&tools_and_conversation(&sent.blocks).1, &tools_and_conversation(&arrived.blocks).1);
    Some(if only_added { Layer::ContentAdded } else { Layer::ContentChanged })
}

/// Separates the tool definitions from the other blocks. Empty texts are left out, since the model reads nothing there.
fn tools_and_conversation(blocks: &[Block]) -> (Vec<&Block>, Vec<&Block>) {
    let read = blocks.iter().filter(|block| !(block.text.is_empty() && block.part.is_message_text()));
    read.partition(|block| matches!(block.part, Part::Definition { .. }))
}

/// Whether every old block is among the new ones, whole and in the same order.
fn survives_in_order(old: &[&Block], new: &[&Block]) -> bool {
    let mut remaining = new.iter();
    old.iter().all(|old| remaining.any(|new| reads_the_same(old, new) || is_extended(old, new)))
}

fn same_kind(old: &Block, new: &Block) -> bool {
    old.part.role() == new.part.role() && old.part.tool() == new.part.tool()
}

fn reads_the_same(old: &Block, new: &Block) -> bool {
    let is_json_in_the_body = matches!(old.part, Part::Definition { .. } | Part::Attachment);
    same_kind(old, new) && (old.text == new.text || (is_json_in_the_body && same_json(&old.text, &new.text)))
}

/// Whether `new` holds all of `old` with text around it. Neither `10` nor `-1` nor `1.5` extends `1`.
fn is_extended(old: &Block, new: &Block) -> bool {
    let continues_word = |edge: Option<char>, neighbour: Option<char>| match edge.zip(neighbour) {
        Some((edge, neighbour)) if edge.is_ascii_digit() => !neighbour.is_whitespace() && !"<>[]()".contains(neighbour),
        Some((edge, neighbour)) => edge.is_alphanumeric() && neighbour.is_alphanumeric(),
        None => false,
    };
    same_kind(old, new)
        && new.text.match_indices(&old.text).any(|(start, _)| {
            !continues_word(old.text.chars().next(), new.text[..start].chars().next_back())
                && !continues_word(old.text.chars().next_back(), new.text[start + old.text.len()..].chars().next())
        })
}

/// Lists the changes to top-level fields. If the content differs, the fields that hold it are left out.
fn compare_fields(sent: &Object<'_>, arrived: &Object<'_>, content_differs: bool) -> Vec<ParameterChange> {
    let is_parameter = |name: &str| !(content_differs && holds_content(name));
    let same = |old: Node<'_>, new: Node<'_>| same_json(old.json(), new.json());
    let mut added: Vec<_> =
        arrived.fields().filter(|(name, _)| is_parameter(name) && sent.field(name).is_none()).collect();
    let mut changes = Vec::new();
    for (name, old) in sent.fields().filter(|(name, _)| is_parameter(name)) {
        let from = name.to_owned();
        changes.push(match arrived.field(name) {
            Some(new) if same(old, new) => continue,
            Some(_) if holds_content(name) => ParameterChange::Reshaped(from),
            Some(_) => ParameterChange::Changed(from),
            None => match added.iter().position(|(_, new)| same(old, *new)) {
                Some(index) => ParameterChange::Renamed { from, to: added.remove(index).0.to_owned() },
                None => ParameterChange::Removed(from),
            },
        });
    }
    changes.extend(added.into_iter().map(|(name, _)| ParameterChange::Added(name.to_owned())));
    changes
}

impl fmt::Display for Layer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Layer::BytesEqual => "raw bytes equal",
            Layer::JsonEqual => "JSON equal",
            Layer::ParametersChanged => "only parameters changed",
            Layer::ContentAdded => "content added",
            Layer::ContentChanged => "content changed",
        })
    }
}

impl fmt::Display for ParameterChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            ParameterChange::Renamed { from, to } => write!(f, "{from} renamed to {to}"),
            ParameterChange::Added(name) => write!(f, "{name} added"),
            ParameterChange::Removed(name) => write!(f, "{name} removed"),
            ParameterChange::Changed(name) => write!(f, "{name} changed"),
            ParameterChange::Reshaped(name) => write!(f, "{name} reshaped"),
        }
    }
}
