//! `viewcast demo`, as a process.

use crate::process::{Ended, Viewcast};

fn demo(options: &[&str]) -> Viewcast {
    Viewcast::start(&[&["demo", "--ephemeral-ports", "--viewers", "4"], options].concat())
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
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    use tonic::transport::Channel;
    use viewcast::rpc::relay_service_client::RelayServiceClient;
    use viewcast_proto::{Policy, UpdateWorldRequest};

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

    /// The body of the admin API's answer, which must be a success.
    async fn call(admin: &str, method_and_path: &str, body: &str) -> String {
        let mut socket = tokio::net::TcpStream::connect(admin).await.unwrap();
        let headers = format!("Content-Type: application/json\r\nContent-Length: {}", body.len());
        let request =
            format!("{method_and_path} HTTP/1.0\r\nHost: {admin}\r\n{headers}\r\n\r\n{body}");
        socket.write_all(request.as_bytes()).await.unwrap();
        let mut response = String::new();
        socket.read_to_string(&mut response).await.unwrap();
        assert!(response.starts_with("HTTP/1.0 20"), "{response}");
        response.split_once("\r\n\r\n").unwrap().1.into()
    }

    #[tokio::test]
    async fn the_inspector_has_every_colour_to_show_and_its_buttons_fail_no_check() {
        let mut demo = Viewcast::start(&["demo", "--ephemeral-ports"]);
        let line = demo.line_with("/#world=town&viewer=").await;
        let (admin, viewer) = line.trim().split_once("/#world=town&viewer=").unwrap();
        let (admin, viewer) =
            (&admin["http://".len()..], format!("/v1/worlds/town/viewers/{viewer}"));
        demo.line_with("checked.").await;

        let view = call(admin, &format!("GET {viewer}/view"), "").await;
        let view: serde_json::Value = serde_json::from_str(&view).unwrap();
        let counts = view["counts"].as_object().unwrap();
        assert!(counts.values().all(|count| count.as_u64() > Some(0)), "{counts:?}");

        let patch = r#"{"classes": [{"id": 0, "budget": 5, "range": 9}], "policy": {"bytes_per_second": 1}}"#;
        call(admin, "PATCH /v1/worlds/town", patch).await;
        call(admin, &format!("DELETE {viewer}/connection"), "").await;
        demo.line_with(" 9 on ").await;
        let Ended { status, stdout, stderr } = interrupt(&mut demo).await;
        assert_eq!((status, stderr.as_str()), (Some(0), ""));
        assert!(stdout.concat().contains("All 19 clients were right."), "{stdout:?}");
    }

    #[tokio::test]
    async fn it_fails_if_the_relay_holds_back_what_clients_must_see() {
        let mut demo = demo(&[]);
        let line = demo.line_with("  control  ").await;
        let url = format!("http://{}", line.rsplit(' ').next().unwrap());
        let channel = Channel::from_shared(url).unwrap().connect().await.unwrap();
        let policy = Some(Policy { max_visible: Some(10), ..Default::default() });
        let request = UpdateWorldRequest { world: "town".into(), classes: vec![], policy };
        RelayServiceClient::new(channel).update_world(request).await.unwrap();
        let Ended { status, stdout, stderr } = interrupt(&mut demo).await;
        assert!(stderr.contains("is missing, at distance"), "{stderr}");
        assert!(!stdout.concat().contains("were right"));
        assert_eq!(status, Some(1));
    }
}
