//! `viewcast demo`, as a process.

mod watch_support;

use watch_support::{Ended, Viewcast};

fn demo(options: &[&str]) -> Viewcast {
    Viewcast::start(&[&["demo", "--ephemeral-ports", "--clients", "4"], options].concat())
}

fn assert_right(Ended { status, stdout, stderr }: Ended) {
    assert_eq!((status, stderr.as_str()), (Some(0), ""));
    assert!(stdout.iter().any(|line| line.starts_with("All 4 clients were right.")), "{stdout:?}");
    assert!(!stdout.concat().contains('\x1b'), "it is not on a terminal: {stdout:?}");
}

#[tokio::test]
async fn it_ends_after_its_seconds_with_every_client_right() {
    for seconds in ["0", "2.5"] {
        assert_right(demo(&["--seconds", seconds]).end().await);
    }
}

#[tokio::test]
async fn the_command_that_it_prints_works() {
    let mut demo = demo(&[]);
    let line = demo.line_with(" watch ws://").await;
    let args: Vec<_> = line.split_whitespace().skip_while(|&word| word != "watch").collect();
    Viewcast::start(&args).line_with("enter   199 ").await;
}

#[cfg(unix)]
mod interrupted {
    use tonic::transport::Channel;
    use viewcast::rpc::relay_service_client::RelayServiceClient;
    use viewcast_proto::{ClassSpec, UpdateWorldRequest};

    use super::*;

    async fn interrupt(demo: &mut Viewcast) -> Ended {
        let kill = format!("kill -INT {}", demo.child.id().unwrap());
        assert!(std::process::Command::new("sh").args(["-c", &kill]).status().unwrap().success());
        demo.end().await
    }

    #[tokio::test]
    async fn it_makes_the_same_check() {
        let mut demo = demo(&[]);
        let line = demo.line_with("checked.").await;
        assert!(line.contains("2 on WebSocket") && line.contains("2 on gRPC"), "{line}");
        assert_right(interrupt(&mut demo).await);
    }

    #[tokio::test]
    async fn it_fails_if_the_relay_holds_back_what_clients_must_see() {
        let mut demo = demo(&[]);
        let line = demo.line_with("  control  ").await;
        let url = format!("http://{}", line.rsplit(' ').next().unwrap());
        let channel = Channel::from_shared(url).unwrap().connect().await.unwrap();
        let classes = vec![ClassSpec { range: Some(10.0), ..Default::default() }];
        let request = UpdateWorldRequest { world: "town".into(), classes, policy: None };
        RelayServiceClient::new(channel).update_world(request).await.unwrap();
        let Ended { status, stdout, stderr } = interrupt(&mut demo).await;
        assert!(stderr.contains("is missing, at distance"), "{stderr}");
        assert!(!stdout.concat().contains("were right"));
        assert_eq!(status, Some(1));
    }
}
