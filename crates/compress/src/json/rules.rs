//! Finds what can be stated once for a column, in place of once for each row.

use super::columns::Column;
use super::repeated_lines::RepeatedLines;
use super::syntax::{Piece, is_plain_key};
use super::tree::Json;
use crate::estimate;

/// A rule's own line takes about this many bytes, so it must save more.
const RULE_BYTES: usize = 24;
/// A shorter text is read more easily than it is put together.
const MIN_DERIVED_BYTES: usize = 10;
const MAX_DERIVED_BYTES: usize = 300;
/// Every pair of columns is compared, so a wider table gets only its constants stated.
const MAX_COMPARED_COLUMNS: usize = 200;
const MIN_ROWS_FOR_GAP: usize = 12;
/// A value is not cut into a shared start and end and a gap unless that saves this many tokens.
const MIN_GAP_SAVING: usize = 4;
const GAP_SAMPLES: usize = 24;

pub(super) enum Rule<'t> {
    None,
    /// The formula holds in every row, so the column is left out.
    Always(Formula<'t>),
    /// Where these pieces give the text, the cell is `=` and what fills their gap, if they have one.
    Usually(Vec<Piece<'t>>),
    /// The column's texts repeat these lines, so the cells have the lines' numbers in their place.
    RepeatedLines(RepeatedLines<'t>),
}

pub(super) enum Formula<'t> {
    Value(&'t Json<'t>),
    /// The value in the column of this index.
    Copy(usize),
    Text(Vec<Piece<'t>>),
}

/// Finds a rule for each column. A formula uses only columns that have none, and of those at least one is left.
/// Unless it `may_split_values`, every value is whole in its cell or wholly in a rule.
pub(super) fn find<'t>(columns: &[Column<'t>], may_split_values: bool) -> Vec<Rule<'t>> {
    let mut rules: Vec<Rule<'t>> = columns.iter().map(constant_rule).collect();
    let length = |index: &usize| columns[*index].cells.iter().flatten().next()?.scalar().map(str::len);
    let is_narrow = columns.len() <= MAX_COMPARED_COLUMNS;
    let is_free = |rule: &Rule<'_>, column: &Column<'_>| matches!(rule, Rule::None) && column.lookup_key.is_none();
    let is_candidate =
        |index: &usize| is_narrow && is_free(&rules[*index], &columns[*index]) && length(index).is_some();
    let mut candidates: Vec<usize> = (0..columns.len()).filter(is_candidate).collect();
    candidates.sort_by_key(length);
    // The sources are kept with the longest first, so that a formula has few pieces.
    let mut sources: Vec<usize> = Vec::new();
    for index in candidates {
        let column = &columns[index];
        let derive =
            || copy_rule(columns, index, &sources).or_else(|| text_rule(columns, index, &sources, may_split_values));
        let derived = if column.path.is_empty() { None } else { derive() };
        if derived.is_none() && column.path.iter().all(|key| is_plain_key(key)) {
            sources.insert(0, index);
        }
        rules[index] = derived.unwrap_or(Rule::None);
    }
    if !rules.is_empty() && rules.iter().all(|rule| matches!(rule, Rule::Always(_))) {
        rules[0] = Rule::None;
    }
    // The other rules use whole texts, which repeated lines are put back into first.
    for (column, rule) in columns.iter().zip(&mut rules) {
        if may_split_values && is_free(rule, column) && !column.path.is_empty() {
            *rule = RepeatedLines::of(&column.cells).map_or(Rule::None, Rule::RepeatedLines);
        }
    }
    rules
}

