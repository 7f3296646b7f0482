//! The reference proxy as a program, with its store.

use std::process::Command;

use serde_json::Value;

use crate::crowd::{CLIENTS, ask, client, crowd, result_of};
use crate::workbench::{BINARY, Server, Workbench, wait_until, with_model};

#[test]
fn a_crowd_gets_its_own_replies_and_every_marker_survives_a_kill() {
    with_model(async |bench, model| {
        let words = format!("proxy --level medium --upstream {}", model.url);
        let proxy = bench.serve(&words);
        assert_eq!(crowd(proxy.url.clone(), 1).await, CLIENTS);

        let clients = tokio::spawn(crowd(proxy.url.clone(), 50));
        wait_until(|| model.markers.lock().unwrap().len() > 2 * CLIENTS + 20);
        drop(proxy);
        assert!(clients.await.unwrap() < 50 * CLIENTS, "it was killed under load");
        assert!(model.check_markers(&bench.serve(&words).url).await > 2 * CLIENTS);
    });
}

#[test]
fn a_full_disk_leaves_nothing_out() {
    with_model(async |bench, model| {
        let mut limited = Command::new("sh");
        limited.args([
            "-c",
            "trap '' XFSZ; ulimit -f 400; exec \"$@\"",
            "sh",
            BINARY,
            "proxy",
            "--level",
            "strong",
            "--upstream",
            &model.url,
        ]);
        let proxy = Server::from(limited.arg("--store").arg(bench.path("store.sqlite")));
        assert_eq!(crowd(proxy.url.clone(), 1).await, CLIENTS);
        let marked = model.check_markers(&proxy.url).await;
        assert!((1..CLIENTS).contains(&marked), "{marked}");
        let metrics = client().get(format!("{}/metrics", proxy.url)).send().await.unwrap().text().await.unwrap();
        assert!(metrics.contains(&format!("{{reason=\"not_stored\"}} {}\n", CLIENTS - marked)), "{metrics}");
    });
}

#[test]
fn savings_and_originals_show_what_the_proxy_did_and_a_purge_keeps_the_history() {
    with_model(async |bench, model| {
        assert!(bench.run("savings").stdout.starts_with("No request") && !bench.path("store.sqlite").exists());
        let proxy = bench.serve(&format!("proxy --level strong --upstream {}", model.url));
        ask(&client(), &proxy.url, 0, "job", Some(result_of("job"))).await.unwrap();
        model.check_markers(&proxy.url).await;
        let total = || serde_json::from_str::<Value>(&bench.run("savings --json").stdout).unwrap()["total"].clone();
        wait_until(|| total()["requests"] == 2);

        let masked = |text: String| text.replace(&jiff::Timestamp::now().strftime("%F").to_string(), "YYYY-MM-DD");
        insta::assert_snapshot!(masked(bench.run("savings").stdout + &bench.run("savings --csv").stdout));
        let reference = model.markers.lock().unwrap()[0].0.clone();
        assert!(bench.run("originals").stdout.contains(&reference));
        assert_eq!(bench.run("originals purge 7").code, Some(2));
        assert_eq!(bench.run(&format!("originals purge {reference}")).stderr, "Originals purged: 1.\n");
        assert!(!bench.run("originals list").stdout.contains(&reference) && total()["requests"] == 2);
        assert!(
            ask(&client(), &proxy.url, 0, &format!("fetch {reference}"), None)
                .await
                .unwrap()
                .contains("is not available")
        );
    });
}

#[test]
fn on_large_results_every_answer_is_visible_or_retrievable_and_half_is_saved_net() {
    for order in ["question-first", "question-last"] {
        let words = format!(
            "--no-model --suite json-large --limit 10 --proxy reference:medium --proxy reference:strong --retrieval needed --order {order}"
        );
        let report = Workbench::new().eval(&words);
        for level in ["medium", "strong"] {
            assert_eq!(
                (report.figure(level, "fates/lost"), report.warnings(level).contains(&"claim-differs")),
                (0.0, false)
            );
            assert!(report.figure(level, "compression_net") > 0.5, "{level}, {order}: {}", report.stdout);
        }
    }
}

#[test]
fn speed_sets_proxies_side_by_side() {
    let ran = Workbench::new().run("speed --proxy reference:plain --proxy passthrough --tokens 1000 --runs 2 --json");
    let rows = serde_json::from_str::<Value>(&ran.stdout).unwrap()["rows"].take();
    assert!(
        rows[0]["in_process_ms"].as_f64().unwrap() > 0.0
            && rows[1]["in_process_ms"].is_null()
            && rows[1]["added_ms"].is_f64()
    );
}
