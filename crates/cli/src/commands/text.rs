//! The commands that work on one file, in a pipe.

use std::path::Path;
use std::time::Instant;

use anyhow::{Context, Result};
use pressgauge_compress::Level;
use pressgauge_protocol::{Dialect, Tokenizer};
use pressgauge_support::Encoding;

use crate::console::{mention, print, say};

pub(super) fn tokens(file: Option<&Path>, tokenizer: Tokenizer, encoding: Encoding) -> Result<()> {
    let text = pressgauge_support::decode_as(&read(file)?, encoding);
    let text = text.with_context(|| file.map_or("stdin".to_owned(), |file| file.display().to_string()))?;
    print(format!("{}\n", tokenizer.count(&text)))
}

pub(super) fn compress(file: Option<&Path>, level: Level, question: &str) -> Result<()> {
    let bytes = read(file)?;
    let Ok(text) = std::str::from_utf8(&bytes) else {
        say("This is not UTF-8 text, so it is left as it is.");
        return print(bytes);
    };
    let compressed = pressgauge_compress::compress_for(text, level, question);
    let [before, after] = [text, &compressed].map(|text| Tokenizer::default().count(text));
    print(compressed.as_bytes())?;
    mention(&format!(
        "{before} tokens to {after}: {:.1}% saved.",
        100.0 * (before as f64 - after as f64) / before.max(1) as f64
    ));
    Ok(())
}

pub(super) fn bench(requests: &Path, level: Level) -> Result<()> {
    let time = |(number, body): (usize, &str)| {
        let request = Dialect::of_body(body.as_bytes()).read_request(body.as_bytes());
        let request = request.with_context(|| format!("{}, line {number} is not a request", requests.display()))?;
        let question = request.question().map_or("", |block| &block.text);
        let started = Instant::now();
        for result in request.tool_results() {
            std::hint::black_box(pressgauge_compress::compress_for(&result.text, level, question));
        }
        Ok(1e3 * started.elapsed().as_secs_f64())
    };
    let text = pressgauge_support::read_text(requests)?;
    let times: Vec<f64> =
        (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty()).map(time).collect::<Result<_>>()?;
    print(serde_json::to_string(&times)? + "\n")
}

pub(super) fn expand(file: Option<&Path>) -> Result<()> {
    let bytes = read(file)?;
    match std::str::from_utf8(&bytes) {
        Ok(text) if pressgauge_compress::is_beyond_expanding(text) => {
            say(
                "This text is lossy, cut off or changed, so it is left as it is. Only whole output of plain and lossless expands.",
            );
            print(text)
        }
        Ok(text) => print(pressgauge_compress::expand(text).as_bytes()),
        Err(_) => print(bytes),
    }
}

fn read(file: Option<&Path>) -> Result<Vec<u8>> {
    match file.filter(|file| *file != Path::new("-")) {
        Some(file) => pressgauge_support::read_bytes(file),
        None => pressgauge_support::read_whole(std::io::stdin()).context("cannot read stdin"),
    }
}
