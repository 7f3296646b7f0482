//! A bill, as the user asked for it.

use std::path::{Path, PathBuf};
use std::str::FromStr;

use jiff::civil::{Date, DateTime};
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp, Zoned};
use pressgauge_harness::ArmPlan;
use pressgauge_pricing::PriceList;
use pressgauge_support::Encoding;

use crate::Sample;

#[derive(Default)]
pub struct BillPlan {
    /// The files and folders. Without any, each agent's usual folders are searched.
    pub paths: Vec<PathBuf>,
    pub encoding: Encoding,
    pub selection: Selection,
    /// The model of the calls for which a log names none.
    pub model: Option<String>,
    pub prices: PriceList,
    pub arms: Vec<ArmPlan>,
    /// Without a sample nothing is replayed, and the bill has only what was paid.
    pub sample: Option<Sample>,
    pub seed: u64,
    /// What else the reader of the bill must know.
    pub notes: Vec<String>,
}

/// The calls that count.
#[derive(Default)]
pub struct Selection {
    pub since: Option<Moment>,
    pub until: Option<Moment>,
    /// A conversation counts if the name of its project holds any of these texts, in any letter case.
    pub projects: Vec<String>,
}

/// A day or an instant, as its first and its last millisecond since 1970.
#[derive(Debug, Clone, Copy)]
pub struct Moment {
    first: i64,
    last: i64,
}

impl Selection {
    /// Gives `None` for a call without a time, if that would decide.
    pub(crate) fn includes_time(&self, time: Option<i64>) -> Option<bool> {
        if self.since.is_none() && self.until.is_none() {
            return Some(true);
        }
        let time = time?;
        Some(self.since.is_none_or(|since| time >= since.first) && self.until.is_none_or(|until| time <= until.last))
    }

    pub(crate) fn includes_project(&self, project: &str) -> bool {
        let project = project.to_lowercase();
        let is_in_project = |wanted: &String| {
            // A path such as `.` stands for the folder that it leads to.
            let folder = Path::new(wanted).canonicalize().ok().filter(|_| wanted.starts_with('.'));
            let wanted = folder.map_or_else(|| wanted.clone(), |folder| folder.display().to_string());
            project.contains(wanted.to_lowercase().trim_end_matches('/'))
        };
        self.projects.is_empty() || self.projects.iter().any(is_in_project)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.since.zip(self.until).is_some_and(|(since, until)| since.first > until.last)
    }
}

impl FromStr for Moment {
    type Err = &'static str;

    /// A date or a time without an offset is in the user's own time zone.
    fn from_str(text: &str) -> Result<Moment, Self::Err> {
        let instant = |time: Timestamp| Moment { first: time.as_millisecond(), last: time.as_millisecond() };
        let local = |time: DateTime| Some(time.to_zoned(TimeZone::system()).ok()?.timestamp());
        let day = || {
            let day: Date = text.replace('/', "-").parse().ok().filter(|_| !text.contains(':'))?;
            let (start, next) = (local(day.into())?, local(day.tomorrow().ok()?.into())?);
            Some(Moment { first: start.as_millisecond(), last: next.as_millisecond() - 1 })
        };
        // `1m` is a minute, and whoever types it here most likely means a month.
        let age = text.parse::<Span>().ok().filter(|_| !text.ends_with('m'));
        let ago = || Some(Zoned::now().checked_sub(age?.abs()).ok()?.timestamp());
        let time = || text.parse().ok().or_else(|| local(text.parse().ok()?)).or_else(ago);
        day()
            .or_else(|| time().map(instant))
            .ok_or("give a day such as 2026-12-01, a time such as 2026-12-01T09:00, or an age such as 30d or 2mo")
    }
}
