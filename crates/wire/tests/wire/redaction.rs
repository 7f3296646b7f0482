use pressgauge_wire::{Headers, redact_target};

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
    assert_eq!(recorded("x-custom", "Bearer hunter2"), "[redacted]");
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
