//! An HTTP client that sends only the headers that it is given, so that tests can send wrong ones.

use std::net::SocketAddr;

use serde_json::{Value, json};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;

use super::soon;

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    /// The status line and the headers.
    pub head: String,
    /// The body.
    pub text: String,
}

impl Reply {
    #[track_caller]
    pub fn json(&self, status: u16) -> Value {
        assert_eq!(self.status, status, "{self:?}");
        assert!(self.head.contains("content-type: application/json"), "{self:?}");
        serde_json::from_str(&self.text).unwrap()
    }

    /// Asserts that this is an error in the API's one shape, whose message has these words.
    #[track_caller]
    pub fn assert_error(&self, status: u16, code: &str, words: &str) {
        let body = self.json(status);
        let message = body["error"]["message"].as_str().unwrap();
        assert_eq!(body, json!({"error": {"code": code, "message": message}}));
        assert!(message.contains(words), "{words:?} is not in {message:?}");
    }
}

/// Makes a request without a body. `request` is a method and a path.
pub async fn ask(address: SocketAddr, request: &str, headers: &[&str]) -> Reply {
    ask_on(TcpStream::connect(address).await.unwrap(), request, headers, "").await
}

pub async fn ask_on(
    mut socket: impl AsyncRead + AsyncWrite + Unpin,
    request: &str,
    headers: &[&str],
    body: &str,
) -> Reply {
    let headers: String = headers.iter().map(|header| format!("{header}\r\n")).collect();
    // In HTTP/1.0, a reply is never chunked and ends with its socket.
    let request =
        format!("{request} HTTP/1.0\r\n{headers}Content-Length: {}\r\n\r\n{body}", body.len());
    socket.write_all(request.as_bytes()).await.unwrap();
    let mut response = String::new();
    soon(socket.read_to_string(&mut response)).await.unwrap();
    let (head, text) = response.split_once("\r\n\r\n").unwrap();
    let status = head.split(' ').nth(1).unwrap().parse().unwrap();
    Reply { status, head: head.into(), text: text.into() }
}

pub fn bearer(credential: &str) -> String {
    format!("Authorization: Bearer {credential}")
}
