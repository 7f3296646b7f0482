//! The plan of a study of several compressors. A site keeps a copy, from which its first page is made.

use std::num::NonZeroU16;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use pressgauge_analysis::last_part;
use pressgauge_protocol::Digest;
use pressgauge_record::{Arm, Manifest};
use serde::{Deserialize, Serialize, Serializer};

use super::bill_chart;
use super::index::{INDEX, TABLE};
use super::measured::{FOLDER, read_versioned};

const STUDY_FORMAT: u32 = 1;
/// The site's copy of the plan has neither its comments nor its local paths.
pub(super) const PLAN_FILE: &str = "study-plan.json";
/// The site has files of these names beside its runs.
const RESERVED_NAMES: [&str; 5] = [PLAN_FILE, FOLDER, INDEX, TABLE, bill_chart::FILE_NAME];

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Study {
    format: u32,
    pub(super) title: String,
    /// What a reader must know about those who made the study.
    pub(super) disclosure: String,
    /// The command with which anyone measures one compressor again. The name of its proxy goes at the end.
    pub(super) command_to_rerun: String,
    /// Says what a vendor does to have a row corrected.
    pub(super) how_to_correct: String,
    #[serde(default)]
    pub(super) limits: Vec<String>,
    #[serde(rename = "compressor")]
    pub compressors: Vec<Compressor>,
    pub logs: Vec<Logs>,
    #[serde(default, rename = "run")]
    pub runs: Vec<PlannedRun>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Compressor {
    /// What its makers call it.
    pub name: String,
    /// The name in its spec. A proxy whose name is this, a hyphen and more is another way to run it.
    pub proxy: String,
    /// The file of a spec that is not built in.
    #[serde(skip_serializing)]
    pub spec: Option<String>,
    /// The levels that are billed, probed and timed. The first stands for the compressor on the first page.
    pub levels: Vec<String>,
    /// A slow compressor is probed on one input in this many.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub probe_one_in: Option<NonZeroU16>,
    #[serde(default)]
    pub(super) is_ours: bool,
    pub(super) home: Option<String>,
    pub(super) about: String,
    /// Says why it could not be measured, if it could not.
    pub cannot_run: Option<String>,
    /// Without this remark its figures would mislead, so the first page has it too.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) caution: Option<String>,
    #[serde(default)]
    pub(super) notes: Vec<String>,
    #[serde(default, rename = "claim")]
    pub(super) claims: Vec<Claim>,
}

/// What a compressor's makers say that it saves.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Claim {
    pub(super) says: String,
    pub(super) source: String,
    pub(super) measure: Measure,
    /// A claim about one level is set beside that level alone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) level: Option<String>,
}

/// The figure of ours that comes nearest to what a claim is about.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Measure {
    /// The money saved on the logs.
    Bill,
    /// The tokens removed from the logs.
    Tokens,
    /// The tokens saved on this suite of a run.
    Suite(String),
}

/// One set of agents' logs.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Logs {
    pub name: String,
    /// The name of a built-in set, or the path of a folder.
    #[serde(serialize_with = "without_folders")]
    pub source: String,
    pub(super) about: String,
    /// The study sets this to the digest of the files, unless they are a built-in set, which never changes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub digest: Option<Digest>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PlannedRun {
    /// Its name on the site.
    pub name: String,
    #[serde(serialize_with = "without_folders")]
    pub config: String,
    pub(super) about: String,
    /// The time for its model, or `all` for every case. A run without a budget asks no model.
    pub budget: Option<String>,
    /// Whether it is published with its whole record, which only a run on generated suites may be.
    #[serde(default)]
    pub with_record: bool,
}

impl Study {
    /// `origin` names the file in an error.
    pub fn parse(text: &str, origin: &str) -> Result<Study> {
        let study: Study = pressgauge_support::parse_toml(text, origin)?;
        study.check().context(origin.to_owned())?;
        // The site's copy is spared this check, since it has only the last part of each path.
        let twice = study.logs.iter().map(|logs| &logs.source).duplicates().next();
        ensure!(
            twice.is_none(),
            "{origin}: `{}` is the source of two [[logs]]; remove one",
            twice.map_or("", |path| path)
        );
        Ok(study)
    }

