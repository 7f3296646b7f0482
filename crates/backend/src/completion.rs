//! What a model server returns, in the form that the answer cache stores.

use pressgauge_protocol::{Digest, Finish, Reply, Request, ToolCall};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Answer, ToolTemplate, written_calls};

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum ModelOutput {
    Completed(Completion),
    Overflow,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Completion {
    pub(crate) text: String,
    /// The calls that the server found, each with its `name` and `arguments`.
    pub(crate) calls: Vec<Value>,
    pub(crate) capped: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) refused: bool,
    /// The likeliest first tokens with their log-probabilities, if they were asked for.
    pub(crate) first_tokens: Vec<(String, f64)>,
}

impl ModelOutput {
    /// Adds the calls that the model wrote into its text. The digest of the `prompt` makes their ids unique.
    pub(crate) fn into_answer(self, request: &Request, template: ToolTemplate, prompt: Digest) -> Answer {
        let ModelOutput::Completed(completion) = self else { return Answer::Overflow };
        let (text, written_calls) = written_calls::take(&completion.text, request, template);
        let call = |(index, call): (usize, &Value)| ToolCall {
            id: format!("call_{}{index}", prompt.short()),
            name: call["name"].as_str().unwrap_or_default().to_owned(),
            arguments: written_calls::arguments_of(call),
        };
        let calls = completion.calls.iter().chain(&written_calls).enumerate().map(call).collect();
        let finish = match (completion.refused, completion.capped) {
            (true, _) => Finish::Refused,
            (false, true) => Finish::Capped,
            (false, false) => Finish::Complete,
        };
        Answer::FromModel { reply: Reply { text, calls, finish }, first_tokens: completion.first_tokens }
    }
}

/// Reads the rivals of one token with their log-probabilities, which all servers write alike.
pub(crate) fn likeliest_tokens(token: &Value) -> Vec<(String, f64)> {
    let rival = |rival: &Value| Some((rival["token"].as_str()?.to_owned(), rival["logprob"].as_f64()?));
    items(&token["top_logprobs"]).filter_map(rival).collect()
}

/// The items of a JSON list. Anything else has none.
pub(crate) fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

#[cfg(test)]
mod tests {
    use pressgauge_protocol::Dialect;
    use serde_json::json;

    use super::*;

    const CALL: &str = r#"{"name": "get_weather", "arguments": {"city": "Oslo"}}"#;

    fn read(text: &str, template: ToolTemplate) -> Reply {
        let body = json!({
            "model": "any",
            "messages": [{"role": "user", "content": "Is it raining in Oslo?"}],
            "tools": [{"type": "function", "function": {"name": "get_weather", "parameters": {"properties": {
                "city": {"type": "string"},
                "days": {"type": "integer"},
                "hours": {"type": "array", "items": {"type": "integer"}},
                "hourly": {"type": "boolean"},
            }}}}],
        });
        let request = Dialect::Chat.read_request(body.to_string().as_bytes()).unwrap();
        let completion = Completion { text: text.to_owned(), ..Completion::default() };
        let answer = ModelOutput::Completed(completion).into_answer(&request, template, Digest::of(""));
        let Answer::FromModel { reply, .. } = answer else { panic!("{answer:?}") };
        reply
    }

