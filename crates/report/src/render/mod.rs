//! A document in each format. All escaping happens here.

mod html;
mod layout;
mod markdown;
mod terminal;

pub(crate) use html::{GENERATOR, escape as escape_markup, html, html_with_cases};
pub(crate) use markdown::markdown;
pub(crate) use terminal::terminal;
