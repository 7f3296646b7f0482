//! A guess at a text's tokens, in one pass. Counting them would cost more than compressing.

#[derive(Clone, Copy, PartialEq)]
enum Class {
    Letter,
    Digit,
    Space,
    Break,
    Mark,
    Wide,
}

const CLASSES: [Class; 256] = {
    let (mut classes, mut byte) = ([Class::Wide; 256], 0_u8);
    while byte.is_ascii() {
        classes[byte as usize] = match byte {
            b'a'..=b'z' | b'A'..=b'Z' => Class::Letter,
            b'0'..=b'9' => Class::Digit,
            b' ' | b'\t' => Class::Space,
            b'\n' | b'\r' => Class::Break,
            _ => Class::Mark,
        };
        byte += 1;
    }
    classes
};

/// A guess at a text's tokens, often off by a tenth. It follows how tokenizers cut text: words, groups
/// of three digits, runs of marks, and line breaks.
pub fn tokens(text: &str) -> usize {
    let class = |byte: u8| CLASSES[usize::from(byte)];
    let mut runs = text.as_bytes().chunk_by(|&a, &b| class(a) == class(b)).peekable();
    let (mut count, mut previous) = (0, Class::Break);
    while let Some(run) = runs.next() {
        let next = runs.peek().map(|next| class(next[0]));

        count += match class(run[0]) {
            Class::Letter => run.len().div_ceil(8),
            // A rule drawn with one character.
            Class::Wide if run.len() > 6 && run[3..] == run[..run.len() - 3] => run.len().div_ceil(48),
            Class::Digit | Class::Wide => run.len().div_ceil(3),
            // One space or mark goes with the word after it, and a break with the marks before it.
            Class::Space => usize::from(run.len() > 1) + usize::from(next == Some(Class::Digit)),
            Class::Mark if run.len() == 1 && next == Some(Class::Letter) && previous != Class::Space => 0,
            Class::Mark if run.iter().all(|&byte| byte == run[0]) => run.len().div_ceil(32),
            // Vocabularies hold the marks of JSON in their escaped form too.
            Class::Mark => run.iter().filter(|&&byte| byte != b'\\').count().div_ceil(3),
            Class::Break => usize::from(previous != Class::Mark),
        };
        previous = class(run[0]);
    }
    count
}
