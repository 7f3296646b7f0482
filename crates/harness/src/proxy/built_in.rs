//! Finds the arms that a user means, among the built-in specs or in a file.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use pressgauge_record::Role;
use pressgauge_support::unknown_name;

use super::spec::Spec;
use crate::ArmPlan;

/// The last level of this proxy is the damage control.
const TRUNCATE: &str = "truncate";
const CONTROLS: [&str; 2] = [TRUNCATE, "passthrough"];
/// A run has these controls only if it names them.
const CONTROLS_OF_THE_BILL: [&str; 3] = ["empty-observations", "rolling-mask", "no-cache-marks"];

/// The specs that come with the program: each name with its TOML.
pub struct BuiltInSpecs(pub Vec<(&'static str, &'static str)>);

impl BuiltInSpecs {
    /// Finds the arms that `NAME`, `FILE`, `NAME:LEVEL` or `FILE:LEVEL` stands for. A relative file is
    /// looked for in `base`.
    pub fn arms(&self, choice: &str, base: &Path) -> Result<Vec<ArmPlan>> {
        let split = choice.rsplit_once(':').filter(|_| !base.join(choice).is_file());
        let (name, wanted) = split.map_or((choice, None), |(name, level)| (name, Some(level)));
        let path = base.join(name);
        let (spec, folder) = match self.text(name) {
            Err(_) if path.is_file() || name.contains('/') || name.ends_with(".toml") => {
                let spec = pressgauge_support::read_text(&path)
                    .and_then(|text| Spec::parse(&text, &path.display().to_string(), &|name| self.text(name)));
                let spec = if name.ends_with(".toml") {
                    spec?
                } else {
                    spec.context("a proxy is named by its TOML spec, not by its program")?
                };
                (spec, std::path::absolute(&path)?.parent().map(Path::to_owned))
            }
            Err(_) if path.with_extension("toml").is_file() => {
                bail!("there is no built-in proxy `{name}`. Did you mean `{name}.toml`?")
            }
            text => (Spec::parse(text?, name, &|name| self.text(name))?, None),
        };
        if let Some(wanted) = wanted.filter(|wanted| spec.levels.iter().all(|level| level.name != *wanted)) {
            return Err(unknown_name(
                &format!("{} level", spec.name),
                wanted,
                spec.levels.iter().map(|level| level.name.as_str()),
            ));
        }
        let spec = Arc::new(spec);
        let role = |index: usize| match folder {
            None if name == TRUNCATE && index + 1 == spec.levels.len() => Role::DamageControl,
            None if CONTROLS.contains(&name) || CONTROLS_OF_THE_BILL.contains(&name) => Role::Control,
            _ => Role::UnderTest,
        };
        let chosen =
            spec.levels.iter().enumerate().filter(|(_, level)| wanted.is_none_or(|wanted| level.name == wanted));
        Ok(chosen
            .map(|(index, level)| ArmPlan {
                spec: spec.clone(),
                level: level.clone(),
                role: role(index),
                folder: folder.clone(),
                launcher: Vec::new(),
            })
            .collect())
    }

    fn text(&self, name: &str) -> Result<&'static str> {
        let found = self.0.iter().find(|(known, _)| *known == name).map(|(_, text)| *text);
        found.ok_or_else(|| unknown_name("proxy", name, self.0.iter().map(|(known, _)| *known)))
    }

    /// Adds each control that is not there. Where some of its levels were chosen, it adds only the
    /// damage control.
    pub(crate) fn add_controls(&self, arms: &mut Vec<ArmPlan>) -> Result<()> {
        for name in CONTROLS {
            let is_chosen = arms.iter().any(|arm| arm.spec.name == name && arm.folder.is_none());
            let has_damage_control = arms.iter().any(|arm| arm.role == Role::DamageControl);
            let is_missing =
                |control: &ArmPlan| !is_chosen || (control.role == Role::DamageControl && !has_damage_control);
            arms.extend(self.arms(name, Path::new(""))?.into_iter().filter(is_missing));
        }
        Ok(())
    }
}
