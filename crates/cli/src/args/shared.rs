//! The arguments that several commands share.

use std::path::PathBuf;
use std::str::FromStr;

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use pressgauge_support::Encoding;

pub(super) const DIALECTS: [&str; 3] = ["chat", "responses", "anthropic"];
pub(super) const LEVELS: [&str; 7] = ["safe", "agent", "plain", "lossless", "medium", "strong", "prose"];

#[derive(Args, Default)]
pub(crate) struct Sources {
    /// A folder that holds the public data sets [env: PRESSGAUGE_DATA]
    #[arg(long, value_name = "DIR")]
    pub(crate) data_dir: Option<PathBuf>,
    /// Download nothing
    #[arg(long)]
    pub(crate) offline: bool,
}

#[derive(Args)]
pub(crate) struct Decoding {
    /// The encoding of your files that have no byte-order mark, such as windows-1252 or shift_jis [default: utf-8]
    #[arg(long, value_name = "NAME", default_value = "utf-8", hide_default_value = true)]
    pub(crate) encoding: Encoding,
}

/// Lists the choices in `--help`, and suggests the nearest for a slip.
pub(super) fn one_of<T>(names: &'static [&'static str]) -> impl TypedValueParser<Value = T>
where
    T: FromStr<Err: std::error::Error + Send + Sync + 'static> + Clone + Send + Sync + 'static,
{
    PossibleValuesParser::new(names).try_map(|name| name.parse::<T>())
}
