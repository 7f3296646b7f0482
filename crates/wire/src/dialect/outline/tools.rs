//! Where a request keeps its tools: in `tools`, in `additional_tools` input items, and in namespaces in either.

use crate::raw::{Node, Object};

/// The namespace of the functions that a model calls by their bare names.
const DEFAULT_NAMESPACE: &str = "functions";

/// The tools whose definitions are the client's own and stand in the prompt.
pub(super) fn editable<'a>(request: &Object<'a>) -> Vec<Object<'a>> {
    // OpenAI reserves namespaces such as `collaboration`, and refuses a request that changes a function in one.
    let is_clients = |namespace: &str| namespace == DEFAULT_NAMESPACE || namespace.starts_with("mcp__");
    let mut tools = within(request, is_clients);
    tools.retain(|tool| tool.parse("defer_loading") != Some(true));
    tools
}

pub(in crate::dialect) fn all<'a>(request: &Object<'a>) -> Vec<Object<'a>> {
    within(request, |_| true)
}

/// The object whose `tools` a new function joins, unless that is the request itself.
pub(super) fn holder_in_input<'a>(request: &Object<'a>) -> Option<Object<'a>> {
    if !listed_in(request).is_empty() {
        return None;
    }
    // The first item is there on every turn, so the tool never moves.
    let item = additional_tools(request).next()?;
    let is_default = |tool: &Object<'_>| is_namespace(tool) && tool.string("name") == DEFAULT_NAMESPACE;
    Some(listed_in(&item).into_iter().find(is_default).unwrap_or(item))
}

/// The object with a tool's name and schema, which chat nests under `function`.
pub(super) fn function_of(tool: Object<'_>) -> Object<'_> {
    tool.get("function").and_then(Node::object).unwrap_or(tool)
}

pub(in crate::dialect) fn name_of(tool: &Object<'_>) -> String {
    tool.get("function").and_then(Node::object).as_ref().unwrap_or(tool).string("name")
}

fn within<'a>(request: &Object<'a>, enters_namespace: impl Fn(&str) -> bool) -> Vec<Object<'a>> {
    let outer = listed_in(request).into_iter().chain(additional_tools(request).flat_map(|item| listed_in(&item)));
    let opened = |tool: Object<'a>| match is_namespace(&tool) {
        true if enters_namespace(&tool.string("name")) => listed_in(&tool),
        true => Vec::new(),
        false => vec![tool],
    };
    outer.flat_map(opened).collect()
}

fn additional_tools<'a>(request: &Object<'a>) -> impl Iterator<Item = Object<'a>> + use<'a> {
    request.objects("input").unwrap_or_default().into_iter().filter(|item| item.string("type") == "additional_tools")
}

fn listed_in<'a>(holder: &Object<'a>) -> Vec<Object<'a>> {
    holder.objects("tools").unwrap_or_default()
}

fn is_namespace(tool: &Object<'_>) -> bool {
    tool.string("type") == "namespace"
}
