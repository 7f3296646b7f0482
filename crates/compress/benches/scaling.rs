//! Prints how the time and the memory to compress grow from 1 MB to 10 MB. Linear growth is a ratio of 10.
//!
//! Memory is the peak of Rust's heap, so it leaves out the syntax tree of source code.

use std::hint::black_box;
use std::time::Instant;

use pressgauge_compress::{Level, compress};

#[global_allocator]
static HEAP: peak_alloc::PeakAlloc = peak_alloc::PeakAlloc;

const MEGABYTE: usize = 1_000_000;
const RUNS: usize = 7;

struct Shape {
    name: &'static str,
    opening: &'static str,
    piece: fn(usize) -> String,
    closing: &'static str,
}

const SHAPES: [Shape; 9] = [
    Shape { name: "JSON", opening: "[", piece: |at| record(at) + ",", closing: "{}]" },
    Shape { name: "JSON Lines", opening: "", piece: |at| record(at) + "\n", closing: "" },
    Shape { name: "log", opening: "", piece: log_line, closing: "" },
    Shape { name: "failing tests", opening: "", piece: failing_test, closing: "" },
    Shape { name: "search results", opening: "", piece: hit, closing: "" },
    Shape { name: "source code", opening: "", piece: function, closing: "" },
    Shape {
        name: "prose",
        opening: "",
        piece: |at| format!("The team {at} met in the hall, and spoke for long. "),
        closing: "",
    },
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

/// Each test has a name of its own, so that every failure is listed.
fn failing_test(at: usize) -> String {
    let name: String = at.to_string().bytes().map(|digit| char::from(digit - b'0' + b'g')).collect();
    format!("FAILED tests/orders.py::test_{name} - AssertionError: totals differ by {}\n", at % 37)
}

fn hit(at: usize) -> String {
    format!("src/group{}/part{}.rs:{}:    load(item{at});\n", at / 64, at / 4, 10 + at % 4)
}

fn function(at: usize) -> String {
    format!("def step{at}(job):\n{}    return {at}\n", "    job.prepare(retries, timeout, limit)\n".repeat(6))
}

fn text(shape: &Shape, bytes: usize) -> String {
    let (mut text, mut at) = (shape.opening.to_owned(), 0);
    while text.len() < bytes {
        text += &(shape.piece)(at);
        at += 1;
    }
    text + shape.closing
}

/// Other work on the machine only ever adds time, and a long run meets more of it than a short one.
fn least_milliseconds(text: &str, level: Level) -> f64 {
    let time = |_| {
        let start = Instant::now();
        black_box(compress(black_box(text), level));
        start.elapsed().as_secs_f64() * 1000.0
    };
    (0..RUNS).map(time).fold(f64::INFINITY, f64::min)
}

fn peak_megabytes(text: &str, level: Level) -> f64 {
    HEAP.reset_peak_usage();
    let before = HEAP.current_usage();
    black_box(compress(black_box(text), level));
    (HEAP.peak_usage() - before) as f64 / MEGABYTE as f64
}

fn main() {
    println!("| Content | Level | 1 MB, ms | 10 MB, ms | Ratio | 1 MB, MB | 10 MB, MB | Ratio |");
    println!("|---|---|--:|--:|--:|--:|--:|--:|");
    for shape in &SHAPES {
        let texts = [MEGABYTE, 10 * MEGABYTE].map(|bytes| text(shape, bytes));
        for level in [Level::Lossless, Level::Medium, Level::Agent] {
            let cells = [least_milliseconds, peak_megabytes].map(|measure| {
                let [small, large] = texts.each_ref().map(|text| measure(text, level));
                format!("{small:.1} | {large:.1} | {:.1}", large / small)
            });
            println!("| {} | {level:?} | {} |", shape.name, cells.join(" | "));
        }
    }
}
