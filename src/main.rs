fn main() -> std::process::ExitCode {
    git_anchors::cli::main()
}
