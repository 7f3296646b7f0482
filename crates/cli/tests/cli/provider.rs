//! A pretend provider that bills, caches and fails as the real ones say that they do.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use pressgauge_protocol::{Dialect, Part, Reply, Request, Tokenizer, ToolCall, Usage};
use serde_json::{Value, json};

use crate::ollama::{KEY, look_up};

pub(crate) struct Provider {
    pub(crate) url: String,
    state: Shared,
    _runtime: tokio::runtime::Runtime,
}

#[derive(Clone, Copy)]
pub(crate) enum Trouble {
    RateLimit,
    LongRateLimit,
    Overloaded,
    BrokenStream,
    ErrorInStream,
    Unauthorised,
    Slow,
}

/// A request that was answered, with its reply and the tokens that it was billed.
#[derive(Clone)]
pub(crate) struct Billed {
    pub(crate) body: String,
    pub(crate) reply: String,
    pub(crate) fresh: u64,
    pub(crate) cached: u64,
    pub(crate) output: u64,
}

#[derive(Default)]
struct Account {
    requests: usize,
    troubles: HashMap<usize, Trouble>,
    cache: Vec<Request>,
    billed: Vec<Billed>,
}

type Shared = Arc<Mutex<Account>>;

impl Provider {
    pub(crate) fn start() -> Provider {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let (state, listener) =
            (Shared::default(), runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap());
        let (url, app) = (
            format!("http://{}", listener.local_addr().unwrap()),
            axum::Router::new().fallback(serve).with_state(state.clone()),
        );
        runtime.spawn(async { axum::serve(listener, app).await });
        Provider { url, state, _runtime: runtime }
    }

    /// Each is for the request of that number, counted from now.
    pub(crate) fn suffer(&self, troubles: impl IntoIterator<Item = (usize, Trouble)>) {
        let mut account = self.state.lock().unwrap();
        (account.requests, account.troubles) = (0, troubles.into_iter().collect());
    }

    pub(crate) fn troubles_left(&self) -> usize {
        self.state.lock().unwrap().troubles.len()
    }

    /// Gives the calls since the last time, and empties the cache.
    pub(crate) fn take_bill(&self) -> Vec<Billed> {
        let mut account = self.state.lock().unwrap();
        account.cache.clear();
        std::mem::take(&mut account.billed)
    }
}

/// At the listed prices of gpt-4o.
pub(crate) fn dollars(bill: &[Billed]) -> f64 {
    bill.iter().map(|call| 2.5 * call.fresh as f64 + 1.25 * call.cached as f64 + 10.0 * call.output as f64).sum::<f64>()
        / 1e6
}

async fn serve(State(account): State<Shared>, uri: Uri, headers: HeaderMap, body: String) -> Response {
    let dialect = Dialect::at_path(uri.path()).unwrap();
    let error = |status: u16, kind: &str, message: &str| {
        let body = json!({"type": "error", "error": {"type": kind, "message": message}}).to_string();
        (StatusCode::from_u16(status).unwrap(), [("retry-after", "0")], body).into_response()
    };
    let trouble = {
        let account = &mut *account.lock().unwrap();
        account.requests += 1;
        account.troubles.remove(&account.requests)
    };
    let (name, key) = dialect.key_header(KEY);
    match trouble {
        _ if headers[name] != key => return error(401, "authentication_error", "invalid key"),
        Some(Trouble::Unauthorised) => return error(401, "authentication_error", &format!("{KEY} has expired")),
        Some(Trouble::RateLimit) => return error(429, "rate_limit_error", "Slow down"),
        Some(Trouble::LongRateLimit) => {
            return (StatusCode::TOO_MANY_REQUESTS, [("retry-after", "2")], "{}").into_response();
        }
        Some(Trouble::Overloaded) => return error(529, "overloaded_error", "Overloaded"),
        Some(Trouble::Slow) => tokio::time::sleep(Duration::from_secs(2)).await,
        _ if body.contains("unheard_of") => {
            return error(400, "invalid_request_error", "Unknown parameter: unheard_of");
        }
        _ if body.len() > 100_000 => return error(400, "invalid_request_error", "prompt is too long"),
        _ => {}
    }
    let (request, tokenizer) = (dialect.read_request(body.as_bytes()).unwrap(), Tokenizer::default());
    let reply = work_on(&request);
    let usage = Usage { input: tokenizer.count_request(&request), output: tokenizer.count_reply(&reply) };
    let mut pieces = dialect.write_reply(&request, &reply, "1", usage);
    let kind = [("content-type", if request.settings.stream { "text/event-stream" } else { "application/json" })];
    if let Some(trouble @ (Trouble::BrokenStream | Trouble::ErrorInStream)) = trouble {
        pieces.truncate(pieces.len() / 2);
        let end = match trouble {
            Trouble::BrokenStream => Err(std::io::Error::from(std::io::ErrorKind::ConnectionReset)),
            _ => Ok(dialect.stream_error("Overloaded").into()),
        };
        let events = pieces.into_iter().map(|piece| Ok(Bytes::from(piece))).chain([end]);
        return (kind, Body::from_stream(futures_util::stream::iter(events))).into_response();
    }
    let account = &mut *account.lock().unwrap();
    let shared = account.cache.iter().map(|earlier| tokenizer.count_shared_prefix(earlier, &request)).max();
    let cached =
        shared.filter(|tokens| *tokens >= 1024 && dialect == Dialect::Chat && !request.settings.stream).unwrap_or(0);
    // The spacing is one that nothing in pressgauge would write.
    let reply = pieces.concat().replace(
        "\"prompt_tokens\":",
        &format!("\"prompt_tokens_details\" :  {{\"cached_tokens\": {cached}}}, \"prompt_tokens\":"),
    );
    account.billed.push(Billed {
        body,
        reply: reply.clone(),
        fresh: usage.input - cached,
        cached,
        output: usage.output,
    });
    account.cache.push(request);
    (kind, reply).into_response()
}

/// Answers a question on a value. As an agent it runs what the prompt has after "Run: ", or else copies the code in `notes.txt`
/// to the file `answer`. If it cannot see the code, it reads the file's last line once more.
pub(crate) fn work_on(request: &Request) -> Reply {
    let text = Vec::from_iter(request.blocks.iter().map(|block| block.text.as_str())).join("\n");
    let steps = request.blocks.iter().filter(|block| matches!(block.part, Part::Call { .. })).count();
    let told = text.split_once("Run: ").and_then(|(_, rest)| rest.lines().next());
    let code = text.split_once("the code is ").and_then(|(_, rest)| rest.split_whitespace().next());
    let command = match (told, code, steps) {
        _ if !request.offers_tool("shell") => {
            return Reply::text(look_up(&text).map_or("I do not know.".into(), |value| format!("It is {value}.")));
        }
        (Some(command), _, _) if steps == 0 || command.ends_with("# again") => command.to_owned(),
        (None, _, 0) => "cat notes.txt".to_owned(),
        (None, None, 1) => "tail -n 1 notes.txt".to_owned(),
        (None, Some(code), _) if !text.contains("> answer") => format!("echo {code} > answer"),
        _ => return Reply::text("Done."),
    };
    let arguments = Value::to_string(&json!({"command": command}));
    Reply { calls: vec![ToolCall { id: format!("call_{steps}"), name: "shell".into(), arguments }], ..Reply::default() }
}