/// If the pieces give the text that the column at `index` has in `row`, returns what fills their gap there.
pub(super) fn fill_gap<'t>(pieces: &[Piece<'_>], columns: &[Column<'t>], index: usize, row: usize) -> Option<&'t str> {
    let text = columns[index].cells[row]?.string()?;
    let gap = pieces.iter().position(|piece| matches!(piece, Piece::Gap));
    let (head, tail) = gap.map_or((pieces, &[][..]), |gap| (&pieces[..gap], &pieces[gap + 1..]));
    let rest = head.iter().try_fold(text, |rest, piece| rest.strip_prefix(piece_text(piece, columns, row)?))?;
    let rest = tail.iter().try_rfold(rest, |rest, piece| rest.strip_suffix(piece_text(piece, columns, row)?))?;
    (rest.is_empty() || (gap.is_some() && !rest.contains([',', '\\']))).then_some(rest)
}

fn piece_text<'t>(piece: &Piece<'t>, columns: &[Column<'t>], row: usize) -> Option<&'t str> {
    match *piece {
        Piece::Fixed(fixed) => Some(fixed),
        Piece::From(source) => columns[source].cells[row]?.scalar(),
        Piece::Gap => None,
    }
}

fn constant_rule<'t>(column: &Column<'t>) -> Rule<'t> {
    let Some(first) = column.cells[0] else { return Rule::None };
    let is_constant = !column.path.is_empty() && column.cells.iter().all(|cell| *cell == Some(first));
    let is_worth_it =
        || column.lookup_key.is_none() && (column.cells.len() - 1) * (first.estimated_bytes() - 1) > RULE_BYTES;
    if is_constant && is_worth_it() { Rule::Always(Formula::Value(first)) } else { Rule::None }
}

fn copy_rule<'t>(columns: &[Column<'t>], index: usize, sources: &[usize]) -> Option<Rule<'t>> {
    let cells = &columns[index].cells;
    let source = sources.iter().find(|&&source| columns[source].cells == *cells)?;
    let bytes = cells.iter().try_fold(0, |sum, cell| Some(sum + cell.as_ref()?.estimated_bytes()))?;
    (bytes > 2 * RULE_BYTES).then_some(Rule::Always(Formula::Copy(*source)))
}

/// Finds a formula that builds a column's texts from other cells of their rows. Each of three rows suggests
/// one, and the one that holds most often wins.
fn text_rule<'t>(columns: &[Column<'t>], index: usize, sources: &[usize], may_have_gap: bool) -> Option<Rule<'t>> {
    let cells = &columns[index].cells;
    let text = |row: usize| cells[row]?.string();
    let is_derivable =
        |text: &&str| (MIN_DERIVED_BYTES..=MAX_DERIVED_BYTES).contains(&text.len()) && !text.contains('\\');
    let samples = [0, 1, 2].map(|third| (third * cells.len() / 3..cells.len()).find_map(|row| Some((row, text(row)?))));
    let samples: Vec<(usize, &str)> = samples.into_iter().flatten().filter(|(_, text)| is_derivable(text)).collect();
    let part = |source: usize, row: usize| columns[source].cells[row]?.scalar().filter(|part| !part.is_empty());
    // A short value turns up in one text by chance, but hardly in all.
    let is_in_all = |source: &&usize| {
        samples.iter().all(|&(row, text)| part(**source, row).is_some_and(|part| text.contains(part)))
    };
    let used: Vec<usize> = sources.iter().filter(is_in_all).copied().collect();
    let filled = cells.iter().flatten().count();
    let mut best: Option<(usize, Vec<Piece<'t>>)> = None;
    for &(row, text) in &samples {
        let mut pieces = vec![Piece::Fixed(text)];
        let mut holding = count_holding(&pieces, columns, index);
        for &source in &used {
            let candidate = substitute(&pieces, source, part(source, row)?);
            let candidate_holding = count_holding(&candidate, columns, index);
            if candidate_holding >= holding {
                (pieces, holding) = (candidate, candidate_holding);
            }
        }
        let is_worth_it = 5 * holding >= 2 * filled && holding.saturating_sub(1) * text.len() > 2 * RULE_BYTES;
        if is_worth_it && best.as_ref().is_none_or(|(most, _)| holding > *most) {
            best = Some((holding, pieces));
        }
        if holding == filled {
            break;
        }
    }
    let with_gap = || {
        let &(row, text) = if may_have_gap && filled >= MIN_ROWS_FOR_GAP { samples.last()? } else { return None };
        let split_at = |pieces: Vec<_>, &source: &usize| Some(substitute(&pieces, source, part(source, row)?));
        frame_gap(&used.iter().try_fold(vec![Piece::Fixed(text)], split_at)?, columns, index, row)
    };
    match best {
        Some((holding, formula)) if holding == cells.len() => Some(Rule::Always(Formula::Text(formula))),
        Some((holding, formula)) if 5 * holding >= 4 * filled => Some(Rule::Usually(formula)),
        best => with_gap().or(best.map(|(_, formula)| formula)).map(Rule::Usually),
    }
}

