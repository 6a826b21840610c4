//! What a game server and its clients can observe of the core, one module per behaviour.

mod bad_states;
mod bad_ticks;
mod bytes;
mod cameras;
mod declarations;
mod density;
mod encoding;
mod events;
mod explain;
mod extremes;
mod fixture;
mod grants;
mod import;
mod left_out;
mod memory;
mod nearest;
mod passes;
mod ranking;
mod rates;
mod rejections;
mod removals;
mod retune;
mod rules;
mod scenarios;
mod shrinking;
mod survey;
