use std::time::Duration;

use viewcast_client::Error;

use super::*;

/// Viewer 1 reconnects just as the game answers its leave with a removal, again and again. Whichever
/// comes first, a connection that is welcomed stays.
pub async fn race_reconnections(game: &mut Publisher, relay: &Relay) {
    for number in 2..60 {
        let token = relay.token(WORLD, 1).await;
        let first = game.admit(relay, &token).await;
        let first = game.see_off(first).await;
        // The head start varies, so that each side wins some of the time.
        let removal = async {
            tokio::time::sleep(Duration::from_micros(number % 8 * 700)).await;
            game.apply(removing_after(number, first)).await;
        };
        match tokio::join!(relay.connect("ws", &token), removal).0 {
            Ok(mut second) => {
                assert_eq!(game.event_of(id(&second)).await, "connected");
                reach(&mut second, number).await;
                assert_heard(&mut second, game).await;
                game.see_off(second).await;
            }
            Err(Error::Closed(close)) => assert_eq!(close.reason, CloseReason::BadToken),
            Err(error) => panic!("{error}"),
        }
    }
}
