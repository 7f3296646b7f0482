//! What a plan is run on.

use std::path::PathBuf;

#[derive(Debug, Clone, Default)]
pub struct Subject {
    /// The proxy is named as for `--proxy`, and each of its levels is graded.
    pub proxy: String,
    /// A relative `proxy` starts at this folder.
    pub proxy_folder: PathBuf,
    /// The plan's relative suites start at this folder.
    pub plan_folder: PathBuf,
    pub model: Option<String>,
    /// The path of the vendor's own script or of its folder, for a claim that runs one.
    pub script: Option<PathBuf>,
    pub out: PathBuf,
}
