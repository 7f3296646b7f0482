//! Keeps the first part of the context, or of the question. Any real compressor should do better.

use pressgauge_protocol::{Block, Edits, Part, Request};

const PARAGRAPH_BREAK: &str = "\n\n";

/// The edits that keep `percent` of the context, and never cut the question.
pub(crate) fn edits(request: &Request, percent: u8) -> Edits {
    let share = |whole: usize| whole * usize::from(percent) / 100;
    let mut edits = Edits::default();

    let definitions: Vec<&Block> =
        request.blocks.iter().filter(|block| matches!(block.part, Part::Definition { .. })).collect();
    // Providers refuse an empty list of tools.
    definitions.iter().skip(share(definitions.len()).max(1)).for_each(|definition| edits.remove(definition));

    // A system message's first paragraph is its instruction; passages follow it.
    for block in request.blocks.iter().filter(|block| block.part == Part::System) {
        if let Some((instruction, passages)) = block.text.split_once(PARAGRAPH_BREAK) {
            edits.replace(block, &[instruction, prefix(passages, share(passages.len()))].join(PARAGRAPH_BREAK));
        }
    }

    if request.tool_results().next().is_some() {
        for result in request.tool_results() {
            edits.replace(result, non_blank_prefix(&result.text, share(result.text.len())));
        }
    } else if let Some(question) = request.question() {
        let earlier = request.blocks.iter().take_while(|block| !std::ptr::eq(*block, question));
        let turns: Vec<&Block> = earlier.filter(|block| matches!(block.part, Part::User | Part::Assistant)).collect();
        cut_earlier_turns(&mut edits, &turns, question, share(turns.iter().map(|turn| turn.text.len()).sum()));
        if turns.is_empty() {
            edits.replace(question, &cut_around_question(&question.text, share));
        }
    }
    edits
}

/// The edits that keep the first half of the question, which is the last paragraph that the user wrote.
pub(crate) fn half_of_question(request: &Request) -> Edits {
    let mut edits = Edits::default();
    if let Some(question) = request.question() {
        let text = question.text.trim_end();
        let start = text.rfind(PARAGRAPH_BREAK).map_or(0, |at| at + PARAGRAPH_BREAK.len());
        edits.replace(question, non_blank_prefix(text, start.midpoint(text.len())));
    }
    edits
}

/// Keeps the first `budget` bytes of the turns before the question, such as worked examples.
fn cut_earlier_turns(edits: &mut Edits, turns: &[&Block], question: &Block, mut budget: usize) {
    let mut last_kept: Option<&Block> = None;
    for turn in turns {
        let kept = prefix(&turn.text, budget);
        budget = budget.saturating_sub(turn.text.len());
        let is_in_kept_message =
            turn.shares_message_with(question) || last_kept.is_some_and(|last| last.shares_message_with(turn));
        if kept.is_empty() && !is_in_kept_message {
            edits.remove(turn);
        } else {
            edits.replace(turn, non_blank_prefix(&turn.text, kept.len()));
            last_kept = Some(turn);
        }
    }
}

/// Cuts the context within a lone message. The question is its last paragraph, unless it is plainly the first.
fn cut_around_question(message: &str, share: impl Fn(usize) -> usize) -> String {
    let body = message.trim_end();
    let Some((before_last, last)) = body.rsplit_once(PARAGRAPH_BREAK) else { return message.to_owned() };
    if let Some((first, after_first)) = body.split_once(PARAGRAPH_BREAK)
        && first.ends_with('?')
        && !after_first.contains('?')
    {
        return [first, prefix(after_first, share(after_first.len()))].join(PARAGRAPH_BREAK);
    }
    // A closing cue such as "Answer:", or a list of choices, belongs to the question before it.
    let context = match before_last.rsplit_once(PARAGRAPH_BREAK) {
        Some((context, asked)) if asked.trim_end().ends_with('?') && !last.contains('?') => context,
        _ => before_last,
    };
    [prefix(context, share(context.len())), &message[context.len()..]].concat()
}

fn prefix(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

/// Returns a [`prefix`] with at least one character that is no space, because Anthropic refuses a blank text.
pub(crate) fn non_blank_prefix(text: &str, bytes: usize) -> &str {
    let leading_space = text.len() - text.trim_start().len();
    prefix(text, bytes.max(text.ceil_char_boundary(leading_space + 1)))
}
