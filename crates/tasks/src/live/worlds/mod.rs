//! The kinds of [`World`], one to a file. To add one, write its file and name it here.

mod build_log;
mod orders;
mod rollback;
mod settings;

use pressgauge_support::Random;

use super::world::World;

type NewWorld = fn(&mut Random) -> Box<dyn World>;

pub(super) const KINDS: [(&str, NewWorld); 4] = [
    ("build-log", |random| Box::new(build_log::BuildLog::new(random))),
    ("orders", |random| Box::new(orders::Orders::new(random))),
    ("settings", |random| Box::new(settings::Settings::new(random))),
    ("rollback", |random| Box::new(rollback::Rollback::new(random))),
];

/// Draws different ids, each of a prefix and five digits.
fn ids(prefix: &str, count: usize, random: &mut Random) -> Vec<String> {
    random.distinct(count, 90_000).into_iter().map(|number| format!("{prefix}-{}", 10_000 + number)).collect()
}

fn different<'a>(count: usize, words: &[&'a str], random: &mut Random) -> Vec<&'a str> {
    random.distinct(count, words.len()).into_iter().map(|place| words[place]).collect()
}

/// Writes the time of day, so many seconds after nine.
fn clock(seconds: usize) -> String {
    format!("{:02}:{:02}:{:02}", 9 + seconds / 3600, seconds / 60 % 60, seconds % 60)
}
