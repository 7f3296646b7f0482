//! Recognises the shape of a single line: a search hit, a line with a time, or source code.

use crate::words::split_digits;

const MAX_PATH_BYTES: usize = 400;

const CODE_OPENINGS: [&str; 14] =
    ["//", "/*", "* ", "#define", "#if", "#include", "class ", "def ", "else", "for ", "if ", "import ", "return", "<"];

/// Returns the path of a search hit, `path:line:text`, or of a line of context, `path-line-text`.
/// The `:` or `-` that follows the path is not a part of it.
pub(crate) fn hit_path(line: &str) -> Option<&str> {
    let bytes = line.as_bytes();
    let is_numbered = |at: &usize| {
        let digits = bytes[at + 1..].iter().take_while(|byte| byte.is_ascii_digit()).count();
        digits > 0 && bytes.get(at + 1 + digits) == Some(&bytes[*at])
    };
    let after = |mark: u8| (1..bytes.len().min(MAX_PATH_BYTES)).filter(|&at| bytes[at] == mark).find(is_numbered);
    // A time of day looks the same, but nothing like a file's name stands before it.
    let is_path = |&at: &usize| {
        let (path, name) = (&line[..at], line[..at].rsplit(['/', '\\']).next().unwrap_or_default());
        !name.contains([' ', ':'])
            && (name.len() < path.len() || name.contains('.'))
            && !path.contains([':', '['])
            && name.contains(char::is_alphabetic)
    };
    after(b':').filter(is_path).or_else(|| after(b'-').filter(is_path)).map(|at| &line[..at])
}

/// Whether a time of day stands near the start.
pub(super) fn has_time(line: &str) -> bool {
    let is_time = |window: &[u8]| {
        window.iter().enumerate().all(|(at, byte)| if at % 3 == 2 { *byte == b':' } else { byte.is_ascii_digit() })
    };
    let is_json_field = || line.starts_with('"') && line.contains("\":");
    line.as_bytes().windows(8).take(48).any(is_time) && !is_json_field()
}

pub(super) fn looks_like_code(line: &str) -> bool {
    // A viewer may number the lines.
    let line = split_digits(line).1.trim_start_matches([':', '|', '→']).trim_start();
    let is_variable = |name: &str| {
        !name.trim_end().contains(' ') && name.starts_with(char::is_lowercase) && !name.contains(['/', ':'])
    };
    let is_callee = |name: &str| !name.is_empty() && (!name.contains(' ') || name.contains(" = "));
    let is_assignment = line.len() < 60 && line.split_once([':', '=']).is_some_and(|(name, _)| is_variable(name));
    let is_call = line.ends_with(')') && line.split_once('(').is_some_and(|(name, _)| is_callee(name));
    line.ends_with([';', '{', '}', '(', ',', '['])
        || line.ends_with("*/")
        || ["end", "fi", "done"].contains(&line)
        || is_call
        || is_assignment
        || CODE_OPENINGS.iter().any(|opening| line.starts_with(opening))
}