    #[test]
    fn a_call_counts_whatever_is_wrapped_around_it() {
        for (form, count) in [
            ("<tool_call>CALL</tool_call>", 1),
            ("<tool_call>\nCALL", 1),
            ("<tool_call>\n```json\nCALL\n```\n</tool_call>", 1),
            ("<tool_call>CALL</tool_call><tool_call>[CALL]</tool_call>", 2),
            ("<|start_of_plugin|>[CALL]", 1),
            ("<|start_of_plugin|>toolCALL", 1),
            ("<|tool_call|>\ntool\nCALL", 1),
            ("CALL\n", 1),
            ("```json\nCALL\n```", 1),
            ("[CALL, CALL]", 2),
            ("CALL\nCALL", 2),
            (r#"<tool_call>{"name": "get_weather", "parameters": {"city": "Oslo"}}</tool_call>"#, 1),
            (r#"<tool_call>{"name": "get_weather", "arguments": "{\"city\": \"Oslo\"}"}</tool_call>"#, 1),
            (r#"<tool_call>{"name": "get_weather", "city": "Oslo"}</tool_call>"#, 1),
            (r#"<tool_call><name>get_weather</name>{"city": "Oslo"}</tool_call>"#, 1),
            ("<get_weather><city><![CDATA[Oslo]]></city></get_weather>", 1),
            ("<think>Is it <tool_call>CALL</tool_call>?</think>\nCALL", 1),
            ("<tool_call><name>get_weather</name><arguments><city>Oslo</city></arguments></tool_call>", 1),
            (r#"<tool_call><name>get_weather</name><arguments>{"city": "Oslo"}</arguments></tool_call>"#, 1),
            ("<tool_call>\n<function=get_weather>\n<parameter=city>\nOslo\n</parameter>\n</function>\n</tool_call>", 1),
            (r#"<function=get_weather>{"city": "Oslo"}</function>"#, 1),
            (r#"<invoke name="get_weather"><parameter name="city">Oslo</parameter></invoke>"#, 1),
            ("<tool_call>get_weather\n<arg_key>city</arg_key>\n<arg_value>Oslo</arg_value></tool_call>", 1),
            (
                r#"<tool_call><tool_name>get_weather</tool_name><tool_description>Finds it.</tool_description>
                <tool_parameters><tool_parameter name="city" type="string" value="Oslo"/></tool_parameters></tool_call>"#,
                1,
            ),
            (r#"<tool_call name="get_weather" arguments='{"city": "Oslo"}'/>"#, 1),
            ("```xml\n<get_weather><city>Oslo</city></get_weather>\n<get_weather city=\"Oslo\"/>\n```", 2),
        ] {
            let reply = read(&form.replace("CALL", CALL), ToolTemplate::Ours);
            let calls: Vec<_> = reply.calls.iter().map(|call| (call.name.as_str(), call.arguments.as_str())).collect();
            assert_eq!(calls, vec![("get_weather", r#"{"city":"Oslo"}"#); count], "{form}");
            assert_eq!(reply.text, "", "{form}");
        }
    }

    #[test]
    fn an_argument_in_xml_gets_the_type_that_the_schema_gives_it() {
        let arguments = "<city>1 &amp; 2</city><days>3</days><hours><item>6</item></hours><hourly>True</hourly>";
        let text = format!("Looking.<tool_call><name>get_weather</name>{arguments}</tool_call>");
        let reply = read(&text, ToolTemplate::Native);
        assert_eq!(reply.calls[0].arguments, r#"{"city":"1 & 2","days":3,"hours":[6],"hourly":true}"#);
        assert_eq!(reply.text, "Looking.");
    }

    #[test]
    fn a_repeated_argument_in_xml_is_a_list() {
        let reply = read("<get_weather><hours>6</hours><hours>9</hours></get_weather>", ToolTemplate::Ours);
        assert_eq!(reply.calls[0].arguments, r#"{"hours":[6,9]}"#);
    }

    #[test]
    fn arguments_that_cannot_be_read_are_kept_as_text() {
        for form in [
            "<get_weather>Oslo</get_weather>",
            "<function=get_weather><parameter=city>Oslo</function>",
            "<tool_call><name>get_weather</name><arguments>city: Oslo</arguments></tool_call>",
            r#"<tool_call>{"name": "get_weather", "arguments": "{city: Oslo"}</tool_call>"#,
        ] {
            assert!(read(form, ToolTemplate::Ours).calls[0].arguments.contains("Oslo"), "{form}");
        }
    }

    #[test]
    fn what_only_resembles_a_call_stays_text() {
        for (form, template) in [
            ("You could send CALL", ToolTemplate::Ours),
            ("CALL is what you could send.", ToolTemplate::Ours),
            (r#"{"name": "get_weather", "description": "Finds the weather"}"#, ToolTemplate::Ours),
            (r#"{"name": "get_time", "arguments": {}}"#, ToolTemplate::Ours),
            ("<tool_call><name>get_time</name></tool_call>", ToolTemplate::Ours),
            ("<tool_call><name>get_weather</name><arguments><city>Oslo</city>", ToolTemplate::Ours),
            ("Write <get_weather><city>Oslo</city></get_weather> for that.", ToolTemplate::Ours),
            ("<think>Perhaps <tool_call>CALL</tool_call>?</think>No.", ToolTemplate::Native),
            ("[]", ToolTemplate::Ours),
            ("```", ToolTemplate::Ours),
            // With the model's own template, the client too would get this as text.
            ("CALL", ToolTemplate::Native),
        ] {
            let text = form.replace("CALL", CALL);
            let reply = read(&text, template);
            assert_eq!((reply.text, reply.calls.len()), (text, 0));
        }
    }
}
