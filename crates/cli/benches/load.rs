//! 64 clients on the reference proxy for a minute, then `kill -9`, then a fetch of every marker. Linux only.

#[path = "../tests/cli/crowd.rs"]
mod crowd;

use std::collections::HashSet;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use crowd::{CLIENTS, Model, crowd};

const SAMPLES: u32 = 6;
const BETWEEN_SAMPLES: Duration = Duration::from_secs(10);
const MAX_JOBS_EACH: usize = 100_000;

fn start(model: &Model, store: &Path) -> (Child, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_pressgauge"));
    command.args(["proxy", "--level", "medium", "--upstream", &model.url, "--store"]).arg(store);
    let (mut proxy, mut greeting) = (command.stderr(Stdio::piped()).spawn().unwrap(), String::new());
    BufReader::new(proxy.stderr.as_mut().unwrap()).read_line(&mut greeting).unwrap();
    (proxy, greeting.trim().replace("Listening on ", ""))
}

fn resident_megabytes(proxy: &Child) -> f64 {
    let status = std::fs::read_to_string(format!("/proc/{}/status", proxy.id())).unwrap();
    status.split("VmRSS:").nth(1).unwrap().split_whitespace().next().unwrap().parse::<f64>().unwrap() * 1024.0 / 1e6
}

#[tokio::main]
async fn main() {
    let (model, folder) = (Model::start().await, tempfile::tempdir().unwrap());
    let (mut proxy, url) = start(&model, &folder.path().join("store"));
    let (clients, mut first) = (tokio::spawn(crowd(url, MAX_JOBS_EACH)), None);
    println!("| Seconds | Requests | Resident MB | Ratio to the first |\n|--:|--:|--:|--:|");
    for sample in 1..=SAMPLES {
        tokio::time::sleep(BETWEEN_SAMPLES).await;
        let (megabytes, requests) = (resident_megabytes(&proxy), model.markers.lock().unwrap().len());
        let ratio = megabytes / *first.get_or_insert(megabytes);
        println!("| {} | {requests} | {megabytes:.0} | {ratio:.2} |", (BETWEEN_SAMPLES * sample).as_secs());
    }
    // A client stops at its first error, so those that still send have had none.
    let so_far = model.markers.lock().unwrap().len();
    tokio::time::sleep(Duration::from_secs(3)).await;
    proxy.kill().and_then(|()| proxy.wait()).unwrap();
    let answered = clients.await.unwrap();
    let client_of = |(_, job): &(String, String)| job.split('_').nth(1).map(str::to_owned);
    let sending = model.markers.lock().unwrap()[so_far..].iter().map(client_of).collect::<HashSet<_>>().len();
    println!("\n{sending} of {CLIENTS} clients got no error, and each of {answered} replies was its client's own.");

    let (mut proxy, url) = start(&model, &folder.path().join("store"));
    println!("After kill -9, all {} markers that reached the upstream resolve.", model.check_markers(&url).await);
    proxy.kill().and_then(|()| proxy.wait()).unwrap();
}
