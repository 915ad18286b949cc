//! The project's commands: `cargo xtask --help`.

mod bench;
mod build;
mod demo;
mod e2e;
mod file_server;
#[cfg(test)]
mod imports;
mod lint;
mod oldest_engine;
mod package;
mod site;
mod test;
mod ticket_server;
mod tools;
mod verify;

use std::process::ExitCode;

use clap::Parser;

#[derive(Parser)]
#[command(bin_name = "cargo xtask", about = "Builds, shows and tests deltaplan_net")]
enum Task {
    /// Measure the addon and the relay beside their baselines
    Bench(bench::Options),
    /// Build the addon's library into its bin/ folder
    Build(build::Options),
    /// Build the addon and start two games of an example
    Demo(demo::Options),
    /// Play Sky and Gems on a slow link, kill whoever is in charge, and measure
    E2e(e2e::Options),
    #[command(hide = true)]
    FileServer(file_server::Options),
    /// Check the format, lints and types of all code
    Lint,
    /// Build the addon's zip and the servers into dist/
    Package(package::Options),
    /// Lint, then run every test, in Rust and in real Godot
    Test(test::Options),
    #[command(hide = true)]
    TicketServer(ticket_server::Options),
    /// Try out a release: play against earlier ones, export a game, install the server, play in a browser and under Wine
    Verify(verify::Options),
}

fn main() -> ExitCode {
    let outcome = match Task::parse() {
        Task::Bench(options) => bench::run(&options),
        Task::Build(options) => build::run(&options),
        Task::Demo(options) => demo::run(&options),
        Task::E2e(options) => e2e::run(&options),
        Task::FileServer(options) => file_server::run(&options),
        Task::Lint => lint::run(),
        Task::Package(options) => package::run(&options),
        Task::Test(options) => test::run(&options),
        Task::TicketServer(options) => ticket_server::run(&options),
        Task::Verify(options) => verify::run(&options),
    };
    outcome
        .inspect_err(|error| eprintln!("error: {error:#}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
