//! What sockets cannot arrange: many tokens with exact times, and the size of the table.

use viewcast_proto::cluster::Issuer;

use super::*;

const SECOND: u64 = 1_000_000;
const VIEWER: ViewerId = ViewerId(1);

fn with_limit(limit: usize) -> Revocations {
    Revocations::new(limit, Arc::new(Telemetry::new().unwrap()))
}

/// It has no `iat`, and expires within the second that starts at `exp`.
fn undated(exp: u64, fingerprint: u64) -> Stamp {
    Stamp { issuer: Issuer::Undated, earliest: exp, latest: exp + SECOND - 1, fingerprint }
}

fn is_void(revocations: &Revocations, world: &str, token: &Stamp) -> bool {
    revocations.check_token(world, VIEWER, token).is_err()
}

#[test]
fn an_undated_token_that_was_minted_after_the_last_use_and_hoarded_is_void() {
    let (revocations, exp) = (with_limit(100), unix_micros() + 600 * SECOND);
    let used = revocations.admit("w", VIEWER, undated(exp, 1));
    revocations.void_viewer("w", VIEWER, used.at + 60 * SECOND, None);
    assert!(is_void(&revocations, "w", &undated(exp + 58 * SECOND, 2)));
    assert!(!is_void(&revocations, "w", &undated(exp + 60 * SECOND, 3)));
}

#[test]
fn any_number_of_used_tokens_of_one_second_are_void_and_take_bounded_room() {
    let (revocations, exp) = (with_limit(100), unix_micros() + 600 * SECOND);
    let tokens = Vec::from_iter((1..100).map(|fingerprint| undated(exp, fingerprint)));
    let mut last_use = 0;
    for token in &tokens {
        assert!(!is_void(&revocations, "w", token));
        last_use = revocations.admit("w", VIEWER, *token).at;
    }
    revocations.void_viewer("w", VIEWER, last_use, None);
    assert!(tokens.iter().all(|token| is_void(&revocations, "w", token)));
    assert!(revocations.export(None).iter().all(|record| record.admissions.len() <= 16));
}

#[test]
fn a_later_use_does_not_bring_a_void_token_back_in_whichever_order_nodes_hear_of_it() {
    let (owner, exp) = (with_limit(100), unix_micros() + 600 * SECOND);
    let (old, new) = (undated(exp, 1), undated(exp + 100 * SECOND, 2));
    let used = owner.admit("w", VIEWER, old);
    owner.void_viewer("w", VIEWER, used.at, None);
    owner.admit("w", VIEWER, new);
    let (_, changes) = owner.take_changes();
    for order in [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]] {
        let other = with_limit(100);
        other.merge(&order.map(|index| changes[index].clone()));
        assert!(is_void(&other, "w", &old) && !is_void(&other, "w", &new), "{order:?}");
    }
}

#[test]
fn with_more_worlds_than_fit_the_table_stays_bounded_and_every_void_holds() {
    let (revocations, exp) = (with_limit(50), unix_micros() + 600 * SECOND);
    let worlds = Vec::from_iter((0..500).map(|index| format!("match-{index}")));
    revocations.void_viewer("kicked", VIEWER, unix_micros(), Some(Duration::from_secs(600)));
    for (world, fingerprint) in worlds.iter().zip(1..) {
        let used =
            revocations.admit(world, VIEWER, undated(exp + fingerprint * SECOND, fingerprint));
        revocations.void_viewer(world, VIEWER, used.at, None);
        assert!(revocations.export(None).len() <= 51);
    }
    for (world, fingerprint) in worlds.iter().zip(1..) {
        assert!(is_void(&revocations, world, &undated(exp + fingerprint * SECOND, fingerprint)));
    }
    let later = unix_micros() + SECOND;
    let fresh = Stamp { issuer: Issuer::Relay, earliest: later, latest: later, fingerprint: 0 };
    assert!(!is_void(&revocations, "match-0", &fresh));
    assert!(is_void(&revocations, "kicked", &fresh));
}
