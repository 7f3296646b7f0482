//! The spellings by which logs and gateways name one model.

use std::sync::LazyLock;

use pressgauge_support::pattern;
use regex::Regex;

/// Bedrock puts a region and a vendor before the name, as in `us.anthropic.`.
static VENDOR: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^(?:[a-z-]+\.)?(?:anthropic|openai|google|deepseek|xai|moonshot(?:ai)?|mistral|minimax|zai)\.")
});
/// These endings choose a deployment or a window, and never another model.
static DEPLOYMENT: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?:-v\d+:\d+|-latest|\[1m\]|:beta|:thinking|-default)$"));
static DATE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?:-v\d)?-(?:20\d{6}|20\d\d-\d\d-\d\d)$"));

/// Gives the names under which a model is looked for, from the most particular on: with its provider and then without, and
/// each with its date and then without.
pub(crate) fn lookup_names(name: &str) -> [String; 4] {
    let name = name.trim().to_lowercase();
    let (provider, name) = name.split_at(name.rfind('/').map_or(0, |slash| slash + 1));
    let name =
        ["anthropic:", "openai:", "google:"].iter().find_map(|provider| name.strip_prefix(provider)).unwrap_or(name);
    let name = VENDOR.replace(name, "").replace(['.', '@', '_'], "-");
    let name = DEPLOYMENT.replace(&name, "");
    let dated = name.strip_suffix("-v1").filter(|name| name.starts_with("claude")).unwrap_or(&name).to_owned();
    let undated = DATE.replace(&dated, "").into_owned();
    [format!("{provider}{dated}"), format!("{provider}{undated}"), dated, undated]
}
