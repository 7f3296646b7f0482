//! Grades whether a reply calls the right functions with the right arguments, by the rules of BFCL's
//! checker for Python.

use std::collections::BTreeMap;

use pressgauge_protocol::ToolCall;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::{Answer, Evidence, Grader, Mark, Score};

/// The reply must make exactly these calls, in any order.
#[derive(Debug, Serialize, Deserialize)]
pub struct FunctionCalls {
    pub calls: Vec<ExpectedCall>,
}

/// One call that a reply must make.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ExpectedCall {
    pub name: String,
    pub required: Vec<String>,
    /// The arguments that may be given.
    pub arguments: BTreeMap<String, ExpectedArgument>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ExpectedArgument {
    /// Its declared type and that of its items, in the benchmark's words.
    pub types: Vec<String>,
    /// The values that it may have. An empty text among them makes it optional.
    pub allowed: Vec<Value>,
}

#[derive(Clone, Copy, PartialEq)]
enum Type {
    Text,
    Integer,
    Float,
    Boolean,
    List,
    Dict,
    Nothing,
}

#[typetag::serde(name = "calls")]
impl Grader for FunctionCalls {
    fn grade(&self, answer: &Answer<'_>) -> Score {
        let calls = &answer.reply.calls;
        let all_match = |fits: &dyn Fn(&ExpectedCall, &ToolCall) -> bool| {
            let mut unmatched: Vec<&ToolCall> = calls.iter().collect();
            let take = |wanted: &ExpectedCall| {
                unmatched.iter().position(|call| fits(wanted, call)).map(|at| unmatched.remove(at)).is_some()
            };
            calls.len() == self.calls.len() && self.calls.iter().all(take)
        };
        let correct = all_match(&|wanted, call| wanted.name == call.name && wanted.accepts(&call.arguments));
        let has_right_names = all_match(&|wanted, call| wanted.name == call.name);
        let written: Vec<String> = calls.iter().map(|call| format!("{}({})", call.name, call.arguments)).collect();
        Score::new(Mark::of(correct), (!calls.is_empty()).then(|| written.join(", ")))
            .with_metrics([("ast_accuracy", correct.into()), ("function_choice", has_right_names.into())])
    }

    fn expected(&self) -> String {
        let write = |call: &ExpectedCall| {
            let allowed =
                call.arguments.iter().map(|(name, argument)| format!("{name} in {}", json!(argument.allowed)));
            format!("{}({})", call.name, allowed.collect::<Vec<_>>().join(", "))
        };
        self.calls.iter().map(write).collect::<Vec<_>>().join(", ")
    }

    fn accepts_calls(&self) -> bool {
        true
    }
}

impl FunctionCalls {
    /// The definitions that must reach the model for these calls to be made.
    pub fn evidence(&self) -> Option<Evidence> {
        let tools: Vec<_> = self.calls.iter().map(|call| (call.name.clone(), call.required.clone())).collect();
        (!tools.is_empty()).then_some(Evidence::Tools { tools })
    }
}

impl ExpectedCall {
    fn accepts(&self, arguments: &str) -> bool {
        let Ok(given) = serde_json::from_str::<Map<String, Value>>(arguments) else { return false };
        self.required.iter().all(|name| given.contains_key(name))
            && given
                .iter()
                .all(|(name, value)| self.arguments.get(name).is_some_and(|argument| argument.accepts(value)))
            && self.arguments.iter().all(|(name, argument)| given.contains_key(name) || is_optional(&argument.allowed))
    }
}

