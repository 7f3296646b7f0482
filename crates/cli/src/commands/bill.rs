//! `pressgauge bill`.

use std::path::Path;

use anyhow::{Context, Result};
use pressgauge_bill::{Bill, BillPlan, Length, Selection, page};
use pressgauge_support::{create_private_folder, write_privately};

use super::installing::{installed, isolate};
use crate::args::{self, Sources};
use crate::console::{mention, print};
use crate::{config, shipped};

const DEFAULT_PROXIES: [&str; 4] = ["reference:safe", "reference:agent", "reference:lossless", "reference:medium"];

pub(super) async fn run(args: &args::Bill) -> Result<()> {
    let host = shipped::host(&Sources { offline: args.offline, ..Sources::default() })?;
    let uses_defaults = args.proxy.is_empty() && !args.baseline_only;
    let arms =
        installed(&if uses_defaults { DEFAULT_PROXIES.map(str::to_owned).to_vec() } else { args.proxy.clone() }, &host)
            .await?;
    // Our own proxy connects only to its upstream. Any other is kept from sending the logs' text elsewhere, if that can be done.
    let not_isolated = if args.proxy.is_empty() { None } else { isolate(&arms, args.no_isolation) };
    let plan = BillPlan {
        paths: args.paths.clone(),
        encoding: args.decoding.encoding,
        selection: Selection { since: args.since, until: args.until, projects: args.project.clone() },
        model: args.model.clone(),
        prices: config::prices(args.config.as_deref())?,
        arms,
        sample: (!args.baseline_only).then(|| args.sample.unwrap_or_default()),
        seed: args.seed,
        notes: Vec::from_iter(not_isolated.map(|reason| format!("The proxies could reach the network: {reason}."))),
    };
    plan.notes.iter().for_each(|note| mention(note));
    let bill = pressgauge_bill::bill(&plan, &host).await?;
    let json = serde_json::to_string_pretty(&bill)? + "\n";
    print(if args.json { json.clone() } else { page(&bill, Length::Brief).terminal() })?;
    let out = args.out.clone().unwrap_or_else(|| config::new_folder("bill-"));
    write_report(&out, &bill, &json)
        .with_context(|| format!("cannot write the report to {}; name another folder with --out", out.display()))?;
    mention(&format!(
        "\nThe whole report is {}. It quotes your logs, so its file is private to your account.",
        out.join("report.html").display()
    ));
    Ok(())
}

fn write_report(folder: &Path, bill: &Bill, json: &str) -> Result<()> {
    create_private_folder(folder)?;
    write_privately(&folder.join("report.html"), page(bill, Length::Full).html())?;
    write_privately(&folder.join("bill.json"), json)
}
