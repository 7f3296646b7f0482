//! The curve to beat: keeps the first part of the context, and never cuts the question.

use pressgauge_wire::{Block, Edits, Part, Request};

const PARAGRAPH: &str = "\n\n";

pub(crate) fn edits(request: &Request, percent: u8) -> Edits {
    let share = |whole: usize| whole * usize::from(percent) / 100;
    let mut edits = Edits::default();

    let definitions: Vec<&Block> =
        request.blocks.iter().filter(|block| matches!(block.part, Part::Definition { .. })).collect();
    // Providers refuse an empty list of tools.
    definitions.iter().skip(share(definitions.len()).max(1)).for_each(|definition| edits.remove(definition));

    // A system message's first paragraph is its instruction; passages follow it.
    for block in request.blocks.iter().filter(|block| block.part == Part::System) {
        if let Some((instruction, passages)) = block.text.split_once(PARAGRAPH) {
            edits.replace(block, &[instruction, start(passages, share(passages.len()))].join(PARAGRAPH));
        }
    }

    if request.tool_results().next().is_some() {
        request
            .tool_results()
            .for_each(|result| edits.replace(result, never_blank(&result.text, share(result.text.len()))));
    } else if let Some(question) = request.question() {
        let earlier = request.blocks.iter().take_while(|block| !std::ptr::eq(*block, question));
        let shots: Vec<&Block> = earlier.filter(|block| matches!(block.part, Part::User | Part::Assistant)).collect();
        cut_shots(&mut edits, &shots, question, share(shots.iter().map(|shot| shot.text.len()).sum()));
        if shots.is_empty() {
            edits.replace(question, &cut_around_question(&question.text, share));
        }
    }
    edits
}

fn cut_shots(edits: &mut Edits, shots: &[&Block], question: &Block, mut budget: usize) {
    let mut last_kept: Option<&Block> = None;
    for shot in shots {
        let kept = start(&shot.text, budget);
        budget = budget.saturating_sub(shot.text.len());
        if kept.is_empty()
            && !shot.shares_message_with(question)
            && !last_kept.is_some_and(|last| last.shares_message_with(shot))
        {
            edits.remove(shot);
        } else {
            edits.replace(shot, never_blank(&shot.text, kept.len()));
            last_kept = Some(shot);
        }
    }
}

/// In a lone message the question is the last paragraph, unless plainly the first.
fn cut_around_question(message: &str, share: impl Fn(usize) -> usize) -> String {
    let body = message.trim_end();
    let (Some((first, after_first)), Some((before_last, last))) =
        (body.split_once(PARAGRAPH), body.rsplit_once(PARAGRAPH))
    else {
        return message.to_owned();
    };
    if first.ends_with('?') && !after_first.contains('?') {
        return [first, start(after_first, share(after_first.len()))].join(PARAGRAPH);
    }
    // A closing cue such as "Answer:", or a list of choices, belongs to the question before it.
    let context = match before_last.rsplit_once(PARAGRAPH) {
        Some((context, asked)) if asked.trim_end().ends_with('?') && !last.contains('?') => context,
        _ => before_last,
    };
    [start(context, share(context.len())), &message[context.len()..]].concat()
}

fn start(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

/// [`start`], with at least one character that is no space. Anthropic refuses a blank text.
fn never_blank(text: &str, bytes: usize) -> &str {
    let leading_space = text.len() - text.trim_start().len();
    start(text, bytes.max(text.ceil_char_boundary(leading_space + 1)))
}
