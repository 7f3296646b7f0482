//! One forwarder with a seam for rewriting requests, shared by every proxy that pressgauge ships.
//!
//! Invariants:
//! - It knows no suite and nothing of the runner.
//! - Whatever a [`Rewrite`] does not change goes upstream byte for byte, and replies come back as
//!   they arrive.
//! - It connects to its upstream and nowhere else.

mod encoding;
mod filter;
mod forward;
mod record;
mod truncate;

use anyhow::Result;
use pressgauge_compress::{Level, compress_for};
use pressgauge_wire::{Dialect, Edits, Part, Request};

pub use forward::{Upstream, record, serve};

/// What a proxy does to each chat request.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Rewrite {
    Passthrough,
    /// Blindly keeps this percentage of the context.
    Truncate(u8),
    /// Compresses tool results with the reference compressor.
    Reference(Level),
    /// Pipes each tool result through a program.
    Filter(Vec<String>),
    /// Pipes the whole body through a program.
    FilterRequest(Vec<String>),
}

impl Rewrite {
    /// The new body, or `None` to send the old one.
    async fn apply(&self, dialect: Dialect, body: &[u8], request: &Request) -> Result<Option<Vec<u8>>> {
        let edits = match self {
            Rewrite::Passthrough => return Ok(None),
            Rewrite::Truncate(percent) => truncate::edits(request, *percent),
            Rewrite::Reference(level) => compress_results(request, *level),
            Rewrite::Filter(program) => filter::results(request, program, dialect).await?,
            Rewrite::FilterRequest(program) => return filter::pipe(program, body, dialect).await.map(Some),
        };
        Ok(edits.apply(body))
    }
}

fn compress_results(request: &Request, level: Level) -> Edits {
    let mut edits = Edits::default();
    // Only a question that came before a result may shape it, or later turns would rewrite history.
    let mut question = "";
    for block in &request.blocks {
        match block.part {
            Part::User => question = &block.text,
            Part::Result { .. } => {
                let compressed = compress_for(&block.text, level, question);
                if compressed.len() < block.text.len() {
                    edits.replace(block, &compressed);
                }
            }
            _ => {}
        }
    }
    edits
}
