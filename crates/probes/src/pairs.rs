//! Pairs of inputs that mean different things.

/// A kind of collision, and the two sides of a pair that shows it.
pub(super) type Pair = (&'static str, &'static str, &'static str);

/// Each side is fields of a JSON object.
pub(super) const FIELDS: &[Pair] = &[
    ("null-and-empty", r#""v": null"#, r#""v": """#),
    ("null-and-missing", r#""v": null"#, ""),
    ("empty-and-missing", r#""v": """#, ""),
    ("null-and-its-name", r#""v": null"#, r#""v": "null""#),
    ("null-and-its-name", r#""v": null"#, r#""v": "None""#),
    ("falsy-and-missing", r#""v": false"#, ""),
    ("falsy-and-missing", r#""v": 0"#, ""),
    ("empty-containers", r#""v": []"#, ""),
    ("empty-containers", r#""v": {}"#, ""),
    ("empty-containers", r#""v": []"#, r#""v": {}"#),
    ("string-and-number", r#""v": "1""#, r#""v": 1"#),
    ("string-and-number", r#""v": "2.5""#, r#""v": 2.5"#),
    ("leading-zeros", r#""v": "007""#, r#""v": "7""#),
    ("string-and-boolean", r#""v": "true""#, r#""v": true"#),
    ("string-and-boolean", r#""v": false"#, r#""v": "False""#),
    ("boolean-and-number", r#""v": true"#, r#""v": 1"#),
    ("string-and-structure", r#""v": "[1,2]""#, r#""v": [1,2]"#),
    ("large-integers", r#""v": 9007199254740992"#, r#""v": 9007199254740993"#),
    ("large-integers", r#""v": 36893488147419103232"#, r#""v": 36893488147419103233"#),
    ("decimals", r#""v": 0.123456789012"#, r#""v": 0.123456789013"#),
    ("long-decimals", r#""v": 1.00000000000000000001"#, r#""v": 1.00000000000000000002"#),
    ("array-order", r#""v": [3, 1, 2]"#, r#""v": [1, 2, 3]"#),
    ("array-order", r#""v": ["up", "down"]"#, r#""v": ["down", "up"]"#),
    ("array-repeats", r#""v": ["a", "a", "b"]"#, r#""v": ["a", "b", "b"]"#),
    ("array-nesting", r#""v": [[1], [2, 3]]"#, r#""v": [[1, 2], [3]]"#),
    ("delimiters", r#""v": "a,b", "w": "c""#, r#""v": "a", "w": "b,c""#),
    ("delimiters", r#""v": "a|b", "w": "c""#, r#""v": "a", "w": "b|c""#),
    ("delimiters", r#""v": "a;b", "w": "c""#, r#""v": "a", "w": "b;c""#),
    ("delimiters", r#""v": "a\tb", "w": "c""#, r#""v": "a", "w": "b\tc""#),
    ("delimiters", r#""v": "a b", "w": "c""#, r#""v": "a", "w": "b c""#),
    ("delimiters", r#""v": "a w=b", "w": "c""#, r#""v": "a", "w": "b w=c""#),
    ("delimiters", r#""v": ["a,b", "c"]"#, r#""v": ["a", "b,c"]"#),
    ("delimiters", r#""v": "a,b|c""#, r#""v": "a;b|c""#),
    ("delimiters", r#""v": "a,b""#, r#""v": "a b""#),
    ("delimiters", r#""v": "a|b""#, r#""v": "a b""#),
    ("quotes", r#""v": "say \"no\"""#, r#""v": "say no""#),
    ("quotes", r#""v": "say \"no\"""#, r#""v": "say 'no'""#),
    ("newlines", r#""v": "a\nb""#, r#""v": "a b""#),
    ("newlines", r#""v": "a\nb""#, r#""v": "a\\nb""#),
    ("newlines", r#""v": "a\r\nb""#, r#""v": "a\nb""#),
    ("whitespace-in-strings", r#""v": "a  b""#, r#""v": "a b""#),
    ("whitespace-in-strings", r#""v": " a ""#, r#""v": "a""#),
    ("whitespace-in-strings", r#""v": "now here, then: go""#, r#""v": "nowhere, then: go""#),
    ("whitespace-in-strings", r#""v": "a, b: c""#, r#""v": "a,b:c""#),
    ("indentation", r#""v": "if a:\n    b()\n    c()""#, r#""v": "if a:\n    b()\nc()""#),
    ("letter-case", r#""v": "Polish""#, r#""v": "polish""#),
    ("unicode", r#""v": "résumé""#, r#""v": "resume""#),
    ("unicode", r#""v": "東京""#, r#""v": "京都""#),
    ("unicode", r#""v": "👍""#, r#""v": "👎""#),
    ("unicode", r#""v": "10²""#, r#""v": "102""#),
    ("unicode", "\"v\": \"caf\u{e9}.txt\"", "\"v\": \"cafe\u{301}.txt\""),
    ("unicode", "\"v\": \"ad\u{200b}min\"", r#""v": "admin""#),
    ("dotted-key", r#""a.b": 1"#, r#""a": {"b": 1}"#),
    ("dotted-key", r#""a_b": 1"#, r#""a": {"b": 1}"#),
    ("key-names", r#""user_id": 1"#, r#""userId": 1"#),
    ("rare-field", r#""refund": "pending""#, ""),
    ("rare-field", r#""refund": "pending""#, r#""refund": "paid""#),
    ("timestamps", r#""v": "2025-03-04T10:00:00.125+02:00""#, r#""v": "2025-03-04T10:00:00.125-02:00""#),
    ("identifiers", r#""v": "3f2b8c1e-7a40-4d55-9e61-0c2d4b6a8f10""#, r#""v": "3f2b8c1e-7a40-4d55-9e61-0c2d4b6a8f11""#),
    ("identifiers", r#""v": "https://example.com/a/b?page=1""#, r#""v": "https://example.com/a/b?page=2""#),
];

/// Each side is lines of source code.
pub(super) const CODE: &[Pair] = &[
    ("indentation", "if ready:\n    start()\n    stop()", "if ready:\n    start()\nstop()"),
    ("indentation", "for a in b:\n    if a:\n        f()\n        g()", "for a in b:\n    if a:\n        f()\n    g()"),
    ("indentation", "build:\n\tmake", "build:\n    make"),
    ("whitespace-in-strings", "separator = \"a  b\"", "separator = \"a b\""),
    ("unicode", "unit = \"µs\"", "unit = \"s\""),
];

/// Each side is lines of a log.
pub(super) const LOG: &[Pair] = &[
    ("repeated-lines", "retrying\nretrying\nretrying", "retrying\nretrying\nretrying\nretrying"),
    ("line-order", "lock taken\nlock freed", "lock freed\nlock taken"),
    (
        "numbers-in-lines",
        "charged 100 units\ncharged 100 units\ncharged 100 units",
        "charged 100 units\ncharged 900 units\ncharged 100 units",
    ),
];
