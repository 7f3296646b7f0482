//! Parses TOML, and rewords the errors of the TOML and JSON parsers for the person who wrote the file.

use anyhow::{Result, anyhow};

use crate::wording::nearest;

/// Parses TOML. An error names `origin`, the line and the key, but quotes no value, because that may be a credential.
pub fn parse_toml<T: serde::de::DeserializeOwned>(text: &str, origin: &str) -> Result<T> {
    toml::from_str(text).map_err(|error| {
        let problem = error
            .message()
            .trim_end()
            .replace("a sequence", r#"a list, such as ["a", "b"]"#)
            .replace("a nonzero usize", "a whole number of at least 1")
            .replace("expected usize", "expected a whole number")
            .replace("expected u64", "expected a whole number");
        let mut cure = intended_name(&problem).map(|name| format!("; did you mean `{name}`?")).unwrap_or_default();
        let Some(span) = error.span().filter(|span| span.end > 0) else { return anyhow!("{origin}: {problem}{cure}") };
        let lines_before = text.bytes().take(span.start).filter(|&byte| byte == b'\n').count();
        let line: String = text.lines().nth(lines_before).unwrap_or_default().trim().chars().take(60).collect();
        if line.contains('\u{a0}') {
            cure = "; the line has a non-breaking space, so type its spaces again".to_owned();
        }
        let key = line.split('=').next().unwrap_or_default().trim_end();
        anyhow!("{origin}, line {} (`{key}`): {problem}{cure}", lines_before + 1)
    })
}

/// Says what is wrong with one line of JSON, without serde's count of lines, which would always be 1.
pub fn json_problem(error: &impl std::fmt::Display) -> String {
    error.to_string().replace(" at line 1 column ", ", at column ")
}

/// Given serde's "unknown field `a`, expected one of `b`, `c`", finds the expected name that is nearest to `a`.
fn intended_name(problem: &str) -> Option<&str> {
    let quoted: Vec<&str> = problem.strip_prefix("unknown ")?.split('`').skip(1).step_by(2).collect();
    let (name, known) = quoted.split_first()?;
    nearest(name, known)
}
