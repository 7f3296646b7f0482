//! The recording stub, which stands where the provider would. A back end decides what it replies.
//!
//! Invariants:
//! - It does not know which arm is calling.
//! - Every request is recorded with its bytes, unpacked if it can be, before its reply is sent,
//!   whether or not it can be read and whether or not the caller waits.
//! - No credential is recorded.

mod delivery;
mod exchange;
mod script;
mod server;

pub use delivery::{Delivery, Gate};
pub use exchange::Exchange;
pub use script::Script;
pub use server::Stub;
