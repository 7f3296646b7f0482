//! `pressgauge claims`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use pressgauge_claims::{ClaimsPlan, Subject};

use crate::args::Claims;
use crate::config::new_folder;
use crate::console::{exit_code, print, say};
use crate::shipped;

pub(super) async fn run(args: &Claims) -> Result<ExitCode> {
    let host = shipped::host(&args.sources)?;
    let origin = args.plan.display().to_string();
    let plan = ClaimsPlan::parse(shipped::file_or_built_in(&args.plan, "plan", &shipped::plans())?, &origin)?;
    let proxy = args.proxy.as_deref().or(plan.proxy());
    let proxy =
        proxy.with_context(|| format!("{origin} names no proxy; add `proxy` above its tables, or pass --proxy"))?;
    let plan_folder = args.plan.parent().unwrap_or(Path::new("")).to_owned();
    let model = args.model.as_deref().or(plan.model()).unwrap_or(pressgauge_backend::DEFAULT_MODEL);
    let subject = Subject {
        proxy: proxy.to_owned(),
        proxy_folder: if args.proxy.is_none() { plan_folder.clone() } else { PathBuf::new() },
        plan_folder,
        model: (!args.no_model).then(|| model.to_owned()),
        script: args.script.clone(),
        out: args.out.clone().unwrap_or_else(|| new_folder("claims-")),
    };
    let grading = pressgauge_claims::grade_claims(&plan, &subject, &host).await?;
    say(&format!("The plan, the grades and the run are in {}.\n", subject.out.display()));
    print(if args.json { serde_json::to_string_pretty(&grading)? + "\n" } else { grading.page().terminal() })?;
    Ok(exit_code(!grading.any_failed()))
}
