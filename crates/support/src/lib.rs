//! Downloads, child processes and text files, and the wording that the messages of all crates share.
//!
//! Invariants:
//! - It does not know what it downloads, what a child is for, or what a file means.
//! - A downloaded file appears under its final name only when it is whole and its hash is right.
//! - When offline, it opens no connection.
//! - Dropping a [`Child`] ends it and all that it started. So does the death of this process.
//! - Every error about a text file names the file, the place and the cure.
//! - Only [`TextFile::verbatim`] may read a payload, because only it keeps every byte.
//! - No input, however long, is held in memory beyond a stated limit.

mod atomic_write;
mod cache;
mod download;
mod grouping;
mod numbers;
mod parse_errors;
mod pattern;
mod private_files;
mod process;
mod progress;
mod random;
mod text;
mod wording;

pub use atomic_write::{write_atomically, write_privately};
pub use cache::Cache;
pub use download::{Download, Unreachable, sha256_of_file};
pub use grouping::grouped;
pub use numbers::{
    dollars, floored_percent, percent, points, points_with_interval, signed_percent, whole_percent, with_commas,
};
pub use parse_errors::{json_problem, parse_toml};
pub use pattern::pattern;
pub use private_files::{
    EPISODE_FOLDER_PATTERN, PRIVATE_FILE, create_private_folder, episode_folder, make_private, private_temporary_folder,
};
pub use process::child::{Child, GRACE};
pub use process::network::leave_network;
pub use process::port::free_port;
pub use process::web_proxy::bypass_web_proxy;
pub use progress::{Progress, Silent};
pub use random::Random;
pub use text::encoding::Encoding;
pub use text::file::TextFile;
pub use text::limits::{MAX_RECORD_BYTES, RecordMeter, is_past_a_limit, read_whole, unpacked};
pub use text::read::{decode, decode_as, read_bytes, read_text};
pub use wording::{nearest, quantity, size, unknown_name};
