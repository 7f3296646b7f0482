use pressgauge_grade::{AnswerKey, Mark};
use pressgauge_protocol::Reply;

/// The digest of a suite covers its keys as they are stored, so a run could not be resumed or verified if this changed.
#[test]
fn each_kind_of_key_is_read_and_written_as_format_1_stored_it() {
    for (stored, right_reply) in [
        (r#"{"kind":"final-number","answer":"4"}"#, "So it is 4."),
        (r#"{"kind":"value","answer":"Oslo","rivals":["Rome"]}"#, "Oslo, not Rome."),
        (r#"{"kind":"references","question":"Why?","right":["It was late"],"wrong":[]}"#, "It was late."),
        (r#"{"kind":"spans","answers":["the river"],"has_verdicts":false}"#, "river"),
        (r#"{"kind":"choice","answer":1,"choices":["tea","milk"]}"#, "B"),
        (r#"{"kind":"calls","calls":[]}"#, "No tool fits."),
        (r#"{"kind":"baseline"}"#, "**Yes**"),
    ] {
        let key: AnswerKey = serde_json::from_str(stored).unwrap();
        assert_eq!(serde_json::to_string(&key).unwrap(), stored);
        assert_eq!(key.score(&Reply::text(right_reply), Some(&Reply::text("Yes."))).mark, Mark::Right, "{stored}");
    }
}
