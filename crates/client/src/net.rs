//! Everything that does I/O: the transports, the driver of a session, and the two kinds of client.

mod client;
mod connection;
mod driver;
mod token;
mod transport;

pub use client::{Client, Stats};
pub use connection::Connection;
pub use token::Token;

/// How to connect, beyond what the URL says.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct ClientOptions {
    /// Certificates, in PEM, to trust instead of the system's: those of a private CA.
    pub ca_pem: Option<Vec<u8>>,
    /// Where an `https://` URL connects if WebTransport does not work.
    pub fallback: crate::Fallback,
}
