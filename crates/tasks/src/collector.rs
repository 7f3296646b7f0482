//! Gathers a suite's cases as they are read, and counts what is left out.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use pressgauge_grade::graders::agreement::Agreement;
use pressgauge_logs::{ConversationLinker, Link, Notes};
use pressgauge_protocol::{Dialect, Digest, Part, Request, without_credentials};
use pressgauge_record::{BodyStore, by_cluster};
use pressgauge_support::Random;

use crate::{Case, Options, Suite};

/// A shorter text that cases share is an instruction.
const MIN_PASSAGE_BYTES: usize = 300;
const MAX_FIELDS_NAMED: usize = 12;
const THINNING_STREAM: u32 = 101;
/// The number of cases is limited, because their names are held in memory.
const MAX_CASES: usize = 1_000_000;
const MAX_NESTING: usize = 128;

/// This error ends the reading once the limit is reached.
#[derive(Debug, thiserror::Error)]
#[error("there are enough cases")]
pub(crate) struct LimitReached;

pub(crate) struct Collector {
    pub(crate) options: Options,
    /// This goes before each id and named cluster, to keep the files of a folder apart.
    pub(crate) prefix: String,
    /// Whether any case was built in `options.order`.
    pub(crate) is_ordered: bool,
    /// The folder for temporary files that may be large.
    pub(crate) scratch_folder: PathBuf,
    suite: Suite,
    ids: HashSet<Box<str>>,
    /// The provider's ids of the calls that logs have given so far.
    pub(crate) call_ids: HashSet<Box<str>>,
    conversations: ConversationLinker,
    /// The tool results of each conversation, by the start of their digests.
    results: HashMap<Box<str>, BTreeSet<u64>>,
    pub(crate) formats: BTreeSet<&'static str>,
    unused_fields: BTreeSet<String>,
    /// What the suite's caveat is to say.
    pub(crate) notes: Notes,
}

impl AsMut<Notes> for Collector {
    fn as_mut(&mut self) -> &mut Notes {
        &mut self.notes
    }
}

impl Collector {
    pub(crate) fn new(options: Options, scratch_folder: PathBuf) -> Result<Collector> {
        Ok(Collector {
            options,
            prefix: String::new(),
            is_ordered: false,
            suite: Suite::new(BodyStore::temporary(&scratch_folder)?),
            scratch_folder,
            ids: HashSet::new(),
            call_ids: HashSet::new(),
            conversations: ConversationLinker::default(),
            results: HashMap::new(),
            formats: BTreeSet::new(),
            unused_fields: BTreeSet::new(),
            notes: Notes::default(),
        })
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
        // A log says for itself which model was asked, since a request that is rebuilt from one may name a stand-in.
        let named_model =
            Some(request.settings.model.clone()).filter(|name| case.recorded.is_none() && !name.is_empty());
        if case.dialect == Dialect::Responses
            && case.request.contains("\"previous_response_id\":")
            && !request.blocks.iter().any(|block| block.part.is_from_model())
        {
            self.notes.note(
                "Some requests may leave their history with the provider. Only what they hold is replayed and counted.",
            );
        }
        if request.blocks.last().is_some_and(|block| block.part == Part::Assistant) {
            self.notes
                .note("Some requests end with the assistant's own words, which the model is asked to go on from.");
        }
        let link = self.conversations.add(self.suite.cases.len(), case.dialect, request, case.reply.as_ref());
        case.follows = matches!(link, Some(Link::Follows(..)));
        case.key = Some(Agreement {}.into());
        let recorded = case.recorded.get_or_insert_default();
        recorded.model = recorded.model.take().or(named_model);
        self.suite.models.extend(recorded.model.clone());
        let earlier = link.as_ref().map(|(Link::Follows(earlier, _) | Link::Continues(earlier))| *earlier);
        if let Some(Link::Follows(earlier, reply)) = link {
            self.suite.add_missing_reply(earlier, reply)?;
        }
        case.cluster = match (case.cluster.as_str(), earlier) {
            ("", Some(earlier)) => self.suite.cases[earlier].cluster.to_string(),
            ("", None) => cluster_of(request, false),
            (named, _) => format!("{}{named}", self.prefix),
        };
        for payload in request.tool_results().filter(|result| result.text.len() >= MIN_PASSAGE_BYTES) {
            self.results
                .entry(case.cluster.as_str().into())
                .or_default()
                .insert(Digest::of(&payload.text).first_bits());
        }
        self.push(case)
    }

    /// Names a column or a field that nothing reads, in case it was meant to be read.
    pub(crate) fn ignore_field(&mut self, name: &str) {
        if self.unused_fields.len() < MAX_FIELDS_NAMED && !name.is_empty() {
            self.unused_fields.insert(name.to_owned());
        }
    }

    pub(crate) fn into_suite(mut self, name: String) -> Suite {
        // Conversations on the very same payloads stand or fall together.
        let mut first_with: HashMap<&BTreeSet<u64>, Box<str>> = HashMap::new();
        for case in &mut self.suite.cases {
            if let Some(results) = self.results.get(&case.cluster) {
                case.cluster = first_with.entry(results).or_insert_with(|| case.cluster.clone()).clone();
            }
        }
        if let Some(kept) = self.options.per_cluster {
            self.thin_clusters(kept);
        }
        if !self.unused_fields.is_empty() {
            self.notes.note(format!("Fields not used: {}.", Vec::from_iter(self.unused_fields).join(", ")));
        }
        self.suite.name = name;
        self.suite.order = self.is_ordered.then_some(self.options.order);
        self.suite.caveat = Some(self.notes.into_sentences().join(" ")).filter(|caveat| !caveat.is_empty());
        self.suite.formats = self.formats.into_iter().collect();
        self.suite
    }

    fn thin_clusters(&mut self, kept: usize) {
        let mut is_kept = vec![false; self.suite.cases.len()];
        for (ordinal, members) in by_cluster(self.suite.cases.iter().map(|case| &*case.cluster)).iter().enumerate() {
            let drawn = Random::stream(self.options.seed, THINNING_STREAM, ordinal).distinct(kept, members.len());
            drawn.into_iter().for_each(|member| is_kept[members[member]] = true);
        }
        let mut is_kept = is_kept.into_iter();
        self.suite.cases.retain(|_| is_kept.next() == Some(true));
        // The turn before a case may be gone.
        self.suite.cases.iter_mut().for_each(|case| case.follows = false);
    }

    fn push(&mut self, mut case: Case) -> Result<()> {
        ensure!(self.options.limit.is_none_or(|limit| self.suite.cases.len() < limit), LimitReached);
        ensure!(
            self.suite.cases.len() < MAX_CASES,
            "a suite holds at most {MAX_CASES} cases; split it, or give a --limit"
        );
        ensure!(
            nesting(&case.request) <= MAX_NESTING,
            "the request is nested over {MAX_NESTING} deep; flatten it, or remove it"
        );
        let own = if case.id.is_empty() { format!("case-{}", self.suite.cases.len() + 1) } else { case.id };
        case.id = format!("{}{own}", self.prefix);
        ensure!(
            self.ids.insert(case.id.as_str().into()),
            "the id `{own}` is used by an earlier case too; give each case its own"
        );
        let translated = case.translate(self.options.dialect, self.options.stream);
        translated.with_context(|| format!("case {}: run it without --dialect", case.id))?;
        // A proxy under test has no use for the keys of remote tools, and the run folder must not hold them.
        self.suite.push(&case, &without_credentials(case.request.as_bytes()))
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
