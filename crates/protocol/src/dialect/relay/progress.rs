//! Tracks how far one reply has come, because a provider that has answered 200 can still fail.

use serde_json::Value;

use crate::json::{list, text};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Progress {
    #[default]
    UnderWay,
    /// A chat stream has given its reason to finish. Some servers send nothing after that.
    Answered,
    /// The reply's last event has come.
    Closed,
    Failed,
}

impl Progress {
    pub(super) fn of_whole(reply: Option<&Value>) -> Progress {
        if reply.is_none_or(reports_failure) { Progress::Failed } else { Progress::Closed }
    }

    /// Returns the progress after one more event. `event` is its `data` as a JSON object, if it is one.
    pub(super) fn after(self, data: &str, event: Option<&Value>) -> Progress {
        let has_finished = |choice: &Value| choice["finish_reason"].is_string();
        let is_last = |event: &Value| {
            matches!(text(&event["type"]).as_str(), "message_stop" | "response.completed" | "response.incomplete")
        };
        match event {
            _ if self == Progress::Failed => self,
            Some(event) if reports_failure(event) || reports_failure(&event["response"]) => Progress::Failed,
            Some(event) if is_last(event) => Progress::Closed,
            Some(event) if self == Progress::UnderWay && list(&event["choices"]).iter().any(has_finished) => {
                Progress::Answered
            }
            None if data.trim() == "[DONE]" => Progress::Closed,
            _ => self,
        }
    }
}

fn reports_failure(value: &Value) -> bool {
    !value["error"].is_null()
        || value["type"] == "error"
        || value["type"] == "response.failed"
        || value["status"] == "failed"
        || list(&value["choices"]).iter().any(|choice| choice["finish_reason"] == "error")
}
