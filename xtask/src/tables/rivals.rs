//! Whether some level of ours saves as much as each point of the other proxies, and is not significantly less accurate.

use std::path::Path;
use std::process::Command;

use serde::Deserialize;

use super::markdown::{self, ABSENT, run_link};
use super::summary::{self, Row};
use crate::numbers::percent;
use crate::workspace::{Result, root};

const OURS: &str = "reference";

/// A line of `pressgauge compare --json`, from a rival to a level of ours.
#[derive(Deserialize)]
struct ComparedArms {
    suite: String,
    first: Side,
    second: Side,
    finding: String,
}

#[derive(Deserialize)]
struct Side {
    compression_net: f64,
}

pub(super) fn table(runs: &[&str], binary: &Path) -> Result<String> {
    let lines: Result<Vec<_>> = runs.iter().map(|run| line(run, binary)).collect();
    Ok(markdown::table(&["Run", "Points matched", "Not matched"], 3, lines?))
}

fn line(run: &str, binary: &Path) -> Result<Vec<String>> {
    let rows = summary::rows_of_only_suite(run)?;
    let points = rows.iter().filter(|row| row.exercised > 0);
    let (ours, rivals): (Vec<&Row>, Vec<&Row>) = points.partition(|row| row.proxy.starts_with(OURS));
    let mut our_proxies: Vec<&str> = ours.iter().map(|row| row.proxy.as_str()).collect();
    our_proxies.dedup();
    let mut missed = Vec::new();
    for rival in &rivals {
        let mut comparisons = Vec::new();
        for proxy in &our_proxies {
            comparisons.extend(compare(binary, run, &format!("{}:{}", rival.proxy, rival.level), proxy)?);
        }
        comparisons.retain(|compared| compared.suite == rival.suite);
        missed.extend(shortfall(&comparisons).map(|why| format!("{} {why}", rival.arm())));
    }
    let matched = format!("{} of {}", rivals.len() - missed.len(), rivals.len());
    Ok(vec![run_link(run), matched, if missed.is_empty() { ABSENT.to_owned() } else { missed.join("; ") }])
}

/// Says why no level of ours matches the rival, if none does.
fn shortfall(comparisons: &[ComparedArms]) -> Option<String> {
    let paired: Vec<&ComparedArms> = comparisons.iter().filter(|compared| compared.finding != "unmeasured").collect();
    let Some(most) = paired.iter().max_by(|a, b| a.second.compression_net.total_cmp(&b.second.compression_net)) else {
        return Some("has no pair with ours".to_owned());
    };
    let saves_as_much = |compared: &ComparedArms| compared.second.compression_net >= compared.first.compression_net;
    if paired.iter().any(|compared| saves_as_much(compared) && compared.finding != "lower") {
        return None;
    }
    let [theirs, ours] = [&most.first, &most.second].map(|side| percent(side.compression_net));
    Some(match saves_as_much(most) {
        true => format!("saves {theirs}, and ours that save as much are less accurate"),
        false => format!("saves {theirs}, and ours at most {ours}"),
    })
}

fn compare(binary: &Path, run: &str, first: &str, second: &str) -> Result<Vec<ComparedArms>> {
    #[derive(Deserialize)]
    struct Comparison {
        rows: Vec<ComparedArms>,
    }
    let mut command = Command::new(binary);
    command.args(["compare", run, run, "--json", "--proxy", first, "--proxy", second]);
    let output = command.current_dir(root().join("results")).output()?;
    if !output.status.success() {
        return Err(format!("cannot compare within {run}: {}", String::from_utf8_lossy(&output.stderr)).into());
    }
    Ok(serde_json::from_slice::<Comparison>(&output.stdout)?.rows)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn against_half(ours: &[(f64, &str)]) -> Option<String> {
        let compared = |&(compression_net, finding): &(f64, &str)| ComparedArms {
            suite: String::new(),
            first: Side { compression_net: 0.5 },
            second: Side { compression_net },
            finding: finding.to_owned(),
        };
        shortfall(&ours.iter().map(compared).collect::<Vec<_>>())
    }

    #[test]
    fn one_level_must_both_save_as_much_and_be_no_less_accurate() {
        assert_eq!(against_half(&[(0.5, "undecided"), (0.9, "lower")]), None);
        assert_eq!(
            against_half(&[(0.4, "higher"), (0.6, "lower")]).unwrap(),
            "saves 50.0%, and ours that save as much are less accurate"
        );
        assert_eq!(against_half(&[(0.4, "higher"), (0.3, "higher")]).unwrap(), "saves 50.0%, and ours at most 40.0%");
    }

    #[test]
    fn a_level_that_no_model_answered_matches_nothing() {
        assert_eq!(against_half(&[(0.9, "unmeasured")]).unwrap(), "has no pair with ours");
    }
}
