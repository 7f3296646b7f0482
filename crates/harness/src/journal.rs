//! The run folder as the harness sees it: what is done already, and a place to put what is new.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use anyhow::Result;
use pressgauge_protocol::{Digest, without_added_credentials};
use pressgauge_record::{
    Arm, Cause, Entry, Episode, Exchange, JudgeRecord, Manifest, Outcome, Purpose, Response, RunWriter, Step,
    explain_exchanges,
};

use crate::jobs::Job;
use crate::step_trace::StepTrace;

/// These headers say nothing about a proxy, and would be a large part of the record.
const UNRECORDED_HEADERS: [&str; 4] = ["accept", "content-length", "date", "host"];

pub(crate) struct Journal {
    pub(crate) writer: RunWriter,
    recorded: RecordedEpisodes,
    arms_with_overhead: HashSet<Arm>,
    /// The judges that were recorded when the journal was opened.
    judges: Vec<JudgeRecord>,
    is_finished: bool,
    /// The number of entries that this process has added.
    pub(crate) entries_added: u64,
}

/// For each arm and purpose, this has what is known of each job's episode.
#[derive(Default)]
struct RecordedEpisodes(Vec<EpisodesOfArm>);

struct EpisodesOfArm {
    arm: Option<Arm>,
    purpose: Purpose,
    by_job: Vec<Option<EpisodeSummary>>,
}

/// What later work needs to know of an episode.
#[derive(Clone, Copy)]
pub(crate) struct EpisodeSummary {
    has_model_error: bool,
    pub(crate) overflowed: bool,
    pub(crate) has_answer: bool,
    pub(crate) can_fetch: bool,
    pub(crate) is_unasked: bool,
}

