//! Removes the keywords of a tool's schema that tell a model nothing: `$schema`, which names a draft of JSON Schema, and a
//! `title` that only repeats its parameter's name, as Pydantic writes for each.

use serde_json::Value;

use super::{RequestOutline, tools};
use crate::raw::{Node, Object};
use crate::{Dialect, Edits};

const KEYWORD: &str = "$schema";
/// Providers read a schema that names no draft as this one.
const ASSUMED_DRAFT: &str = "json-schema.org/draft/2020-12/schema";
const OLDER_DRAFTS: [&str; 4] = [
    "json-schema.org/draft/2019-09/schema",
    "json-schema.org/draft-07/schema",
    "json-schema.org/draft-06/schema",
    "json-schema.org/draft-04/schema",
];

impl RequestOutline<'_> {
    /// Removes those keywords from each function's parameters, wherever the provider validates the same without them.
    pub fn remove_schema_keywords(&self, edits: &mut Edits) {
        // Anthropic binds thinking to the tools. A conversation that was resumed without the proxy could be refused.
        if self.dialect == Dialect::Anthropic {
            return;
        }
        for function in tools::editable_functions(&self.root) {
            // Responses tries to make a function strict unless it is told not to.
            let is_strict = function.parse("strict").unwrap_or(self.dialect == Dialect::Responses);
            let Some(schema) = tools::schema_of(&function).and_then(Node::object) else { continue };
            let url = schema.text(KEYWORD);
            let draft = url.trim_start_matches("https://").trim_start_matches("http://").trim_end_matches('#');
            let means_the_same = draft == ASSUMED_DRAFT
                || (OLDER_DRAFTS.contains(&draft) && schema.node.parse().is_some_and(|all| !depends_on_draft(&all)));
            if means_the_same && !is_strict && schema.fields().any(|(name, _)| name != KEYWORD) {
                edits.remove_field(&schema, KEYWORD);
            }
            remove_repeated_titles(&schema, edits);
        }
    }
}

fn remove_repeated_titles(schema: &Object<'_>, edits: &mut Edits) {
    let words = |name: &str| name.to_lowercase().replace('_', " ");
    for (name, parameter) in schema.object("properties").iter().flat_map(Object::fields) {
        if let Some(parameter) = parameter.object().filter(|parameter| words(&parameter.text("title")) == words(name)) {
            edits.remove_field(&parameter, "title");
        }
    }
}

/// Whether a schema may use a keyword whose meaning differs between the drafts. It also looks at the
/// names of parameters, which at worst leaves a `$schema` that could have gone.
fn depends_on_draft(schema: &Value) -> bool {
    let differs = |(keyword, value): (&String, &Value)| match keyword.as_str() {
        "$ref" | "$recursiveRef" | "$id" | "id" if value.is_string() => true,
        "exclusiveMinimum" | "exclusiveMaximum" if value.is_boolean() => true,
        "items" if value.is_array() => true,
        "additionalItems" | "prefixItems" | "dependencies" | "dependentRequired" | "dependentSchemas" => true,
        "unevaluatedItems" | "unevaluatedProperties" => true,
        _ => depends_on_draft(value),
    };
    match schema {
        Value::Object(fields) => fields.iter().any(differs),
        Value::Array(items) => items.iter().any(depends_on_draft),
        _ => false,
    }
}
