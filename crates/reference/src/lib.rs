//! The reference compressor as a service: a proxy, or an MCP server.
//!
//! Invariants:
//! - It knows no suite and nothing of the harness.
//! - A marker is sent only once its original is in the store.
//! - It connects to its upstream and nowhere else.
//! - A request that cannot be read or compressed goes upstream as it came.
//! - Only a request that got a whole answer counts towards a saving.

mod agent;
mod context;
mod count;
mod first_round;
mod ledger;
mod mcp;
mod metrics;
mod proxy;
mod receipts;
mod retrieval;
mod rewrite;
mod rounds;
mod service;
pub mod store;
mod thinking;

pub use metrics::Failures;
pub use service::{Reference, Settings};
