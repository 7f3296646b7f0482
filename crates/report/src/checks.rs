//! Why a reader may believe the rows: the controls, the judge's calibration, the probes and the command.

use pressgauge_analysis::{Analysis, Row};
use pressgauge_record::{CONTROL, Role};
use pressgauge_stats::Verdict;
use pressgauge_support::quantity;

use crate::part::{Part, Table};
use crate::probes::ProbeResult;
use crate::wording::list;
use itertools::Itertools;
use pressgauge_support::{grouped, percent, whole_percent};

pub(crate) fn parts(analysis: &Analysis, probes: &[ProbeResult]) -> Vec<Part<'static>> {
    let mut parts = vec![Part::Heading("Controls".to_owned()), Part::List(controls(analysis))];
    parts.extend([Part::Heading("The judge".to_owned()), Part::List(judges(analysis))]);
    parts.push(Part::Heading("Probes".to_owned()));
    parts.extend(probe_parts(probes));
    parts
}

pub(crate) fn noise(analysis: &Analysis) -> Option<String> {
    let noise = analysis.noise?;
    Some(format!(
        "Noise: of {} asked again, {} changed ({}), and {}.",
        quantity(noise.asked, "baseline case"),
        quantity(noise.answers_changed, "answer"),
        whole_percent(noise.share),
        quantity(noise.scores_changed, "score")
    ))
}

fn controls(analysis: &Analysis) -> Vec<String> {
    let damage = |row: &Row| {
        let shown = row.figures.deciding_pairs().filter(|_| row.role == Role::DamageControl)?;
        let is_noticed = |other: &Row| other.suite == row.suite && other.role == row.role && other.verdict.is_harm();
        let meaning = match (row.verdict.is_harm(), analysis.rows.iter().any(is_noticed)) {
            (true, _) => "the model notices damage there",
            (false, true) => "a pass there rests on the other damage control",
            (false, false) => "no level can pass there",
        };
        let [without, with] = [shown.paired.baseline, shown.paired.arm].map(whole_percent);
        let (Row { suite, arm, verdict, .. }, saving) = (row, percent(shown.compression));
        Some(format!(
            "Damage control on {suite}: {arm} saves {saving}, from {without} to {with}. Its verdict is {verdict}, so {meaning}."
        ))
    };
    let mut facts: Vec<String> = analysis.rows.iter().filter_map(damage).collect();
    if facts.is_empty() {
        facts.push("Damage control: none has a pair, so no level can pass.".to_owned());
    }
    let on_control = analysis.rows.iter().filter(|row| row.suite == CONTROL && row.role == Role::UnderTest);
    for (is_idle, arms) in grouped(on_control.map(|row| (row.verdict == Verdict::NotExercised, row.arm.to_string()))) {
        let verb = if is_idle { "left alone" } else { "changed" };
        facts.push(format!("The control suite was {verb} by {}.", list(&arms)));
    }
    facts.push(noise(analysis).unwrap_or_else(|| "Noise: not measured. --noise N asks N cases again.".to_owned()));
    facts
}

fn judges(analysis: &Analysis) -> Vec<String> {
    let describe = |judge: &pressgauge_record::JudgeRecord| match &judge.calibration {
        Ok(found) if found.passes() => {
            let is_corrected = |row: &Row| {
                row.suite == judge.suite && row.judge.as_ref().is_some_and(|judge| judge.j_of_correction.is_some())
            };
            let correction = if !analysis.rows.iter().any(is_corrected) {
                ""
            } else {
                " The accuracies are corrected for its errors."
            };
            format!("{}: {} passed its calibration, and decides. {found}.{correction}", judge.suite, found.model)
        }
        Ok(found) => format!("{}: {} failed its calibration, and decides nothing. {found}.", judge.suite, found.model),
        Err(why) => format!("{}: it is uncalibrated, and decides nothing: {why}.", judge.suite),
    };
    match analysis.judges.as_slice() {
        [] => vec!["No judge was asked.".to_owned()],
        judges => judges.iter().map(describe).collect(),
    }
}

fn probe_parts(probes: &[ProbeResult]) -> Vec<Part<'static>> {
    if probes.is_empty() {
        let how = "None is attached. Save what pressgauge probe --json prints, and pass it to pressgauge report with --probes.";
        return vec![Part::Paragraph(how.to_owned())];
    }
    let names = probes.iter().map(|probe| probe.name.clone()).unique().collect_vec();
    let line = |(arm, own): (String, Vec<&ProbeResult>)| {
        let status = |name: &String| own.iter().find(|probe| probe.name == *name).map_or("-", |probe| &probe.status);
        [arm].into_iter().chain(names.iter().map(|name| status(name).to_owned())).collect()
    };
    let headings = ["proxy".to_owned()].into_iter().chain(names.clone());
    let lines = grouped(probes.iter().map(|probe| (probe.arm.to_string(), probe))).into_iter().map(line);
    let failed = probes.iter().filter(|probe| probe.status == "failed");
    let reasons = grouped(failed.map(|probe| (format!("{}: {}", probe.name, probe.reason), probe.arm.to_string())));
    vec![
        Part::Table(Table::new(headings, lines)),
        Part::List(reasons.into_iter().map(|(reason, arms)| format!("[{}] {reason}", arms.join(", "))).collect()),
    ]
}
