//! Checks how prose, descriptions and messages are shortened.

use pressgauge_compress::{
    Embedder, Goal, Level, compress, compress_description, compress_for, compress_message, compress_result,
};

/// This text was written by a model.
const PASSAGE: &str = "The harbour was dredged in 1904, when the town had 2.5 thousand people. Dr. A. Lind drew the plans, e.g. \
    for the long eastern pier. Fishing boats still leave it before dawn on most days of the year. A storm destroyed the \
    lighthouse in the winter of 1921. It was rebuilt in granite by the same masons who had raised the church. Ferries to the \
    islands began a decade later, and have run ever since. The fish market now stands where the old sheds were.";

#[test]
fn prose_keeps_the_sentences_that_bear_on_the_question() {
    insta::assert_snapshot!(compress_for(PASSAGE, Level::Medium, "When were lighthouses destroyed?"), @r#"
    [left out: 4 of 7 sentences]
    Fishing boats still leave it before dawn on most days of the year. A storm destroyed the lighthouse in the winter of 1921. It was rebuilt in granite by the same masons who had raised the church.
    "#);
    insta::assert_snapshot!(compress_for(PASSAGE, Level::Strong, "Who drew the plans?"), @r#"
    [left out: 6 of 7 sentences]
    Dr. A. Lind drew the plans, e.g. for the long eastern pier.
    "#);
}

#[test]
fn short_prose_stays_whole_when_there_is_nothing_to_choose_by() {
    assert_eq!(compress_for(PASSAGE, Level::Strong, "Find it."), PASSAGE);
    assert_eq!(compress_for(PASSAGE, Level::Lossless, "Who drew the plans?"), PASSAGE);
    assert!(
        compress(&format!("{PASSAGE} {PASSAGE} {PASSAGE}\n\n").repeat(5), Level::Strong).starts_with("[left out: ")
    );
}

/// An embedder that knows that ferries are a way to travel. Without `works`, it gives no vectors at all.
struct Travel {
    works: bool,
}

impl Embedder for Travel {
    fn embed(&self, texts: &[&str]) -> Option<Vec<Vec<f32>>> {
        let is_about_it = |text: &str| text.contains("Ferries") || text.contains("travel");
        self.works.then(|| {
            texts.iter().map(|text| vec![f32::from(is_about_it(text)), f32::from(!is_about_it(text))]).collect()
        })
    }
}

#[test]
fn an_embedder_chooses_by_meaning_and_words_stand_in_when_it_fails() {
    for (works, kept) in [(true, "Ferries"), (false, "The harbour")] {
        let embedder = Travel { works };
        let goal = Goal::new(Level::Strong).asking("How does one travel from the harbour?").with_embedder(&embedder);
        let compressed = compress_result(PASSAGE, goal).unwrap().text;
        assert!(compressed.contains(&format!("]\n{kept}")), "{compressed}");
    }
}

#[test]
fn a_description_keeps_its_opening_and_its_rules() {
    let description = format!("{PASSAGE} The name must be in lower case.");
    insta::assert_snapshot!(compress_description(&description, Level::Strong).unwrap().text, @r#"
    The harbour was dredged in 1904, when the town had 2.5 thousand people. … The name must be in lower case. [left out: 6 sentences]
    "#);
    assert_eq!(compress_description(&description, Level::Plain), None);
    assert_eq!(compress_description("Lists files. Gives their sizes too.", Level::Strong), None);
}

#[test]
fn only_prose_shortens_a_message_and_never_its_question() {
    let examples: String =
        (0..6).map(|at| format!("Q: What is {at} and {at} together?\nA: They make {}.\n\n", 2 * at)).collect();
    let shortened = |text: &str, level| compress_message(text, Goal::new(level)).map(|compressed| compressed.text);
    insta::assert_snapshot!(shortened(&format!("Add.\n\n{examples}Q: And 9 and 9?"), Level::Prose).unwrap(), @r#"
    Add.

    [left out: 4 of 6 examples]

    Q: What is 0 and 0 together?
    A: They make 0.

    Q: What is 1 and 1 together?
    A: They make 2.

    Q: And 9 and 9?
    "#);
    for message in [format!("{PASSAGE}\n\nWho drew the plans?\n\nAnswer:"), format!("Who drew the plans?\n\n{PASSAGE}")]
    {
        let short = shortened(&message, Level::Prose).unwrap();
        assert!(
            short.contains("Who drew the plans?") && short.contains("Lind") && !short.contains("Ferries"),
            "{short}"
        );
        assert_eq!(shortened(&message, Level::Strong), None);
    }
    assert_eq!(shortened(&format!("{PASSAGE} Who drew the plans?"), Level::Prose), None);
}
