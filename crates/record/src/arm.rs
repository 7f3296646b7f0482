//! The arms of a run. Wherever an arm is optional, its absence stands for the baseline.

use std::fmt;

use pressgauge_protocol::Digest;
use serde::{Deserialize, Serialize};

/// One proxy at one level.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Arm {
    pub proxy: String,
    pub level: String,
}

/// An arm, as the manifest describes it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ArmInfo {
    #[serde(flatten)]
    pub arm: Arm,
    pub role: Role,
    pub version: Option<String>,
    /// The digest of the spec and of the program files that it names.
    pub fingerprint: Digest,
    /// The header in which the proxy says how many tokens it saved.
    pub claimed_saved_header: Option<String>,
    /// What a reader of its rows must know.
    pub caveat: Option<String>,
    /// The only suites that it plays. If none is listed, it plays all.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub suites: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    UnderTest,
    Control,
    /// The control that must be found degraded before anything is called preserved.
    DamageControl,
}

impl ArmInfo {
    pub fn plays(&self, suite: &str) -> bool {
        self.suites.is_empty() || self.suites.iter().any(|name| name == suite)
    }
}

impl Arm {
    /// The name of a proxy's only level, where its spec lists none.
    pub const DEFAULT_LEVEL: &str = "default";

    /// Whether a user who writes `NAME` or `NAME:LEVEL` means this arm.
    pub fn goes_by(&self, name: &str) -> bool {
        name == self.proxy || name == format!("{}:{}", self.proxy, self.level)
    }

    /// A name for the arm's files, without an extension.
    pub fn file_name(&self) -> String {
        format!("{}-{}", self.proxy, self.level).replace(|c: char| !c.is_alphanumeric() && !"-_.".contains(c), "_")
    }

    /// What people call an arm, or the baseline.
    pub fn label(arm: Option<&Arm>) -> String {
        arm.map_or("baseline".to_owned(), Arm::to_string)
    }
}

impl fmt::Display for Arm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.level.as_str() {
            Arm::DEFAULT_LEVEL => f.pad(&self.proxy),
            level => f.pad(&format!("{}:{level}", self.proxy)),
        }
    }
}
