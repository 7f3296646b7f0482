//! Checks that the level `safe` changes no text.

use pressgauge_compress::{Goal, Level, compress, compress_description, compress_message, compress_result};

#[test]
fn safe_leaves_every_text_as_it_is() {
    let level: Level = "safe".parse().unwrap();
    // The corpus has an input for each method, and texts that look compressed, which other levels mark.
    for text in crate::fuzz::corpus().into_iter().flat_map(|text| [text.replace('\n', "\r\n"), text]) {
        assert_eq!(compress(&text, level), text);
        assert_eq!(compress_result(&text, Goal::new(level)), None);
        assert_eq!(compress_message(&format!("{text}\n\nWho met the team?"), Goal::new(level)), None);
        assert_eq!(compress_description(&text, level), None);
    }
}
