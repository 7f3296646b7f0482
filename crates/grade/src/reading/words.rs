//! The one reading of words and numbers, for keys and replies alike.

use std::sync::LazyLock;

use pressgauge_support::pattern;
use regex::{Captures, Regex};
use unicode_normalization::UnicodeNormalization;

use super::terms::terms;

/// Typesetters and models write a minus in all these ways.
const MINUS_SIGNS: [char; 7] = ['-', '−', '–', '‐', '‑', '﹣', '－'];
/// This sign stands for a currency that was written in letters.
pub(crate) const SOME_CURRENCY: char = '¤';
const SMALL_NUMBERS: &str = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen \
    fifteen sixteen seventeen eighteen nineteen";
const TENS: &str = "twenty thirty forty fifty sixty seventy eighty ninety";

/// A word or a number of a text. A unit is a word of its own, so `5kg` is read as `5 kg`.
#[derive(Debug, Clone, Default)]
pub(crate) struct Word {
    /// A word is in lower case. A number has its sign, a digit before its point, and no separators: `-€1,000.0` is `-1000`.
    pub(crate) text: String,
    pub(crate) is_number: bool,
    /// The sign of the currency that stands beside a number.
    pub(crate) currency: Option<char>,
    /// The word as it was written.
    pub(crate) written: String,
    /// What stands between the word before and this one.
    pub(crate) gap: String,
    /// The signs that end a name, as in `C++` and `O-`.
    pub(crate) ending: String,
}

pub(crate) fn words(text: &str) -> Vec<Word> {
    static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
        let units = "[kmgt]i?b|[kcm]m|[km]g|ms|ml|mph|lbs?|ft|oz|min|[ghsx]|[ap]m";
        let periods = "(?:second|minute|hour|day|week|month|year)s?(?:-.*)?";
        pattern(&format!(r"^([0-9]+(?:\.[0-9]+)?(?:e-?[0-9]{{1,2}})?)(?:st|nd|rd|th|({units})|-({periods}))?$"))
    });
    let text = in_plain_notation(text);
    let (mut words, mut previous_end) = (Vec::<Word>::new(), 0);
    for term in terms(&text) {
        let (gap, after) = (&text[previous_end..term.span.start], &text[term.span.end..]);
        let written = text[term.span.clone()].to_owned();
        let mut word = Word { text: term.text, written, gap: gap.to_owned(), ..Word::default() };
        previous_end = term.span.end;
        let lower_case = word.written.to_lowercase();
        let Some(number) = NUMBER.captures(&lower_case) else {
            let rest = after.trim_start_matches(['+', '#']);
            let is_dash_last = |rest: &&str| rest.chars().next().is_none_or(|next| " .,;)\n".contains(next));
            let rest = rest.strip_prefix(['-', '−']).filter(is_dash_last).unwrap_or(rest);
            word.ending = after[..after.len() - rest.len()].replace('−', "-");
            words.push(word);
            continue;
        };
        let signs = SignsBeforeNumber::read(gap, words.last());
        // In "9 minus 4" the word is the operation, and no sign.
        let is_subtraction = words.iter().nth_back(1).is_some_and(|word| word.is_number);
        let is_sign = |last: &mut Word| last.text == "negative" || (last.text == "minus" && !is_subtraction);
        let is_said_negative = gap.chars().all(|c| c == ' ' || is_currency(c)) && words.pop_if(is_sign).is_some();
        let digits = plain_digits(&if signs.has_point { format!("0.{}", &number[1]) } else { number[1].to_owned() });
        let is_negative = (signs.is_negative || is_said_negative) && digits != "0";
        (word.text, word.is_number) = (if is_negative { format!("-{digits}") } else { digits }, true);
        let beside = gap.chars().rev().take(2).chain(after.trim_start_matches(' ').chars().next());
        word.currency = beside.into_iter().find(|&sign| is_currency(sign));
        words.push(word);
        let unit = number.get(2).or(number.get(3));
        words.extend(unit.map(|unit| Word { text: unit.as_str().to_owned(), ..Word::default() }));
    }
    words
}

/// Reads a text that is one number and nothing else, apart from signs such as its currency.
pub(crate) fn only_number(text: &str) -> Option<Word> {
    <[Word; 1]>::try_from(words(text)).ok().map(|[word]| word).filter(|word| word.is_number)
}

