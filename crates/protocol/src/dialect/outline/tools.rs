//! Where a request keeps its tools: in `tools`, in `additional_tools` input items, and in namespaces in either.

use std::borrow::Cow;

use crate::raw::{Node, Object};

/// The namespace of the functions that a model calls by their bare names.
const DEFAULT_NAMESPACE: &str = "functions";

/// The tools whose definitions are the client's own and stand in the prompt.
pub(super) fn editable_functions<'a>(request: &Object<'a>) -> Vec<Object<'a>> {
    // OpenAI reserves namespaces such as `collaboration`, and refuses a request that changes a function in one.
    let is_clients = |namespace: &str| namespace == DEFAULT_NAMESPACE || namespace.starts_with("mcp__");
    let loaded =
        collect_tools(request, is_clients).into_iter().filter(|tool| tool.parse("defer_loading") != Some(true));
    // Chat nests the name and the schema under `function`.
    loaded.map(|tool| tool.object("function").unwrap_or(tool)).collect()
}

/// Every tool that the request offers, in any namespace.
pub(in crate::dialect) fn all<'a>(request: &Object<'a>) -> Vec<Object<'a>> {
    collect_tools(request, |_| true)
}

/// The object whose `tools` a new function joins, unless that is the request itself.
pub(super) fn tool_list_in_input<'a>(request: &Object<'a>) -> Option<Object<'a>> {
    if !request.objects("tools").is_empty() {
        return None;
    }
    // The first item is there on every turn, so the tool never moves.
    let item = additional_tools(request).next()?;
    let is_default = |tool: &Object<'_>| tool.kind() == "namespace" && tool.text("name") == DEFAULT_NAMESPACE;
    Some(item.objects("tools").into_iter().find(is_default).unwrap_or(item))
}

pub(super) fn schema_of<'a>(function: &Object<'a>) -> Option<Node<'a>> {
    function.get("parameters").or(function.get("input_schema"))
}

pub(in crate::dialect) fn name_of<'a>(tool: &Object<'a>) -> Cow<'a, str> {
    tool.object("function").as_ref().unwrap_or(tool).text("name")
}

fn collect_tools<'a>(request: &Object<'a>, enters_namespace: impl Fn(&str) -> bool) -> Vec<Object<'a>> {
    let in_input = additional_tools(request).flat_map(|item| item.objects("tools"));
    let unpack = |tool: Object<'a>| match tool.kind() == "namespace" {
        true if enters_namespace(&tool.text("name")) => tool.objects("tools"),
        true => Vec::new(),
        false => vec![tool],
    };
    request.objects("tools").into_iter().chain(in_input).flat_map(unpack).collect()
}

fn additional_tools<'a>(request: &Object<'a>) -> impl Iterator<Item = Object<'a>> + use<'a> {
    request.objects("input").into_iter().filter(|item| item.kind() == "additional_tools")
}
