//! The `viewcast` program. The relay itself is the library.
//!
//! The program keeps the system allocator. mimalloc takes 40 to 60 MB more, and saves CPU only on
//! gRPC, where it is 8%. glibc's keeps what is freed unless it is told otherwise, so `serve` sets it
//! up with `process::tune_allocator`, and the relay asks it to release what is left.

mod cli;

fn main() -> std::process::ExitCode {
    cli::main()
}
