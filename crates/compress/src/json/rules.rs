//! Finds what can be stated once for a column, in place of once for each row.

use super::columns::Column;
use super::passages::Passages;
use super::tree::Json;
use crate::estimate;

/// A rule's own line takes about this many bytes, so it must save more.
const RULE_BYTES: usize = 24;
/// A shorter text is read more easily than it is put together.
const MIN_DERIVED_BYTES: usize = 10;
const MAX_DERIVED_BYTES: usize = 300;
/// Every pair of columns is compared, so a wider table gets only its constants stated.
const MAX_COMPARED_COLUMNS: usize = 200;
const MIN_FRAMED_ROWS: usize = 12;
/// In tokens. A value is not cut up for less.
const MIN_FRAME_SAVING: usize = 4;
const FRAME_SAMPLES: usize = 24;

pub(super) enum Rule<'t, 'a> {
    None,
    /// It holds in every row, so the column is left out.
    Always(Formula<'t, 'a>),
    /// Where it holds, the cell is `=` and what fills the formula's gap, if it has one.
    Usually(Formula<'t, 'a>),
    /// Lines that its texts repeat. The cells have their numbers.
    Passages(Passages<'t>),
}

pub(super) enum Formula<'t, 'a> {
    Value(&'t Json<'a>),
    /// The value in the column of this index.
    Copy(usize),
    Text(Vec<Piece<'t>>),
}

#[derive(Clone, Copy)]
pub(super) enum Piece<'t> {
    Fixed(&'t str),
    /// The text in the column of this index.
    From(usize),
    /// What the cell says.
    Gap,
}

/// A rule for each column. A formula uses only columns that have none, and of those at least one is left.
/// Unless it `may_split_values`, every value is whole in its cell or wholly in a rule.
pub(super) fn find<'t, 'a>(columns: &[Column<'t, 'a>], may_split_values: bool) -> Vec<Rule<'t, 'a>> {
    let mut rules: Vec<Rule<'t, 'a>> = columns.iter().map(constant).collect();
    let length =
        |index: &usize| columns[*index].cells.iter().flatten().next().and_then(|cell| cell.scalar()).map(str::len);
    let is_open = |index: &usize| {
        matches!(rules[*index], Rule::None) && columns[*index].lookup_key.is_none() && length(index).is_some()
    };
    let mut open: Vec<usize> =
        (0..columns.len()).filter(|_| columns.len() <= MAX_COMPARED_COLUMNS).filter(is_open).collect();
    open.sort_by_key(length);
    // The longest first, so that a formula has few pieces.
    let mut sources: Vec<usize> = Vec::new();
    for index in open {
        let column = &columns[index];
        let derived = (!column.path.is_empty())
            .then(|| copy(columns, index, &sources).or_else(|| pattern(columns, index, &sources, may_split_values)))
            .flatten();
        if derived.is_none() && column.path.iter().all(|key| super::write::is_plain_key(key)) {
            sources.insert(0, index);
        }
        rules[index] = derived.unwrap_or(Rule::None);
    }
    if !rules.is_empty() && rules.iter().all(|rule| matches!(rule, Rule::Always(_))) {
        rules[0] = Rule::None;
    }
    // The other rules use whole texts, which passages are put back into first.
    for (column, rule) in columns.iter().zip(&mut rules).filter(|(column, rule)| {
        may_split_values && matches!(rule, Rule::None) && column.lookup_key.is_none() && !column.path.is_empty()
    }) {
        *rule = Passages::of(&column.cells).map_or(Rule::None, Rule::Passages);
    }
    rules
}

impl Formula<'_, '_> {
    /// If it holds in a row, what fills its gap there.
    pub(super) fn gap<'t>(&self, columns: &[Column<'t, '_>], index: usize, row: usize) -> Option<&'t str> {
        let (Formula::Text(pieces), Some(Json::String(text))) = (self, columns[index].cells[row]) else { return None };
        let gap = pieces.iter().position(|piece| matches!(piece, Piece::Gap));
        let (head, tail) = gap.map_or((&pieces[..], &[][..]), |gap| (&pieces[..gap], &pieces[gap + 1..]));
        let rest = head.iter().try_fold(text.as_ref(), |rest, piece| rest.strip_prefix(piece.text(columns, row)?))?;
        let rest = tail.iter().try_rfold(rest, |rest, piece| rest.strip_suffix(piece.text(columns, row)?))?;
        (rest.is_empty() || (gap.is_some() && !rest.contains([',', '\\']))).then_some(rest)
    }
}

impl<'t> Piece<'t> {
    fn text(self, columns: &[Column<'t, '_>], row: usize) -> Option<&'t str> {
        match self {
            Piece::Fixed(fixed) => Some(fixed),
            Piece::From(source) => columns[source].cells[row]?.scalar(),
            Piece::Gap => None,
        }
    }
}

fn constant<'t, 'a>(column: &Column<'t, 'a>) -> Rule<'t, 'a> {
    let first =
        column.cells[0].filter(|first| !column.path.is_empty() && column.cells.iter().all(|cell| *cell == Some(first)));
    let is_worth_it = |value: &&Json<'_>| (column.cells.len() - 1) * (value.weight() - 1) > RULE_BYTES;
    first
        .filter(is_worth_it)
        .filter(|_| column.lookup_key.is_none())
        .map_or(Rule::None, |value| Rule::Always(Formula::Value(value)))
}

fn copy<'t, 'a>(columns: &[Column<'t, 'a>], index: usize, sources: &[usize]) -> Option<Rule<'t, 'a>> {
    let cells = &columns[index].cells;
    let source = sources.iter().find(|&&source| columns[source].cells == *cells)?;
    let bytes = cells.iter().try_fold(0, |sum, cell| Some(sum + cell.as_ref()?.weight()))?;
    (bytes > 2 * RULE_BYTES).then_some(Rule::Always(Formula::Copy(*source)))
}

/// A text made of other cells of its row. Each of three rows suggests a formula, and the one that holds most often wins.
fn pattern<'t, 'a>(
    columns: &[Column<'t, 'a>],
    index: usize,
    sources: &[usize],
    may_have_gap: bool,
) -> Option<Rule<'t, 'a>> {
    let cells = &columns[index].cells;
    let text = |row: usize| if let Some(Json::String(text)) = cells[row] { Some(text.as_ref()) } else { None };
    let is_derivable =
        |text: &&str| (MIN_DERIVED_BYTES..=MAX_DERIVED_BYTES).contains(&text.len()) && !text.contains('\\');
    let samples = [0, 1, 2].map(|third| (third * cells.len() / 3..cells.len()).find_map(|row| Some((row, text(row)?))));
    let samples: Vec<(usize, &str)> = samples.into_iter().flatten().filter(|(_, text)| is_derivable(text)).collect();
    let part =
        |source: usize, row: usize| columns[source].cells[row].and_then(Json::scalar).filter(|part| !part.is_empty());
    // A short value turns up in one text by chance, but hardly in all.
    let is_in_all = |source: &&usize| {
        samples.iter().all(|&(row, text)| part(**source, row).is_some_and(|part| text.contains(part)))
    };
    let used: Vec<usize> = sources.iter().filter(is_in_all).copied().collect();
    let filled = cells.iter().flatten().count();
    let mut best: Option<(usize, Formula<'t, 'a>)> = None;
    for &(row, text) in &samples {
        let mut formula =
            (count_holding(&Formula::Text(vec![Piece::Fixed(text)]), columns, index), vec![Piece::Fixed(text)]);
        for &source in &used {
            let pieces = split(&formula.1, source, part(source, row)?);
            let holding = count_holding(&Formula::Text(pieces.clone()), columns, index);
            formula = if holding >= formula.0 { (holding, pieces) } else { formula };
        }
        let is_worth_it = 5 * formula.0 >= 2 * filled && formula.0.saturating_sub(1) * text.len() > 2 * RULE_BYTES;
        if is_worth_it && best.as_ref().is_none_or(|(most, _)| formula.0 > *most) {
            best = Some((formula.0, Formula::Text(formula.1)));
        }
        if formula.0 == filled {
            break;
        }
    }
    let framed = || {
        let &(row, text) = samples.last().filter(|_| may_have_gap && filled >= MIN_FRAMED_ROWS)?;
        let pieces = used
            .iter()
            .try_fold(vec![Piece::Fixed(text)], |pieces, &source| Some(split(&pieces, source, part(source, row)?)))?;
        frame(&pieces, columns, index, row)
    };
    match best {
        Some((holding, formula)) if holding == cells.len() => Some(Rule::Always(formula)),
        Some((holding, formula)) if 5 * holding >= 4 * filled => Some(Rule::Usually(formula)),
        best => framed().or(best.map(|(_, formula)| formula)).map(Rule::Usually),
    }
}

fn count_holding(formula: &Formula<'_, '_>, columns: &[Column<'_, '_>], index: usize) -> usize {
    (0..columns[index].cells.len()).filter(|&row| formula.gap(columns, index, row).is_some()).count()
}

/// The pieces, with each `part` in them taken from its column.
fn split<'t>(pieces: &[Piece<'t>], source: usize, part: &str) -> Vec<Piece<'t>> {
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

