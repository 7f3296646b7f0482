//! What the upstream says must reach the client: answers, errors, and streams as they flow.

use pressgauge_harness::StepTrace;
use pressgauge_protocol::{Finish, Reply, minify};
use pressgauge_stub::{Delivery, Exchange, Gate, Script};
use pressgauge_tasks::Case;

use crate::input::{RequestFrame, Route, TOOLS, call};
use crate::outcome::Fault;
use crate::prober::{Prober, REPLY};
use crate::retrieval::find_marked;

const STATUSES: [(u16, Option<u32>); 5] = [(400, None), (401, None), (429, Some(1)), (500, None), (503, Some(1))];
const COMPLAINT: &str = "upstream-complaint";
const FIRST_WORD: &str = "Firstword";
const EXTRA_FIELD: &str = "x_future_field";

pub(super) async fn check(prober: &mut Prober<'_>, route: Route, size: usize) {
    let mut checks = ReplyChecks { prober, route, size };
    checks.answers().await;
    // A proxy may wait and try again after each error, so the large payload gets only one.
    for (status, retry_after) in STATUSES.into_iter().filter(|(status, _)| size == 1 || *status == 429) {
        checks.refusal(status, retry_after).await;
    }
    if route.stream {
        checks.broken_streams().await;
        checks.flow().await;
    }
}

struct ReplyChecks<'t, 'a> {
    prober: &'t mut Prober<'a>,
    route: Route,
    size: usize,
}

fn long_reply() -> Reply {
    Reply::text(format!("{FIRST_WORD} {}naïve 東京.", "and  then \"more\",\n".repeat(30)))
}

impl ReplyChecks<'_, '_> {
    fn case(&self) -> Case {
        RequestFrame::numbered(self.route, 0).case(&self.prober.new_records(self.size).text())
    }

    async fn send(&mut self, script: Script) -> (Case, StepTrace) {
        let case = self.case();
        let trace = self.prober.proxy.send(case.dialect, &case.request, script).await;
        (case, trace)
    }

    fn fail(&mut self, kind: &str, problem: &str, case: Case) {
        self.prober.outcome.add(Fault::new(kind, format!("on {}, {problem}", self.route), vec![case]));
    }

    async fn answers(&mut self) {
        let calls =
            Reply { calls: vec![call(TOOLS[0], "First1"), call(TOOLS[0], "Second2")], ..Reply::text("Let me look.") };
        for reply in [long_reply(), calls, Reply { finish: Finish::Capped, ..Reply::text("It is") }] {
            let script = Script::saying(reply.clone()).delivered(Delivery::WithField(EXTRA_FIELD.to_owned()));
            let (case, trace) = self.send(script).await;
            let arguments = |reply: Reply| {
                let calls = reply.calls.into_iter().map(|call| (call.id, call.name, minify(&call.arguments)));
                (reply.text, reply.finish, calls.collect::<Vec<_>>())
            };
            if trace.reply(case.dialect).map(arguments) != Ok(arguments(reply)) {
                let problem = "the model's text, tool calls or reason for stopping do not reach the client unchanged";
                self.fail("reply", problem, case);
            } else if !self.route.stream && !body(&trace).contains(EXTRA_FIELD) {
                self.fail("unknown-reply-field", "an unknown field of the reply is dropped", case);
            }
        }
    }

    async fn refusal(&mut self, status: u16, retry_after: Option<u32>) {
        let delivery = Delivery::Refused { status, retry_after, message: COMPLAINT.to_owned() };
        let (case, trace) = self.send(Script::saying(Reply::default()).delivered(delivery)).await;
        let Some(received) = trace.received() else {
            return self.fail("status", &format!("the upstream's {status} leaves the client with no reply"), case);
        };
        let received_retry_after = received.headers.get("retry-after").and_then(|seconds| seconds.parse().ok());
        if received.status != status {
            self.fail("status", &format!("the upstream's {status} reaches the client as {}", received.status), case);
        } else if retry_after.is_some() && received_retry_after != retry_after {
            self.fail("retry-after", &format!("the `Retry-After` of a {status} is dropped or changed"), case);
        } else if !body(&trace).contains(COMPLAINT) {
            self.fail("error-message", &format!("the message of a {status} is dropped"), case);
        }
    }

    async fn broken_streams(&mut self) {
        let (case, trace) =
            self.send(Script::saying(long_reply()).delivered(Delivery::ErrorInStream(COMPLAINT.to_owned()))).await;
        if was_streamed(&trace) && !body(&trace).contains(COMPLAINT) {
            self.fail("stream-error", "an error in mid-stream does not reach the client", case);
        }
        let (case, trace) = self.send(Script::saying(long_reply()).delivered(Delivery::CutOff)).await;
        if was_streamed(&trace) && trace.reply(case.dialect).is_ok() {
            self.fail("stream-cut", "a stream that the upstream cut off reaches the client as a whole reply", case);
        }
    }

    /// The upstream stops halfway until the client has seen the start, or it has waited long enough.
    async fn flow(&mut self) {
        if self.prober.outcome.has("stream-held") {
            return;
        }
        let (case, gate) = (self.case(), Gate::default());
        let script = Script::saying(long_reply()).delivered(Delivery::Paused(gate.clone()));
        let mut flowed = false;
        let watch = |so_far: &[u8]| {
            if !gate.is_open() && String::from_utf8_lossy(so_far).contains(FIRST_WORD) {
                flowed = true;
                gate.open();
            }
        };
        let trace = self.prober.proxy.send_watching(case.dialect, &case.request, script, watch).await;
        if !flowed || !was_streamed(&trace) {
            self.fail("stream-held", "a stream is held back until its end", case);
        }
    }
}

/// The model calls the client's tool and the proxy's retrieval tool in one turn.
pub(super) async fn check_call_beside_fetch(prober: &mut Prober<'_>, route: Route) {
    let Some(retrieval) = prober.proxy.retrieval().cloned() else { return };
    let Some(marked) = find_marked(prober, route).await else { return };
    let (own, fetch) = (call(TOOLS[0], "ClientsOwn"), retrieval.call_for(&marked.arrival.request, &marked.marker));
    let case = marked.arrival.case;
    for calls in [vec![own.clone(), fetch.clone()], vec![fetch, own.clone()]] {
        let script = Script::saying(Reply::text(REPLY)).starting_with(vec![Reply { calls, ..Reply::default() }]);
        let reply = prober.proxy.send(case.dialect, &case.request, script).await.reply(case.dialect);
        if !reply.is_ok_and(|reply| reply.calls.iter().any(|call| call.id == own.id && call.name == own.name)) {
            let summary =
                format!("on {route}, a call to the client's tool is lost when the model also calls {}", retrieval.tool);
            prober.outcome.add(Fault::new("call-beside-retrieval", summary, vec![case.clone()]));
        }
    }
}

fn body(trace: &StepTrace) -> String {
    trace.received().map(|received| String::from_utf8_lossy(&received.body).into_owned()).unwrap_or_default()
}

/// Whether the proxy asked the upstream for a stream too.
fn was_streamed(trace: &StepTrace) -> bool {
    trace.exchanges().last().and_then(Exchange::request).is_some_and(|request| request.settings.stream)
}
