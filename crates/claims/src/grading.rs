//! The result of a plan, for people and for programs.

use pressgauge_protocol::Digest;
use pressgauge_record::Arm;
use pressgauge_report::Page;
use serde::Serialize;

pub(super) const FORMAT: u32 = 1;

/// The grades are in order, from the best to the worst.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Grade {
    Verified,
    Partial,
    Unmeasured,
    Failed,
}

/// This is what `claims.json` holds.
#[derive(Debug, Clone, Serialize)]
pub struct Grading {
    pub format: u32,
    pub title: String,
    pub plan_sha256: Digest,
    /// The model that was asked, if one was.
    pub model: Option<String>,
    pub arms: Vec<ArmGrades>,
}

#[derive(Debug, Clone, Serialize)]
pub struct ArmGrades {
    #[serde(flatten)]
    pub arm: Arm,
    pub version: Option<String>,
    pub caveat: Option<String>,
    /// The grade of an arm is the worst of the claims that count.
    pub grade: Grade,
    pub claims: Vec<Graded>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Graded {
    pub name: String,
    pub counts: bool,
    pub grade: Grade,
    /// What was measured, in sentences.
    pub findings: Vec<String>,
}

/// A grade, with the sentences that say what was measured.
pub(super) struct Assessment(pub(super) Grade, pub(super) Vec<String>);

impl Assessment {
    pub(super) fn unmeasured(why: impl Into<String>) -> Assessment {
        Assessment(Grade::Unmeasured, vec![why.into()])
    }
}

impl Grade {
    pub(super) fn meeting(verified: bool, partial: bool) -> Grade {
        match (verified, partial) {
            (true, _) => Grade::Verified,
            (false, true) => Grade::Partial,
            (false, false) => Grade::Failed,
        }
    }
}

impl Grading {
    pub fn any_failed(&self) -> bool {
        self.arms.iter().any(|arm| arm.grade == Grade::Failed)
    }

    pub fn page(&self) -> Page {
        let mut page = Page::titled(self.title.clone());
        let model = self.model.as_ref().map(|model| format!(" The model is {model}.")).unwrap_or_default();
        page.paragraph(format!("The plan's SHA-256, stored before anything ran, is {}.{model}", self.plan_sha256));
        for arm in &self.arms {
            let version = arm.version.as_ref().map(|version| format!(" ({version})")).unwrap_or_default();
            page.heading(format!("{}:{}{version}: {} overall", arm.arm.proxy, arm.arm.level, arm.grade));
            arm.caveat.iter().for_each(|caveat| page.paragraph(caveat.clone()));
            for claim in &arm.claims {
                let weight = if claim.counts { "" } else { " (reported, does not count)" };
                page.paragraph(format!("{}{weight}: {}", claim.name, claim.grade));
                page.list(claim.findings.clone());
            }
        }
        page
    }
}
