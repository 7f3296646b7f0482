//! The first pass over the logs, which prices what they record and lists their conversations.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;

use anyhow::Result;
use pressgauge_logs::{Call, Conversation, Detail, FileStart, MAIN_CONVERSATION, Notes};
use pressgauge_pricing::{Invoice, SentCall};
use pressgauge_protocol::Digest;
use pressgauge_support::Progress;
use rayon::prelude::*;
use serde::Serialize;

use crate::BillPlan;
use crate::files::{Candidate, Candidates, Log};
use crate::paid::{Paid, PaidCall};
use crate::replay::SentStep;

/// The calls of this many files are held in memory.
const FILES_AT_ONCE: usize = 64;

#[derive(Default)]
pub(crate) struct Survey {
    pub(crate) logs: Vec<Log>,
    pub(crate) conversations: Vec<PaidConversation>,
    pub(crate) paid: Paid,
    pub(crate) sources: Sources,
    pub(crate) notes: Notes,
    /// The output tokens of each call that has been counted, by the digest of its id.
    counted_calls: HashMap<Digest, f64>,
}

#[derive(Debug, Default, Serialize)]
pub(crate) struct Sources {
    pub(crate) looked_in: Vec<String>,
    /// The number of files in each format.
    pub(crate) formats: BTreeMap<&'static str, u64>,
    /// Says of each file that is missing from the bill why it could not be read.
    pub(crate) unread: Vec<String>,
    pub(crate) damaged_lines: u64,
}

/// A conversation of which at least one call counts.
#[derive(Debug, Serialize)]
pub(crate) struct PaidConversation {
    pub(crate) name: String,
    pub(crate) project: Option<String>,
    pub(crate) calls: u64,
    pub(crate) dollars: f64,
    pub(crate) input_tokens: f64,
    /// The place of its log in the survey, and its own place in that log.
    #[serde(skip)]
    pub(crate) place: (usize, usize),
    /// Says of each of its calls whether it counts.
    #[serde(skip)]
    pub(crate) counted: Vec<bool>,
}

struct PricedLog {
    log: Log,
    conversations: Vec<PricedConversation>,
    notes: Notes,
    /// Whether a call has no usage, so that its cost must be estimated from its text.
    lacks_usage: bool,
}

struct PricedConversation {
    name: String,
    project: Option<String>,
    /// Each call comes with the digest of its id.
    calls: Vec<(Option<Digest>, PaidCall)>,
}

impl Survey {
    pub(crate) fn of(plan: &BillPlan, progress: &dyn Progress) -> Result<Survey> {
        let Candidates { looked_in, files, problems } = Candidates::find(&plan.paths)?;
        let shown = |path: &PathBuf| path.display().to_string();
        let sources =
            Sources { looked_in: looked_in.iter().map(shown).collect(), unread: problems, ..Sources::default() };
        let (mut survey, mut estimates) = (Survey { sources, ..Survey::default() }, Invoice::new(&plan.prices));
        progress.begin("Reading the logs", files.len() as u64);
        for files in files.chunks(FILES_AT_ONCE) {
            let read_usage = |file: &Candidate| {
                let price = |(log, start)| {
                    PricedLog::read(log, &start, Detail::UsageOnly, plan, &mut Invoice::new(&plan.prices))
                };
                file.open(plan.encoding)?.map(price).transpose()
            };
            for (file, priced) in files.iter().zip(files.par_iter().map(read_usage).collect::<Vec<Result<_>>>()) {
                let priced = match priced {
                    Ok(Some(PricedLog { log, lacks_usage: true, .. })) => FileStart::of(&log.file)
                        .and_then(|start| PricedLog::read(log, &start, Detail::Full, plan, &mut estimates))
                        .map(Some),
                    priced => priced,
                };
                match priced {
                    Ok(Some(priced)) => survey.add(file, priced, plan),
                    Ok(None) => survey.notes.leave_out("files that are no logs", 1),
                    Err(error) if file.is_named => return Err(error),
                    Err(error) => survey.sources.unread.push(format!("{error:#}")),
                }
                progress.advance(1);
            }
        }
        progress.end();
        Ok(survey)
    }

