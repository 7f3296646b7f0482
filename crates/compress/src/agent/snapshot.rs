//! Shrinks the accessibility tree of a page, as the browser tools of Chrome DevTools and Playwright write it.
//!
//! ```text
//! uid=1_4 link "Pricing" url="https://example.com/pricing"       uid=1_4 link "Pricing" url="/pricing"
//!   uid=1_5 StaticText "Pricing"                                 "From 5 dollars a month"
//! uid=1_6 StaticText "From "
//! uid=1_7 StaticText "5 dollars a month"
//! ```
//!
//! Every word stays, and so does the id of all that has a role of its own.

use crate::{Compressed, line_ends};

const MIN_NODES: usize = 12;
/// A shorter text, such as a number in a cell, may be a part of its parent's name by chance.
const MIN_PART_OF_NAME_BYTES: usize = 16;
const MAX_QUERY_BYTES: usize = 30;
const TEXT_ROLES: [&str; 3] = ["StaticText", "InlineTextBox", "LineBreak"];
const HEADING: &str =
    "[left out: the ids of plain texts, and long queries. A url that starts with / is on the page's own site]";

struct Node<'a> {
    indent: &'a str,
    /// The line without its indent.
    line: &'a str,
    /// The words of a node that is only text, without their quotes.
    text: Option<&'a str>,
}

/// Gives `None` for any other text. The ids of plain texts go, so this is done only where they can be fetched.
pub(super) fn shrink(snapshot: &str, may_leave_out: bool) -> Option<Compressed> {
    let is_node = |line: &&str| line.trim_start().starts_with("uid=") || line.contains(" [ref=");
    if !may_leave_out || !(snapshot.contains("uid=") || snapshot.contains("[ref=")) {
        return None;
    }
    let (nodes, lines) = (snapshot.lines().filter(is_node).count(), snapshot.lines().count());
    if nodes < MIN_NODES || 3 * nodes < lines {
        return None;
    }
    let (site, end) = (site_of(snapshot), line_ends::usual(snapshot));
    let mut written = format!("{HEADING}{end}");
    let (mut parent, mut open_text, mut has_named_site): (Option<Node<'_>>, Option<&str>, bool) = (None, None, false);
    for node in snapshot.lines().map(Node::of) {
        let Some(text) = node.text else {
            if open_text.take().is_some() {
                written.extend(["\"", end]);
            }
            if !is_bare_container(node.line) {
                written.extend([node.indent, &with_short_address(node.line, site.filter(|_| has_named_site)), end]);
                has_named_site |= site.is_some_and(|site| node.line.contains(site));
            }
            parent = Some(node);
            continue;
        };
        let repeats_parent = |parent: &Node<'_>| parent.indent.len() < node.indent.len() && parent.has_in_name(text);
        if text.trim().is_empty() || parent.as_ref().is_some_and(repeats_parent) {
            continue;
        }
        match open_text.replace(node.indent) {
            // Two texts may be two cells of a table, so they must not run together.
            Some(indent) if indent == node.indent => {
                let after_marks = text.trim_start_matches([',', '.', ';', ':', ')']);
                let is_apart = written.ends_with(' ') || after_marks.is_empty() || after_marks.starts_with(' ');
                written.push_str(if is_apart { "" } else { " | " });
            }
            Some(_) => written.extend(["\"", end, node.indent, "\""]),
            None => written.extend([node.indent, "\""]),
        }
        written.push_str(text);
    }
    written.extend(open_text.map(|_| "\""));
    Some(Compressed { text: line_ends::match_final_end(snapshot, written), is_lossy: true })
}

impl<'a> Node<'a> {
    fn of(whole: &'a str) -> Node<'a> {
        let line = whole.trim_start_matches(' ');
        let role_and_name = line.strip_prefix("uid=").and_then(|rest| rest.split_once(' ')?.1.split_once(" \""));
        let name = role_and_name.filter(|(role, _)| TEXT_ROLES.contains(role)).map(|(_, name)| name);
        Node { indent: &whole[..whole.len() - line.len()], line, text: name.and_then(|name| name.strip_suffix('"')) }
    }

    fn has_in_name(&self, text: &str) -> bool {
        let name = self.line.split_once('"').and_then(|(_, rest)| rest.split_once('"'));
        name.is_some_and(|(name, _)| {
            name.trim() == text.trim() || (text.len() >= MIN_PART_OF_NAME_BYTES && name.contains(text.trim()))
        })
    }
}

/// Whether a line is like `- generic [ref=e12]:`, which only holds others.
fn is_bare_container(line: &str) -> bool {
    let id = line.strip_prefix("- generic [ref=").and_then(|rest| rest.strip_suffix("]:"));
    id.is_some_and(|id| id.bytes().all(|byte| byte.is_ascii_alphanumeric()))
}

/// The scheme and the host of the first address in the snapshot, which is the page's own.
fn site_of(snapshot: &str) -> Option<&str> {
    let address = snapshot.split_once(" url=\"")?.1.split('"').next()?;
    let host = address.find("://")? + "://".len();
    Some(&address[..host + address[host..].find('/')?])
}

/// Until the page's own address has been written, there is no `site`, and nothing is shortened. A link is followed by its id,
/// so a long query is of little use.
fn with_short_address(line: &str, site: Option<&str>) -> String {
    let Some((site, (before, rest))) = site.zip(line.split_once(" url=\"")) else { return line.to_owned() };
    let (address, after) = rest.split_at(rest.find('"').unwrap_or(rest.len()));
    let address = address.strip_prefix(site).filter(|path| path.starts_with('/')).unwrap_or(address);
    match address.split_once('?').filter(|(_, query)| query.len() > MAX_QUERY_BYTES) {
        Some((path, _)) => format!("{before} url=\"{path}?…{after}"),
        None => format!("{before} url=\"{address}{after}"),
    }
}
