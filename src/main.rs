fn main() -> std::process::ExitCode {
    coldread::run()
}
