//! Tells a log in a format that cannot be read from a payload.
//!
//! A field's name alone proves little, since users have a `role` too. So each object is judged by its fields together
//! and by their values, however deeply it is wrapped.

use std::collections::HashMap;
use std::sync::LazyLock;

use pressgauge_support::pattern;
use regex::Regex;

use crate::FileStart;

const CONVERSATION: &str = "a conversation";
const TRACE: &str = "a trace";

// The names of fields are given in lower case and without underscores.
const SPEAKER_FIELDS: &str = "role from speaker sender author source type kind who participant";
const SPEECH_FIELDS: &str = "content contents text parts value message msg utterance data blocks toolcalls";
const PEOPLE: &str = "user human prompter usermessage humanmessage";
const MODELS: &str = "assistant ai gpt chatgpt claude gemini model llm bot chatbot agent assistantmessage aimessage";
const OTHER_ROLES: &str = "system developer tool function";
/// Only an agent's log has records of these types.
const AGENT_RECORD_TYPES: &str = "tooluse toolresult toolcall tool-call tool-result functioncall functioncalloutput \
    agentmessage thread.started assistant.message user.message";
/// An object that has all the fields of one of these belongs to a conversation.
const CONVERSATION_FIELDS: &[&str] = &[
    "contenttype parts",          // ChatGPT's export
    "mapping currentnode",        // ChatGPT's export
    "uuid chatmessages",          // Claude's export
    "sessionid messageid type",   // opencode's parts, and Gemini CLI's prompts
    "sessionid projecthash",      // Gemini CLI
    "sessionid role time",        // opencode's messages
    "workingdir messagecount",    // Goose
    "ts type say",                // Cline
    "source action args",         // OpenHands
    "source llmmessage",          // OpenHands
    "stepid source message",      // ATIF
    "status eval plan",           // Inspect
    "partkind content",           // Pydantic AI
    "lc id kwargs",               // LangChain
    "requesterusername requests", // Copilot Chat
    "thought action observation",
    "human assistant",
];
/// Ordinary log lines carry the ids of a trace and a span as well, so those two are not enough.
const TRACE_FIELDS: &[&str] = &[
    "spanid operationname",     // Jaeger
    "traceid id localendpoint", // Zipkin
    "spanid name starttime",
    "spanid starttimeunixnano",
    "spanid spanattributes",
    "traceid spandata",      // OpenAI's Agents SDK
    "runtype inputs",        // LangSmith
    "runtype traceid",       // LangSmith
    "htmlpath observations", // Langfuse's list of traces
    "prompttokens completiontokens",
    "inputtokens outputtokens",
    "prompttokencount totaltokencount",
];
/// A log may keep its messages as a string of JSON, inside another such string.
const MAX_STRING_NESTING: usize = 2;
/// A saved conversation may open with a title and a few facts.
const OPENING_LINES: usize = 10;

/// Says what the file looks like, as in "a conversation", if that is a log of any kind.
pub fn unreadable_log(start: &FileStart) -> Option<&'static str> {
    if start.keys.is_empty() && !start.text.trim_start().starts_with("[\"") {
        return is_written_conversation(&start.text).then_some(CONVERSATION);
    }
    let mut signs = Signs::default();
    signs.look_at_json(&start.text, 0);
    let is_conversation = signs.is_conversation
        || (signs.person_speaks && signs.model_speaks)
        || (signs.has_chat_role && !signs.has_foreign_role);
    signs.is_trace.then_some(TRACE).or(is_conversation.then_some(CONVERSATION))
}

#[derive(Default)]
struct Signs {
    is_trace: bool,
    is_conversation: bool,
    person_speaks: bool,
    model_speaks: bool,
    /// Some text has a role that chat APIs know.
    has_chat_role: bool,
    /// Some text has a role such as "admin".
    has_foreign_role: bool,
}

/// An object's fields, each with its value if that is a short string.
type Fields = HashMap<String, String>;

