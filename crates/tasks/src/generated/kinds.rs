//! The kinds of tool result: their fields, and the questions that can be asked of each.
//! In a question, `{}` stands for a record's key or, in a count, for the value counted.

use pressgauge_support::Random;
use serde_json::{Value, json};

use crate::framing::Tool;

pub(super) struct Kind {
    pub(super) tool: Tool,
    pub(super) large_size: usize,
    /// The field that numbers the records. Small models find a record far more often by a number
    /// than by a name.
    pub(super) key: &'static str,
    pub(super) details: [Column; 2],
    pub(super) measure: Column,
    /// The usual value, then the one that a single record has.
    pub(super) status: Choice,
    pub(super) group: Choice,
    /// A field that is empty in every record but one, where it is null.
    pub(super) nullable: (&'static str, &'static str),
    /// The further fields of a large payload's record, given its position.
    pub(super) padding: fn(usize, &mut Random) -> Value,
}

/// A field whose values are drawn, without repeats, from the first `variety` or as many as it takes.
pub(super) struct Column {
    pub(super) name: &'static str,
    pub(super) question: &'static str,
    pub(super) variety: usize,
    pub(super) value: fn(usize) -> Value,
}

pub(super) struct Choice {
    pub(super) name: &'static str,
    pub(super) question: &'static str,
    pub(super) values: &'static [&'static str],
}

const COLOURS: [&str; 20] = [
    "amber", "azure", "black", "blue", "bronze", "coral", "cream", "golden", "green", "grey", "indigo", "ivory",
    "jade", "lemon", "olive", "orange", "purple", "ruby", "silver", "white",
];
const ANIMALS: [&str; 20] = [
    "badger", "bear", "crane", "crow", "deer", "eagle", "falcon", "fox", "frog", "hare", "heron", "lion", "moth",
    "otter", "owl", "raven", "seal", "tiger", "whale", "wolf",
];
pub(crate) const TOPICS: [&str; 20] = [
    "auth", "billing", "cache", "config", "cursor", "export", "graph", "image", "index", "invoice", "mail", "order",
    "parser", "queue", "report", "router", "schema", "search", "session", "upload",
];
pub(crate) const VERBS: [&str; 12] =
    ["build", "check", "close", "fetch", "flush", "load", "merge", "open", "parse", "read", "send", "sort"];
pub(crate) const ROLES: [&str; 12] =
    ["api", "cli", "client", "core", "driver", "kit", "lite", "plugin", "server", "store", "tools", "utils"];
const SYMPTOMS: [&str; 8] = [
    "Slow start",
    "Wrong total",
    "Missing label",
    "Stale data",
    "Blank page",
    "Duplicate row",
    "Odd sorting",
    "Broken link",
];

/// Names are the words of `first` alone, and then each with a word of `second`.
fn name(index: usize, first: &[&str], joint: &str, second: &[&str]) -> String {
    match (first[index % first.len()], index / first.len()) {
        (word, 0) => word.to_owned(),
        (word, round) => format!("{word}{joint}{}", second[round % second.len()]),
    }
}

pub(super) fn timestamp(seconds: usize) -> String {
    format!(
        "2025-03-{:02}T{:02}:{:02}:{:02}Z",
        1 + seconds / 86_400 % 28,
        seconds / 3600 % 24,
        seconds / 60 % 60,
        seconds % 60
    )
}

const fn code_name(field: &'static str, question: &'static str) -> Column {
    Column { name: field, question, variety: ANIMALS.len(), value: |index| name(index, &ANIMALS, "-", &COLOURS).into() }
}

const fn component(field: &'static str, question: &'static str) -> Column {
    Column { name: field, question, variety: TOPICS.len(), value: |index| name(index, &TOPICS, "-", &ROLES).into() }
}

/// A measure has two digits, so that it is never mistaken for a key.
const fn measure(field: &'static str, question: &'static str) -> Column {
    Column { name: field, question, variety: 90, value: |index| (10 + index % 90).into() }
}

