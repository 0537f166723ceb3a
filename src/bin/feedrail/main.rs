//! The `feedrail` command: looks at data, checks it and tokenises it. It uses only the public API.

mod cells;
mod check;
mod checkpoint;
mod content;
mod data;
mod failure;
mod info;
mod inspect;
mod meaning;
mod media;
mod sample;
mod scan;
mod shape;
mod spot;
mod stats;
mod tally;
mod terminal;
mod tokenize;
mod value;
mod words;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use feedrail::Result;

use failure::Verdict;
use terminal::Output;

/// Looks at data, checks it and tokenises it.
///
/// The exit code is 1 for bad data, and 2 for a wrong call.
#[derive(Parser)]
#[command(name = "feedrail", version)]
struct Call {
    #[command(subcommand)]
    command: Command,

    /// Print the result as JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Print each record as a line of JSON
    Inspect(inspect::Flags),
    /// Say what the data holds, and print a program that reads it
    Info(info::Flags),
    /// Read and decode everything, and list bad records, duplicates and leaks between splits
    Check(check::Flags),
    /// Summarise each column
    Stats(stats::Flags),
    /// Write texts or chats as token shards; if it is killed, the same call goes on
    Tokenize(tokenize::Flags),
    /// Say what a checkpoint holds
    Checkpoint(checkpoint::Flags),
    /// Print a script that completes this command in a shell
    Completions { shell: clap_complete::Shell },
}

fn main() -> ExitCode {
    let call = match Call::try_parse() {
        Ok(call) => call,
        Err(error) => return failure::of_parsing(&error),
    };
    terminal::show_warnings();
    let mut out = Output::new(call.json);
    let outcome = run(call.command, &mut out);
    // The reader may have gone, but a script may still want the verdict.
    let flushed = terminal::unless_closed(out.flush());
    failure::exit_code(outcome.and_then(|verdict| flushed.map(|()| verdict)))
}

fn run(command: Command, out: &mut Output) -> Result<Verdict> {
    match command {
        Command::Check(flags) => return check::run(&flags, out),
        Command::Stats(flags) => return stats::run(&flags, out),
        Command::Inspect(flags) => inspect::run(&flags, out)?,
        Command::Info(flags) => info::run(&flags, out)?,
        Command::Tokenize(flags) => tokenize::run(&flags, out)?,
        Command::Checkpoint(flags) => checkpoint::run(&flags, out)?,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Call::command(), "feedrail", &mut script);
            out.own_text(&script)?;
        }
    }
    Ok(Verdict::Good)
}
