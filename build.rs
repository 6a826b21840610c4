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

    // The relay's own side of `RelayService` takes its requests still encoded, so that it can
    // measure them before it decodes them.
    let relay = protox::compile([files[0]], ["proto"])?;
    fs::create_dir_all(out.join("ingest"))?;
    let mut ingest = services()
        .build_client(false)
        .codec_path("crate::ingest::codec::EncodedRequests")
        .out_dir(out.join("ingest"));
    for service in relay.file.iter().flat_map(|file| &file.service) {
        for method in &service.method {
            ingest = ingest.extern_path(method.input_type(), "::bytes::Bytes");
        }
    }
    ingest.compile_fds(relay)?;
    Ok(())
}
