//! Turns the published weights of a Granite model into a GGUF file at `q8_0`, which no Ollama can do by itself.
//!
//! Start at [`convert_granite`].
//!
//! Invariants:
//! - The same weights give the same bytes on every machine.
//! - It holds no more than a row of a tensor in memory.

mod file;
mod granite;
mod tensor;

pub use granite::{convert_granite, is_granite};
