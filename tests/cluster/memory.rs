//! A follower whose `limits.memory_bytes` is too small for the owner's world.

use crate::fixture::*;

const LIMIT: usize = 96 << 20;

/// Returns a tick that adds 4 MiB to a world, far from its viewer.
fn growing(number: u64) -> Tick {
    tick(number, (0..64).map(|index| at(number * 100 + index, 1e4).block(0, vec![1; 1 << 16])))
}

#[tokio::test]
#[ignore = "needs nats-server"]
async fn it_gives_up_its_copy_and_the_owner_and_its_other_worlds_play_on() {
    let nats = Nats::start("").await;
    let url = nats.url("nats");
    let mut small = Node::command(&url);
    small.args(["--limits-memory-bytes", &LIMIT.to_string()]);
    let (owner, follower) = tokio::join!(Node::spawn(Node::command(&url)), Node::spawn(small));
    let mut healthy = Bystander::on(&follower).await;
    let mut game = owner.open_with([]).await;
    let mut client = follower.watch(1, 1).await;

    for number in 2..=10 {
        game.apply(growing(number)).await;
        reach(&mut client, number).await;
    }
    for number in 11..=45 {
        game.apply(growing(number)).await;
    }
    let close = closed(&mut client).await;
    let refusal = follower.refusal("ws", &owner.token(WORLD, 1).await).await;
    for close in [close, refusal] {
        assert_eq!(close.reason, CloseReason::Overloaded, "{close}");
        assert!(close.detail.ends_with("(limits.memory_bytes)"), "{close}");
    }
    healthy.check().await;
    owner.watch(1, 45).await;
    let peak = follower.memory("VmHWM");
    assert!(peak <= LIMIT / 4 * 5, "{} MiB", peak >> 20);
}
