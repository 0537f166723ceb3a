//! `feedrail inspect`: a line of JSON for each record.

use feedrail::Result;
use feedrail::prelude::*;
use serde_json::json;

use crate::data::{Data, DataFlags, LABEL, Order, Source, VALUES, choose_one, tar};
use crate::failure::wrong_call;
use crate::media::{Decoding, ImageFacts, Medium, Purpose, SoundFacts};
use crate::terminal::{Output, to_json};
use crate::value::Value;

#[derive(clap::Args)]
pub struct Flags {
    /// Stop after this many records
    #[arg(long, value_name = "N")]
    limit: Option<u64>,

    /// Shuffle the records, as well as their format allows
    #[arg(long, value_name = "SEED")]
    shuffle: Option<u64>,

    /// Print only the share of the rank that the environment names; each record is in one share
    #[arg(long)]
    share: bool,

    #[command(flatten)]
    data: DataFlags,
}

pub fn run(flags: &Flags, out: &mut Output) -> Result<()> {
    let data = Data::open(&flags.data)?;
    if let Source::Arrays(arrays) = &data.source
        && arrays.len() > 1
    {
        return Err(choose_one(arrays));
    }
    let rank = flags.share.then(Rank::from_env).transpose();
    let order = Order {
        seed: flags.shuffle,
        rank: rank.map_err(|error| wrong_call(error.to_string()))?,
    };
    let records = data.records_in(order, tar::summary)?;
    let decoding = Decoding::new(data.flags.images.decoder(), Purpose::Measure);
    let lines = records.try_par_map(move |record| line(&data.source, &decoding, record));
    for line in lines.take(flags.limit.unwrap_or(u64::MAX)) {
        out.own_text((line? + "\n").as_bytes())?;
    }
    Ok(())
}

fn line(source: &Source, decoding: &Decoding, record: Value) -> Result<String> {
    match (source, record) {
        (Source::Media(media), record) => {
            let file = record.get(media.field()).and_then(Value::as_file);
            let (bytes, path) = file.unwrap_or_default();
            let (bytes, label) = (bytes.unwrap_or_default(), record.get(LABEL));
            to_json(&match media.medium {
                Medium::Image => {
                    let image = decoding.image(bytes)?;
                    let mean = image.sums.map(|sum| sum as f64 / image.pixels() as f64);
                    let ImageFacts { width, height, .. } = image;
                    json!({ "path": path, "label": label, "width": width, "height": height, "mean": mean })
                }
                Medium::Sound => {
                    let SoundFacts {
                        seconds,
                        rate,
                        channels,
                    } = decoding.sound(bytes)?;
                    json!({ "path": path, "label": label, "seconds": seconds, "rate": rate, "channels": channels })
                }
            })
        }
        (Source::Arrays(_) | Source::Tokens(_), Value::Record(mut fields)) => {
            let values = match fields.pop().unwrap_or_default() {
                (_, Value::List(values)) => values,
                (_, only) => vec![only],
            };
            let shape = match source {
                Source::Arrays(arrays) => arrays[0].shape.get(1..).unwrap_or_default(),
                _ => &[values.len()],
            };
            let shape = shape.iter().map(|&len| len as u64).collect();
            fields.extend([
                ("shape".into(), shape),
                (VALUES.into(), Value::List(values)),
            ]);
            to_json(&Value::Record(fields))
        }
        (_, record) => to_json(&record),
    }
}
