//! What a rewrite does not change goes through as it is.

use pressgauge_forward::Rewrite;

use crate::rig::{arriving_body, post};

#[tokio::test]
async fn passthrough_changes_no_byte() {
    let body = r#"{ "x" : 1.50, "messages": [{"content": "\u00e9" ,"role":"tool"}]}"#;
    assert_eq!(arriving_body(Rewrite::Passthrough, body).await, body);
}

#[tokio::test]
async fn paths_headers_statuses_and_unreadable_bodies_pass_through_every_rewrite() {
    let failing = || vec!["false".to_owned()];
    for rewrite in
        [Rewrite::Passthrough, Rewrite::Truncate(50), Rewrite::Filter(failing()), Rewrite::FilterRequest(failing())]
    {
        let response = post(rewrite, "/v1/chat/completions?a=1", "{ not JSON").await;
        assert_eq!(response.status(), 418);
        assert_eq!(response.headers()["x-target"], "/base/v1/chat/completions?a=1");
        assert_eq!(response.headers()["x-seen"], "yes");
        assert_eq!(response.text().await.unwrap(), "{ not JSON");
    }
}
