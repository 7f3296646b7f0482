//! A data set's TOML file: one of `datasets/`, or a user's.

use pressgauge_record::DataFile;
use serde::Deserialize;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Manifest {
    /// The files that are downloaded by hash.
    #[serde(default)]
    pub(crate) file: Vec<DataFile>,
    /// There is no definition where the suite is written in Rust.
    pub(crate) suite: Option<Definition>,
}

/// A suite that is data alone.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Definition {
    /// Files or folders, each read by its content.
    pub(crate) inputs: Vec<String>,
    /// Says where to get inputs that are not downloaded.
    pub(crate) source: Option<String>,
    pub(crate) licence: Option<String>,
    pub(crate) credit: Option<String>,
    /// This replaces the system message of a question-answer or multiple-choice set.
    pub(crate) instruction: Option<String>,
    pub(crate) fields: Option<Fields>,
    /// Whether every input is a bare payload, whatever it looks like.
    #[serde(default)]
    pub(crate) payloads: bool,
}

/// Where a record holds each part of a question: a column's name, or keys joined by dots.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Fields {
    pub(crate) id: Option<String>,
    pub(crate) question: Option<String>,
    pub(crate) answer: Option<String>,
    pub(crate) context: Option<String>,
    /// One field that lists the choices, or one field to a choice.
    pub(crate) choices: Option<Vec<String>>,
}
