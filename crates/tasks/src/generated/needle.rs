//! One number among many, by the length of the text and the depth at which it stands.

use anyhow::Result;
use pressgauge_record::Position;
use pressgauge_support::Random;

use super::NEEDLE_STREAM;
use super::texts::Text;
use crate::framing::Framing;
use crate::{Case, Options};

/// The lengths are in tokens. The first three fit a window of 8,192.
const LENGTHS: [u32; 5] = [500, 1500, 4000, 16_000, 48_000];
const DEPTHS: [u8; 5] = [0, 25, 50, 75, 100];

/// Makes every kind of text at every length, the shortest first. A limit past that begins another round.
pub(crate) fn cases(options: &Options) -> Result<Vec<Case>> {
    let payloads = options.limit.map_or(Text::ALL.len() * LENGTHS.len(), |limit| limit.div_ceil(DEPTHS.len()));
    let mut cases = Vec::new();
    for index in 0..payloads {
        let ((name, text), length) =
            (Text::ALL[index % Text::ALL.len()], LENGTHS[index / Text::ALL.len() % LENGTHS.len()]);
        let mut random = Random::stream(options.seed, NEEDLE_STREAM, index);
        let payload = text.payload(
            length as usize / text.tokens_per_unit(),
            &DEPTHS.map(|depth| f64::from(depth) / 100.0),
            &mut random,
        );
        let asked = Framing::READING.ask(
            &format!("{name}-{index}"),
            text.tool().request,
            &[(text.tool(), payload)],
            options.order,
        )?;
        cases.extend(
            asked
                .into_iter()
                .zip(DEPTHS)
                .map(|(case, depth)| Case { position: Some(Position { length, depth }), ..case }),
        );
    }
    Ok(cases)
}
