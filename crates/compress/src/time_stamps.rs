//! Takes the time stamps out of a report, since they do not make one failure differ from another.
//!
//! A doubtful case stays in. A time that is taken for an id costs a few tokens, whereas an id that is
//! taken for a time would hide a failure.

use std::ops::Range;

/// Returns the words of a text without its time stamps and running times, with one space between them.
pub(crate) fn remove(text: &str) -> String {
    let mut timeless = String::with_capacity(text.len());
    let mut next = 0;
    for (colon, _) in text.match_indices(':') {
        if let Some(stamp) = colon.checked_sub(next).and_then(|colon| stamp_at(&text[next..], colon)) {
            timeless.push_str(&text[next..next + stamp.start]);
            next += stamp.end;
        }
    }
    timeless.push_str(&text[next..]);
    let words: Vec<&str> = without_running_time(timeless.trim_end()).split_whitespace().collect();
    let is_time = |place: usize, word: &str| word == "[]" || (place == 0 && is_epoch(word));
    let kept = words.iter().enumerate().filter(|(place, word)| !is_time(*place, word)).map(|(_, word)| *word);
    kept.collect::<Vec<_>>().join(" ")
}

/// Finds the time of day whose first colon is at `colon`, together with its date, fraction and zone.
fn stamp_at(text: &str, colon: usize) -> Option<Range<usize>> {
    let mut start = colon.checked_sub(2)?;
    let mut end = start + matched_length(&["00:00:00"], text.get(start..)?)?;
    let dates = ["0000-00-00T", "0000-00-00 ", "0000/00/00 ", "00/00/0000 ", "00/aaa/0000:", "aaa 00 ", "aaa  0 "];
    let is_date = |shape: &str, date: &str| {
        matched_length(&[shape], date).is_some() && (!shape.starts_with('a') || is_month(date))
    };
    let is_before = |shape: &&str| {
        let before = start.checked_sub(shape.len()).and_then(|date_start| text.get(date_start..start));
        before.is_some_and(|date| is_date(shape, date))
    };
    start -= dates.into_iter().find(is_before).map_or(0, str::len);
    if matched_length(&[".0", ",000"], &text[end..]).is_some() {
        end += 1 + text[end + 1..].bytes().take_while(u8::is_ascii_digit).count();
    }
    end += matched_length(&["Z", "+00:00", "-00:00", "+0000", "-0000", " +0000", " -0000"], &text[end..]).unwrap_or(0);
    // A time within a name, such as `test_parse[10:00:00]`, or within a hardware address is an id.
    let before = &text[..start];
    let is_in_name = before.trim_end_matches(['[', '(', '-']).ends_with(|c: char| c.is_alphanumeric() || c == '_');
    let is_in_address = before.ends_with(':') || matched_length(&[":0", ":a"], &text[end..]).is_some();
    (!is_in_name && !is_in_address).then_some(start..end)
}

/// Returns the length of the first shape with which the text opens. In a shape, `0` is any digit and `a` any letter.
pub(crate) fn matched_length(shapes: &[&str], text: &str) -> Option<usize> {
    let fits = |(wanted, byte): (u8, u8)| match wanted {
        b'0' => byte.is_ascii_digit(),
        b'a' => byte.is_ascii_alphabetic(),
        _ => byte == wanted,
    };
    let opens_text = |shape: &&&str| shape.len() <= text.len() && shape.bytes().zip(text.bytes()).all(fits);
    shapes.iter().find(opens_text).map(|shape| shape.len())
}

fn is_month(text: &str) -> bool {
    "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split(' ').any(|month| text.starts_with(month))
}

/// Whether a word is the seconds since 1970 with a fraction. Without one it could as well be an id.
fn is_epoch(word: &str) -> bool {
    let number = word.trim_matches(['[', ']', ':']);
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    whole.len() == 10
        && fraction.len() >= 3
        && whole.starts_with('1')
        && whole.bytes().chain(fraction.bytes()).all(|byte| byte.is_ascii_digit())
}

/// Test runners end a line with the time that the test took, such as `(0.02s)` or `[12 ms]`.
fn without_running_time(text: &str) -> &str {
    let before_time = || {
        let (before, inside) = text.strip_suffix([')', ']'])?.rsplit_once(['(', '['])?;
        let unit = inside.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
        (before.ends_with(' ') && unit.len() < inside.len() && ["s", "ms"].contains(&unit.trim())).then_some(before)
    };
    before_time().unwrap_or(text)
}
