//! Reads a conversation turn by turn, and keeps the form in which the model reads each block.

use std::ops::Range;
use std::time::SystemTime;

use foldhash::HashMap;
use pressgauge_compress::agent::{KnownNames, Occasion, ShownPart, ShownTexts, Shrunk, shrink_observation};
use pressgauge_compress::{added_line_end, estimate_tokens};
use pressgauge_protocol::{Block, Digest, Part, Request};

use super::action::Action;
use super::batch;
use super::decision::Decision;
use super::old_texts::{Maskable, long_arguments};
use super::terms::{Fetching, Terms};
use crate::context::ClientContext;
use crate::metrics::RecoveredError;
use crate::retrieval;
use crate::store::Original;

/// An image or a thinking block is taken to have at most this many tokens.
const MAX_ATTACHMENT_TOKENS: usize = 1500;
/// These many bytes of an observation tell apart two conversations in which the model has done the same.
const TELLING_BYTES: usize = 2000;
const VIEWS_KEPT_IN_USE: usize = 2;
/// This takes the place of a marker for an agent that has no tools.
const RUN_IT_AGAIN: &str = "[shortened; the same command, run again at once, gives all of it]";

/// A block of the conversation proper. The system prompt is none, because clients write the date or a counter into it.
pub(super) struct Sent<'a> {
    pub(super) block: &'a Block,
    is_observation: bool,
    /// The estimated tokens of the attachments just before it.
    attachment_tokens: usize,
}

pub(super) struct Conversation {
    /// There is one entry for each block that has been read.
    pub(super) entries: Vec<Entry>,
    pub(super) has_tool: bool,
    /// The number of times that the model has spoken.
    pub(super) turn: usize,
    pub(super) turn_of_latest_batch: usize,
    pub(super) shown: ShownTexts,
    pub(super) known_names: KnownNames,
    /// The entries before this one have had their names added to the known ones, unless they may be masked.
    pub(super) names_read_until: usize,
    /// The time of the latest request. It is not known after a restart.
    pub(super) last_request: Option<SystemTime>,
    /// A digest of the first message, of all that the model has said, and of the start of each long observation. It names
    /// the turn also where a client adds a reminder to a message, and takes it away again.
    lineage: Digest,
    /// The actions of the latest turn, by the ids of their calls. A command in the model's text has the empty id.
    actions: HashMap<String, Action>,
    /// For each file, the entries that showed it, oldest first.
    views_of_files: HashMap<u64, Vec<usize>>,
    /// The user's latest words before this turn. Words that a client adds to a turn later must not change its observations.
    question: String,
    /// The actions whose observations did not arrive whole, of the latest turn and of the one before.
    just_shortened: Vec<Digest>,
    shortened_before: Vec<Digest>,
}

#[derive(Default)]
pub(super) struct Entry {
    pub(super) replacement: Option<String>,
    pub(super) has_marker: bool,
    pub(super) turn: usize,
    /// The estimated tokens of the block as the model reads it.
    pub(super) tokens: usize,
    /// It is `None` once the block is masked, or if it never can be.
    pub(super) maskable: Option<Maskable>,
    /// The entries that must stay for as long as this one does.
    pub(super) refers_to: Vec<usize>,
}

impl<'a> Sent<'a> {
    pub(super) fn all_in(request: &'a Request) -> Vec<Sent<'a>> {
        let (mut blocks, mut attachment_tokens, mut latest_from_model) = (Vec::new(), 0, None);
        for (block, is_observation) in request.blocks.iter().zip(request.observation_flags()) {
            // The result of a tool that the provider has run stands in the model's own message, and was read before we saw it.
            latest_from_model = Some(block).filter(|block| block.part.is_from_model()).or(latest_from_model);
            let is_observation =
                is_observation && !latest_from_model.is_some_and(|latest| latest.shares_message_with(block));
            match block.part {
                Part::System | Part::Definition { .. } => {}
                Part::Attachment => attachment_tokens += MAX_ATTACHMENT_TOKENS.min(block.text.len() / 4),
                _ => blocks.push(Sent {
                    block,
                    is_observation,
                    attachment_tokens: std::mem::take(&mut attachment_tokens),
                }),
            }
        }
        blocks
    }
}

impl Conversation {
    pub(super) fn new(terms: &Terms) -> Conversation {
        Conversation {
            entries: Vec::new(),
            has_tool: terms.has_tool_from_start,
            turn: 0,
            turn_of_latest_batch: 0,
            shown: ShownTexts::default(),
            known_names: KnownNames::default(),
            names_read_until: 0,
            last_request: None,
            lineage: Digest::of(""),
            actions: HashMap::default(),
            views_of_files: HashMap::default(),
            question: String::new(),
            just_shortened: Vec::new(),
            shortened_before: Vec::new(),
        }
    }

