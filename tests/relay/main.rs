//! The relay, through real sockets. One binary, because each costs a link.

mod admin;
mod calls;
mod closing;
mod garbage;
mod harness;
mod inputs;
mod isolation;
mod process;
mod publishers;
mod sdk;
mod sockets;
mod ticks;
mod tokens;
mod watching;
