//! Generates the messages from the workspace's protos, without `protoc`.

use std::{error::Error, path::Path};

fn main() -> Result<(), Box<dyn Error>> {
    // `proto` is a link, which `cargo package` fills in. A checkout without links, as on Windows,
    // has a text file there, so it builds from the link's target but cannot make a package.
    let root = ["proto", "../../proto"].into_iter().find(|root| Path::new(root).is_dir()).ok_or(
        "this package has no protos: make it from a clone with `git clone -c core.symlinks=true`",
    )?;
    println!("cargo::rerun-if-changed={root}/viewcast");
    let files = [
        "viewcast/v1/viewer.proto",
        "viewcast/v1/relay.proto",
        "viewcast/cluster/v1/cluster.proto",
    ];
    prost_build::Config::new()
        .btree_map(["."])
        .bytes(["."])
        .enable_type_names()
        .compile_fds(protox::compile(files, [root])?)?;
    Ok(())
}
