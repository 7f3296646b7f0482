//! Tool calls that a model wrote as XML.
//!
//! Each family of models has its own form, and few of them write well-formed XML: values are not escaped, and a
//! name may be joined to its tag, as in `<function=name>`. So this reads tags loosely, which no XML parser does.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::LazyLock;

use pressgauge_protocol::{Part, Request};
use pressgauge_support::pattern;
use regex::Regex;
use serde_json::{Map, Value, json};

/// The name under which a call keeps what could not be read as its arguments.
pub(crate) const UNREAD: &str = "unread_text";
/// The elements that stand for a call, or for a list of calls.
const CALL_TAGS: [&str; 10] = [
    "call",
    "function",
    "function_call",
    "function_calls",
    "invoke",
    "tool",
    "tool_call",
    "tool_calls",
    "tool_use",
    "tools",
];
const NAME_TAGS: [&str; 5] = ["name", "tool_name", "function_name", "function", "tool"];
const ARGUMENT_LIST_TAGS: [&str; 5] = ["arguments", "parameters", "args", "params", "input"];
const ARGUMENT_TAGS: [&str; 4] = ["argument", "parameter", "arg", "param"];
/// No call is nested deeper, and no reply may overflow the stack.
const MAX_DEPTH: usize = 8;

struct Element<'a> {
    tag: &'a str,
    /// A name that is joined to the tag counts as the attribute `name`.
    attributes: Vec<(&'a str, &'a str)>,
    inside: &'a str,
    span: Range<usize>,
}

/// Splits a text into what is left of it and its calls to the tools that are on offer.
pub(crate) fn take(text: &str, request: &Request) -> (String, Vec<Value>) {
    let (mut rest, mut calls, mut copied) = (String::new(), Vec::new(), 0);
    let holds_nothing_else = is_only_xml(text);
    for element in elements(text) {
        // A tag that is only named after a tool may be any XML, unless the reply holds nothing else.
        let is_call_tag = CALL_TAGS.contains(&element.tag);
        let found = if is_call_tag || holds_nothing_else { calls_in(&element, request, 0) } else { Vec::new() };
        if !found.is_empty() {
            rest += &text[copied..element.span.start];
            copied = element.span.end;
            calls.extend(found);
        }
    }
    rest += &text[copied..];
    (if !calls.is_empty() && holds_nothing_else && is_only_fence(&rest) { String::new() } else { rest }, calls)
}

fn is_only_xml(text: &str) -> bool {
    text.find('<')
        .zip(text.rfind('>'))
        .is_some_and(|(start, end)| is_only_fence(&text[..start]) && is_only_fence(&text[end + 1..]))
}

fn is_only_fence(text: &str) -> bool {
    text.split("```").all(|part| ["", "xml"].contains(&part.trim()))
}

