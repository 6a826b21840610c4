//! Generates the messages from the workspace's protos, without `protoc`.

use std::{error::Error, path::Path};

fn main() -> Result<(), Box<dyn Error>> {
    // `proto` is a link, which `cargo package` fills in and a checkout on Windows may not follow.
    let linked = Path::new("proto").is_dir();
    let root = if linked { "proto" } else { "../../proto" };
    println!("cargo::rerun-if-changed={root}/viewcast");
    let files = [
        "viewcast/v1/viewer.proto",
        "viewcast/v1/relay.proto",
        "viewcast/cluster/v1/cluster.proto",
    ];
    prost_build::Config::new()
        .btree_map(["."])
        .bytes(["."])
        .compile_fds(protox::compile(files, [root])?)?;
    Ok(())
}
