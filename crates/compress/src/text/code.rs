//! Shortens source code by folding the bodies of functions, except for those that the question names.

use std::ops::{ControlFlow, Range};

use tree_sitter::{Language, Node, ParseOptions, Parser, Tree};

use super::budget::budget;
use super::notices::{LOSSY_HEADING, gap_notice};
use crate::question::QuestionTerms;
use crate::words::strip_number;
use crate::{Goal, Level, estimate};

/// A longer text is not parsed, since a tree takes some forty times the memory of its text.
const MAX_BYTES: usize = 16 << 20;
/// The parser reports progress every hundred steps. Sound code takes a few steps to a byte, and text
/// in the wrong grammar may take any number.
const BYTES_PER_PROGRESS_REPORT: usize = 20;
/// A body with a word that no more than three lines have is what the question is about.
const MIN_RELEVANCE_TO_KEEP: f32 = 0.33;
const FUNCTION_NODE_KINDS: [&str; 9] = [
    "arrow_function",
    "constructor_declaration",
    "function_declaration",
    "function_definition",
    "function_expression",
    "function_item",
    "generator_function_declaration",
    "method_declaration",
    "method_definition",
];

/// A grammar, and how lines in its language open.
type Grammar = (fn() -> Language, &'static [&'static str]);

const GRAMMARS: [Grammar; 6] = [
    (|| tree_sitter_python::LANGUAGE.into(), &["def ", "async def ", "elif ", "except ", "from "]),
    (|| tree_sitter_rust::LANGUAGE.into(), &["fn ", "pub ", "pub(", "async fn ", "impl", "use ", "let mut ", "#["]),
    (|| tree_sitter_go::LANGUAGE.into(), &["func ", "if err ", "defer ", "package "]),
    (|| tree_sitter_java::LANGUAGE.into(), &["public ", "private ", "protected ", "import java", "@Override"]),
    (|| tree_sitter_c::LANGUAGE.into(), &["#include", "#define", "#if", "static ", "int ", "void ", "typedef "]),
    // This grammar reads JavaScript too.
    (
        || tree_sitter_typescript::LANGUAGE_TSX.into(),
        &["function ", "async function ", "export ", "const ", "var ", "this."],
    ),
];

struct Body {
    lines: Range<usize>,
    tokens: usize,
}

pub(super) fn shorten(lines: &[&str], ends: &[&str], goal: Goal<'_>) -> Option<String> {
    let total = lines.iter().map(|line| estimate::tokens(line)).sum();
    let mut excess = usize::checked_sub(total, budget(total, goal.level))?;
    let code = without_numbers(lines);
    let is_numbered = code != lines;
    let source = code.join("\n") + "\n";
    let tree = likeliest_tree(&code, &source)?;
    let question = QuestionTerms::new(goal.question);
    let relevance = question.relevance(code.iter().copied());
    let least_tokens = if goal.level == Level::Strong { 12 } else { 40 };
    let foldable = |function: Node<'_>| {
        let name = name_of(function).and_then(|name| source.get(name.byte_range()));
        let body = body_lines(function).filter(|body| !body.is_empty() && body.end <= lines.len())?;
        let is_named = name.is_some_and(|name| question.has_word(name))
            || relevance[function.start_position().row..body.end].iter().any(|score| *score >= MIN_RELEVANCE_TO_KEEP);
        let tokens = lines[body.clone()].iter().map(|line| estimate::tokens(line)).sum();
        (!is_named && tokens >= least_tokens).then_some(Body { lines: body, tokens })
    };
    let mut bodies: Vec<Body> = functions(&tree).into_iter().filter_map(foldable).collect();
    bodies.sort_by_key(|body| std::cmp::Reverse(body.tokens));
    bodies.retain(|body| {
        let left = excess.saturating_sub(body.tokens);
        std::mem::replace(&mut excess, left) > 0
    });
    bodies.sort_by_key(|body| body.lines.start);

    let left_out: usize = bodies.iter().map(|body| body.lines.len()).sum();
    let mut out = format!("{LOSSY_HEADING}{left_out} of {} lines, in the bodies of functions]", lines.len());
    // A line's end is written only when the next line is, because the mark of a fold goes before it.
    let (mut next, mut pending_end) = (0, "\n");
    let mut copy = |range: Range<usize>, out: &mut String| {
        range.for_each(|at| out.extend([std::mem::replace(&mut pending_end, ends[at]), lines[at]]));
    };
    for body in bodies {
        (next <= body.lines.start).then(|| copy(next..body.lines.start, &mut out))?;
        next = body.lines.end;
        // Beside a viewer's own line numbers, ours would mislead.
        let notice = if goal.level == Level::Strong || is_numbered { "…" } else { &gap_notice(body.lines) };
        out.extend([" ", notice]);
    }
    copy(next..lines.len(), &mut out);
    Some(out + pending_end)
}