    fn add(&mut self, file: &Candidate, priced: PricedLog, plan: &BillPlan) {
        let (mut calls_of_file, is_alone) = (Vec::new(), priced.conversations.len() == 1);
        for (place, PricedConversation { name, project, calls }) in priced.conversations.into_iter().enumerate() {
            if !plan.selection.includes_project(project.as_deref().unwrap_or(&file.path.to_string_lossy())) {
                self.notes.leave_out("conversations of other projects", 1);
                continue;
            }
            let counted = Vec::from_iter(calls.iter().map(|(id, call)| self.counts(*id, call, plan)));
            let calls = Vec::from_iter(
                calls.into_iter().zip(&counted).filter_map(|((_, call), counts)| counts.then_some(call)),
            );
            self.conversations.extend((!calls.is_empty()).then(|| PaidConversation {
                name: if name == MAIN_CONVERSATION || is_alone {
                    file.name.clone()
                } else {
                    format!("{}, {name}", file.name)
                },
                project,
                calls: calls.len() as u64,
                dollars: calls.iter().map(|call| call.charge.dollars.total()).sum(),
                input_tokens: calls.iter().map(|call| call.charge.tokens.input()).sum(),
                place: (self.logs.len(), place),
                counted,
            }));
            calls_of_file.extend(calls);
        }
        if !calls_of_file.is_empty() {
            self.notes.extend(priced.notes);
        }
        self.paid.add_file(calls_of_file);
        *self.sources.formats.entry(priced.log.format.name()).or_default() += 1;
        self.logs.push(priced.log);
    }

    fn counts(&mut self, id: Option<Digest>, call: &PaidCall, plan: &BillPlan) -> bool {
        let left_out_as = match plan.selection.includes_time(call.time) {
            None => "calls whose time is not in the log",
            Some(false) => "calls at other times",
            Some(true) => match id.map(|id| self.counted_calls.entry(id)) {
                Some(Entry::Occupied(mut counted)) => {
                    // One copy may have been written before the reply had ended.
                    self.paid.add_later_output(call, counted.insert(counted.get().max(call.charge.tokens.output)));
                    "calls that another log repeats"
                }
                new => {
                    new.into_iter().for_each(|entry| _ = entry.or_insert(call.charge.tokens.output));
                    return true;
                }
            },
        };
        self.notes.leave_out(left_out_as, 1);
        false
    }
}

impl PricedLog {
    fn read(
        log: Log,
        start: &FileStart,
        detail: Detail,
        plan: &BillPlan,
        invoice: &mut Invoice<'_>,
    ) -> Result<PricedLog> {
        let (mut conversations, mut lacks_usage) = (Vec::new(), false);
        let notes = log.read(start, detail, plan.model.as_deref(), |conversation: Conversation| {
            let is_estimated = conversation.calls.iter().any(|call| call.recorded.usage.is_none());
            lacks_usage |= is_estimated;
            let for_pricing = |call: &Call| {
                let step =
                    if is_estimated && detail == Detail::Full { SentStep::of(&conversation, call)? } else { None };
                Ok(SentStep::for_pricing(step.as_ref(), call))
            };
            let sent = conversation.calls.iter().map(for_pricing).collect::<Result<Vec<SentCall>>>()?;
            let baseline = invoice.add_conversation(&sent);
            let calls = conversation.calls.iter().zip(&baseline.calls);
            let calls = calls
                .map(|(call, priced)| {
                    (call.id.as_ref().map(Digest::of), PaidCall::new(&call.recorded, priced, &plan.prices))
                })
                .collect();
            conversations.push(PricedConversation {
                name: conversation.name.unwrap_or_default(),
                project: conversation.project,
                calls,
            });
            Ok(())
        })?;
        Ok(PricedLog { log, conversations, notes, lacks_usage })
    }
}
