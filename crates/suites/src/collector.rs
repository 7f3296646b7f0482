//! Gathers a suite's cases as they are read, and counts what is left out.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use anyhow::{Context, Result, ensure};
use pressgauge_wire::{Dialect, Digest, Part, Request, without_credentials};

use crate::conversations::{Conversations, Link};
use crate::spool::Spool;
use crate::{Case, Key, Options, Random, Stored, Suite, by_cluster};

/// A shorter text that cases share is an instruction.
const MIN_PASSAGE_BYTES: usize = 300;
const MAX_FIELDS_NAMED: usize = 12;
const THINNING_STREAM: u32 = 101;
/// Their names and keys are held in memory.
const MAX_CASES: usize = 1_000_000;
const MAX_NESTING: usize = 128;

/// Ends the reading once the limit is reached.
#[derive(Debug, thiserror::Error)]
#[error("there are enough cases")]
pub(crate) struct Enough;

pub(crate) struct Collector {
    pub(crate) options: Options,
    /// Goes before each id and named cluster, to keep the files of a folder apart.
    pub(crate) prefix: String,
    /// Whether any case was built in `options.order`.
    pub(crate) is_ordered: bool,
    spool: Spool,
    cases: Vec<Case<Stored>>,
    ids: HashSet<String>,
    conversations: Conversations,
    /// The tool results of each conversation.
    results: BTreeMap<String, BTreeSet<Digest>>,
    pub(crate) formats: BTreeSet<&'static str>,
    unused_fields: BTreeSet<String>,
    left_out: BTreeMap<&'static str, u64>,
    notes: Vec<String>,
}

impl Collector {
    pub(crate) fn new(options: Options, spool: Spool) -> Collector {
        Collector {
            options,
            prefix: String::new(),
            is_ordered: false,
            spool,
            cases: Vec::new(),
            ids: HashSet::new(),
            conversations: Conversations::default(),
            results: BTreeMap::new(),
            formats: BTreeSet::new(),
            unused_fields: BTreeSet::new(),
            left_out: BTreeMap::new(),
            notes: Vec::new(),
        }
    }

    /// Gives the case an id and a cluster if it has none.
    pub(crate) fn add(&mut self, case: Case) -> Result<()> {
        let cluster = if case.cluster.is_empty() {
            cluster_of(&case.read()?, true)
        } else {
            format!("{}{}", self.prefix, case.cluster)
        };
        self.push(Case { cluster, ..case })
    }

    pub(crate) fn add_all(&mut self, cases: Vec<Case>) -> Result<()> {
        cases.into_iter().try_for_each(|case| self.add(case))
    }

    /// Adds a request that has no answer key, and may be the next turn of an earlier one.
    pub(crate) fn add_traffic(&mut self, mut case: Case, request: &Request) -> Result<()> {
        if case.dialect == Dialect::Responses
            && case.request.contains("\"previous_response_id\":")
            && !request.blocks.iter().any(|block| block.part.is_from_model())
        {
            self.note(
                "Some requests may leave their history with the provider. Only what they hold is replayed and counted.",
            );
        }
        if request.blocks.last().is_some_and(|block| block.part == Part::Assistant) {
            self.note("Some requests end with the assistant's own words, which the model is asked to go on from.");
        }
        let link = self.conversations.add(self.cases.len(), case.dialect, request, case.reply.as_ref());
        (case.follows, case.key) = (matches!(link, Some(Link::Follows(..))), Some(Key::Baseline));
        let inherited = link.map(|link| match link {
            Link::Follows(earlier, reply) => {
                self.cases[earlier].reply.get_or_insert(reply);
                self.cases[earlier].cluster.clone()
            }
            Link::Continues(earlier) => self.cases[earlier].cluster.clone(),
        });
        case.cluster = match case.cluster.as_str() {
            "" => inherited.unwrap_or_else(|| cluster_of(request, false)),
            named => format!("{}{named}", self.prefix),
        };
        let payloads = request.tool_results().filter(|result| result.text.len() >= MIN_PASSAGE_BYTES);
        self.results.entry(case.cluster.clone()).or_default().extend(payloads.map(|result| Digest::of(&result.text)));
        self.push(case)
    }

    /// Counts something that is not replayed; `what` is a plural, such as "retries".
    pub(crate) fn leave_out(&mut self, what: &'static str, count: usize) {
        if count > 0 {
            *self.left_out.entry(what).or_default() += count as u64;
        }
    }

    /// Names a column or a field that nothing reads, in case it was meant to be read.
    pub(crate) fn ignore_field(&mut self, name: &str) {
        if self.unused_fields.len() < MAX_FIELDS_NAMED && !name.is_empty() {
            self.unused_fields.insert(name.to_owned());
        }
    }

