//! Checks which bodies of functions are folded, in each language.

use pressgauge_compress::{Level, compress, compress_for};

/// A function in each language, with `N` for its number.
const FUNCTIONS: [&str; 7] = [
    "def step_N(job,\n        retries):\n    # A brace in a comment: }\n    work = job.prepare(retries, \"def no(): pass\")\n    return finish_N(work)\n",
    "pub fn step_N(job: &Job) -> u32 {\n    let work = job.prepare(retries, \"} fn no() {\");\n    finish_N(work)\n}\n",
    "func step_N(job Job) int {\n\twork := job.prepare(retries, \"} func no() {\")\n\treturn finish_N(work)\n}\n",
    "class CN {\n  public int step_N(Job job) {\n    int work = job.prepare(retries, \"} {\");\n    return finish_N(work);\n  }\n}\n",
    "static int step_N(struct job *job)\n{\n    int work = prepare(job, retries, \"} {\");\n    return finish_N(work);\n}\n",
    "export function step_N(job: Job): number {\n  const work = job.prepare(retries, `} {`);\n  return finish_N(work);\n}\n",
    "const step_N = async (job) => {\n  const work = await job.prepare(retries, /}/);\n  return finish_N(work);\n};\n",
];

fn file(function: &str) -> String {
    (0..40).map(|at| function.replace("_N", &format!("_{at}")).replace("CN", &format!("C{at}"))).collect()
}

#[test]
fn bodies_are_folded_but_for_the_one_that_is_named() {
    for code in FUNCTIONS.map(file) {
        let numbered: String = (1..).zip(code.lines()).map(|(number, line)| format!("{number:>6}\t{line}\n")).collect();
        for text in [code.clone(), format!("[File: steps]\n{numbered}")] {
            let folded = compress_for(&text, Level::Strong, "What does step_17 do?");
            assert!(folded.starts_with("[left out: ") && folded.matches('…').count() == 39, "{folded}");
            assert_eq!((folded.matches("step_").count(), folded.matches("finish_").count()), (40, 1), "{folded}");
            assert!(folded.contains("finish_17("));
        }
        let called = code.clone() + &"step_17(job);\n".repeat(4);
        assert!(
            compress_for(&called, Level::Strong, "What does step_17 do?").contains("finish_17("),
            "{}",
            &code[..40]
        );
        assert_eq!(compress(&code, Level::Lossless), code);
    }
}

#[test]
fn medium_folds_the_longest_bodies_until_the_rest_fits_and_gives_their_lines() {
    let long = format!("def long(job):\n{}", "    job.prepare(retries, timeout, \"and more\")\n".repeat(70));
    let code = format!("{}{long}LIMIT = 3\n", FUNCTIONS[0]);
    insta::assert_snapshot!(compress(&code, Level::Medium), @r#"
    [left out: 70 of 77 lines, in the bodies of functions]
    def step_N(job,
            retries):
        # A brace in a comment: }
        work = job.prepare(retries, "def no(): pass")
        return finish_N(work)
    def long(job): [… lines 7-76]
    LIMIT = 3
    "#);
}

#[test]
fn code_that_does_not_parse_is_left_alone() {
    let broken = "def step(job:\n    return ((job.prepare(retries, timeout) ] and so on\n".repeat(3000);
    assert!(!compress(&broken, Level::Strong).contains("functions]"));
}
