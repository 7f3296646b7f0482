//! The back ends, which answer a request that has reached the stub. Also the model files and the answer cache.
//!
//! Start at [`Backend`]. Its implementations are in `backends/`.
//!
//! Invariants:
//! - It knows nothing of arms or suites.
//! - A local model is asked at temperature 0. A provider gets each request as it is.
//! - No prompt is ever cut. One that does not fit is an [`Answer::Overflow`].
//! - A model is used only after its prompt was seen to hold a tool result, where the server can show that.
//! - An error is retried, and never cached. An answer is never thrown away.
//! - A key goes to its own server, and into no message.

mod answer_cache;
mod backend;
mod backends;
mod completion;
mod connection;
mod endpoint;
mod forecast;
mod identity;
mod model;
mod model_server;
mod ollama;
mod pace;
mod prompt;
mod question;
mod retrieval;
mod retry;
mod server_kind;
mod spending;
mod template_check;
mod tool_instruction;
mod written_calls;
mod xml_calls;

pub use backend::Backend;
pub use backends::canned::Canned;
pub use backends::deciding::Deciding;
pub use backends::fetching::{FetchPolicy, Fetching};
pub use backends::offering_retrieval::OfferingRetrieval;
pub use backends::ollama::Ollama;
pub use backends::provider::{Provider, ProviderAccess};
pub use backends::scripted::Scripted;
pub use backends::when_changed::WhenChanged;
pub use endpoint::Endpoint;
pub use forecast::{Forecast, PaceSource};
pub use identity::{ModelIdentity, ToolTemplate};
pub use model::{Abilities, Model};
pub use model_server::ModelServer;
pub use ollama::embeddings::{DEFAULT_EMBEDDING_MODEL, EmbeddingModel};
pub use ollama::library::{Availability, CAPABLE_MODEL, DEFAULT_MODEL, PINNED_CHAT_MODELS, bytes_of_pinned_model};
pub use ollama::server::{OllamaLocation, OllamaServer};
pub use ollama::speed::Speed;
pub use question::{Answer, Freshness, Objection, Question, RawRequest, RelayedReply, Wanted};
pub use retrieval::Retrieval;
pub use server_kind::{ModelChoice, NotDownloaded};
pub use spending::{Spending, SpendingStop};
