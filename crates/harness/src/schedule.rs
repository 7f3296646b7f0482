//! The order of work: by round, then by arm. After each round the rows are looked at, and those that are settled stop.
//!
//! On live tasks and at a provider the arms take turns within a round. A run without a model, or one that asks every case, has a single round.

use std::collections::HashSet;
use std::time::Duration;

use anyhow::Result;
use futures_util::future::join_all;
use pressgauge_analysis::{Demand, Sample};
use pressgauge_record::{Arm, Entry, Purpose, RetrievalMode, Role};
use pressgauge_tasks::Suite;

use crate::jobs::{self, Job};
use crate::judging::Judges;
use crate::lane::Lane;
use crate::overhead::record_overhead;
use crate::player::{BASELINE, Pass, Player};
use crate::rounds::Rounds;

/// Without a model the number of the baseline's lanes cannot affect a result, so there are enough to keep two cores busy.
const LANES_WITHOUT_MODEL: usize = 4;
/// Proxies keep running between rounds, so that each sees all its cases as it would in use. Those that would take the memory
/// of all past this many bytes are started again for each round.
const MAX_WAITING_PROXY_BYTES: u64 = 4 << 30;

pub(crate) struct Schedule<'a> {
    player: Player<'a>,
    suites: &'a [Suite],
    rounds: &'a [Rounds],
    jobs: &'a [Job<'a>],
    direct: Vec<Lane<'a>>,
    /// The lanes of each arm whose proxy is running.
    lanes_of_arms: Vec<Vec<Lane<'a>>>,
    /// The sample of each row, by suite and then by arm, as of the latest look.
    samples: Vec<Vec<Sample>>,
    /// The places of the suites for which the budget does not hold a further round.
    suites_out_of_time: HashSet<usize>,
    /// This says which arm goes first where the arms take turns.
    turns_played: usize,
}

/// Says of each suite, and then of each arm, what is asked in one round.
type Demands = Vec<Vec<Demand>>;

fn is_asked_whole(job: &Job<'_>, demands: &Demands) -> bool {
    demands[job.suite_place].contains(&Demand::Everything)
}

