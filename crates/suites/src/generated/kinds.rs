//! The kinds of tool result: their fields, and the questions that can be asked of each.
//! In a question, `{}` stands for a record's key or, in a count, for the value counted.

use serde_json::{Value, json};

use crate::Random;

pub(super) struct Kind {
    pub(super) tool: &'static str,
    pub(super) description: &'static str,
    /// What the user asked for, to make the agent call the tool.
    pub(super) request: &'static str,
    pub(super) large_size: usize,
    /// Its question is not used.
    pub(super) key: Column,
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

/// A field whose values all differ, as far as `variety` allows.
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
const TOPICS: [&str; 20] = [
    "auth", "billing", "cache", "config", "cursor", "export", "graph", "image", "index", "invoice", "mail", "order",
    "parser", "queue", "report", "router", "schema", "search", "session", "upload",
];
const VERBS: [&str; 12] =
    ["build", "check", "close", "fetch", "flush", "load", "merge", "open", "parse", "read", "send", "sort"];
const ROLES: [&str; 12] =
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

/// The `index`th pairing of a word from each list.
fn pair(index: usize, first: &[&str], joint: &str, second: &[&str]) -> String {
    format!("{}{joint}{}", first[index % first.len()], second[index / first.len() % second.len()])
}

fn timestamp(seconds: usize) -> String {
    format!(
        "2025-03-{:02}T{:02}:{:02}:{:02}Z",
        1 + seconds / 86_400 % 28,
        seconds / 3600 % 24,
        seconds / 60 % 60,
        seconds % 60
    )
}

const fn handle(name: &'static str, question: &'static str) -> Column {
    Column {
        name,
        question,
        variety: COLOURS.len() * ANIMALS.len(),
        value: |index| pair(index, &COLOURS, "-", &ANIMALS).into(),
    }
}

pub(super) const KINDS: [Kind; 4] = [
    Kind {
        tool: "list_issues",
        description: "Lists open issues.",
        request: "List the open issues.",
        large_size: 100,
        key: Column { name: "number", question: "", variety: 9000, value: |index| (1000 + index).into() },
        details: [
            handle("author", "Who is the author of issue {}?"),
            Column {
                name: "title",
                question: "What is the title of issue {}?",
                variety: SYMPTOMS.len() * TOPICS.len(),
                value: |index| pair(index, &SYMPTOMS, " in ", &TOPICS).into(),
            },
        ],
        measure: Column {
            name: "comments",
            question: "What is the highest number of comments?",
            variety: 140,
            value: Value::from,
        },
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
        tool: "list_packages",
        description: "Lists installed packages.",
        request: "List the installed packages.",
        large_size: 100,
        key: Column {
            name: "name",
            question: "",
            variety: TOPICS.len() * ROLES.len(),
            value: |index| pair(index, &TOPICS, "-", &ROLES).into(),
        },
        details: [
            Column {
                name: "version",
                question: "What is the version of {}?",
                variety: 900,
                value: |index| format!("{}.{}.{}", 1 + index / 100, index / 10 % 10, index % 10).into(),
            },
            handle("maintainer", "Who is the maintainer of {}?"),
        ],
        measure: Column {
            name: "downloads",
            question: "What is the highest number of downloads?",
            variety: 900,
            value: |index| (100 + index).into(),
        },
        status: Choice {
            name: "build",
            question: "What is the name of the package whose build failed?",
            values: &["passed", "failed"],
        },
        group: Choice {
            name: "license",
            question: "How many packages have the license {}?",
            values: &["MIT", "ISC", "Zlib"],
        },
        nullable: ("homepage", "What is the name of the package whose homepage is null?"),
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
        tool: "query_logs",
        description: "Returns recent log records.",
        request: "Fetch the recent logs.",
        large_size: 2000,
        key: Column { name: "request", question: "", variety: 9000, value: |index| (1000 + index).into() },
        details: [
            Column {
                name: "service",
                question: "What is the service of request {}?",
                variety: TOPICS.len() * ROLES.len(),
                value: |index| pair(index, &TOPICS, "-", &ROLES).into(),
            },
            handle("host", "What is the host of request {}?"),
        ],
        measure: Column {
            name: "latency",
            question: "What is the highest latency?",
            variety: 980,
            value: |index| (10 + index).into(),
        },
        status: Choice {
            name: "level",
            question: "What is the number of the request whose level is FATAL?",
            values: &["INFO", "FATAL"],
        },
        group: Choice {
            name: "method",
            question: "How many requests have the method {}?",
            values: &["GET", "POST", "PUT"],
        },
        nullable: ("referrer", "What is the number of the request whose referrer is null?"),
        padding: |position, random| {
            let message = format!("{} {} finished", random.pick(&VERBS), random.pick(&TOPICS));
            json!({"time": timestamp(36_000 + 3 * position + random.below(3)), "message": message})
        },
    },
    Kind {
        tool: "search_code",
        description: "Searches the source code.",
        request: "Search the code for retries.",
        large_size: 300,
        key: Column {
            name: "file",
            question: "",
            variety: TOPICS.len() * ROLES.len() * 2,
            value: |index| format!("{}.{}", pair(index / 2, &TOPICS, "_", &ROLES), ["py", "go"][index % 2]).into(),
        },
        details: [
            Column {
                name: "function",
                question: "What is the function in the file {}?",
                variety: VERBS.len() * TOPICS.len(),
                value: |index| pair(index, &VERBS, "_", &TOPICS).into(),
            },
            handle("owner", "Who is the owner of the file {}?"),
        ],
        measure: Column {
            name: "line",
            question: "What is the highest line number?",
            variety: 980,
            value: |index| (10 + index).into(),
        },
        status: Choice {
            name: "tests",
            question: "What is the name of the file whose tests failed?",
            values: &["passed", "failed"],
        },
        group: Choice {
            name: "branch",
            question: "How many hits have the branch {}?",
            values: &["main", "next", "stable"],
        },
        nullable: ("note", "What is the name of the file whose note is null?"),
        padding: |position, random| {
            let snippet = format!("retry({}, attempts={})", random.pick(&VERBS), 2 + random.below(6));
            json!({"snippet": snippet, "score": (9990 - 30 * position.min(300) - random.below(30)) as f64 / 10_000.0})
        },
    },
];
