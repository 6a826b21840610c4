//! Who may do what: tokens for viewers, and credentials for game servers and operators.

mod credentials;
mod guards;
mod hs256;
mod site;
mod stamp;
mod tokens;

pub(crate) use credentials::check_credentials;
pub(crate) use guards::Guards;
pub(crate) use stamp::Stamp;
pub(crate) use tokens::{Grant, Tokens, check_token_keys};
