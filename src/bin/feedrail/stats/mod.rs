//! `feedrail stats`: the figures of each column.

mod column;
mod numbers;
mod report;
mod table;

use std::path::PathBuf;
use std::sync::Arc;

use feedrail::{ErrorKind, Result, Tokenizer};
use indicatif::ProgressBar;

use crate::content::{Content, open_tokenizer};
use crate::data::{Data, DataFlags};
use crate::failure::{Verdict, hint};
use crate::meaning::Interpreter;
use crate::media::{Decoding, Purpose};
use crate::sample::Sample;
use crate::scan::{self, Record};
use crate::spot::Bad;
use crate::terminal::{self, Output};
use crate::value::Value;
use column::{Column, Measure};
use report::Report;
use table::Table;

/// How many records show which cells are numbers, and which bytes are images or sound.
const SAMPLE: usize = 1024;
/// How many chats show whether the tokenizer has a template for them.
const CHATS: usize = 16;
/// How many bad records are named.
const NAMED: usize = 5;

#[derive(clap::Args)]
pub struct Flags {
    /// Count tokens too: a model's folder, a tokenizer.json, or hf://OWNER/NAME
    #[arg(long, value_name = "MODEL")]
    tokenizer: Option<PathBuf>,

    #[command(flatten)]
    data: DataFlags,
}

/// The sums of some records.
#[derive(Default)]
struct Sums {
    all: Column,
    records: u64,
    bad: u64,
    first_bad: Vec<Bad>,
}

struct Surveyor {
    interpreter: Interpreter,
    tokenizer: Option<Tokenizer>,
    /// Set if the records are chats, and the tokenizer has a template for them.
    chat: Option<Content>,
}

pub fn run(flags: &Flags, out: &mut Output) -> Result<Verdict> {
    let data = Data::open(&flags.data)?;
    let tokenizer = flags.tokenizer.as_deref().map(open_tokenizer).transpose()?;
    let tokenizer = tokenizer.map(|it| it.without_special_tokens().special_tokens_as_text());
    let sample = sample_of(&data, tokenizer.is_some())?;
    let names = Vec::from_iter(sample.shape.fields().map(|(name, _)| name.clone()));
    let chat = tokenizer.as_ref().and_then(|it| chat_for(&sample, it));
    let table = Table::of(&data, &sample.shape).filter(|_| chat.is_none());
    let surveyor = Arc::new(Surveyor {
        interpreter: Interpreter::new(
            sample,
            Decoding::new(data.flags.images.decoder(), Purpose::Measure),
        ),
        tokenizer,
        chat,
    });

    let bar = terminal::progress(|| data.count());
    let by_columns = table.map(|table| by_columns(&data, &table, &names, &surveyor, &bar));
    let sums = match by_columns.flatten() {
        Some(sums) => sums,
        None => by_rows(&data, &surveyor, &bar)?,
    };
    drop(bar);

    let report = Report::new(sums.all, sums.records, sums.bad, data.name_of_whole());
    let printed = match out.is_json {
        true => out.json(&report),
        false => report.print(out),
    };
    terminal::unless_closed(printed.and_then(|()| out.flush()))?;
    for bad in &sums.first_bad {
        terminal::tell("bad record", &bad.to_string());
    }
    if let Some(first) = sums.first_bad.first() {
        let hint = hint(&first.error).unwrap_or("`feedrail check` lists them all".to_owned());
        terminal::tell("hint", &hint);
    }
    Ok(Verdict::of(sums.bad))
}

/// Parquet and Arrow state their types, so no record is read unless there may be images, partitions or chats.
fn sample_of(data: &Data, looks_for_chats: bool) -> Result<Sample> {
    let is_partitioned = data
        .files
        .paths()
        .any(|path| path.to_string_lossy().contains('='));
    if data.is_columnar() && !is_partitioned && !looks_for_chats {
        let stated = Sample::of(data, 0)?;
        if stated.shape.fields().next().is_some() && !stated.shape.has_bytes() {
            return Ok(stated);
        }
    }
    Sample::of(data, SAMPLE)
}

fn chat_for(sample: &Sample, tokenizer: &Tokenizer) -> Option<Content> {
    let chat = Content::whole_chat(sample)?;
    let errors = sample
        .records
        .iter()
        .map(|it| chat.encode(it, tokenizer).err());
    match errors
        .take(CHATS)
        .flatten()
        .find(|error| error.kind() == ErrorKind::Config)
    {
        Some(error) => {
            terminal::tell("warning", &format!("whole chats are not counted: {error}"));
            None
        }
        None => Some(chat),
    }
}

/// It gives up at any damage or bad record, which only a pass by rows can place and leave out.
fn by_columns(
    data: &Data,
    table: &Table,
    names: &[String],
    surveyor: &Arc<Surveyor>,
    bar: &ProgressBar,
) -> Option<Sums> {
    let mut all = table.read(data, bar).ok()?;
    let rest = names.iter().filter(|name| !all.fields.contains_key(*name));
    let rest = Vec::from_iter(rest.cloned());
    if !rest.is_empty() {
        let rest = by_rows(&data.with_only(rest), surveyor, bar).ok();
        all.fields
            .extend(rest.filter(|rest| rest.bad == 0)?.all.fields);
    }
    let in_order = names
        .iter()
        .filter_map(|name| all.fields.swap_remove_entry(name));
    all.fields = in_order.collect();
    Some(Sums {
        records: all.records,
        all,
        ..Sums::default()
    })
}

fn by_rows(data: &Data, surveyor: &Arc<Surveyor>, bar: &ProgressBar) -> Result<Sums> {
    let (surveyor, mut sums) = (surveyor.clone(), Sums::default());
    bar.reset();
    for part in scan::in_chunks(data, move |chunk| surveyor.sum_up(chunk))? {
        let part = part?;
        bar.inc(part.records + part.bad);
        sums.all.merge_records(part.all);
        sums.records += part.records;
        sums.bad += part.bad;
        sums.first_bad.extend(part.first_bad);
        sums.first_bad.truncate(NAMED);
    }
    Ok(sums)
}

impl Surveyor {
    fn sum_up(&self, chunk: Vec<Record>) -> Sums {
        let mut sums = Sums::default();
        for record in chunk {
            let added = record.and_then(|(value, spot)| {
                self.add(value, &mut sums)
                    .map_err(|error| Bad { spot, error })
            });
            if let Err(bad) = added {
                sums.bad += 1;
                sums.first_bad.push(bad);
            }
        }
        sums
    }

    /// A record that only the tokenizer refuses is bad, but still counts in the other figures.
    fn add(&self, mut record: Value, sums: &mut Sums) -> Result<(), String> {
        let chat = self.chat.as_ref().zip(self.tokenizer.as_ref());
        let chat = chat.map(|(chat, tokenizer)| chat.encode(&record, tokenizer));
        self.interpreter.interpret(&mut record)?;
        sums.records += 1;
        let added = sums.all.add_record(&record, self.tokenizer.as_ref());
        if let Some(chat) = added
            .and(chat.transpose())
            .map_err(|error| error.to_string())?
        {
            sums.all
                .measure(Measure::Tokens)
                .add_count(chat.tokens().len());
        }
        Ok(())
    }
}
