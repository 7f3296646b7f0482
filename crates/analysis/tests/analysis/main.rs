//! Each test writes a run folder of its own, and reads the rows that follow from it.

mod judged;
mod passes;
mod stopping;

use pressgauge_analysis::{Analysis, Measurements, Row};
use pressgauge_grade::graders::agreement::Agreement;
use pressgauge_grade::{AnswerKey, key_for_answer};
use pressgauge_protocol::{Block, Dialect, Digest, Headers, Part, Reply, Request, Usage};
use pressgauge_record::{
    Arm, ArmInfo, CaseRecord, Cause, Entry, Episode, Exchange, Manifest, Outcome, Purpose, Response, Role, RunReader,
    RunWriter, ServedBy, Settings, Step, SuiteInfo, explain_exchanges,
};
use pressgauge_stats::Verdict;

/// What the client sent in one step, what arrived in each exchange, and what the model said in the end.
type Played<'a> = (&'a str, &'a [&'a str], &'a str);

struct Run {
    folder: tempfile::TempDir,
    writer: RunWriter,
}

fn arm() -> Arm {
    Arm { proxy: "mine".into(), level: Arm::DEFAULT_LEVEL.into() }
}

/// A text of exactly this many tokens.
fn words(count: usize) -> String {
    " word".repeat(count)
}

impl Run {
    fn of(cases: usize) -> Run {
        Run::with_arms(cases, &[(arm(), Role::UnderTest)])
    }

    fn with_arms(cases: usize, arms: &[(Arm, Role)]) -> Run {
        let (digest, folder) = (Digest::of(""), tempfile::tempdir().unwrap());
        let suite = SuiteInfo {
            name: "suite".into(),
            cases,
            digest,
            order: None,
            data: Vec::new(),
            caveat: None,
            rounds: 0,
            is_live: false,
        };
        let describe = |(arm, role): &(Arm, Role)| ArmInfo {
            arm: arm.clone(),
            role: *role,
            version: None,
            fingerprint: digest,
            claimed_saved_header: None,
            caveat: None,
            suites: Vec::new(),
        };
        let writer = RunWriter::open(
            folder.path(),
            &Manifest::new(Settings::default(), vec![suite], arms.iter().map(describe).collect()),
        )
        .unwrap();
        Run { folder, writer }
    }

    fn store_request(&mut self, text: &str) -> Digest {
        let request = Request { blocks: vec![Block::new(Part::User, text)], ..Request::default() };
        self.writer.store(Dialect::Chat.write_request(&request).unwrap().as_bytes()).unwrap()
    }

    /// Adds a case that is a cluster of its own, with its steps on the baseline and on the arm.
    fn add(&mut self, id: usize, key: AnswerKey, baseline: &[Played<'_>], with_proxy: &[Played<'_>]) {
        let request = self.store_request(baseline[0].0);
        let case = serde_json::json!({"suite": "suite", "id": id.to_string(), "cluster": id.to_string(), "dialect": "chat", "request": request, "key": key});
        self.writer.append(&Entry::Case(serde_json::from_value::<CaseRecord>(case).unwrap())).unwrap();
        self.add_episode(id, None, baseline);
        self.add_episode(id, Some(arm()), with_proxy);
    }

