//! Installs and starts Ollama, and gets models onto it. `backends/ollama.rs` asks them.

pub(crate) mod embeddings;
mod hugging_face;
mod install;
pub(crate) mod library;
pub(crate) mod server;
pub(crate) mod speed;
