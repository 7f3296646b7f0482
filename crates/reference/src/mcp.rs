//! Offers `compress`, `retrieve` and `stats` as the tools of an MCP server.

use std::sync::Arc;

use anyhow::{Context, Result};
use pressgauge_compress::{Level, compress_result};
use pressgauge_protocol::Tokenizer;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde_json::{Value, json};

use crate::context::{ClientContext, MCP_CREDENTIAL};
use crate::retrieval;
use crate::service::Reference;
use crate::store::{Original, Tally};

/// The source under which the MCP server's originals and tokens are booked.
const SOURCE: &str = "(MCP)";
const COMPRESS_DESCRIPTION: &str =
    "Shortens JSON, a log, search results, a diff, code or prose. medium and strong leave parts out";
const STATS_DESCRIPTION: &str =
    "Gives the tokens that compress has taken out of texts since this server started, net of retrieval";

impl Reference {
    /// Speaks MCP on stdin and stdout, until the client closes them.
    pub async fn serve_mcp(self: Arc<Self>) -> Result<()> {
        let started = McpServer(ClientContext::new(self, &[MCP_CREDENTIAL])).serve(rmcp::transport::stdio()).await;
        let server =
            started.context("no MCP client spoke on stdin; name `pressgauge mcp` as a server in your client")?;
        server.waiting().await?;
        Ok(())
    }
}

struct McpServer(ClientContext);

impl ServerHandler for McpServer {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("pressgauge", env!("CARGO_PKG_VERSION")))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let compress_parameters = json!({"type": "object", "required": ["text"], "properties": {
            "text": {"type": "string"},
            "level": {"type": "string", "enum": ["safe", "plain", "lossless", "medium", "strong"]},
            "question": {"type": "string", "description": "What it mentions is kept"},
        }});
        let schema = |parameters: Value| parameters.as_object().cloned().unwrap_or_default();
        Ok(ListToolsResult::with_all_items(vec![
            Tool::new("compress", COMPRESS_DESCRIPTION, schema(compress_parameters)),
            Tool::new("retrieve", retrieval::TOOL_DESCRIPTION, schema(retrieval::tool_parameters())),
            Tool::new("stats", STATS_DESCRIPTION, schema(json!({"type": "object", "properties": {}}))),
        ]))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let arguments = Value::Object(request.arguments.unwrap_or_default());
        let outcome = match request.name.as_ref() {
            "compress" => self.0.run_blocking(move |context| compress(context, &arguments)).await,
            "retrieve" => self.0.run_blocking(move |context| retrieve(context, &arguments)).await,
            "stats" => Ok(Ok(stats(&self.0.reference.saved().await).to_string())),
            _ => return Err(ErrorData::invalid_params("the tools are compress, retrieve and stats", None)),
        };
        match outcome.map_err(|error| ErrorData::internal_error(error.to_string(), None))? {
            Ok(text) => Ok(CallToolResult::success(vec![ContentBlock::text(text)]).into()),
            Err(advice) => Ok(CallToolResult::error(vec![ContentBlock::text(advice)]).into()),
        }
    }
}

fn compress(context: &ClientContext, arguments: &Value) -> Result<String, String> {
    let Reference { settings, metrics, .. } = &*context.reference;
    let text = arguments["text"].as_str().ok_or("Give the text to compress as the string `text`.")?;
    let question = arguments["question"].as_str().unwrap_or_default();
    let level = match arguments["level"].as_str() {
        Some(name) => name.parse::<Level>().map_err(|error| format!("There is no such level: {error}."))?,
        None => settings.level,
    };
    let mut compressed = compress_result(text, settings.goal(level, question));
    if let Some(lossy) = compressed.as_mut().filter(|compressed| compressed.is_lossy) {
        let original = Original::new(text, SOURCE);
        if context.keep_originals(std::slice::from_ref(&original)) == [true] {
            lossy.text = retrieval::add_marker(&lossy.text, &original.reference());
        } else {
            compressed = compress_result(text, settings.goal(Level::Plain, question));
        }
    }
    let compressed = compressed.map_or_else(|| text.to_owned(), |compressed| compressed.text);
    let mut tally = Tally { requests: 1, ..Tally::default() };
    tally.of_source(SOURCE).before = Tokenizer::default().count(text) as i64;
    tally.of_source(SOURCE).after = Tokenizer::default().count(&compressed) as i64;
    // The caller may have paid for the whole text already, so this saving stays out of the history.
    metrics.counters().tally += &tally;
    Ok(compressed)
}

fn retrieve(context: &ClientContext, arguments: &Value) -> Result<String, String> {
    let fetched = retrieval::fetch(context, arguments, &[]);
    let tokens = Tokenizer::default().count(&fetched.text) as i64;
    context.reference.metrics.counters().tally.of_source(SOURCE).retrieval += tokens;
    if fetched.is_error { Err(fetched.text) } else { Ok(fetched.text) }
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
