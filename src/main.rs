//! The `viewcast` program. The relay itself is the library.
//!
//! The program keeps the system allocator. mimalloc takes 40 to 60 MB more, and saves CPU only on
//! gRPC, where it is 8%.

mod cli;

fn main() -> std::process::ExitCode {
    cli::main()
}