    /// Adds a sentence to the suite's caveat, once.
    pub(crate) fn note(&mut self, sentence: impl Into<String>) {
        let sentence = sentence.into();
        if !self.notes.contains(&sentence) {
            self.notes.push(sentence);
        }
    }

    pub(crate) fn into_suite(mut self, name: String) -> Suite {
        // Conversations on the very same payloads stand or fall together.
        let mut first_with: HashMap<&BTreeSet<Digest>, String> = HashMap::new();
        for case in &mut self.cases {
            if let Some(results) = self.results.get(&case.cluster).filter(|results| !results.is_empty()) {
                case.cluster = first_with.entry(results).or_insert_with(|| case.cluster.clone()).clone();
            }
        }
        if let Some(kept) = self.options.per_cluster {
            self.thin_clusters(kept);
        }
        if !self.unused_fields.is_empty() {
            self.notes.push(format!("Fields not used: {}.", Vec::from_iter(self.unused_fields).join(", ")));
        }
        if !self.left_out.is_empty() {
            let counts: Vec<String> = self.left_out.iter().map(|(what, count)| format!("{what} ({count})")).collect();
            self.notes.push(format!("Left out: {}.", counts.join("; ")));
        }
        let (order, caveat) = (
            self.is_ordered.then_some(self.options.order),
            Some(self.notes.join(" ")).filter(|notes| !notes.is_empty()),
        );
        Suite { name, cases: self.cases, order, data: Vec::new(), caveat, formats: self.formats.into_iter().collect() }
    }

    fn thin_clusters(&mut self, kept: usize) {
        let mut is_kept = vec![false; self.cases.len()];
        for (ordinal, members) in by_cluster(self.cases.iter().map(|case| &*case.cluster)).iter().enumerate() {
            let drawn = Random::stream(self.options.seed, THINNING_STREAM, ordinal).distinct(kept, members.len());
            drawn.into_iter().for_each(|member| is_kept[members[member]] = true);
        }
        let mut is_kept = is_kept.into_iter();
        self.cases.retain(|_| is_kept.next() == Some(true));
        // The turn before a case may be gone.
        self.cases.iter_mut().for_each(|case| case.follows = false);
    }

    fn push(&mut self, mut case: Case) -> Result<()> {
        ensure!(self.options.limit.is_none_or(|limit| self.cases.len() < limit), Enough);
        ensure!(self.cases.len() < MAX_CASES, "a suite holds at most {MAX_CASES} cases; split it, or give a --limit");
        ensure!(
            nesting(&case.request) <= MAX_NESTING,
            "the request is nested over {MAX_NESTING} deep; flatten it, or remove it"
        );
        let own = if case.id.is_empty() { format!("case-{}", self.cases.len() + 1) } else { case.id };
        case.id = format!("{}{own}", self.prefix);
        ensure!(
            self.ids.insert(case.id.clone()),
            "the id `{own}` is used by an earlier case too; give each case its own"
        );
        let translated = case.translate(self.options.dialect, self.options.stream);
        translated.with_context(|| format!("case {}: run it without --dialect", case.id))?;
        // A proxy under test has no use for the keys of remote tools, and the run folder must not hold them.
        let stored = self.spool.add(str::from_utf8(&without_credentials(case.request.as_bytes()))?)?;
        self.cases.push(case.with_body(stored));
        Ok(())
    }
}

/// Cases on one payload stand or fall together. Without a tool result, the payload is the longest
/// passage. In traffic, a system message is the application's own, and no payload.
fn cluster_of(request: &Request, system_counts: bool) -> String {
    let texts = request
        .blocks
        .iter()
        .filter(|block| block.part.tool().is_none() && (system_counts || block.part != Part::System));
    let paragraphs = texts.flat_map(|block| block.text.split("\n\n"));
    let passage =
        paragraphs.max_by_key(|paragraph| paragraph.len()).filter(|passage| passage.len() >= MIN_PASSAGE_BYTES);
    match request.tool_results().next().map(|result| result.text.as_str()).or(passage) {
        Some(payload) => Digest::of(payload).short(),
        None => Digest::of_all(request.blocks.iter().map(|block| &block.text)).short(),
    }
}

fn nesting(json: &str) -> usize {
    let (mut depth, mut deepest, mut in_string, mut bytes) = (0_usize, 0, false, json.bytes());
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => drop(bytes.next()),
            b'"' => in_string = !in_string,
            b'[' | b'{' if !in_string => (depth, deepest) = (depth + 1, deepest.max(depth + 1)),
            b']' | b'}' if !in_string => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    deepest
}
