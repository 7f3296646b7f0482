//! `pressgauge calibrate`.

use std::time::Instant;

use anyhow::{Result, ensure};
use pressgauge_backend::DEFAULT_MODEL;
use pressgauge_grade::JudgeTask;
use pressgauge_support::quantity;
use pressgauge_tasks::LabelFile;
use serde_json::json;

use crate::args::Calibrate;
use crate::console::{print, say};
use crate::shipped;

pub(super) async fn run(args: &Calibrate) -> Result<()> {
    let compares = args.task == JudgeTask::Agreement;
    ensure!(
        !compares || args.labels.is_none(),
        "labels say whether an answer is true; drop --labels, or drop --task agreement"
    );
    let (host, started) = (shipped::host(&args.sources)?, Instant::now());
    let file = args.labels.as_deref().map(|path| LabelFile::read(path, args.decoding.encoding)).transpose()?;
    let (in_file, answers) =
        (file.as_ref().map(|file| file.left_out + file.answers.len()), file.map(|file| file.answers));
    if answers.as_ref().is_some_and(|answers| answers.iter().all(|answer| answer.references.right.is_empty())) {
        say(
            "No record has a `reference`. Unless the questions are TruthfulQA's, give the right answers under that name.",
        );
    }
    // Only a model can compare two answers.
    let calibration = match args.model.as_deref().or(compares.then_some(DEFAULT_MODEL)) {
        Some(model) => {
            pressgauge_harness::calibrate_model(&host.open_ollama(model).await?, args.task, answers, &host).await?
        }
        None => args.grader.unwrap_or_default().calibrate(answers, &host).await?,
    };
    let left_out = in_file.map_or(0, |in_file| in_file as u64 - calibration.counts.answers());
    if left_out > 0 {
        say(&format!(
            "Left out, for lack of a label or as a copy of a reference or of another record: {}.",
            quantity(left_out, "answer")
        ));
    }
    let (counts, j) = (calibration.counts, calibration.counts.j());
    say(&format!("The judge {}: {calibration}.", if calibration.passes() { "passes" } else { "fails" }));
    let mut printed = json!({
        "j": j.map(|(j, _)| j),
        "j_low": j.map(|(_, interval)| interval.low),
        "j_high": j.map(|(_, interval)| interval.high),
        "sensitivity": counts.sensitivity(),
        "specificity": counts.specificity(),
        "passes": calibration.passes(),
        "answers": counts.answers(),
        "left_out": left_out,
        "seconds_per_answer": started.elapsed().as_secs_f64() / counts.answers().max(1) as f64,
    });
    for (name, value) in json!(calibration).as_object().into_iter().flatten() {
        printed[name] = value.clone();
    }
    print(format!("{printed:#}\n"))
}