fn calls_in(element: &Element<'_>, request: &Request, depth: usize) -> Vec<Value> {
    let children = elements(element.inside);
    let is_name = |child: &&Element<'_>| NAME_TAGS.contains(&child.tag) && request.offers_tool(unquoted(child.inside));
    let name_child = children.iter().find(is_name);
    // A name alone, as in the `<name>` of a call that was cut off, is no call.
    let opening_text = element.inside.split('<').next().filter(|_| CALL_TAGS.contains(&element.tag));
    let attributes = element.attributes.iter().filter(|(name, _)| NAME_TAGS.contains(name)).map(|(_, value)| *value);
    let mut names =
        [element.tag].into_iter().chain(attributes).chain(name_child.map(|child| child.inside)).chain(opening_text);
    let Some(name) = names.find_map(|name| Some(unquoted(name)).filter(|name| request.offers_tool(name))) else {
        let inner = children.iter().filter(|_| depth < MAX_DEPTH);
        return inner.flat_map(|child| calls_in(child, request, depth + 1)).collect();
    };
    let schema = schema_of(name, request);
    let is_own_name = |child: &Element<'_>| name_child.is_some_and(|named| named.span == child.span);
    let is_list =
        |tag: &str| ARGUMENT_LIST_TAGS.contains(&without_prefix(tag)) && schema["properties"].get(tag).is_none();
    let mut arguments = Map::new();
    for &(attribute, value) in
        element.attributes.iter().filter(|(attribute, value)| !NAME_TAGS.contains(attribute) || *value != name)
    {
        match is_list(attribute) {
            true => arguments.extend(fields(value, &schema, 0)),
            false => {
                _ = arguments
                    .insert(attribute.to_owned(), value_of_schema_type(value, &schema["properties"][attribute], 0))
            }
        }
    }
    let (lists, loose): (Vec<&Element<'_>>, Vec<&Element<'_>>) =
        children.iter().filter(|child| !is_own_name(child)).partition(|child| is_list(child.tag));
    match serde_json::from_str::<Map<String, Value>>(element.inside) {
        Ok(json) => arguments.extend(json),
        Err(_) => {
            lists.iter().for_each(|list| arguments.extend(fields(list.inside, &schema, 0)));
            arguments.extend(named_values(if lists.is_empty() { &loose } else { &[] }, &schema, 0));
            let between = text_between(element.inside, &children);
            arguments.extend(loose_text(between.trim().strip_prefix(name).unwrap_or(&between)));
        }
    }
    vec![json!({"name": name, "arguments": arguments})]
}