impl<'a> Schedule<'a> {
    pub(crate) fn new(
        player: Player<'a>,
        suites: &'a [Suite],
        rounds: &'a [Rounds],
        jobs: &'a [Job<'a>],
    ) -> Schedule<'a> {
        let arms = &player.plan.arms;
        Schedule {
            lanes_of_arms: arms.iter().map(|_| Vec::new()).collect(),
            samples: vec![vec![Sample::default(); arms.len()]; suites.len()],
            player,
            suites,
            rounds,
            jobs,
            direct: Vec::new(),
            suites_out_of_time: HashSet::new(),
            turns_played: 0,
        }
    }

    /// Plays the run, and returns whether every row got the answers that it wanted.
    pub(crate) async fn run(mut self, judges: &Judges<'_>) -> Result<bool> {
        let (plan, has_model) = (self.player.plan, !self.player.backends.is_empty());
        for _ in 0..plan.lanes().max(if has_model { 1 } else { LANES_WITHOUT_MODEL }) {
            self.direct.push(Lane::direct(&plan.settings).await?);
        }
        self.tell_budget_what_is_left();
        // A shard cannot tell when a row is settled, and so asks all its cases at once.
        let rounds = self.rounds.iter().map(Rounds::count).filter(|_| plan.shard.is_none()).max().unwrap_or(0);
        if rounds <= 1 {
            let demands = self.affordable_demands(0);
            self.play_round(None, &demands).await?;
            judges.judge_new_answers(self.player.journal).await?;
        } else {
            self.look()?;
            for round in 0..rounds {
                let (demands, entries) = (self.affordable_demands(round), self.player.journal.borrow().entries_added);
                self.play_round(Some(round), &demands).await?;
                judges.judge_new_answers(self.player.journal).await?;
                if self.player.journal.borrow().entries_added > entries {
                    self.look()?;
                }
            }
        }
        self.ask_again_for_noise().await?;
        self.play_unasked_cases().await?;
        self.player.host.cache.progress().end();
        Ok(self.suites_out_of_time.is_empty() && !self.player.budget.has_refused())
    }

    /// Learns from the record which rows are settled, and tells the user of each new one.
    fn look(&mut self) -> Result<()> {
        let samples = Sample::of_each_row(self.player.journal.borrow().writer.reader())?;
        for (suite, (before, now)) in self.suites.iter().zip(self.samples.iter().zip(&samples)) {
            for (arm, (before, now)) in self.player.plan.arms.iter().zip(before.iter().zip(now)) {
                if let (None, Some(verdict)) = (before.settled, now.settled) {
                    self.player.host.cache.progress().note(&format!(
                        "Settled: {} on {} is {verdict}.",
                        arm.arm(),
                        suite.name
                    ));
                }
            }
        }
        self.samples = samples;
        Ok(())
    }

    /// Gives what the rows want of a round, as far as the time that is left allows. The rows under test come first.
    fn affordable_demands(&mut self, round: u32) -> Demands {
        let (arms, budget) = (&self.player.plan.arms, &self.player.budget);
        let mut by_priority = Vec::from_iter(0..arms.len());
        by_priority.sort_by_key(|&arm| arms[arm].role == Role::Control);
        let (mut demands, mut time_left) =
            (vec![vec![Demand::Nothing; arms.len()]; self.suites.len()], budget.time_left());
        for (place, suite) in self.suites.iter().enumerate() {
            if self.suites_out_of_time.contains(&place) || round >= self.rounds[place].count().max(1) {
                continue;
            }
            let in_round = Vec::from_iter(self.jobs_of(place).filter(|job| job.round == round));
            let pending = |arm: Option<&Arm>| self.player.pending(in_round.iter().copied(), Pass { arm, ..BASELINE });
            // A case without a key is asked once more, after a harmless change.
            let baseline_calls = pending(None).iter().map(|job| 1 + usize::from(job.lacks_key())).sum();
            let mut for_baseline = budget.time_for(&(place, None), baseline_calls);
            for &arm in by_priority.iter().filter(|&&arm| arms[arm].plays(&suite.name)) {
                let demand = self.samples[place][arm].demand(round);
                if demand == Demand::Everything {
                    let own = Some(arms[arm].arm());
                    let needed = for_baseline + budget.time_for(&(place, own.clone()), pending(own.as_ref()).len());
                    if needed >= time_left {
                        self.suites_out_of_time.insert(place);
                        continue;
                    }
                    (time_left, for_baseline) = (time_left - needed, Duration::ZERO);
                }
                demands[place][arm] = demand;
            }
        }
        demands
    }

    /// Plays one round or, without a number, all the cases.
    async fn play_round(&mut self, round: Option<u32>, demands: &Demands) -> Result<()> {
        let is_wanted = |job: &&Job<'_>| {
            round.is_none_or(|round| job.round == round)
                && demands[job.suite_place].iter().any(|&demand| demand != Demand::Nothing)
        };
        let mut jobs = Vec::from_iter(self.jobs.iter().filter(is_wanted));
        if jobs.is_empty() {
            return Ok(());
        }
        if !self.player.backends.is_empty() {
            jobs = jobs::group_by_shared_prefix(&jobs)?;
        }
        self.begin_progress(round, demands);
        let takes_turns = |job: &&Job<'_>| job.is_live() || self.player.plan.provider().is_some();
        let (in_turns, others): (Vec<&Job<'_>>, Vec<&Job<'_>>) = jobs.iter().copied().partition(takes_turns);
        self.play_in_turns(&in_turns, demands).await?;
        if self.player.plan.deadline.is_some() {
            // The first round's pace is unknown. If the time runs out in it, it must not all have gone to the baselines.
            for of_suite in others.chunk_by(|a, b| a.suite_place == b.suite_place) {
                self.play_arm_after_arm(round, of_suite, demands).await?;
            }
        } else {
            self.play_arm_after_arm(round, &others, demands).await?;
        }
        let arms = Vec::from_iter(self.player.plan.arms.iter().map(|plan| plan.arm()));
        let was_changed = |job: &&Job<'_>| {
            let episodes = arms.iter().filter_map(|arm| self.player.done(job, Pass { arm: Some(arm), ..BASELINE }));
            !is_asked_whole(job, demands) && episodes.into_iter().any(|episode| !episode.is_unasked)
        };
        jobs.retain(was_changed);
        self.play_baseline(jobs).await
    }

    /// Plays all these jobs on the baseline and then on each arm, so that the model keeps an arm's shared prefix in its cache.
    async fn play_arm_after_arm(&mut self, round: Option<u32>, jobs: &[&'a Job<'a>], demands: &Demands) -> Result<()> {
        self.play_side(None, jobs, demands).await?;
        // The harmless change has shown a progress bar of its own.
        if jobs.iter().any(|job| job.lacks_key()) {
            self.begin_progress(round, demands);
        }
        for arm in 0..self.player.plan.arms.len() {
            self.play_side(Some(arm), jobs, demands).await?;
            let may_be_asked_again = round.is_some() || self.player.plan.deadline.is_some();
            match may_be_asked_again {
                true => self.close_if_it_cannot_wait(arm).await,
                false => self.finish_arm(arm).await?,
            }
        }
        Ok(())
    }

    /// Plays a few clusters on every arm before the next few, and lets each arm go first in turn. So whatever changes with time,
    /// such as a provider's load or its cache, favours no arm, and a run that is cut short has whole pairs.
    async fn play_in_turns(&mut self, jobs: &[&'a Job<'a>], demands: &Demands) -> Result<()> {
        for of_suite in jobs.chunk_by(|a, b| a.suite_place == b.suite_place) {
            let demands_of_arms = demands[of_suite[0].suite_place].iter().enumerate();
            let playing = demands_of_arms.filter(|(_, demand)| **demand != Demand::Nothing).map(|(arm, _)| Some(arm));
            let sides = Vec::from_iter([None].into_iter().chain(playing));
            for clusters in
                Vec::from_iter(of_suite.chunk_by(|a, b| a.cluster == b.cluster)).chunks(self.player.plan.lanes())
            {
                for &side in sides.iter().cycle().skip(self.turns_played % sides.len()).take(sides.len()) {
                    self.play_side(side, &clusters.concat(), demands).await?;
                    if let Some(arm) = side {
                        self.close_if_it_cannot_wait(arm).await;
                    }
                }
                self.turns_played += 1;
            }
        }
        Ok(())
    }

    /// Plays what is demanded of these jobs on the arm at one place or, without a place, on the baseline.
    async fn play_side(&mut self, arm: Option<usize>, jobs: &[&'a Job<'a>], demands: &Demands) -> Result<()> {
        let Some(arm) = arm else {
            return self.play_baseline(jobs.iter().copied().filter(|job| is_asked_whole(job, demands)).collect()).await;
        };
        for demand in [Demand::Everything, Demand::ChangedCases] {
            // A round that was watched for changes is played again only if one of them lacks its answer.
            let is_open = |job: &Job<'_>| {
                demand == Demand::Everything || self.samples[job.suite_place][arm].lacks_answers(job.round)
            };
            let own = jobs.iter().copied().filter(|job| demands[job.suite_place][arm] == demand && is_open(job));
            self.play_on_arm(arm, own.collect(), Purpose::Measure, demand).await?;
        }
        Ok(())
    }

    async fn play_baseline(&mut self, mut jobs: Vec<&'a Job<'a>>) -> Result<()> {
        self.player.play_all(&mut self.direct, jobs.iter().copied(), BASELINE).await?;
        jobs.retain(|job| job.lacks_key());
        self.play_control("Trying a harmless change", Purpose::Harmless, jobs).await
    }

    async fn ask_again_for_noise(&mut self) -> Result<()> {
        self.player.budget.set_time_aside_for_noise(0);
        let jobs = self.jobs_for_noise();
        let is_new = |job: &&Job<'_>| {
            self.player.journal.borrow().tried(job, None, Purpose::Measure).is_none_or(|tried| tried.is_unasked)
        };
        self.player.play_all(&mut self.direct, jobs.iter().copied().filter(is_new), BASELINE).await?;
        self.play_control("Asking again", Purpose::Noise, jobs).await
    }

    fn jobs_for_noise(&self) -> Vec<&'a Job<'a>> {
        let fits = |job: &Job<'_>| self.player.done(job, BASELINE).is_none_or(|episode| !episode.overflowed);
        jobs::draw_for_noise(self.jobs, self.suites, self.rounds, self.player.plan, fits)
    }

    /// Plays the baseline of those jobs again that have an answer.
    async fn play_control(&mut self, activity: &str, purpose: Purpose, mut jobs: Vec<&'a Job<'a>>) -> Result<()> {
        let pass = Pass { purpose, ..BASELINE };
        jobs.retain(|job| self.player.done(job, BASELINE).is_some_and(|episode| episode.has_answer));
        if !jobs.is_empty() {
            self.player.time_left.borrow_mut().clear_pending();
            self.player
                .host
                .cache
                .progress()
                .begin(activity, self.player.expect_work(jobs.iter().copied(), None, pass));
        }
        self.player.play_all(&mut self.direct, jobs, pass).await
    }

    /// Sends the cases that no row wanted answered through every arm, so that the bytes and tokens cover the whole suite.
    async fn play_unasked_cases(&mut self) -> Result<()> {
        let nothing = vec![vec![Demand::Nothing; self.lanes_of_arms.len()]; self.suites.len()];
        self.begin_progress(None, &nothing);
        self.player.play_all(&mut self.direct, self.jobs, Pass { demand: Demand::Nothing, ..BASELINE }).await?;
        for arm in 0..self.lanes_of_arms.len() {
            self.finish_arm(arm).await?;
        }
        Ok(())
    }

    /// Plays all that is left of an arm without the model, records its overhead, and stops its proxy.
    async fn finish_arm(&mut self, place: usize) -> Result<()> {
        let (plan, settings) = (&self.player.plan.arms[place], &self.player.plan.settings);
        let (arm, mut jobs) = (plan.arm(), Vec::from_iter(self.jobs.iter().filter(|job| plan.plays(&job.suite.name))));
        self.play_on_arm(place, jobs.clone(), Purpose::Measure, Demand::Nothing).await?;
        // Markers are fetched only after the measured episodes, because a proxy may learn from what is fetched.
        if settings.retrieval != RetrievalMode::Always {
            let measuring = Pass { arm: Some(&arm), ..BASELINE };
            jobs.retain(|job| self.player.done(job, measuring).is_some_and(|episode| episode.can_fetch));
            self.play_on_arm(place, jobs, Purpose::Retrieve, Demand::Nothing).await?;
        }
        if !self.player.journal.borrow().has_overhead_of(&arm) {
            self.start_lanes(place, 1).await?;
            self.player.host.cache.progress().detail(&format!("{arm}, timing"));
            let dialect = self.jobs.first().map(|job| job.case().dialect).unwrap_or_default();
            let (lane, journal) = (&mut self.lanes_of_arms[place][0], self.player.journal);
            let overhead = record_overhead(lane, &mut self.direct[0], arm, dialect, settings, journal).await?;
            journal.borrow_mut().add(&Entry::Overhead(overhead))?;
        }
        self.close(place).await;
        Ok(())
    }

    async fn play_on_arm(
        &mut self,
        place: usize,
        jobs: Vec<&'a Job<'a>>,
        purpose: Purpose,
        demand: Demand,
    ) -> Result<()> {
        let arm = self.player.plan.arms[place].arm();
        let pass = Pass { arm: Some(&arm), purpose, demand };
        let pending = self.player.pending(jobs, pass);
        if pending.is_empty() || (demand != Demand::Nothing && !self.player.budget.allows_more()) {
            return Ok(());
        }
        self.start_lanes(place, pending.chunk_by(|a, b| a.cluster == b.cluster).count()).await?;
        self.player.play_all(&mut self.lanes_of_arms[place], pending, pass).await
    }

    /// Sees that an arm has a lane for each of so many clusters, as far as the run has lanes.
    async fn start_lanes(&mut self, place: usize, clusters: usize) -> Result<()> {
        let (run, lanes) = (self.player.plan, &mut self.lanes_of_arms[place]);
        let (plan, file_name) = (&run.arms[place], run.arms[place].arm().file_name());
        let count = if plan.is_started_by_us() { run.lanes().min(clusters) } else { 1 };
        let name = |lane: usize| if lane == 0 { file_name.clone() } else { format!("{file_name}.{lane}") };
        let logs =
            Vec::from_iter((lanes.len()..count).map(|lane| self.player.journal.borrow().writer.log_path(&name(lane))));
        lanes.extend(Lane::several_through(plan, self.player.host, &run.settings, &logs).await?);
        Ok(())
    }

    /// The stub of a proxy that runs already has a fixed port, which another arm may need too.
    async fn close_if_it_cannot_wait(&mut self, place: usize) {
        let proxies = self.lanes_of_arms.iter().flatten().filter_map(|lane| lane.proxy.as_ref());
        let memory: u64 = proxies.filter_map(|proxy| proxy.peak_memory()).sum();
        if memory > MAX_WAITING_PROXY_BYTES || self.player.plan.arms[place].spec.stub_port.is_some() {
            self.close(place).await;
        }
    }

    async fn close(&mut self, place: usize) {
        join_all(self.lanes_of_arms[place].drain(..).map(Lane::close)).await;
    }

    fn jobs_of(&self, suite: usize) -> impl Iterator<Item = &'a Job<'a>> + use<'a> {
        self.jobs.iter().filter(move |job| job.suite_place == suite)
    }

    fn tell_budget_what_is_left(&self) {
        if self.player.plan.deadline.is_none() {
            return;
        }
        let not_asked_again = self.player.pending(self.jobs_for_noise(), Pass { purpose: Purpose::Noise, ..BASELINE });
        self.player.budget.set_time_aside_for_noise(not_asked_again.len());
        for (place, suite) in self.suites.iter().enumerate() {
            let arms = self.player.plan.arms.iter().filter(|plan| plan.plays(&suite.name)).map(|plan| Some(plan.arm()));
            for arm in arms.chain([None]) {
                let pass = Pass { arm: arm.as_ref(), demand: Demand::Nothing, ..BASELINE };
                let unplayed = self.player.pending(self.jobs_of(place), pass).len();
                self.player.budget.expect((place, arm), unplayed);
            }
        }
    }

    /// Shows the work that is left if no further row is settled.
    fn begin_progress(&self, round: Option<u32>, demands: &Demands) {
        self.player.time_left.borrow_mut().clear_pending();
        let mut work = 0;
        for (place, (suite, demands)) in self.suites.iter().zip(demands).enumerate() {
            let asked = |is_asked: bool| if is_asked { Demand::Everything } else { Demand::Nothing };
            let baseline = Pass { demand: asked(demands.contains(&Demand::Everything)), ..BASELINE };
            work += self.player.expect_work(self.jobs_of(place), None, baseline);
            for (plan, &demand) in self.player.plan.arms.iter().zip(demands).filter(|(plan, _)| plan.plays(&suite.name))
            {
                work += self.player.expect_work(
                    self.jobs_of(place),
                    Some(plan),
                    Pass { arm: Some(&plan.arm()), demand, ..BASELINE },
                );
            }
        }
        let activity = round.map_or("Replaying".to_owned(), |round| format!("Replaying, round {}", round + 1));
        if work > 0 {
            self.player.host.cache.progress().begin(&activity, work);
        }
    }
}