pub(super) static KINDS: [Kind; 4] = [
    Kind {
        tool: Tool { name: "list_issues", description: "Lists open issues.", request: "List the open issues." },
        large_size: 100,
        key: "number",
        details: [
            code_name("team", "What is the team of issue {}?"),
            Column {
                name: "title",
                question: "What is the title of issue {}?",
                variety: SYMPTOMS.len() * TOPICS.len(),
                value: |index| name(SYMPTOMS.len() + index, &SYMPTOMS, " in ", &TOPICS).into(),
            },
        ],
        measure: measure("comments", "What is the highest number of comments?"),
        status: Choice {
            name: "checks",
            question: "What is the number of the issue whose checks failed?",
            values: &["passed", "failed"],
        },
        group: Choice {
            name: "label",
            question: "How many issues have the label {}?",
            values: &["bug", "docs", "feature"],
        },
        nullable: ("milestone", "What is the number of the issue whose milestone is null?"),
        padding: |_, random| {
            let body = format!(
                "Seen after the {} step. To repeat it, {} the {} twice.",
                random.pick(&VERBS),
                random.pick(&VERBS),
                random.pick(&TOPICS)
            );
            json!({"state": "open", "locked": false, "created_at": timestamp(random.below(2_400_000)), "body": body})
        },
    },
    Kind {
        tool: Tool {
            name: "list_packages",
            description: "Lists installed packages.",
            request: "List the installed packages.",
        },
        large_size: 100,
        key: "id",
        details: [
            component("name", "What is the name of package {}?"),
            Column {
                name: "version",
                question: "What is the version of package {}?",
                variety: 900,
                value: |index| format!("{}.{}.{}", 1 + index / 100, index / 10 % 10, index % 10).into(),
            },
        ],
        measure: measure("dependents", "What is the highest number of dependents?"),
        status: Choice {
            name: "build",
            question: "What is the id of the package whose build failed?",
            values: &["passed", "failed"],
        },
        group: Choice {
            name: "license",
            question: "How many packages have the license {}?",
            values: &["MIT", "ISC", "Zlib"],
        },
        nullable: ("homepage", "What is the id of the package whose homepage is null?"),
        padding: |_, random| {
            let description = format!(
                "Helpers to {} and {} {} data.",
                random.pick(&VERBS),
                random.pick(&VERBS),
                random.pick(&TOPICS)
            );
            let keywords = [random.pick(&TOPICS), random.pick(&VERBS)];
            json!({"description": description, "keywords": keywords, "published_at": timestamp(random.below(2_400_000)), "yanked": false})
        },
    },
    Kind {
        tool: Tool {
            name: "query_logs",
            description: "Returns recent log records.",
            request: "Fetch the recent logs.",
        },
        large_size: 2000,
        key: "request",
        details: [
            code_name("host", "What is the host of request {}?"),
            component("service", "What is the service of request {}?"),
        ],
        measure: measure("latency", "What is the highest latency?"),
        status: Choice {
            name: "level",
            question: "What is the number of the request whose level is FATAL?",
            values: &["INFO", "FATAL"],
        },
        group: Choice {
            name: "zone",
            question: "How many requests have the zone {}?",
            values: &["east", "west", "north"],
        },
        nullable: ("referrer", "What is the number of the request whose referrer is null?"),
        padding: |position, random| {
            let message = format!("{} {} finished", random.pick(&VERBS), random.pick(&TOPICS));
            json!({"time": timestamp(36_000 + 3 * position + random.below(3)), "message": message})
        },
    },
    Kind {
        tool: Tool {
            name: "search_code",
            description: "Searches the source code.",
            request: "Search the code for retries.",
        },
        large_size: 300,
        key: "id",
        details: [
            Column {
                name: "file",
                question: "What is the file of hit {}?",
                variety: TOPICS.len(),
                value: |index| format!("{}.py", name(index, &TOPICS, "_", &ROLES)).into(),
            },
            code_name("owner", "Who is the owner of hit {}?"),
        ],
        measure: measure("line", "What is the highest line number?"),
        status: Choice {
            name: "tests",
            question: "What is the id of the hit whose tests failed?",
            values: &["passed", "failed"],
        },
        group: Choice {
            name: "branch",
            question: "How many hits have the branch {}?",
            values: &["main", "next", "stable"],
        },
        nullable: ("note", "What is the id of the hit whose note is null?"),
        padding: |position, random| {
            let snippet = format!("retry({}, attempts={})", random.pick(&VERBS), 2 + random.below(6));
            json!({"snippet": snippet, "score": (9990 - 30 * position.min(300) - random.below(30)) as f64 / 10_000.0})
        },
    },
];
