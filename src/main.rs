//! The `viewcast` program. The relay itself is the library.

mod cli;

fn main() -> std::process::ExitCode {
    cli::main()
}