fn text_between(text: &str, elements: &[Element<'_>]) -> String {
    let starts = [0].into_iter().chain(elements.iter().map(|element| element.span.end));
    let ends = elements.iter().map(|element| element.span.start).chain([text.len()]);
    starts.zip(ends).map(|(start, end)| &text[start..end]).collect()
}

/// Reads the arguments from text that stands in no element.
fn loose_text(text: &str) -> Map<String, Value> {
    let unread = || Map::from_iter((!text.trim().is_empty()).then(|| (UNREAD.to_owned(), text.trim().into())));
    serde_json::from_str(text).unwrap_or_else(|_| unread())
}

/// The fields of an object that is written as JSON or as elements.
fn fields(text: &str, schema: &Value, depth: usize) -> Map<String, Value> {
    let as_json = || serde_json::from_str(text).or_else(|_| serde_json::from_str(&unescaped(text)));
    as_json().unwrap_or_else(|_| {
        let children = elements(text);
        let named = named_values(&children.iter().collect::<Vec<_>>(), schema, depth);
        named.into_iter().chain(loose_text(&text_between(text, &children))).collect()
    })
}

fn named_values(elements: &[&Element<'_>], schema: &Value, depth: usize) -> Map<String, Value> {
    let (mut texts, mut pending_key) = (Vec::<(&str, Vec<&str>)>::new(), None);
    for element in elements {
        let attribute =
            |wanted: &str| element.attributes.iter().find(|(name, _)| *name == wanted).map(|(_, value)| *value);
        let child = |wanted: &str| {
            self::elements(element.inside).into_iter().find(|child| child.tag == wanted).map(|child| child.inside)
        };
        let value = attribute("value").unwrap_or(element.inside);
        let (name, value) = match element.tag {
            "arg_key" => {
                pending_key = Some(element.inside);
                continue;
            }
            "arg_value" => (pending_key.take().unwrap_or_default(), value),
            tag if ARGUMENT_TAGS.contains(&without_prefix(tag)) => match (attribute("name"), child("name")) {
                (Some(name), _) => (name, value),
                (None, Some(name)) => (name, child("value").unwrap_or_default()),
                (None, None) => (tag, value),
            },
            tag => (tag, value),
        };
        match texts.iter_mut().find(|(known, _)| *known == name.trim()) {
            Some((_, values)) => values.push(value),
            None => texts.push((name.trim(), vec![value])),
        }
    }
    let read = |(name, values): (&str, Vec<&str>)| {
        let schema = &schema["properties"][name];
        let value = match values[..] {
            [only] => value_of_schema_type(only, schema, depth),
            // XML writes a list by repeating its tag.
            _ => values.iter().map(|item| value_of_schema_type(item, &schema["items"], depth)).collect(),
        };
        (name.to_owned(), value)
    };
    texts.into_iter().map(read).collect()
}

/// Some models write `<tool_parameter>` where others write `<parameter>`.
fn without_prefix(tag: &str) -> &str {
    tag.strip_prefix("tool_").or_else(|| tag.strip_prefix("function_")).unwrap_or(tag)
}

/// XML has only text, so the tool's schema says what type a value has.
fn value_of_schema_type(text: &str, schema: &Value, depth: usize) -> Value {
    // A value may stand on lines of its own, and those two line breaks are no part of it.
    let text = text.strip_prefix('\n').map_or(text, |rest| rest.strip_suffix('\n').unwrap_or(rest));
    let literal = text.trim().strip_prefix("<![CDATA[").and_then(|rest| rest.strip_suffix("]]>"));
    let as_text = || Value::from(literal.map_or_else(|| unescaped(text), str::to_owned));
    let children = if depth < MAX_DEPTH && text.trim_start().starts_with('<') { elements(text) } else { Vec::new() };
    match schema["type"].as_str().unwrap_or_default() {
        "string" => as_text(),
        "array" | "tuple" if !children.is_empty() => {
            children.iter().map(|item| value_of_schema_type(item.inside, &schema["items"], depth + 1)).collect()
        }
        "object" | "dict" if !children.is_empty() => fields(text, schema, depth + 1).into(),
        "boolean" => text.trim().to_lowercase().parse().unwrap_or_else(|_| as_text()),
        _ => text.parse().unwrap_or_else(|_| as_text()),
    }
}

fn schema_of(tool: &str, request: &Request) -> Value {
    let definition =
        request.blocks.iter().find(|block| matches!(&block.part, Part::Definition { tool: name } if name == tool));
    let definition = definition.and_then(|block| block.text.parse::<Value>().ok());
    definition.map(|definition| definition["parameters"].clone()).unwrap_or_default()
}

/// The outermost elements of a text. A tag that is never closed is taken for text.
fn elements(text: &str) -> Vec<Element<'_>> {
    static OPENING: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r#"<([A-Za-z_][\w.:-]*)(?:="?([^\s<>"]+)"?)?((?:\s+[\w.:-]+\s*=\s*(?:"[^"]*"|'[^']*'))*)\s*(/?)>"#)
    });
    static ATTRIBUTE: LazyLock<Regex> = LazyLock::new(|| pattern(r#"([\w.:-]+)\s*=\s*(?:"([^"]*)"|'([^']*)')"#));
    // Remembering the tags that are never closed keeps a reply of one tag, opened over and over, from taking quadratic time.
    let (mut found, mut position, mut never_closed) = (Vec::new(), 0, HashSet::new());
    while let Some(start) = OPENING.captures_at(text, position) {
        let group = |index: usize| start.get(index).map_or("", |group| group.as_str());
        let (tag, closing) = (group(1), format!("</{}>", group(1)));
        position = start.get_match().end();
        let inside = match group(4) {
            "/" => Some(""),
            _ if never_closed.contains(tag) => None,
            _ => text[position..].split_once(&closing).map(|(inside, _)| inside),
        };
        let Some(inside) = inside else {
            never_closed.insert(tag);
            continue;
        };
        position += if group(4) == "/" { 0 } else { inside.len() + closing.len() };
        let written =
            ATTRIBUTE.captures_iter(group(3)).map(|found| found.extract::<2>().1).map(|[name, value]| (name, value));
        let attributes =
            Some(("name", group(2))).filter(|(_, name)| !name.is_empty()).into_iter().chain(written).collect();
        found.push(Element { tag, attributes, inside, span: start.get_match().start()..position });
    }
    found
}

fn unquoted(text: &str) -> &str {
    text.trim().trim_matches('"')
}

fn unescaped(text: &str) -> String {
    let entities = [("&lt;", "<"), ("&gt;", ">"), ("&quot;", "\""), ("&apos;", "'"), ("&amp;", "&")];
    entities.iter().fold(text.to_owned(), |text, (entity, character)| text.replace(entity, character))
}
