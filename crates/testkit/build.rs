//! Generates gRPC clients from the protos, as a game server would.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=../../proto/viewcast/v1");
    #[cfg(feature = "relay")]
    {
        let files = ["viewcast/v1/relay.proto", "viewcast/v1/viewer.proto"];
        tonic_prost_build::configure()
            .build_server(false)
            .build_transport(false)
            .extern_path(".viewcast.v1", "::viewcast_proto")
            .compile_fds(protox::compile(files, ["../../proto"])?)?;
    }
    Ok(())
}
