//! Prints how the time to compress grows from 1 MB to 10 MB. Linear growth is a ratio of 10.

use std::hint::black_box;
use std::time::Instant;

use pressgauge_compress::{Level, compress};

const MEGABYTE: usize = 1_000_000;
const RUNS: usize = 5;

struct Shape {
    name: &'static str,
    opening: &'static str,
    piece: fn(usize) -> String,
    closing: &'static str,
}

const SHAPES: [Shape; 6] = [
    Shape { name: "JSON", opening: "[", piece: |at| record(at) + ",", closing: "{}]" },
    Shape { name: "JSON Lines", opening: "", piece: |at| record(at) + "\n", closing: "" },
    Shape { name: "log", opening: "", piece: log_line, closing: "" },
    Shape { name: "search results", opening: "", piece: hit, closing: "" },
    Shape { name: "one huge line", opening: "", piece: |at| format!("word{at} [{{"), closing: "" },
    Shape { name: "deep nesting", opening: "", piece: |_| "[\n".to_owned(), closing: "" },
];

fn record(at: usize) -> String {
    let (owner, size) = (at % 97, at * 7919 % 1009);
    format!(
        r#"{{"id":{at},"url":"https://example.com/{at}","size":{size},"owner":{{"id":{owner},"name":"u{owner}"}}}}"#
    )
}

fn log_line(at: usize) -> String {
    let outcome = if at % 499 == 7 { "ERROR lost" } else { "INFO finished" };
    format!("2025-03-04T10:{:02}:{:02}Z {outcome} the job j{at} after {} ms\n", at / 600 % 60, at / 10 % 60, at % 37)
}

fn hit(at: usize) -> String {
    format!("src/group{}/part{}.rs:{}:    load(item{at});\n", at / 64, at / 4, 10 + at % 4)
}

fn text(shape: &Shape, bytes: usize) -> String {
    let (mut text, mut at) = (shape.opening.to_owned(), 0);
    while text.len() < bytes {
        text += &(shape.piece)(at);
        at += 1;
    }
    text + shape.closing
}

fn median_milliseconds(text: &str, level: Level) -> f64 {
    let mut times = [(); RUNS].map(|()| {
        let start = Instant::now();
        black_box(compress(black_box(text), level));
        start.elapsed().as_secs_f64() * 1000.0
    });
    times.sort_by(f64::total_cmp);
    times[RUNS / 2]
}

fn main() {
    println!("| Content | Level | 1 MB, ms | 10 MB, ms | Ratio |\n|---|---|--:|--:|--:|");
    for shape in &SHAPES {
        let texts = [MEGABYTE, 10 * MEGABYTE].map(|bytes| text(shape, bytes));
        for level in [Level::Lossless, Level::Medium] {
            let [small, large] = texts.each_ref().map(|text| median_milliseconds(text, level));
            println!("| {} | {level:?} | {small:.1} | {large:.1} | {:.1} |", shape.name, large / small);
        }
    }
}
