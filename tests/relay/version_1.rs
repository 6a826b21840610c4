//! What operators' files, scripts and dashboards have relied on since version 1. Each part of the
//! relay lists its names as lines, which must include all those of `version_1/names.txt`.

mod api;
mod settings;

use std::collections::BTreeSet;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::Value;

use crate::fixture::*;
use crate::metrics::relay_with_every_metric;

const NAMES: &str = include_str!("version_1/names.txt");

#[tokio::test]
async fn no_name_has_been_removed_or_changed() {
    let (relay, _folder) = relay_with_every_metric().await;
    let today = [
        settings::flags(),
        settings::keys_and_variables(),
        settings::helm_values(),
        api::routes(&relay).await,
        metrics(&relay).await,
        claims().await,
        load_report(),
    ];
    let today: BTreeSet<_> = today.iter().flatten().map(String::as_str).collect();
    let promised: BTreeSet<_> = NAMES.lines().filter(|line| !line.starts_with('#')).collect();
    // The new names are printed so that the next release can add them to the list.
    today.difference(&promised).for_each(|name| println!("{name}"));
    let broken = Vec::from_iter(promised.difference(&today).copied());
    assert!(broken.is_empty(), "version 1 promised these:\n{}", broken.join("\n"));
}

async fn metrics(relay: &Relay) -> Vec<String> {
    let (_, scrape) = relay.get("/metrics").await;
    let name = |line: &str| match line.strip_prefix("# TYPE ") {
        Some(name_and_type) => Some(name_and_type.to_owned()),
        None if line.starts_with('#') || line.contains("{le=") => None,
        None => Some(line.split_inclusive('}').next().filter(|it| it.ends_with('}'))?.to_owned()),
    };
    let names = scrape.lines().filter_map(name);
    names.map(|name| format!("metric {}", name.replace(env!("CARGO_PKG_VERSION"), "*"))).collect()
}

async fn claims() -> Vec<String> {
    let token = Relay::start().await.token(WORLD, 1).await;
    let claims = BASE64_URL_SAFE_NO_PAD.decode(token.split('.').nth(1).unwrap()).unwrap();
    let claims: Value = serde_json::from_slice(&claims).unwrap();
    claims.as_object().unwrap().keys().map(|claim| format!("claim {claim}")).collect()
}

/// Reads the report's fields from its page, which the tests of `viewcast load` check against a real
/// report.
fn load_report() -> Vec<String> {
    let (_, table) =
        include_str!("../../docs/operating.md").split_once("| Field | Meaning |").unwrap();
    let cells = table.lines().filter_map(|row| row.split('|').nth(1));
    let fields = cells.flat_map(|cell| cell.split('`').skip(1).step_by(2));
    fields.map(|field| format!("report {field}")).collect()
}