    /// Reads the blocks that are new. Only the last turn is decided here; the earlier ones are as they were decided.
    pub(super) fn catch_up(&mut self, context: &ClientContext, terms: &Terms, blocks: &[Sent<'_>]) {
        while self.entries.len() < blocks.len() {
            let start = self.entries.len();
            let is_from_model = |sent: &&Sent<'_>| sent.block.part.is_from_model();
            let answers_start = start + blocks[start..].iter().take_while(is_from_model).count();
            let end = answers_start + blocks[answers_start..].iter().take_while(|sent| !is_from_model(sent)).count();
            self.read_model_turn(&blocks[start..answers_start], terms);
            self.read_answers(context, terms, blocks, start, answers_start..end);
        }
        self.last_request = Some(context.time);
    }

    fn read_model_turn(&mut self, blocks: &[Sent<'_>], terms: &Terms) {
        if !blocks.is_empty() {
            self.turn += 1;
            self.actions.clear();
            self.shortened_before = std::mem::take(&mut self.just_shortened);
        }
        for Sent { block, attachment_tokens, .. } in blocks {
            let id = if let Part::Call { id, .. } = &block.part { id.as_str() } else { "" };
            self.lineage = Digest::of_all([self.lineage.as_ref(), id.as_bytes(), block.text.as_bytes()]);
            let action = Action::of(block);
            self.note_use_of_files(&action);
            self.actions.insert(id.to_owned(), action);
            // What the model has written may come back, as when it reads a file that it has just made.
            let long =
                if block.part == Part::Assistant { vec![block.text.clone()] } else { long_arguments(&block.text) };
            self.shown.add(self.entries.len(), ShownPart::of(&long.join("\n")));
            let may_be_masked = block.part != Part::Assistant && block.can_be_replaced() && terms.may_change_calls;
            self.entries.push(Entry {
                turn: self.turn,
                tokens: estimate_tokens(&block.text) + attachment_tokens,
                maskable: Maskable::call(&long, self.turn).filter(|_| may_be_masked),
                ..Entry::default()
            });
        }
    }

    /// An agent that goes on working on a file still needs its latest views of it.
    fn note_use_of_files(&mut self, action: &Action) {
        for views in action.files.iter().filter_map(|file| self.views_of_files.get(file)) {
            for &view in views.iter().rev().take(VIEWS_KEPT_IN_USE) {
                self.entries[view].maskable.iter_mut().for_each(|maskable| maskable.last_used = self.turn);
            }
        }
    }

    /// Reads what answers the model's turn: observations, and the user's words. The turn began at `turn_start`.
    fn read_answers(
        &mut self,
        context: &ClientContext,
        terms: &Terms,
        blocks: &[Sent<'_>],
        turn_start: usize,
        answers: Range<usize>,
    ) {
        let (is_newest, new) = (answers.end == blocks.len(), &blocks[answers]);
        for Sent { block, is_observation, .. } in new {
            let start = block.text.as_bytes().get(..TELLING_BYTES).filter(|_| *is_observation);
            if let Some(telling) = if self.turn == 0 { Some(block.text.as_bytes()) } else { start } {
                self.lineage = Digest::of_all([self.lineage.as_ref(), telling]);
            }
        }
        let has_observations = new.iter().any(|sent| sent.is_observation);
        let recalled = (self.turn > 0).then(|| Decision::recall(context, &self.lineage)).flatten();
        let is_open = is_newest && recalled.is_none();
        let mut decision = recalled.unwrap_or_default();
        if is_open && terms.fetching == Fetching::NotNow && self.has_tool && has_observations {
            decision.could_not_fetch = true;
            context.reference.metrics.report(RecoveredError::NoRetrieval, None);
            if terms.is_repeated_later {
                decision.remember(context, &self.lineage);
            }
        }
        let may_add_tool =
            is_open && !self.has_tool && terms.fetching == Fetching::Possible && terms.may_change_history;
        let can_fetch = (self.has_tool || decision.adds_tool) && !decision.could_not_fetch;
        let mut shrunk = self.shrink_all(new, terms, can_fetch || may_add_tool);
        if may_add_tool && shrunk.iter().flatten().any(|shrunk| shrunk.is_lossy) {
            let tokens = |all: &[Option<Shrunk>]| all.iter().flatten().map(|shrunk| shrunk.tokens).sum::<usize>();
            let pays = |saving: usize| batch::tool_pays(self, terms, turn_start, saving);
            // Beside a large result the tool and a short history cost so little that the other form need not be written.
            let whole = (!pays(tokens(&shrunk) / 10)).then(|| self.shrink_all(new, terms, false));
            let adding = Decision { adds_tool: true, ..Decision::default() };
            let is_worth_it = whole.as_ref().is_none_or(|whole| pays(tokens(whole).saturating_sub(tokens(&shrunk))));
            if is_worth_it && adding.remember(context, &self.lineage) {
                decision = adding;
            } else {
                shrunk = whole.unwrap_or_else(|| self.shrink_all(new, terms, false));
            }
        }
        self.has_tool |= decision.adds_tool;
        self.add_answers(new, shrunk, terms, self.has_tool && !decision.could_not_fetch);

        if is_open {
            decision.masked = batch::choose(self, terms, turn_start, context.time, blocks);
            if !decision.masked.is_empty() && !decision.remember(context, &self.lineage) {
                decision.masked.clear();
            }
        }
        self.mask(&decision.masked, blocks, terms);
    }

    /// Gives `None` for each block that is to stay as it is.
    fn shrink_all(&self, answers: &[Sent<'_>], terms: &Terms, can_fetch: bool) -> Vec<Option<Shrunk>> {
        let shrink = |Sent { block, is_observation, .. }: &Sent<'_>| {
            let action = self.action_of(block);
            let is_fetched = matches!(&block.part, Part::Result { tool, .. } if tool.ends_with("retrieve"));
            // An agent that asks for the same again at once has not found what it wanted.
            let is_asked_again = action.digest.is_some_and(|digest| self.shortened_before.contains(&digest));
            if !is_observation
                || !block.can_be_replaced()
                || is_fetched
                || is_asked_again
                || retrieval::starts_with_marker(&block.text)
            {
                return None;
            }
            let occasion = Occasion {
                ideas: terms.ideas,
                shows_file: action.shows_file,
                may_add_line_numbers: action.may_add_line_numbers,
                needs_line_numbers: action.asks_for_numbers
                    || terms.has_tool_for_line_numbers
                    || terms.fetching == Fetching::WithoutTools,
                may_leave_out: can_fetch || matches!(terms.fetching, Fetching::Waived | Fetching::WithoutTools),
                question: &format!("{}\n{}", self.question, action.words),
            };
            Some(shrink_observation(&block.text, occasion, &self.shown))
        };
        answers.iter().map(shrink).collect()
    }

    fn action_of(&self, observation: &Block) -> Action {
        let id = if let Part::Result { id, .. } = &observation.part { id.as_str() } else { "" };
        self.actions.get(id).cloned().unwrap_or_else(Action::unknown)
    }

    fn add_answers(&mut self, answers: &[Sent<'_>], shrunk: Vec<Option<Shrunk>>, terms: &Terms, can_fetch: bool) {
        for (Sent { block, is_observation, attachment_tokens }, shrunk) in answers.iter().zip(shrunk) {
            let Shrunk { text, is_lossy, refers_to, shown, tokens } =
                shrunk.unwrap_or_else(|| Shrunk { tokens: estimate_tokens(&block.text), ..Shrunk::default() });
            if block.part == Part::User && !is_observation {
                self.question.clone_from(&block.text);
            }
            let is_shortened = is_lossy || !refers_to.is_empty();
            let (place, action) = (self.entries.len(), self.action_of(block));
            self.just_shortened.extend(action.digest.filter(|_| is_shortened));
            let has_marker = is_shortened && can_fetch;
            let with_notice = |text: String| match terms.fetching {
                _ if has_marker => retrieval::add_marker(&text, &Original::reference_of(&block.text)),
                Fetching::WithoutTools if is_lossy => [RUN_IT_AGAIN, added_line_end(&text), &text].concat(),
                _ => text,
            };
            let replacement = text.map(with_notice);
            let may_be_masked = *is_observation && block.can_be_replaced();
            let maskable = Maskable::observation(tokens, self.turn, action.shows_document).filter(|_| may_be_masked);
            for file in action.files.iter().filter(|_| action.shows_file && maskable.is_some()) {
                self.views_of_files.entry(*file).or_default().push(place);
            }
            self.shown.add(place, shown);
            let tokens = tokens + attachment_tokens;
            self.entries.push(Entry { replacement, has_marker, turn: self.turn, tokens, maskable, refers_to });
        }
    }
}
