fn main() -> std::process::ExitCode {
    viewcast::cli::main()
}
