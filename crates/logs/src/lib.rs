//! Reads the logs of agents as conversations: every call to a model, with its request, its reply and its recorded usage.
//!
//! Each format is one file in `formats/`, behind the trait [`LogFormat`].
//!
//! Invariants:
//! - It only reads. No log is changed, and no connection is opened.
//! - A log gives as many calls as were made, and each call's usage once.
//! - Nothing in a file is left out without a count.
//! - It knows no price and no proxy.

mod conversation;
mod file_start;
mod format;
mod formats;
mod linking;
mod lookalikes;
mod notes;
pub mod records;
mod regrouping;
mod time;
mod transcript;

pub use conversation::{Call, Conversation, MAIN_CONVERSATION, Prompt};
pub use file_start::FileStart;
pub use format::{Detail, LogFile, LogFormat};
pub use formats::{FORMATS, REQUEST_BODIES, format_of};
pub use linking::{ConversationLinker, Link};
pub use lookalikes::unreadable_log;
pub use notes::Notes;
pub use records::Layout;
pub use regrouping::read_whole_conversations;
