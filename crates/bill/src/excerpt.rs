//! Short quotations from a log, without the credentials that a command or a file may hold.

use std::sync::LazyLock;

use itertools::Itertools;
use pressgauge_protocol::REDACTED;
use pressgauge_protocol::is_secret_name;
use pressgauge_support::pattern;
use regex::{Captures, Regex};

const MAX_CHARS: usize = 200;

/// These are credentials by their shape or by what stands before them, which is in a group and stays.
static CREDENTIAL: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"((?i:authorization|cookie)\\?[\x22']?: *)[^\n'\x22]+",
        r"|(://[^\s/:@]+:)\S+@",
        r"|((?i:bearer|basic) +|(?i:\w*(?:pwd|pass)) *[=:] *|(?:^|\s)(?:-u|--user)[ =][^\s:]+:",
        r"|\b(?:mysql\w*|mariadb|mongo\w*|sshpass|login|redis-cli)\b[^\n|;&]*?\s-[pa] *)(?:'[^'\n]*'|\x22[^\x22\n]*\x22|\S+)",
        r"|\b(?:sk-|sk_|rk_|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|hf_|npm_|AKIA|ASIA|AIza|eyJ)[\w.+/=-]{12,}",
        r"|(?s:-----BEGIN [A-Z ]*PRIVATE KEY-----.*)",
    ))
});
/// A variable, a field or a flag, up to the start of its value.
static NAMED: LazyLock<Regex> = LazyLock::new(|| pattern(r#"([\w-]+)\\?["']? *[:=] *|(--[\w-]+) +"#));
static VALUE: LazyLock<Regex> = LazyLock::new(|| pattern(r#"^(?:\\?"[^"\n]*"|'[^'\n]*'|[^\s,;&)]+)"#));
static LONG_WORD: LazyLock<Regex> = LazyLock::new(|| pattern(r"[A-Za-z0-9]{24,}"));

pub(crate) fn excerpt(text: &str) -> String {
    let text = without_credentials(text).split_whitespace().join(" ");
    match text.char_indices().nth(MAX_CHARS) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text,
    }
}

/// Quotes a part of these texts, unless it is a credential in any of them.
pub(crate) fn excerpt_of_part(part: &str, wholes: [&str; 2]) -> String {
    let is_hidden_in = |line: &str| line.contains(part) && !without_credentials(line).contains(part);
    let is_bare = without_credentials(part) == part;
    if is_bare && wholes.iter().flat_map(|whole| whole.lines()).any(is_hidden_in) {
        REDACTED.to_owned()
    } else {
        excerpt(part)
    }
}

fn without_credentials(text: &str) -> String {
    let text = CREDENTIAL.replace_all(text, format!("${{1}}${{2}}${{3}}{REDACTED}"));
    let (mut kept, mut copied) = (String::new(), 0);
    for named in NAMED.captures_iter(&text) {
        let (start, name) = (named.get_match().end(), named.get(1).or(named.get(2)).map_or("", |name| name.as_str()));
        if let Some(value) = VALUE.find(&text[start..]).filter(|_| start >= copied && is_secret_name(name)) {
            kept.extend([&text[copied..start], REDACTED]);
            copied = start + value.end();
        }
    }
    kept += &text[copied..];
    // A long run of letters and digits may be a key of any make. Its start is enough to know a hash by.
    let shortened = |found: &Captures<'_>| match found[0].contains(|letter: char| letter.is_ascii_digit()) {
        true => format!("{}…", &found[0][..6]),
        false => found[0].to_owned(),
    };
    LONG_WORD.replace_all(&kept, shortened).into_owned()
}
