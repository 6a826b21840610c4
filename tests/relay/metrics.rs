//! The metrics, against their page.

use std::collections::BTreeSet;

use crate::fixture::*;

#[cfg(target_os = "linux")]
const PAGE: &str = include_str!("../../docs/metrics.md");

/// Returns the series of a scrape without their values.
fn series(scrape: &str) -> BTreeSet<&str> {
    let samples = scrape.lines().filter(|line| !line.starts_with('#'));
    samples.filter_map(|line| Some(line.rsplit_once(' ')?.0)).collect()
}

/// One metric exists only with TLS, so this relay has a certificate. The folder holds its files.
#[cfg(target_os = "linux")]
pub async fn relay_with_every_metric() -> (Relay, Folder) {
    let (folder, [certificate, key]) = (Folder::new(), Authority::new("any").issue(2100));
    let relay = Relay::with(|Config { tls, .. }| {
        tls.cert_file = Some(folder.write("cert", certificate));
        tls.key_file = Some(folder.write("key", key));
        tls.ports = vec![viewcast::Port::Clients];
    })
    .await;
    (relay, folder)
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn the_documented_metrics_and_labels_are_those_of_a_scrape() {
    let (relay, _folder) = relay_with_every_metric().await;
    let (_, scrape) = relay.get("/metrics").await;
    let scraped: BTreeSet<_> = scrape
        .lines()
        .filter_map(|line| line.strip_prefix("# TYPE ")?.split_once(' '))
        .inspect(|(name, kind)| {
            assert!(scrape.contains(&format!("# HELP {name} ")), "{name} has no help");
            assert_eq!(name.ends_with("_total"), *kind == "counter", "{name}");
        })
        .collect();
    let rows = PAGE.lines().filter_map(|row| {
        let mut cells = row.split('|').skip(1).map(|cell| cell.trim().trim_matches('`'));
        let is_metric = |name: &&str| name.starts_with("viewcast_") || name.starts_with("process_");
        Some((cells.next().filter(is_metric)?, cells.next()?))
    });
    assert_eq!(scraped, rows.collect());

    for (name, label) in series(&scrape).iter().filter_map(|series| series.split_once('{')) {
        let (label, value) = label.trim_end_matches("\"}").split_once("=\"").unwrap();
        let row = PAGE.lines().find(|row| row.starts_with(&format!("| `{name}`")));
        assert!(label == "le" || row.unwrap().contains(&format!("`{label}`")), "{name}: {label}");
        assert!(label != "limit" || row.unwrap().contains(&format!("`{value}`")), "{value}");
    }
}

/// A series cannot be removed, and one that first appears at 1 shows no increase.
#[tokio::test]
async fn every_series_is_there_from_the_start_so_none_names_a_world_or_viewer() {
    let relay = Relay::start().await;
    let (_, before) = relay.get("/metrics").await;
    Bystander::on(&relay).await.check().await;
    relay.refusal("ws", "forged").await;
    relay.try_open(world("")).await.unwrap_err();
    ask(relay.admin, "GET /metrics", &["Host: page.test"]).await;
    relay.metric_becomes("closes_total{reason=\"client_left\"}", 2.0).await;
    assert_eq!(series(&relay.get("/metrics").await.1), series(&before));
}
