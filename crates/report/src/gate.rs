//! What a compressor's author requires of a run, and how a build server learns the result.

use pressgauge_analysis::{Analysis, Row, WarningKind};
use pressgauge_stats::Verdict;
use pressgauge_support::quantity;

use crate::conclusion::{finding, in_brief, main_rows};
use crate::document::{self, VERDICTS_KEY};
use crate::part::Part;

use crate::render::{self, escape_markup};

#[derive(Debug, Clone, Copy, Default)]
pub struct Gate {
    pub verdict: Option<Verdict>,
    /// This is a share, net of further exchanges, over the tested pairs or, if there are none, over all cases.
    pub min_compression: Option<f64>,
}

/// A result has one check for each level under test on each suite.
pub struct GateResult<'a> {
    analysis: &'a Analysis,
    checks: Vec<Check>,
}

struct Check {
    suite: String,
    arm: String,
    figures: String,
    failure: Option<String>,
}

impl Gate {
    pub fn is_set(&self) -> bool {
        self.verdict.is_some() || self.min_compression.is_some()
    }

    pub fn check<'a>(&self, analysis: &'a Analysis) -> GateResult<'a> {
        let check = |row: &Row| Check {
            suite: row.suite.clone(),
            arm: row.arm.to_string(),
            figures: in_brief(row, analysis),
            failure: self.failure(row).filter(|_| self.is_set()),
        };
        let mut checks: Vec<Check> = main_rows(analysis).into_iter().map(check).collect();
        let planned = analysis.manifest.suites_of_planned_rows().count();
        if self.is_set() && analysis.rows.len() < planned {
            let failure = Some("some of its rows are missing; resume it, or merge its shards".to_owned());
            let [suite, arm, figures] = ["the run", "every level", ""].map(str::to_owned);
            checks.push(Check { suite, arm, figures, failure });
        }
        GateResult { analysis, checks }
    }

    fn failure(&self, row: &Row) -> Option<String> {
        let compression = row.figures.saving().unwrap_or(0.0);
        if let Some(unfinished) = row.warnings.iter().find(|warning| warning.kind == WarningKind::Unfinished) {
            Some(unfinished.message.trim_end_matches('.').to_owned())
        } else if row.exercised == 0 && row.verdict.is_harm() {
            Some(format!("it is {}: {}", row.verdict, row.reason))
        } else if row.exercised == 0 {
            Some("it compressed nothing, and that never passes".to_owned())
        } else if let Some(required) = self.verdict.filter(|&required| required != row.verdict) {
            Some(format!("it is {}, and not {required}: {}", row.verdict, row.reason))
        } else if self.verdict.is_none() && row.errors > 0 {
            Some(format!("{} of its {} failed", row.errors, quantity(row.cases, "case")))
        } else {
            let least = self.min_compression.filter(|&least| compression < least)?;
            let digits = (1..6)
                .find(|&digits| format!("{:.digits$}", 100.0 * compression) != format!("{:.digits$}", 100.0 * least));
            let [saved, least] =
                [compression, least].map(|share| format!("{:.1$}%", 100.0 * share, digits.unwrap_or(6)));
            Some(format!("it saves {saved}, and {least} is required"))
        }
    }
}

impl GateResult<'_> {
    pub fn passed(&self) -> bool {
        self.failures() == 0
    }

    pub fn terminal(&self) -> String {
        render::terminal(&self.parts())
    }

    /// Writes the result for GitHub's step summary.
    pub fn markdown(&self, with_checks: bool) -> String {
        let mut parts = vec![Part::Heading("pressgauge".to_owned()), Part::Finding(finding(self.analysis))];
        parts.extend(document::verdicts_by_suite(self.analysis, &self.analysis.rows));
        parts.push(Part::Paragraph(VERDICTS_KEY.to_owned()));
        parts.extend(self.parts().into_iter().filter(|_| with_checks));
        render::markdown(&parts) + "\n"
    }

    pub fn junit(&self) -> String {
        let case = |check: &Check| {
            let [suite, arm, figures] = [&check.suite, &check.arm, &check.figures].map(|text| escape_markup(text));
            let failure = check.failure.as_deref().map(escape_markup);
            let failure = failure.map(|why| format!("<failure message=\"{why}\">{why}</failure>"));
            let content = format!("{}<system-out>{figures}</system-out>", failure.unwrap_or_default());
            format!("    <testcase classname=\"{suite}\" name=\"{arm}\">{content}</testcase>\n")
        };
        let (tests, failures) = (self.checks.len(), self.failures());
        let counts = format!(r#"name="pressgauge" tests="{tests}" failures="{failures}" errors="0""#);
        let cases: String = self.checks.iter().map(case).collect();
        format!(
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites {counts}>\n  <testsuite {counts}>\n{cases}  </testsuite>\n</testsuites>\n"
        )
    }

    fn failures(&self) -> usize {
        self.checks.iter().filter(|check| check.failure.is_some()).count()
    }

    fn parts(&self) -> Vec<Part<'static>> {
        let line = |Check { suite, arm, figures, failure }: &Check| match failure {
            Some(why) => format!("Failed: {arm} on {suite}: {why}."),
            None => format!("Passed: {arm} on {suite}: {figures}."),
        };
        let heading = format!("Requirements: {}", if self.passed() { "met" } else { "not met" });
        vec![Part::Heading(heading), Part::List(self.checks.iter().map(line).collect())]
    }
}
