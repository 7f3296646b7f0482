//! What a run records about its model.

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// Everything but the prompt that an answer depends on.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ModelIdentity {
    pub name: String,
    /// The repository, revision and quantisation of an imported model. Any other model has its digest here.
    pub weights: String,
    pub digest: String,
    /// The kind of server. The first runs did not record it, since they knew only Ollama.
    #[serde(default = "ollama")]
    pub server: String,
    pub server_version: String,
    pub template: String,
    pub tool_template: ToolTemplate,
    /// The sampling options that are sent with every request.
    pub options: Value,
    /// The size of the window in tokens, where the server sets it and tells it. Ollama's is among the options.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub window: Option<u64>,
}

/// Says who writes tool definitions, calls and results into the prompt.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ToolTemplate {
    /// The model's own template does, and was seen to render all three.
    #[default]
    Native,
    /// Our template turns them into plain system, assistant and user text.
    Ours,
}

impl ModelIdentity {
    const PROVIDER: &str = "provider";

    /// Stands for whatever models a provider is asked for. Nothing is known of them but their names.
    pub fn at_provider(host: &str, name: Option<&str>) -> ModelIdentity {
        ModelIdentity {
            name: name.unwrap_or("the models that the requests name").to_owned(),
            server: ModelIdentity::PROVIDER.to_owned(),
            server_version: host.to_owned(),
            ..ModelIdentity::default()
        }
    }

    pub fn is_at_provider(&self) -> bool {
        self.server == ModelIdentity::PROVIDER
    }
}

fn ollama() -> String {
    "Ollama".to_owned()
}