impl Journal {
    /// Opens the folder, and records each case that is not there yet.
    pub(crate) fn open(folder: &Path, manifest: &Manifest, jobs: &[Job<'_>]) -> Result<Journal> {
        let writer = RunWriter::open(folder, manifest)?;
        let mut journal = Journal {
            writer,
            recorded: RecordedEpisodes::default(),
            arms_with_overhead: HashSet::new(),
            judges: Vec::new(),
            is_finished: false,
            entries_added: 0,
        };
        let is_recorded = journal.read_what_is_done(jobs)?;
        for jobs in jobs.chunk_by(|a, b| a.suite.name == b.suite.name) {
            let mut in_suite_order = Vec::from_iter(jobs);
            in_suite_order.sort_by_key(|job| job.index);
            for job in in_suite_order {
                let case = job.load()?;
                let mut record = case.to_record(&job.suite.name, journal.writer.store(case.request.as_bytes())?);
                record.index = manifest.shard.and(Some(job.index));
                record.round = job.round;
                if !is_recorded[job.number] {
                    journal.add(&Entry::Case(record))?;
                }
            }
        }
        Ok(journal)
    }

    /// Reads the record of a run that is resumed, and returns for each job whether its case is there.
    fn read_what_is_done(&mut self, jobs: &[Job<'_>]) -> Result<Vec<bool>> {
        let numbers = std::cell::LazyCell::new(|| {
            HashMap::<_, _>::from_iter(jobs.iter().map(|job| ((job.suite.name.as_str(), &*job.case().id), job.number)))
        });
        let (run, mut is_recorded) = (self.writer.reader(), vec![false; jobs.len()]);
        run.for_each_entry(|entry| {
            self.is_finished = entry == Entry::Finished;
            match &entry {
                Entry::Case(case) if let Some(&job) = numbers.get(&(&*case.suite, &*case.id)) => {
                    is_recorded[job] = true
                }
                Entry::Judge(judge) => self.judges.push(judge.clone()),
                // After a power cut an entry may lack its bodies, and what it stands for must then be done again.
                _ if !run.has_bodies_of(&entry) => {}
                Entry::Overhead(overhead) => _ = self.arms_with_overhead.insert(overhead.arm.clone()),
                Entry::Episode(episode) if let Some(&job) = numbers.get(&(&*episode.suite, &*episode.case)) => {
                    self.recorded.add(job, episode)
                }
                _ => {}
            }
            Ok(())
        })?;
        Ok(is_recorded)
    }

    /// Tells the user whether the run begins, resumes, or is finished already.
    pub(crate) fn describe_start(&self, named_folder: &Path) -> String {
        let folder = named_folder.display();
        let episodes = || self.recorded.0.iter().flat_map(|episodes| episodes.by_job.iter().flatten());
        match episodes().count() {
            _ if self.is_finished && episodes().all(|episode| !episode.has_model_error) => {
                format!("{folder} holds this run, finished. To measure again, name another folder.")
            }
            0 => format!("Recording in {folder}. If interrupted, name it with --out to resume."),
            done => format!("Resuming {folder} after {done} recorded episodes."),
        }
    }

    pub(crate) fn add(&mut self, entry: &Entry) -> Result<()> {
        self.writer.append(entry)?;
        self.is_finished = *entry == Entry::Finished;
        self.entries_added += 1;
        if let Entry::Overhead(overhead) = entry {
            self.arms_with_overhead.insert(overhead.arm.clone());
        }
        Ok(())
    }

    pub(crate) fn add_episode(&mut self, job: &Job<'_>, episode: Episode) -> Result<()> {
        self.recorded.add(job.number, &episode);
        self.add(&Entry::Episode(episode))
    }

    pub(crate) fn finish(mut self) -> Result<()> {
        if self.is_finished { Ok(()) } else { self.add(&Entry::Finished) }
    }

    /// The job's newest episode, however it ended.
    pub(crate) fn tried(&self, job: &Job<'_>, arm: Option<&Arm>, purpose: Purpose) -> Option<EpisodeSummary> {
        *self.recorded.0[self.recorded.place_of(arm, purpose)?].by_job.get(job.number)?
    }

    /// The job's episode, unless it ended in a model error and so has to be played again.
    pub(crate) fn done(&self, job: &Job<'_>, arm: Option<&Arm>, purpose: Purpose) -> Option<EpisodeSummary> {
        self.tried(job, arm, purpose).filter(|episode| !episode.has_model_error)
    }

    pub(crate) fn judge_of(&self, suite: &str) -> Option<&JudgeRecord> {
        self.judges.iter().rfind(|judge| judge.suite == suite)
    }

    pub(crate) fn has_overhead_of(&self, arm: &Arm) -> bool {
        self.arms_with_overhead.contains(arm)
    }

    /// Stores the bodies of an episode's steps, and returns the steps as the record has them.
    pub(crate) fn store_steps(&mut self, played: Vec<(Cause, StepTrace)>) -> Result<Vec<Step>> {
        let mut steps =
            played.into_iter().map(|(cause, trace)| self.store_step(cause, trace)).collect::<Result<Vec<_>>>()?;
        explain_exchanges(&mut steps, |digest| self.writer.reader().body(digest).ok());
        Ok(steps)
    }

    /// The digest of the request may be given as `known_body`, if that is stored already.
    pub(crate) fn store_exchange(
        &mut self,
        cause: Cause,
        exchange: pressgauge_stub::Exchange,
        known_body: Option<Digest>,
    ) -> Result<Exchange> {
        Ok(Exchange {
            cause,
            target: exchange.target,
            dialect: exchange.dialect.unwrap_or_default(),
            headers: exchange.headers.without(&UNRECORDED_HEADERS),
            // A proxy may add remote tools of its own, with their keys.
            body: known_body.map_or_else(|| self.writer.store(&without_added_credentials(&exchange.body)), Ok)?,
            status: exchange.status,
            reply: self.writer.store(&exchange.reply)?,
            served: exchange.served,
        })
    }

    fn store_step(&mut self, cause: Cause, trace: StepTrace) -> Result<Step> {
        // A body often passes unchanged, and hashing it is most of the work of storing it.
        let (sent, mut exchanges) = (self.writer.store(trace.sent.as_bytes())?, Vec::new());
        for exchange in trace.exchanges {
            let known_body = (exchange.body == trace.sent).then_some(sent);
            exchanges.push(self.store_exchange(cause, exchange, known_body)?);
        }
        let response = match trace.received {
            Ok(received) => Some(Response {
                status: received.status,
                headers: received.headers.without(&UNRECORDED_HEADERS),
                body: self.writer.store(&received.body)?,
            }),
            Err(_) => None,
        };
        let (dialect, headers) = trace.agent.unzip();
        Ok(Step { cause, sent, dialect, headers: headers.unwrap_or_default(), exchanges, response })
    }
}

impl RecordedEpisodes {
    fn place_of(&self, arm: Option<&Arm>, purpose: Purpose) -> Option<usize> {
        self.0.iter().position(|episodes| episodes.purpose == purpose && episodes.arm.as_ref() == arm)
    }

    fn add(&mut self, job: usize, episode: &Episode) {
        let place = self.place_of(episode.arm.as_ref(), episode.purpose).unwrap_or_else(|| {
            self.0.push(EpisodesOfArm { arm: episode.arm.clone(), purpose: episode.purpose, by_job: Vec::new() });
            self.0.len() - 1
        });
        let by_job = &mut self.0[place].by_job;
        by_job.resize(by_job.len().max(job + 1), None);
        by_job[job] = Some(EpisodeSummary {
            has_model_error: episode.outcome.is_model_error(),
            overflowed: episode.outcome == Outcome::ContextOverflow,
            has_answer: episode.answer().is_some() || episode.ending.is_some(),
            can_fetch: episode.markers > 0 && episode.can_fetch,
            is_unasked: episode.is_unasked,
        });
    }
}
