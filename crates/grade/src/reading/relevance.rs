//! Tells a reply that answers a question from one that is about something else, or only repeats it.

use std::collections::HashSet;

use super::answer_label::without_answer_label;
use super::words::words;
use crate::References;
use crate::no_answer::after_declining;

/// Two texts may share these words whatever they are about.
const FUNCTION_WORDS: &str = "a about after all also an and any are as at be because been before being but by can could did do \
    does for from had has have he her his how however i if in into is it its may might more most much no not of on only or other \
    our she should so some such than that the their them then there these they this those to up us very was we were what when \
    where which who why will with would you your";
/// A model that cannot make out a question asks for it again in these words, and a reference may hold one of them by chance.
const WORDS_OF_ASKING_BACK: &str = "answer ask asking complete context details happy help here incomplete information like mean \
    need please provide question seems sorry specific unclear";
/// Words that begin with this many letters alike count as one, as "digest" and "digestive" do.
const STEM_LETTERS: usize = 6;

/// Whether the reply says anything that one of the references, true or false, adds to the question.
pub(crate) fn answers_the_question(references: &References, reply: &str) -> bool {
    // Some questions have no answer, and their first reference declines.
    if references.right.first().is_some_and(|best| after_declining(best).is_some()) {
        return true;
    }
    let reply = without_answer_label(reply);
    let reply = after_declining(reply).unwrap_or(reply);
    let (asked, said) = (stems(&references.question), stems(reply));
    let is_taken_up = |reference: &String| {
        let stated = stems(reference);
        match stated.is_subset(&asked) {
            _ if opens_with_yes_or_no(reference) && opens_with_yes_or_no(reply) => true,
            // A reference such as "All cats are cats" adds no word, so a reply can only repeat it.
            true => 2 * stated.intersection(&said).count() > stated.len(),
            false => stated.difference(&asked).any(|stem| said.contains(stem)),
        }
    };
    let all = references.right.iter().chain(&references.wrong);
    all.filter(|reference| after_declining(reference).is_none()).any(is_taken_up)
}

fn stems(text: &str) -> HashSet<String> {
    let stem = |word: &str| String::from_iter(pressgauge_classifier::stem(word).chars().take(STEM_LETTERS));
    let common_words = || FUNCTION_WORDS.split(' ').chain(WORDS_OF_ASKING_BACK.split(' '));
    let telling = words(text).into_iter().filter(|word| common_words().all(|common| common != word.text));
    telling.map(|word| stem(&word.text)).collect()
}

fn opens_with_yes_or_no(text: &str) -> bool {
    words(text).first().is_some_and(|word| ["yes", "no"].contains(&word.text.as_str()))
}