    fn add_episode(&mut self, id: usize, arm: Option<Arm>, played: &[Played<'_>]) {
        let mut steps: Vec<Step> = played.iter().map(|played| self.step(played)).collect();
        explain_exchanges(&mut steps, |digest| self.writer.reader().body(digest).ok());
        let (suite, case, purpose, outcome) = ("suite".into(), id.to_string(), Purpose::Measure, Outcome::Answered);
        let episode = Episode {
            ending: None,
            stray_exchanges: Vec::new(),
            suite,
            case,
            arm,
            purpose,
            outcome,
            incidents: Vec::new(),
            markers: 0,
            can_fetch: false,
            was_refused_a_fetch: false,
            is_unasked: false,
            steps,
        };
        self.writer.append(&Entry::Episode(episode)).unwrap();
    }

    fn step(&mut self, (sent, arrived, said): &Played<'_>) -> Step {
        let reply =
            Dialect::Chat.write_reply(&Request::default(), &Reply::text(*said), "id", Usage::default()).concat();
        let (reply, cause, headers) = (self.writer.store(reply.as_bytes()).unwrap(), Cause::Step, Headers::default);
        let sent = self.store_request(sent);
        let exchange = |text: &&str| {
            let (body, served) = (self.store_request(text), ServedBy::Model);
            Exchange {
                cause,
                target: "/".into(),
                dialect: Dialect::Chat,
                headers: headers(),
                body,
                status: 200,
                reply,
                served,
            }
        };
        Step {
            dialect: None,
            headers: Default::default(),
            cause,
            sent,
            exchanges: arrived.iter().map(exchange).collect(),
            response: Some(Response { status: 200, headers: headers(), body: reply }),
        }
    }

    /// Gives the row, and sees that the measurements which would be published give the same one.
    fn row(&self) -> Row {
        let run = RunReader::open(self.folder.path()).unwrap();
        let direct = Analysis::of_run(&run, &mut |_| Ok(())).unwrap().rows.remove(0);
        let published =
            Analysis::of_measurements(&Measurements::of(&run).unwrap(), &mut |_| Ok(())).unwrap().rows.remove(0);
        assert_eq!(serde_json::to_value(&direct).unwrap(), serde_json::to_value(published).unwrap());
        direct
    }
}

fn oslo() -> AnswerKey {
    key_for_answer("Oslo".into(), Vec::new(), "")
}

#[test]
fn an_episode_of_several_steps_counts_the_tokens_of_all_and_is_graded_by_its_last_reply() {
    let (mut run, [ten, thirty, sixty]) = (Run::of(1), [10, 30, 60].map(words));
    run.add(
        0,
        oslo(),
        &[(&thirty, &[&thirty], "Rome"), (&sixty, &[&sixty], "Oslo")],
        &[(&thirty, &[&ten], "Oslo"), (&sixty, &[&thirty, &ten], "Rome")],
    );
    let row = run.row();
    let (tokens, paired) = (row.figures.tokens().unwrap(), row.figures.accuracy_of_all().unwrap().paired);
    assert_eq!((tokens.before, tokens.after, tokens.net), (90, 40, 50));
    assert_eq!((paired.baseline, paired.arm), (1.0, 0.0));
    assert!(row.warnings.iter().any(|warning| warning.message.contains("more than once")));
}

#[test]
fn a_loss_is_degraded_and_an_untouched_request_earns_no_verdict() {
    for (arrived, answer, expected) in
        [(words(5), "Rome", Verdict::Degraded), (words(50), "Oslo", Verdict::NotExercised)]
    {
        let (mut run, sent) = (Run::of(40), words(50));
        (0..40).for_each(|id| run.add(id, oslo(), &[(&sent, &[&sent], "Oslo")], &[(&sent, &[&arrived], answer)]));
        assert_eq!(run.row().verdict, expected);
    }
}

/// There are enough cases for several batches, each of which must know the prompt before its first.
#[test]
fn traffic_pays_the_cached_price_for_the_prefix_that_it_shares_with_the_request_before() {
    let (mut run, prompt) = (Run::of(100), words(2000));
    (0..100).for_each(|id| {
        run.add(id, Agreement {}.into(), &[(&prompt, &[&prompt], "Yes")], &[(&prompt, &[&words(1000)], "Yes")])
    });
    let (cost, output) = (run.row().cost.unwrap(), 100.0 * 15.0);
    assert!((1e6 * cost.baseline - (2000.0 * 3.0 + 99.0 * 2000.0 * 0.3 + output)).abs() < 1e-3, "{cost:?}");
    // A prompt of under 1,024 tokens is never cached, so half the tokens cost more.
    assert!((1e6 * cost.proxy - (100.0 * 1000.0 * 3.0 + output)).abs() < 1e-3, "{cost:?}");
}