/// Removes the line numbers that a viewer has added, and blanks the lines that it has put around the code.
fn without_numbers<'a>(lines: &[&'a str]) -> Vec<&'a str> {
    let unnumbered = |line: &'a str| {
        let rest = strip_number(line.trim_start())?;
        rest.strip_prefix([':', '|', '→', '\t']).or(rest.is_empty().then_some(rest))
    };
    match 5 * lines.iter().filter_map(|line| unnumbered(line)).count() > 4 * lines.len() {
        true => lines.iter().map(|line| unnumbered(line).unwrap_or_default()).collect(),
        false => lines.to_vec(),
    }
}

/// Languages share many openings, so where the likeliest grammar finds an error, the next is tried too.
fn likeliest_tree(lines: &[&str], source: &str) -> Option<Tree> {
    let signs = |openings: &[&str]| {
        lines.iter().filter(|line| openings.iter().any(|opening| line.trim_start().starts_with(opening))).count()
    };
    let mut ranked = GRAMMARS.map(|(language, openings)| (signs(openings), language));
    ranked.sort_by_key(|(signs, _)| std::cmp::Reverse(*signs));
    let is_likely = |(signs, _): &&(usize, _)| 100 * signs >= lines.len() && source.len() <= MAX_BYTES;
    let mut trees = ranked.iter().take(2).filter(is_likely).filter_map(|(_, language)| parse(&language(), source));
    let first = trees.next()?;
    let second = if first.root_node().has_error() { trees.next() } else { None };
    let parsed_bytes = |tree: &Tree| functions(tree).iter().map(|function| function.byte_range().len()).sum::<usize>();
    second.into_iter().chain([first]).max_by_key(parsed_bytes)
}

fn parse(language: &Language, source: &str) -> Option<Tree> {
    let mut parser = Parser::new();
    parser.set_language(language).ok()?;
    let mut reports = 0..100 + source.len() / BYTES_PER_PROGRESS_REPORT;
    let mut on_progress = |_: &_| reports.next().map_or(ControlFlow::Break(()), |_| ControlFlow::Continue(()));
    let mut read = |at: usize, _| source.as_bytes().get(at..).unwrap_or_default();
    parser.parse_with_options(&mut read, None, Some(ParseOptions::new().progress_callback(&mut on_progress)))
}

/// Returns the outermost functions that were parsed without an error, in order.
fn functions(tree: &Tree) -> Vec<Node<'_>> {
    let (mut found, mut cursor) = (Vec::new(), tree.walk());
    loop {
        let node = cursor.node();
        if FUNCTION_NODE_KINDS.contains(&node.kind()) && !node.has_error() {
            found.push(node);
        } else if cursor.goto_first_child() {
            continue;
        }
        while !cursor.goto_next_sibling() {
            if !cursor.goto_parent() {
                return found;
            }
        }
    }
}

/// Finds a function's name. C wraps it in declarators, and an unnamed function takes that of what it is assigned to.
fn name_of(function: Node<'_>) -> Option<Node<'_>> {
    let declared =
        || std::iter::successors(Some(function), |node| node.child_by_field_name("declarator")).skip(1).last();
    let assigned = || ["name", "key", "left"].iter().find_map(|field| function.parent()?.child_by_field_name(field));
    function.child_by_field_name("name").or_else(declared).or_else(assigned)
}

/// Returns the lines between a body's braces, or under a signature's colon.
fn body_lines(function: Node<'_>) -> Option<Range<usize>> {
    let body = function.child_by_field_name("body")?;
    if body.child(0)?.kind() == "{" {
        return Some(body.start_position().row + 1..body.end_position().row);
    }
    let colon = function.children(&mut function.walk()).filter(|child| child.kind() == ":").last()?;
    Some(colon.end_position().row + 1..body.end_position().row + 1)
}
