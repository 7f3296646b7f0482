//! One forwarder with a seam for rewriting requests, shared by every proxy that pressgauge ships.
//!
//! Invariants:
//! - It knows no suite and nothing of the runner.
//! - Whatever a [`Rewrite`] does not change goes upstream byte for byte, and replies come back as
//!   they arrive.
//! - A marker is sent only once its original is in the store.
//! - It connects to its upstream and nowhere else.

mod encoding;
mod filter;
mod forward;
mod listen;
mod record;
mod reference;
mod truncate;
mod upstream;

use pressgauge_compress::Level;

pub use forward::{record, serve};
pub use reference::{Failures, Reference, Settings};
pub use upstream::Upstream;

/// What a proxy does to each chat request.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Rewrite {
    Passthrough,
    /// Blindly keeps this percentage of the context.
    Truncate(u8),
    /// The reference compressor with no store, so what it leaves out cannot be fetched. [`Reference`] has one.
    Reference(Level),
    /// Pipes each tool result through a program.
    Filter(Vec<String>),
    /// Pipes the whole body through a program.
    FilterRequest(Vec<String>),
}
