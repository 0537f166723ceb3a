//! `feedrail check`: reads and decodes everything, and says what would hurt a run.

mod digest;
mod ledger;
mod repeats;
mod report;
mod sorting;

use feedrail::{ErrorKind, Result};

use crate::data::{Data, DataFlags, Source, open_each_split};
use crate::failure::{Verdict, wrong_call};
use crate::meaning::Interpreter;
use crate::media::{Decoding, Purpose};
use crate::sample::Sample;
use crate::scan::{self, Record};
use crate::spot::{Bad, Spot};
use crate::terminal::{self, Output};
use crate::value::Value;
use ledger::Ledger;
use report::{BadList, Report, Split};
use sorting::Labels;

/// How many records show which columns have images, sound or labels.
const SAMPLE: usize = 256;

#[derive(clap::Args)]
pub struct Flags {
    /// The field that has each record's class, if it has none of the usual names
    #[arg(long, value_name = "NAME")]
    label: Option<String>,

    #[command(flatten)]
    data: DataFlags,
}

/// What is kept of a good record.
struct Good {
    spot: Spot,
    digest: u128,
    label: Option<String>,
    images: u64,
    clips: u64,
}

pub fn run(flags: &Flags, out: &mut Output) -> Result<Verdict> {
    let mut bad = BadList::new();
    terminal::unless_closed(check(flags, &mut bad, out))?;
    Ok(Verdict::of(bad.count))
}

fn check(flags: &Flags, bad: &mut BadList, out: &mut Output) -> Result<()> {
    let (mut report, mut ledger) = (Report::default(), Ledger::new());
    match read_all(flags, &mut report, &mut ledger, &mut |it| bad.add(&it, out)) {
        // Such damage as in an array's header keeps all the files from being opened.
        Err(error) if matches!(error.kind(), ErrorKind::Source | ErrorKind::BadSample) => {
            bad.add(&Bad::of(&error), out)?;
        }
        read => read?,
    }
    report.repeats = repeats::find(ledger)?;
    report.print(bad, out)
}

fn read_all(
    flags: &Flags,
    report: &mut Report,
    ledger: &mut Ledger,
    on_bad: &mut dyn FnMut(Bad) -> Result<()>,
) -> Result<()> {
    let mut data_flags = flags.data.clone();
    let mut splits = open_each_split(&data_flags.list()?, &data_flags)?;
    // A leak is counted in the later split, and it is the held-out records that it spoils.
    splits.sort_by_key(|split| !split.is_for_training());
    let bar = terminal::progress(|| splits.iter().map(Data::count).sum());
    for data in &splits {
        let sample = Sample::of(data, SAMPLE)?;
        let label = sample.label(flags.label.as_deref());
        // A test split often has no labels.
        if let (Some(name), None, [_]) = (&flags.label, &label, &splits[..])
            && !sample.records.is_empty()
        {
            return Err(sample.shape.lacks(name));
        }
        let mut labels = label.as_deref().map(Labels::new);
        let interpreter = Interpreter::new(
            sample,
            Decoding::new(data.flags.images.decoder(), Purpose::Check),
        );
        // The same file is a duplicate in whichever class's folder it lies.
        let compared = match &data.source {
            Source::Media(media) => vec![media.field().to_owned()],
            _ => Vec::new(),
        };
        let examine = move |record| examine(record, &interpreter, &compared, label.as_deref());
        let mut records = 0;
        ledger.start_split();
        for chunk in scan::in_chunks(data, move |chunk| {
            Vec::from_iter(chunk.into_iter().map(&examine))
        })? {
            let chunk = chunk?;
            bar.inc(chunk.len() as u64);
            for record in chunk {
                let good = match record {
                    Ok(good) => good,
                    Err(bad) => {
                        on_bad(bad)?;
                        continue;
                    }
                };
                records += 1;
                report.records += 1;
                report.images += good.images;
                report.clips += good.clips;
                if let (Some(labels), Some(label)) = (&mut labels, good.label) {
                    labels.add(label);
                }
                ledger.add(good.digest, good.spot)?;
            }
        }
        report.splits.push(Split {
            name: data.flags.split.clone(),
            records,
            labels: labels.and_then(Labels::judge),
        });
    }
    match &flags.label {
        Some(name) if splits.len() > 1 && report.splits.iter().all(|it| it.labels.is_none()) => {
            Err(wrong_call(format!("no split has a field {name:?}")))
        }
        _ => Ok(()),
    }
}

fn examine(
    record: Record,
    interpreter: &Interpreter,
    compared: &[String],
    label: Option<&[String]>,
) -> Result<Good, Bad> {
    let (mut value, spot) = record?;
    let digest = digest::of(value.at(compared).unwrap_or(&value));
    if let Err(error) = interpreter.interpret(&mut value) {
        return Err(Bad { spot, error });
    }
    let label = label.and_then(|path| value.at(path));
    let mut good = Good {
        spot,
        digest,
        label: label
            .filter(|it| !matches!(it, Value::Null))
            .map(Value::spelling),
        images: 0,
        clips: 0,
    };
    good.count_media(&value);
    Ok(good)
}

impl Good {
    fn count_media(&mut self, value: &Value) {
        match value {
            Value::Image(_) => self.images += 1,
            Value::Sound(_) => self.clips += 1,
            Value::List(items) => items.iter().for_each(|item| self.count_media(item)),
            Value::Record(fields) => fields.iter().for_each(|(_, it)| self.count_media(it)),
            _ => {}
        }
    }
}
