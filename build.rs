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
    let services = || {
        tonic_prost_build::configure()
            .build_transport(false)
            .extern_path(".viewcast.v1", "::viewcast_proto")
    };
    services().compile_fds(descriptors)?;

    let all = protox::compile([files[0], "viewcast/cluster/v1/cluster.proto"], ["proto"])?;
    fs::write(out.join("all_descriptors.bin"), all.encode_to_vec())?;

    // The relay's own side of `RelayService` reads its requests itself, so that it can weigh them
    // before it decodes them.
    let relay = protox::compile([files[0]], ["proto"])?;
    fs::create_dir_all(out.join("ingest"))?;
    let mut ingest = services().build_client(false).out_dir(out.join("ingest"));
    for service in relay.file.iter().flat_map(|file| &file.service) {
        for method in &service.method {
            ingest = ingest.extern_path(method.input_type(), "()");
        }
    }
    ingest.compile_fds(relay)?;
    Ok(())
}
