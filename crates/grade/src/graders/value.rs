//! Grades a reply that must name a short value, such as an id or a count.

use serde::{Deserialize, Serialize};

use crate::reading::named_value::first_named;
use crate::{Answer, Grader, Mark, Score};

/// The reply must name the answer before it names any rival, so that listing them all earns nothing.
#[derive(Debug, Serialize, Deserialize)]
pub struct NamedValue {
    pub answer: String,
    pub rivals: Vec<String>,
}

#[typetag::serde(name = "value")]
impl Grader for NamedValue {
    fn grade(&self, answer: &Answer<'_>) -> Score {
        match first_named(&self.answer, &self.rivals, answer.text) {
            Some(named) if named.is_doubtful && named.value == self.answer => Score::new(Mark::CannotTell, None),
            Some(named) => Score::new(Mark::of(named.value == self.answer), Some(named.value.to_owned())),
            None => Score::new(Mark::Wrong, None),
        }
    }

    fn expected(&self) -> String {
        self.answer.clone()
    }

    fn stated_answer(&self) -> Option<&str> {
        Some(&self.answer)
    }
}
