//! The section of a report that says how the run was set up, and how to repeat it.

use itertools::Itertools;
use pressgauge_pricing::Prices;
use pressgauge_record::{Manifest, Settings};
use pressgauge_support::grouped;

use crate::part::Part;
use crate::wording::list;

const ARMS_KEPT_APART: &str = "The arms took turns at going first. Each episode is priced as if it began with an empty prompt \
    cache, so that no arm gains from what another has cached.";

pub(crate) fn parts(manifest: &Manifest) -> Vec<Part<'static>> {
    let mut parts = vec![Part::Heading("Set-up".to_owned()), Part::List(facts(manifest))];
    let words = ["pressgauge"].into_iter().chain(manifest.command.iter().map(String::as_str));
    if let Some(line) = shlex::try_join(words).ok().filter(|_| !manifest.command.is_empty()) {
        let when = if manifest.rescored.is_empty() { "" } else { " as it was before the rescoring" };
        parts.extend([Part::Paragraph(format!("To repeat it{when}:")), Part::Command(line)]);
    }
    parts
}

fn facts(manifest: &Manifest) -> Vec<String> {
    let Settings { seed, tokenizer, prices: Prices { input, cached_input, output, .. }, .. } = &manifest.settings;
    let mut facts = vec![
        format!("pressgauge {}, seed {seed}, tokens counted with {tokenizer}.", manifest.pressgauge),
        format!("Prices for a million tokens: input {input}, cached input {cached_input}, output {output}."),
    ];
    let listed = manifest.price_list.iter().map(|list| &list.date);
    facts.extend(listed.map(|date| format!("Traffic to a listed model has that model's prices of {date} instead.")));
    for (task, model) in [("Model", &manifest.model), ("Judge", &manifest.judge)] {
        facts.extend(model.as_ref().map(|model| {
            if model.is_at_provider() {
                return format!("{task}: {}, at a provider that got each request byte for byte.", model.name);
            }
            let server = format!("{} {}", model.server, model.server_version);
            format!("{task}: {} (digest {:.12}) on {}, at temperature 0.", model.name, model.digest, server.trim_end())
        }));
    }
    if manifest.uses_provider() || manifest.suites.iter().any(|suite| suite.is_live) {
        facts.push(ARMS_KEPT_APART.to_owned());
    }
    if manifest.suites.iter().any(|suite| suite.rounds > 1) {
        facts.push("Clusters were put to the model in a seeded random order, and each row stopped once its verdict was settled. The intervals allow for that.".to_owned());
    }
    let versions = manifest.arms.iter().filter_map(|info| Some((&info.arm.proxy, info.version.as_ref()?)));
    facts.extend(versions.unique().map(|(proxy, version)| format!("Proxy {proxy}: {version}.")));
    let files = manifest.suites.iter().flat_map(|suite| &suite.data);
    for ((credit, licence), paths) in
        grouped(files.map(|file| ((&file.credit, &file.licence), file.path.clone())).unique())
    {
        let files =
            if paths.len() > 3 { format!("{} and {} more files", paths[0], paths.len() - 1) } else { list(&paths) };
        facts.push(format!("Data: {files} by {credit} ({licence})."));
    }
    facts
}