/// The digits of a number under a hundred that is written in words.
pub(crate) fn spelt_out(word: &Word) -> Option<String> {
    let small = |name: &str| SMALL_NUMBERS.split(' ').position(|known| known == name);
    let tens = |name: &str| Some(20 + 10 * TENS.split(' ').position(|known| known == name)?);
    let compound = word.text.split_once('-').and_then(|(first, second)| Some(tens(first)? + small(second)?));
    small(&word.text).or_else(|| tens(&word.text)).or(compound).map(|number| number.to_string())
}

/// A number without the zeros that end its fraction, as in `29.50`.
pub(crate) fn without_padding(number: &str) -> &str {
    if number.contains('.') { number.trim_end_matches('0').trim_end_matches('.') } else { number }
}

/// What the signs before a number's first digit add to it.
struct SignsBeforeNumber {
    has_point: bool,
    is_negative: bool,
}

impl SignsBeforeNumber {
    fn read(gap: &str, previous: Option<&Word>) -> SignsBeforeNumber {
        // The last dot of "Well...5" is no decimal point, and neither is the full stop in "(above).5".
        let before_point = gap.strip_suffix('.').filter(|rest| !rest.ends_with(['.', ')']));
        let rest = before_point.unwrap_or(gap);
        // A currency may stand on either side of the sign, and may have a space after it.
        let rest = rest.trim_end_matches([' ', '\u{a0}']).strip_suffix(is_currency).unwrap_or(rest);
        let before_sign = rest.trim_end_matches(['*', '`']).strip_suffix(MINUS_SIGNS);
        // A dash right after a word or an amount, as in "10–15" or "5%-7%", joins the two.
        let joins = |before: &str| {
            before.ends_with(MINUS_SIGNS) || (previous.is_some() && before.chars().all(|c| "%)".contains(c)))
        };
        SignsBeforeNumber {
            has_point: before_point.is_some(),
            is_negative: before_sign.is_some_and(|before| !joins(before)),
        }
    }
}

fn is_currency(sign: char) -> bool {
    matches!(sign, '$' | '¢'..='¥' | '₠'..='₿')
}

/// Gives digits their one spelling: `3.0` is `3`, and `1e3` is `1000`. `3.10` is not `3.1`, since it may be a version.
fn plain_digits(digits: &str) -> String {
    match digits.parse::<f64>() {
        Ok(value) if digits.contains('e') => value.to_string(),
        _ if without_padding(digits).contains('.') => digits.to_owned(),
        _ => without_padding(digits).to_owned(),
    }
}

/// Undoes LaTeX and thousands separators, and makes one word of what is one number.
fn in_plain_notation(text: &str) -> String {
    static REWRITES: LazyLock<[(Regex, String); 4]> = LazyLock::new(|| {
        let digits = SMALL_NUMBERS.split(' ').skip(1).take(9).collect::<Vec<_>>().join("|");
        [
            (pattern(r"\\[dt]?frac\{([^{}]*)\}\{([^{}]*)\}"), "$1/$2".to_owned()),
            (pattern(r"\\\$|\b[A-Z]{1,2}\$"), "$$".to_owned()),
            (pattern(r"([-−])(?:USD|EUR|GBP|CHF|JPY|CAD|AUD|CNY|INR) ?([0-9.])"), format!("${{1}}{SOME_CURRENCY}$2")),
            (pattern(&format!(r"(?i)\b({}) ({digits})\b", TENS.replace(' ', "|"))), "$1-$2".to_owned()),
        ]
    });
    static GROUPED: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?:\.[0-9]+)|\b[0-9]{1,3}(?:(?:[,'’\u{a0}\u{2009}\u{202f}]|\{,\}|\\,)[0-9]{3})+\b"));
    let rewrite = |text: String, (old, new): &(Regex, String)| old.replace_all(&text, new).into_owned();
    let text = REWRITES.iter().fold(text.nfc().collect(), rewrite);
    let join = |found: &Captures<'_>| match found[0].starts_with('.') {
        // The digits after a point start no group: "0.5,100" is a list.
        true => found[0].to_owned(),
        false => found[0].chars().filter(char::is_ascii_digit).collect(),
    };
    GROUPED.replace_all(&text, join).into_owned()
}