impl ExpectedArgument {
    fn accepts(&self, value: &Value) -> bool {
        let Some(declared) = self.types.first().map(|name| Type::named(name)) else { return false };
        let items = self.types.get(1).filter(|_| declared == Type::List).map(|name| Type::named(name));
        let found = if declared == Type::Float && value.is_number() { Type::Float } else { Type::of(value) };
        let allowed_type = first_type(&self.allowed);
        let item_types_fit = |allowed: &Value| match (allowed.as_array(), value.as_array()) {
            (Some(allowed), Some(given)) => {
                given.iter().all(|item| [items, first_type(allowed)].contains(&Some(Type::of(item))))
            }
            _ => true,
        };
        let is_declared_type = found == declared && (items.is_none() || self.allowed.iter().any(item_types_fit));
        if !is_declared_type && (found == declared || allowed_type != Some(found)) {
            return false;
        }
        // The benchmark writes the name of a variable as a text, whatever its type, and wants it exactly.
        let is_variable = !is_declared_type || allowed_type.is_some_and(|allowed| allowed != declared);
        self.allowed.iter().any(|allowed| match value {
            _ if is_variable => equal(value, allowed),
            Value::Object(_) => fits_dict(value, allowed),
            Value::Array(given) => {
                // Where a list is optional, an empty one will do.
                let Some(allowed) = allowed.as_array() else { return *allowed == "" && given.is_empty() };
                let fits = if items == Some(Type::Dict) { fits_dict } else { loosely_equal };
                given.len() == allowed.len() && given.iter().zip(allowed).all(|(given, allowed)| fits(given, allowed))
            }
            _ => loosely_equal(value, allowed),
        })
    }
}

/// Each field of `allowed` is a list of the values that it may have.
fn fits_dict(given: &Value, allowed: &Value) -> bool {
    let (Some(given), Some(allowed)) = (given.as_object(), allowed.as_object()) else { return false };
    let values = |name: &str| allowed.get(name).and_then(Value::as_array).map_or(&[][..], Vec::as_slice);
    given.iter().all(|(name, value)| values(name).iter().any(|allowed| loosely_equal(value, allowed)))
        && allowed.keys().all(|name| given.contains_key(name) || is_optional(values(name)))
}

fn is_optional(allowed: &[Value]) -> bool {
    allowed.iter().any(|value| *value == "")
}

fn first_type(allowed: &[Value]) -> Option<Type> {
    allowed.iter().find(|value| **value != "").map(Type::of)
}

/// Texts are equal whatever their case, spaces, some punctuation and kind of quotes.
fn loosely_equal(given: &Value, allowed: &Value) -> bool {
    let standard =
        |text: &str| text.replace([' ', ',', '.', '/', '-', '_', '*', '^'], "").to_lowercase().replace('\'', "\"");
    given
        .as_str()
        .zip(allowed.as_str())
        .map_or_else(|| equal(given, allowed), |(given, allowed)| standard(given) == standard(allowed))
}

/// Compares values as Python does, where `1`, `1.0` and `True` are equal.
fn equal(one: &Value, other: &Value) -> bool {
    let number = |value: &Value| value.as_f64().or(value.as_bool().map(f64::from));
    match (one, other) {
        (Value::Array(one), Value::Array(other)) => {
            one.len() == other.len() && one.iter().zip(other).all(|(one, other)| equal(one, other))
        }
        (Value::Object(one), Value::Object(other)) => {
            one.len() == other.len()
                && one.iter().all(|(name, one)| other.get(name).is_some_and(|other| equal(one, other)))
        }
        _ => {
            one == other || (!(one.is_i64() && other.is_i64()) && number(one).is_some() && number(one) == number(other))
        }
    }
}

impl Type {
    fn named(name: &str) -> Type {
        match name {
            "integer" => Type::Integer,
            "float" | "number" => Type::Float,
            "boolean" => Type::Boolean,
            "array" | "tuple" => Type::List,
            "dict" | "object" => Type::Dict,
            _ => Type::Text,
        }
    }

    fn of(value: &Value) -> Type {
        match value {
            Value::String(_) => Type::Text,
            Value::Number(number) if number.is_f64() => Type::Float,
            Value::Number(_) => Type::Integer,
            Value::Bool(_) => Type::Boolean,
            Value::Array(_) => Type::List,
            Value::Object(_) => Type::Dict,
            Value::Null => Type::Nothing,
        }
    }
}
