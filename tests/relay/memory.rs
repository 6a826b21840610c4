//! Messages that are, declare or decode to far too much, against a relay that would die of them.

use std::net::SocketAddr;

use bytes::Bytes;
use prost::Message;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;

use crate::fixture::*;
use crate::garbage::publish_bytes;

const MIB: usize = 1 << 20;

/// Starts a relay that aborts if it allocates over 256 MiB, touched or not.
async fn capped() -> (Relay, Bystander) {
    let mut command = Relay::command();
    // The threads' stacks count towards the limit too.
    command.env("TOKIO_WORKER_THREADS", "2").env("RAYON_NUM_THREADS", "2");
    let relay = Relay::spawn(&mut limited("-d 262144", &command));
    let healthy = Bystander::on(&relay).await;
    (relay, healthy)
}

/// Makes 100 calls at once, each of which declares a message of `len` bytes and sends none of it.
async fn declare(address: SocketAddr, method: &str, len: usize) {
    let socket = TcpStream::connect(address).await.unwrap();
    let (mut calls, connection) = h2::client::handshake(socket).await.unwrap();
    tokio::spawn(connection);
    let mut open = Vec::new();
    for _ in 0..100 {
        let request = axum::http::Request::post(format!("http://{address}/{method}"));
        let request = request.header("content-type", "application/grpc").body(()).unwrap();
        calls = soon(calls.ready()).await.unwrap();
        let (response, mut body) = calls.send_request(request, false).unwrap();
        let prefix = [&[0], &(len as u32).to_be_bytes()[..]].concat();
        body.send_data(Bytes::from(prefix), false).unwrap();
        open.push((response, body));
    }
    // Each call is refused without waiting for the rest of its message.
    for (response, _) in &mut open {
        let mut body = soon(response).await.unwrap().into_body();
        while soon(body.data()).await.is_some_and(|data| data.is_ok()) {}
    }
}

#[tokio::test]
async fn a_declared_length_reserves_nothing() {
    let (relay, mut healthy) = capped().await;
    let cases = [
        (relay.clients, "viewcast.v1.ViewerService/Watch", 4 * MIB),
        (relay.control, "grpc.health.v1.Health/Check", 4 * MIB),
        (relay.control, "viewcast.v1.RelayService/Publish", 1024 * MIB),
        (relay.control, "viewcast.v1.RelayService/IssueToken", 1024 * MIB),
    ];
    for (address, method, len) in cases {
        declare(address, method, len).await;
        healthy.check().await;
    }

    let mut sockets = Vec::new();
    for _ in 0..30 {
        let mut socket = relay.websocket().await;
        let header = [&[0x82, 0xff], &(15 * MIB as u64).to_be_bytes()[..], &[0; 4]].concat();
        socket.get_mut().write_all(&header).await.unwrap();
        sockets.push(RawClient::from(socket));
    }
    for socket in &mut sockets {
        assert!(socket.closed().await.detail.contains("too large"));
    }
    healthy.check().await;
}

#[tokio::test]
async fn a_message_that_is_too_long_or_would_swell_a_hundredfold_is_refused_undecoded() {
    let (relay, mut healthy) = capped().await;
    let cases = [(2_000_000, "500000"), (8_000_000, "500000"), (9_000_000, "16777216 bytes")];
    for (count, limit) in cases {
        assert!(count * size_of::<EntityUpdate>() > 256 * MIB);
        // These bytes are empty entities: field 5 of a tick, which is field 2 of the request.
        let entities = [5 << 3 | 2, 0].repeat(count);
        let mut message = vec![2 << 3 | 2];
        prost::encode_length_delimiter(entities.len(), &mut message).unwrap();
        message.extend(entities);
        let messages = vec![open_request(world(WORLD)).encode_to_vec(), message];
        assert_refused(publish_bytes(&relay, messages).await, Code::ResourceExhausted, &[limit]);
        healthy.check().await;
    }
}