/// The start and the end that most of a column's texts share with the one in `row`, around a gap.
fn frame<'t, 'a>(
    pieces: &[Piece<'t>],
    columns: &[Column<'t, 'a>],
    index: usize,
    row: usize,
) -> Option<Formula<'t, 'a>> {
    let cut = |piece: &Piece<'t>| match *piece {
        Piece::Fixed(fixed) => {
            let runs = fixed.as_bytes().chunk_by(|&one, &other| {
                [one, other].iter().all(|byte| byte.is_ascii_digit())
                    || [one, other].iter().all(|byte| byte.is_ascii_alphabetic() || !byte.is_ascii())
            });
            runs.flat_map(std::str::from_utf8).map(Piece::Fixed).collect()
        }
        from => vec![from],
    };
    let atoms: Vec<Piece<'t>> = pieces.iter().flat_map(cut).collect();
    let cells = &columns[index].cells;
    let (mut heads, mut tails) = (Vec::new(), Vec::new());
    for (row, text) in cells
        .iter()
        .enumerate()
        .step_by(cells.len().div_ceil(FRAME_SAMPLES))
        .filter_map(|(row, cell)| Some((row, (*cell)?.scalar()?)))
    {
        heads.push(
            atoms
                .iter()
                .scan(text, |rest, atom| rest.strip_prefix(atom.text(columns, row)?).map(|shorter| *rest = shorter))
                .count(),
        );
        tails.push(
            atoms
                .iter()
                .rev()
                .scan(text, |rest, atom| rest.strip_suffix(atom.text(columns, row)?).map(|shorter| *rest = shorter))
                .count(),
        );
    }
    let [head, tail] = [heads, tails].map(|mut counts| {
        counts.sort_unstable();
        counts.get(counts.len() / 6).copied().unwrap_or(0)
    });
    let (head, tail) = (&atoms[..head], &atoms[(atoms.len() - tail).max(head)..]);
    let saved: String = head.iter().chain(tail).filter_map(|atom| atom.text(columns, row)).collect();
    let formula = Formula::Text([head, &[Piece::Gap], tail].concat());
    let is_worth_it = estimate::tokens(&saved) >= MIN_FRAME_SAVING
        && 2 * count_holding(&formula, columns, index) >= MIN_FRAMED_ROWS.max(cells.iter().flatten().count());
    is_worth_it.then_some(formula)
}
