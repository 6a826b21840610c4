//! Generates the gRPC services and the descriptors that reflection serves, without `protoc`.
//! The messages themselves come from `viewcast-proto`.

use std::{env, error::Error, fs, path::PathBuf};

use prost::Message;

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=proto");
    let files = ["viewcast/v1/relay.proto", "viewcast/v1/viewer.proto"];
    let descriptors = protox::compile(files, ["proto"])?;
    let out = PathBuf::from(env::var("OUT_DIR")?);
    fs::write(out.join("descriptors.bin"), descriptors.encode_to_vec())?;
    tonic_prost_build::configure()
        .build_transport(false)
        .extern_path(".viewcast.v1", "::viewcast_proto")
        .compile_fds(descriptors)?;
    Ok(())
}
