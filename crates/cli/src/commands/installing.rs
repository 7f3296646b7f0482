//! Installs the proxies that a command names, and then takes the network away from them.

use std::path::Path;

use anyhow::Result;
use pressgauge_harness::{ArmPlan, Host};

pub(super) async fn installed(choices: &[String], host: &Host) -> Result<Vec<ArmPlan>> {
    let mut arms = Vec::new();
    for choice in choices {
        arms.extend(host.specs.arms(choice, Path::new(""))?);
    }
    for arm in &arms {
        arm.install(host).await?;
    }
    Ok(arms)
}

/// Starts the program again in a network of its own, or else says why it does not.
pub(super) fn isolate(arms: &[ArmPlan], is_declined: bool) -> Option<String> {
    if is_declined {
        Some("--no-isolation would let its packets leave".to_owned())
    } else if !arms.iter().all(ArmPlan::is_started_by_us) {
        Some("one of the proxies runs already, in the machine's network".to_owned())
    } else {
        pressgauge_support::leave_network().err().map(|error| format!("{error:#}"))
    }
}