impl Signs {
    /// Goes through the text by its tokens, because it may end in the middle of anything.
    fn look_at_json(&mut self, text: &str, nesting: usize) {
        static TOKEN: LazyLock<Regex> = LazyLock::new(|| pattern(r#""(?:[^"\\\n]|\\.)*"?|[{}:,\[]"#));
        let plain = |string: &str| string.trim_matches('"').replace('_', "").to_lowercase();
        let (mut open, mut field, mut previous) = (Vec::<Fields>::new(), None, "");
        for token in TOKEN.find_iter(text).map(|found| found.as_str()) {
            let awaiting_value = field.take();
            match token {
                "{" => open.push(Fields::new()),
                "}" => self.look_at_object(&open.pop().unwrap_or_default()),
                ":" => {
                    self.is_trace |= is_name_from_a_convention(previous);
                    field = Some(plain(previous));
                    open.last_mut().map(|fields| fields.insert(plain(previous), String::new()));
                }
                "," | "[" => {}
                string => {
                    if let (Some(field), Some(fields), ..60) = (awaiting_value, open.last_mut(), string.len()) {
                        self.is_trace |= field == "key" && is_name_from_a_convention(string);
                        fields.insert(field, plain(string));
                    }
                    self.look_at_string(string, nesting);
                }
            }
            previous = token;
        }
        open.iter().for_each(|fields| self.look_at_object(fields));
    }

    /// Only a string that is a log from its start counts, since a bug report may quote one.
    fn look_at_string(&mut self, string: &str, nesting: usize) {
        static OPENING: LazyLock<Regex> =
            LazyLock::new(|| pattern(r#"(?i)^"(?:\\[nr]|[ #*])*(?:([\[{])|<\||system|user|human)"#));
        let Some(opening) = OPENING.captures(string).filter(|_| nesting < MAX_STRING_NESTING) else { return };
        let whole = serde_json::from_str::<String>(string).or_else(|_| serde_json::from_str(&format!("{string}\"")));
        let text = whole.unwrap_or_default();
        self.is_conversation |= is_written_conversation(&text);
        if opening.get(1).is_some() {
            self.look_at_json(&text, nesting + 1);
        }
    }

    fn look_at_object(&mut self, fields: &Fields) {
        let has_all = |names: &&str| names.split(' ').all(|name| fields.contains_key(name));
        let value = |name: &str| fields.get(name).map_or("", String::as_str);
        self.is_trace |= TRACE_FIELDS.iter().any(has_all);
        self.is_conversation |= CONVERSATION_FIELDS.iter().any(has_all) || is_among(value("type"), AGENT_RECORD_TYPES);
        if !SPEECH_FIELDS.split(' ').any(|name| fields.contains_key(name)) {
            return;
        }
        self.person_speaks |= SPEAKER_FIELDS.split(' ').any(|name| is_among(value(name), PEOPLE));
        self.model_speaks |= SPEAKER_FIELDS.split(' ').any(|name| is_among(value(name), MODELS));
        // A long first message may be all that the start of the file holds.
        self.is_conversation |= value("from") == "human";
        let role = value("role");
        if !role.is_empty() && (fields.contains_key("content") || fields.contains_key("parts")) {
            let is_chat_role = [PEOPLE, "assistant model", OTHER_ROLES].iter().any(|roles| is_among(role, roles));
            self.has_chat_role |= is_chat_role;
            self.has_foreign_role |= !is_chat_role;
        }
    }
}

fn is_among(word: &str, words: &str) -> bool {
    words.split(' ').any(|known| known == word)
}

/// Whether a quoted name is that of an attribute which telemetry gives to the calls of a model.
fn is_name_from_a_convention(quoted: &str) -> bool {
    ["\"gen_ai.", "\"openinference.", "\"llm.token_count.", "\"cache_read_tokens"]
        .iter()
        .any(|start| quoted.starts_with(start))
}

/// Whether plain text, Markdown, YAML or a table is a conversation.
fn is_written_conversation(text: &str) -> bool {
    static OPENING: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r#"(?x) ^(?: \#\ aider\ chat\ started | TO\ LLM\ \d{4}- | <\|(?:im_start|begin_of_text|start_header_id)\|>
            | \[?\{'role':\ '(?:system|user)' | event:\ (?:message_start|response\.created) | data:\ \{"id":\ ?"chatcmpl )"#,
        )
    });
    // The speaker is in "User: Hello", "**User:** Hello", "## User", "[User]", "<user>", "- role: user" and "7,user,Hello".
    static SPEAKER: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r#"(?xi) ^(?:\[[0-9T:.\ /Z-]+\]\ *)? (?:
              [^a-z0-9]{0,8} (?:role|from): \ ["']? ([a-z]+) ["']? $
            | [^a-z0-9]{0,8} ([a-z]+) (?:\ said|\ message|\ \([^)]*\))? [*_]* (?: : | [\]>] | [*_=\ -]*$ )
            | (?:[^,\t]{0,40}[,\t]){0,3}? "?(user|human|assistant)"? [,\t] (?:"|[^,\t]*\ [^,\t]*\ ) )"#,
        )
    });
    let lines = || text.split(['\n', '\r']).map(str::trim).filter(|line| !line.is_empty());
    if lines().next().is_some_and(|line| OPENING.is_match(line)) {
        return true;
    }
    let (mut opens_with_speaker, mut awaits_answer, mut answers, mut doubtful_answers) = (false, false, 0, 0);
    for (number, line) in lines().enumerate() {
        let found = SPEAKER.captures(line).and_then(|found| found.iter().skip(1).flatten().next());
        let speaker = found.map(|name| name.as_str().to_lowercase()).unwrap_or_default();
        let is_person = is_among(&speaker, "user human you me");
        opens_with_speaker |= number < OPENING_LINES && (is_person || speaker == "system");
        if is_person {
            awaits_answer = true;
        } else if awaits_answer && is_among(&speaker, "assistant ai gpt chatgpt claude gemini codex copilot cursor") {
            (awaits_answer, answers) = (false, answers + 1);
        } else if awaits_answer && is_among(&speaker, "agent bot model") && line.len() > 30 {
            // A build's log may well say "User: root" and "Agent: linux-7".
            (awaits_answer, doubtful_answers) = (false, doubtful_answers + 1);
        }
    }
    // Claude Code's `/export` marks what the model says with a dot, and the results of its tools with a hook.
    let has_line = |marks: &[char]| lines().any(|line| line.starts_with(marks));
    answers > 1
        || (opens_with_speaker && (answers > 0 || doubtful_answers > 1))
        || (has_line(&['⏺', '●']) && has_line(&['⎿']))
}