/// Counts the rows in which the pieces give the text of the column at `index`.
fn count_holding(pieces: &[Piece<'_>], columns: &[Column<'_>], index: usize) -> usize {
    (0..columns[index].cells.len()).filter(|&row| fill_gap(pieces, columns, index, row).is_some()).count()
}

/// Replaces each occurrence of `part` in the pieces by a reference to the column `source`.
fn substitute<'t>(pieces: &[Piece<'t>], source: usize, part: &str) -> Vec<Piece<'t>> {
    let mut split = Vec::new();
    for piece in pieces {
        match piece {
            Piece::Fixed(fixed) => {
                split.extend(fixed.split(part).flat_map(|between| [Piece::From(source), Piece::Fixed(between)]).skip(1))
            }
            from => split.push(*from),
        }
    }
    split
}

/// Makes a formula of the start and the end that most of a column's texts share with the one in `row`, around a gap.
fn frame_gap<'t>(pieces: &[Piece<'t>], columns: &[Column<'t>], index: usize, row: usize) -> Option<Vec<Piece<'t>>> {
    let is_letter = |byte: &u8| byte.is_ascii_alphabetic() || !byte.is_ascii();
    let is_one_run = |a: &u8, b: &u8| (a.is_ascii_digit() && b.is_ascii_digit()) || (is_letter(a) && is_letter(b));
    let runs = |text: &'t str| text.as_bytes().chunk_by(is_one_run).flat_map(std::str::from_utf8);
    let cut = |piece: &Piece<'t>| match *piece {
        Piece::Fixed(fixed) => runs(fixed).map(Piece::Fixed).collect(),
        from => vec![from],
    };
    let atoms: Vec<Piece<'t>> = pieces.iter().flat_map(cut).collect();
    let cells = &columns[index].cells;
    let (mut heads, mut tails) = (Vec::new(), Vec::new());
    let sampled_rows = (0..cells.len()).step_by(cells.len().div_ceil(GAP_SAMPLES));
    for (row, text) in sampled_rows.filter_map(|row| Some((row, cells[row]?.scalar()?))) {
        let parts = || atoms.iter().map(|atom| piece_text(atom, columns, row));
        heads.push(parts().scan(text, |rest, part| rest.strip_prefix(part?).map(|left| *rest = left)).count());
        tails.push(parts().rev().scan(text, |rest, part| rest.strip_suffix(part?).map(|left| *rest = left)).count());
    }
    let [head, tail] = [heads, tails].map(|mut counts| {
        counts.sort_unstable();
        counts.get(counts.len() / 6).copied().unwrap_or(0)
    });
    let (head, tail) = (&atoms[..head], &atoms[(atoms.len() - tail).max(head)..]);
    let saved: String = head.iter().chain(tail).filter_map(|atom| piece_text(atom, columns, row)).collect();
    let around_gap = [head, &[Piece::Gap], tail].concat();
    let is_worth_it = estimate::tokens(&saved) >= MIN_GAP_SAVING
        && 2 * count_holding(&around_gap, columns, index) >= MIN_ROWS_FOR_GAP.max(cells.iter().flatten().count());
    is_worth_it.then_some(around_gap)
}
