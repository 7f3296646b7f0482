//! Estimates a text's tokens in one pass, since counting them would cost more than compressing.

#[derive(Clone, Copy, PartialEq)]
enum ByteClass {
    Letter,
    Digit,
    Space,
    LineBreak,
    Punctuation,
    NonAscii,
}

const CLASSES: [ByteClass; 256] = {
    let mut classes = [ByteClass::NonAscii; 256];
    let mut byte = 0_u8;
    while byte.is_ascii() {
        classes[byte as usize] = match byte {
            b'a'..=b'z' | b'A'..=b'Z' => ByteClass::Letter,
            b'0'..=b'9' => ByteClass::Digit,
            b' ' | b'\t' => ByteClass::Space,
            b'\n' | b'\r' => ByteClass::LineBreak,
            _ => ByteClass::Punctuation,
        };
        byte += 1;
    }
    classes
};

/// Estimates a text's tokens, often off by a tenth. It follows how tokenizers cut text: words, groups
/// of three digits, runs of marks, and line breaks.
pub fn tokens(text: &str) -> usize {
    let class = |byte: u8| CLASSES[usize::from(byte)];
    let mut runs = text.as_bytes().chunk_by(|&a, &b| class(a) == class(b)).peekable();
    let (mut count, mut previous) = (0, ByteClass::LineBreak);
    while let Some(run) = runs.next() {
        let next = runs.peek().map(|next| class(next[0]));

        count += match class(run[0]) {
            ByteClass::Letter => run.len().div_ceil(8),
            // A horizontal line that repeats one three-byte character takes few tokens.
            ByteClass::NonAscii if run.len() > 6 && run[3..] == run[..run.len() - 3] => run.len().div_ceil(48),
            ByteClass::Digit | ByteClass::NonAscii => run.len().div_ceil(3),
            // One space or mark goes with the word after it, and a break with the marks before it.
            ByteClass::Space => usize::from(run.len() > 1) + usize::from(next == Some(ByteClass::Digit)),
            ByteClass::Punctuation
                if run.len() == 1 && next == Some(ByteClass::Letter) && previous != ByteClass::Space =>
            {
                0
            }
            ByteClass::Punctuation if run.iter().all(|&byte| byte == run[0]) => run.len().div_ceil(32),
            // Vocabularies hold the marks of JSON in their escaped form too.
            ByteClass::Punctuation => run.iter().filter(|&&byte| byte != b'\\').count().div_ceil(3),
            ByteClass::LineBreak => usize::from(previous != ByteClass::Punctuation),
        };
        previous = class(run[0]);
    }
    count
}
