fn main() -> std::process::ExitCode {
    askgate::main()
}
