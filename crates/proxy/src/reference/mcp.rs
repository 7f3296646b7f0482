//! Compress, retrieve and stats as the tools of an MCP server.

use std::sync::Arc;

use anyhow::{Context, Result};
use pressgauge_compress::{Level, compress_result};
use pressgauge_store::{Original, Owner, Tally};
use pressgauge_wire::Tokenizer;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde_json::{Value, json};

use super::{Reference, retrieval};

const SOURCE: &str = "(MCP)";

struct Server(Arc<Reference>);

impl Reference {
    /// Speaks MCP on stdin and stdout, until the client closes them.
    pub async fn serve_mcp(self: Arc<Self>) -> Result<()> {
        let running = Server(self).serve(rmcp::transport::stdio()).await;
        running
            .context("no MCP client spoke on stdin; name `pressgauge mcp` as a server in your client")?
            .waiting()
            .await?;
        Ok(())
    }

    /// Whoever can start the server can read the store's file, so it asks for no key. It has an owner
    /// of its own, which no header can name.
    pub(super) fn mcp_owner(&self) -> Option<Owner> {
        self.store.as_ref().map(|store| store.owner([b"\nMCP".as_slice()]))
    }

    fn compress_for_mcp(&self, arguments: &Value) -> Result<String, String> {
        let text = arguments["text"].as_str().ok_or("Give the text to compress as the string `text`.")?;
        let level = match arguments["level"].as_str() {
            Some(name) => name.parse::<Level>().map_err(|error| format!("There is no such level: {error}."))?,
            None => self.settings.level,
        };
        let at =
            |level: Level| compress_result(text, self.goal(level, arguments["question"].as_str().unwrap_or_default()));
        let original = Original::new(text, SOURCE);
        let compressed = match at(level) {
            Some(lossy) if lossy.is_lossy => {
                match self.keep(self.mcp_owner().as_ref(), std::slice::from_ref(&original))[0] {
                    true => Some(retrieval::marked(&lossy.text, &original.reference())),
                    false => at(Level::Plain).map(|plain| plain.text),
                }
            }
            other => other.map(|reversible| reversible.text),
        };
        let (compressed, mut tally) = (compressed.unwrap_or_else(|| text.to_owned()), Tally::default());
        tally.requests = 1;
        let tokens = tally.of_source(SOURCE);
        [tokens.before, tokens.after] = [text, &compressed].map(|text| Tokenizer::default().count(text) as i64);
        // The caller may have paid for the whole text already, so this is no saving for the history.
        self.metrics.counted(&tally);
        Ok(compressed)
    }

    fn retrieve_for_mcp(&self, arguments: &Value) -> Result<String, String> {
        let (fetched, mut tally) = (self.fetch(self.mcp_owner().as_ref(), arguments), Tally::default());
        tally.of_source(SOURCE).retrieval = Tokenizer::default().count(&fetched.text) as i64;
        self.metrics.counted(&tally);
        if fetched.is_advice { Err(fetched.text) } else { Ok(fetched.text) }
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("pressgauge", env!("CARGO_PKG_VERSION")))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let compress = json!({"type": "object", "required": ["text"], "properties": {
            "text": {"type": "string"},
            "level": {"type": "string", "enum": ["safe", "plain", "lossless", "medium", "strong"]},
            "question": {"type": "string", "description": "What it mentions is kept"},
        }});
        let tools = [
            (
                "compress",
                "Shortens JSON, a log, search results, a diff, code or prose. medium and strong leave parts out",
                compress,
            ),
            ("retrieve", retrieval::DESCRIPTION, retrieval::parameters()),
            (
                "stats",
                "Gives the tokens that compress has taken out of texts since this server started, net of retrieval",
                json!({"type": "object", "properties": {}}),
            ),
        ];
        let tool = |(name, description, schema): (&'static str, &'static str, Value)| {
            Tool::new(name, description, schema.as_object().cloned().unwrap_or_default())
        };
        Ok(ListToolsResult::with_all_items(tools.map(tool).into()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let arguments = Value::Object(request.arguments.unwrap_or_default());
        let done = match request.name.as_ref() {
            "compress" => self.0.work(move |reference| reference.compress_for_mcp(&arguments)).await,
            "retrieve" => self.0.work(move |reference| reference.retrieve_for_mcp(&arguments)).await,
            "stats" => Ok(Ok(stats(&self.0.saved().await).to_string())),
            _ => return Err(ErrorData::invalid_params("the tools are compress, retrieve and stats", None)),
        };
        Ok(match done.map_err(|error| ErrorData::internal_error(error.to_string(), None))? {
            Ok(text) => CallToolResult::success(vec![ContentBlock::text(text)]),
            Err(advice) => CallToolResult::error(vec![ContentBlock::text(advice)]),
        }
        .into())
    }
}

fn stats(tally: &Tally) -> Value {
    let tokens = tally.total();
    json!({
        "requests": tally.requests,
        "tokens_before": tokens.before,
        "tokens_after": tokens.after,
        "tokens_retrieval": tokens.retrieval,
        "tokens_saved": tokens.saved(),
    })
}
