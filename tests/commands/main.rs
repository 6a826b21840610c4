//! `viewcast demo`, `load` and `watch`, as processes. One binary, because each costs a link.

mod demo;
mod load;
mod process;
mod watch;
mod watch_output;
