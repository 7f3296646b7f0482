//! Which probes to run, and on which routes.

use std::num::NonZeroU16;
use std::path::PathBuf;

use itertools::iproduct;
use pressgauge_protocol::Dialect;
use serde::{Deserialize, Serialize};

use crate::input::Route;

#[derive(Debug, Clone)]
pub struct ProbePlan {
    pub probes: Vec<Probe>,
    /// With neither this nor `stream`, every dialect that the proxy speaks is probed, plain and streamed.
    pub dialect: Option<Dialect>,
    pub stream: bool,
    /// The probes of content try one of their inputs in this many.
    pub one_in: NonZeroU16,
    pub seed: u64,
    /// The folder for examples, which is created when the first one is saved.
    pub out: PathBuf,
    /// Says why packets could leave this process's network. It is `None` if the process has only loopback.
    pub not_isolated: Option<String>,
}

#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::VariantArray,
    strum::VariantNames,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Probe {
    Collisions,
    SilentLoss,
    Needles,
    Retrieval,
    Transparency,
    Stability,
    Privacy,
}

impl ProbePlan {
    pub(crate) fn main_route(&self) -> Route {
        Route { dialect: self.dialect.unwrap_or_default(), stream: self.stream }
    }

    pub(crate) fn routes(&self) -> Vec<Route> {
        if self.dialect.is_some() || self.stream {
            return vec![self.main_route()];
        }
        iproduct!(Dialect::ALL.iter().copied(), [false, true])
            .map(|(dialect, stream)| Route { dialect, stream })
            .collect()
    }
}
