//! Credentials are removed, and everything else stays.

use pressgauge_protocol::{Headers, redact_target, without_credentials};

fn recorded(name: &str, value: &str) -> String {
    Headers::redacted([(name, value)]).get(name).unwrap().to_owned()
}

#[test]
fn credentials_are_removed_under_any_usual_name() {
    let names = [
        "Authorization",
        "x-api-key",
        "api-key",
        "apikey",
        "x-goog-api-key",
        "cookie",
        "proxy-authorization",
        "x-amz-security-token",
    ];
    for name in names {
        assert_eq!(recorded(name, "hunter2"), "[redacted]", "{name}");
    }
    for (name, value) in [("x-custom", "Bearer hunter2"), ("x-custom", "Basic hunter2"), ("x-api-keys", "hunter2")] {
        assert_eq!(recorded(name, value), "[redacted]");
    }
}

#[test]
fn counters_and_plain_headers_stay() {
    assert_eq!(recorded("x-tokens-saved", "812"), "812");
    assert_eq!(recorded("x-token-savings", "812"), "812");
    assert_eq!(recorded("content-type", "application/json"), "application/json");
}

#[test]
fn credentials_are_removed_from_urls() {
    assert_eq!(redact_target("/v1/models?api_key=hunter2&page=2"), "/v1/models?api_key=[redacted]&page=2");
    assert_eq!(redact_target("http://me:hunter2@127.0.0.1:1/a@b"), "http://[redacted]@127.0.0.1:1/a@b");
}

#[test]
fn a_body_loses_the_keys_of_its_remote_tools_and_no_other_byte() {
    let examples = [
        (r#"{"tools": [{"type": "mcp", "server_url": "https://example.com/SECRET"}]}"#, "s/hunter2/mcp"),
        (r#"{"mcp_servers": [{"url": "https://example.com/SECRET"}]}"#, "mcp?profile=hunter2"),
        (r#"{"input": [{"type": "additional_tools", "tools": [{"headers": {"X-Mine": "SECRET"}}]}]}"#, "hunter2"),
        (
            r#"{"tools": [{"container": {"network_policy": {"domain_secrets": [{"name": "K", "value": "SECRET"}]}}}]}"#,
            "hunter2",
        ),
        (r#"{"messages": [{"content": [{"tool": {"definition": {"authorization_token": "SECRET"}}}]}]}"#, "hunter2"),
        (r#"{"input": [{"content": [{"file_url": "https://example.com/a.pdf?sig=SECRET"}]}]}"#, "hunter2"),
        (r#"{"tools": [{"filters": {"key": "year"}, "environment_variables": {"DB": "SECRET"}}]}"#, "hunter2"),
        (r#"{"api_key": "SECRET", "prompt_cache_key": "7", "messages": [{"content": "7"}]}"#, "7"),
        (r#"{"tools": [{"parameters": {"properties": {"token": {"default": "x"}}}, "authorization": "SECRET"}]}"#, "x"),
    ];
    for (body, secret) in examples {
        let [sent, expected] = [secret, "[redacted]"].map(|text| body.replace("SECRET", text));
        for body in [&sent, &expected] {
            assert_eq!(String::from_utf8_lossy(&without_credentials(body.as_bytes())), expected);
        }
    }
}