    pub(super) fn of_site(site: &Path) -> Result<Option<Study>> {
        let file = site.join(PLAN_FILE);
        let study: Option<Study> = read_versioned(&file, STUDY_FORMAT)?;
        study.iter().try_for_each(Study::check).with_context(|| file.display().to_string())?;
        Ok(study)
    }

    /// Lists each name under which a run may be published, with that run.
    pub fn names_of_runs(&self) -> impl Iterator<Item = (String, &PlannedRun)> {
        self.runs.iter().flat_map(|run| {
            let names = self.compressors.iter().map(|compressor| run.name_for(compressor));
            [run.name.clone()].into_iter().chain(names).map(move |name| (name, run))
        })
    }

    fn check(&self) -> Result<()> {
        ensure!(self.format <= STUDY_FORMAT, "it has format {}; upgrade pressgauge", self.format);
        ensure!(!self.compressors.is_empty() && !self.logs.is_empty(), "add a [[compressor]] and a [[logs]] table");
        let proxies = Vec::from_iter(self.compressors.iter().map(|compressor| &compressor.proxy));
        let runs = Vec::from_iter(self.names_of_runs().map(|(name, _)| name));
        let runs = Vec::from_iter(&runs);
        let reserved = runs.iter().find(|name| RESERVED_NAMES.contains(&name.as_str()));
        ensure!(reserved.is_none(), "the site has a file named {}; rename that run", reserved.map_or("", |name| name));
        for name in proxies.iter().chain(&runs) {
            let is_plain = name.starts_with(char::is_alphanumeric)
                && name.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c));
            ensure!(is_plain, "`{name}` is to name a file; use only letters, digits, hyphens, underscores and dots");
        }
        let titles = self.compressors.iter().map(|compressor| &compressor.name).collect();
        for names in [proxies, titles, runs, self.logs.iter().map(|logs| &logs.name).collect()] {
            let twice = names.into_iter().duplicates().next();
            ensure!(twice.is_none(), "`{}` is named twice; rename one", twice.cloned().unwrap_or_default());
        }
        for Compressor { proxy, levels, home, claims, .. } in &self.compressors {
            let mut claimed = claims.iter().filter_map(|claim| claim.level.as_ref());
            ensure!(
                claimed.all(|level| levels.contains(level)),
                "a claim of {proxy} names a level that its `levels` lack"
            );
            ensure!(levels.iter().all_unique(), "the `levels` of {proxy} name one twice; remove it");
            ensure!(!levels.is_empty(), "{proxy} has no level; give `levels = [\"default\"]` if its spec lists none");
            ensure!(
                home.iter().all(|home| home.starts_with("https://")),
                "the `home` of {proxy} must begin with https://"
            );
        }
        Ok(())
    }

    /// Lists the suites that the makers' claims are measured on.
    pub fn suites_of_claims(&self) -> impl Iterator<Item = &str> {
        let claims = self.compressors.iter().flat_map(|compressor| &compressor.claims);
        claims.filter_map(|claim| if let Measure::Suite(suite) = &claim.measure { Some(suite.as_str()) } else { None })
    }

    /// Finds the compressor that a proxy's name belongs to. The longest name that fits wins.
    pub fn owner_of(&self, proxy: &str) -> Option<&Compressor> {
        let owns = |compressor: &&Compressor| {
            proxy.strip_prefix(&compressor.proxy).is_some_and(|rest| rest.is_empty() || rest.starts_with('-'))
        };
        self.compressors.iter().filter(owns).max_by_key(|compressor| compressor.proxy.len())
    }
}

fn without_folders<S: Serializer>(path: &str, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(last_part(path))
}

impl Compressor {
    /// The level that stands for it on the first page.
    pub(super) fn featured_arm(&self) -> Arm {
        Arm { proxy: self.proxy.clone(), level: self.levels[0].clone() }
    }
}

impl PlannedRun {
    /// Whether a published run was made from this one's configuration, so that a study may replace it.
    pub fn has_made(&self, manifest: &Manifest) -> bool {
        manifest.command.iter().take(2).map(|word| last_part(word)).eq(["eval", last_part(&self.config)])
    }

    /// The name under which the run is published when it is made again for one compressor alone. For that compressor, it
    /// then takes the place of the whole run.
    pub fn name_for(&self, compressor: &Compressor) -> String {
        format!("{}-{}", self.name, compressor.proxy)
    }
}
