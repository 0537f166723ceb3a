//! `feedrail tokenize`: texts or chats to token shards, in a run that goes on after a kill.

mod work;

use std::path::PathBuf;

use feedrail::formats::{FileFormat, TokenWidth};
use feedrail::{Document, Error, ErrorKind, Place, Result, ResumablePipeline, Tokenizer};
use indicatif::HumanCount;
use serde_json::json;

use crate::content::{Content, open_tokenizer};
use crate::data::{Data, DataFlags};
use crate::failure::{at_file, bad_record, names_call, wrong_call};
use crate::sample::Sample;
use crate::terminal::{self, Output};
use crate::words::counted;
use work::{Documents, Progress, Work};

/// How many records show where the text is.
const SAMPLE: usize = 64;
/// How many bytes of ids may wait for the disk.
const AHEAD_BYTES: usize = 8 << 20;

#[derive(clap::Args)]
#[command(mut_arg("field", |field| field.help(
    "The field that has the text or the messages; before it, give any that lead to a JSON object's list of records"
)))]
pub struct Flags {
    /// A model's folder, a tokenizer.json, or hf://OWNER/NAME
    #[arg(long, value_name = "MODEL")]
    tokenizer: PathBuf,

    /// Write PREFIX-00000.bin with PREFIX-00000.idx, and so on
    #[arg(long, value_name = "PREFIX")]
    out: PathBuf,

    /// Put this id after each text, in place of all that the tokenizer would add
    #[arg(long, value_name = "ID")]
    end: Option<u32>,

    /// Put this id before each text, likewise
    #[arg(long, value_name = "ID")]
    start: Option<u32>,

    /// Keep a special token that a text spells as text; --end and --start imply it
    #[arg(long)]
    special_tokens_as_text: bool,

    /// Give a special token that a text spells its id
    #[arg(long, conflicts_with = "special_tokens_as_text")]
    parse_special_tokens: bool,

    /// Take the records as chats, even if they have a text too
    #[arg(long)]
    chats: bool,

    /// A Jinja template for chats, in place of the model's own
    #[arg(long, value_name = "FILE")]
    chat_template: Option<PathBuf>,

    /// The date that a chat template writes, as YYYY-MM-DD
    #[arg(long)]
    date: Option<String>,

    /// Leave out up to this many bad records, with a warning for each
    #[arg(long, value_name = "N", default_value_t = 0)]
    skip_errors: u64,

    /// End a shard once it has this many bytes of tokens; a kill loses at most one shard's work
    #[arg(long, value_name = "N", default_value_t = 256 << 20, value_parser = clap::value_parser!(u64).range(1..))]
    shard_bytes: u64,

    #[command(flatten)]
    data: DataFlags,
}

/// All that decides which ids are written.
struct Job {
    data: Data,
    content: Content,
    tokenizer: Tokenizer,
    width: TokenWidth,
}

pub fn run(flags: &Flags, out: &mut Output) -> Result<()> {
    let job = Job::new(flags)?;
    let mut work = Work::open(&flags.out, job.width, &job.data.files)?;
    let (documents, mut done) = work.resume(&|| job.documents(flags))?;
    let kept = done.documents;
    if let Some(documents) = documents {
        write(&job, flags.shard_bytes, documents, &mut work, &mut done)?;
    }
    let shards = Vec::from_iter(
        work.publish(done.shards)?
            .iter()
            .map(|it| Place::file(it).to_string()),
    );

    let Progress {
        documents,
        tokens,
        skipped,
        ..
    } = done;
    let width = format!("{:?}", job.width).to_lowercase();
    if out.is_json {
        return out.json(&json!({
            "documents": documents, "tokens": tokens, "skipped": skipped, "kept": kept, "width": width, "shards": shards,
        }));
    }
    out.fact("read", job.content.in_words())?;
    match kept {
        0 => out.fact("documents", HumanCount(documents))?,
        _ => out.fact(
            "documents",
            format_args!(
                "{}, of which an earlier run had written {}",
                HumanCount(documents),
                HumanCount(kept)
            ),
        )?,
    }
    if skipped > 0 {
        out.fact("skipped", counted(skipped, "bad record"))?;
    }
    out.fact("tokens", format_args!("{} as {width}", HumanCount(tokens)))?;
    out.fact(
        "shards",
        format_args!("{}, from {} on", HumanCount(done.shards), shards[0]),
    )
}

impl Job {
    fn new(flags: &Flags) -> Result<Self> {
        let (data, content) = find_content(flags)?;
        let tokenizer = tokenizer_for(flags, &content)?;
        Ok(Self {
            data: match content.path.first() {
                Some(column) => data.with_only(vec![column.clone()]),
                None => data,
            },
            width: match tokenizer.vocabulary_size() {
                ..=0x1_0000 => TokenWidth::U16,
                _ => TokenWidth::I32,
            },
            content,
            tokenizer,
        })
    }

    /// Its checkpoints are refused for other files, and for any setting that changes the shards.
    fn documents(&self, flags: &Flags) -> Result<Documents> {
        let (content, tokenizer) = (self.content.clone(), self.tokenizer.clone());
        let settings = format!(
            "{} by {}, in shards of {} bytes{}",
            content.in_words(),
            tokenizer.identity(),
            flags.shard_bytes,
            self.data.flags.options.in_rust(self.data.format)?
        );
        let records = self.data.records()?;
        let documents = records
            .try_par_map(move |record| content.encode(&record, &tokenizer))
            .max_bytes(AHEAD_BYTES, |document| size_of_val(document.tokens()))
            .named("tokenize");
        let documents: ResumablePipeline<Document<u32>> = match flags.skip_errors {
            0 => documents.boxed_resumable(),
            most => documents.skip_errors(most).boxed_resumable(),
        };
        Ok(documents.version(&settings))
    }
}

/// The last `--field` names the text, unless it is needed to reach the records of a JSON object.
fn find_content(flags: &Flags) -> Result<(Data, Content)> {
    let mut data_flags = flags.data.clone();
    let mut named = data_flags.field.pop();
    let mut data = Data::open(&data_flags)?;
    if !data.is_stream() {
        return Err(wrong_call(format!(
            "the data is {:?}, which has no text",
            data.format
        )));
    }
    let sample_of = |data: &Data| {
        let mut sample = Sample::of(data, SAMPLE)?;
        sample.require_records().map(|()| sample)
    };
    let sample = match sample_of(&data) {
        Err(error)
            if named.is_some()
                && data.format == FileFormat::JsonLines
                && names_call(&error.to_string(), "field(") =>
        {
            data.flags.field.extend(named.take());
            sample_of(&data)?
        }
        sample => sample?,
    };
    let content = Content::find(&sample, named.as_deref(), flags.chats)?;
    Ok((data, content))
}

fn tokenizer_for(flags: &Flags, content: &Content) -> Result<Tokenizer> {
    let is_for_texts = flags.start.or(flags.end).is_some() || flags.parse_special_tokens;
    if content.is_chat && is_for_texts {
        return Err(wrong_call(
            "the records are chats, whose template adds the special tokens; leave out --start, --end and --parse-special-tokens",
        ));
    }
    let mut tokenizer = open_tokenizer(&flags.tokenizer)?;
    tokenizer = flags
        .start
        .into_iter()
        .fold(tokenizer, Tokenizer::start_with);
    tokenizer = flags.end.into_iter().fold(tokenizer, Tokenizer::end_with);
    if flags.special_tokens_as_text {
        tokenizer = tokenizer.special_tokens_as_text();
    }
    if flags.parse_special_tokens {
        tokenizer = tokenizer.parse_special_tokens();
    }
    if let Some(path) = &flags.chat_template {
        let template = std::fs::read_to_string(path).map_err(at_file(path));
        tokenizer =
            tokenizer.with_chat_template(&template.map_err(|error| wrong_call(error.to_string()))?);
    }
    if let Some(date) = &flags.date {
        tokenizer = tokenizer.with_date(date);
    }
    Ok(tokenizer)
}

/// Writes the shards after those that are `done`. Where they end follows from the documents alone.
fn write(
    job: &Job,
    shard_bytes: u64,
    mut documents: Documents,
    work: &mut Work,
    done: &mut Progress,
) -> Result<()> {
    let shard_tokens = shard_bytes.div_ceil(if job.width == TokenWidth::U16 { 2 } else { 4 });
    let bar = terminal::progress(|| job.data.count());
    bar.set_position(done.documents);
    bar.reset_eta();
    let (mut shard, mut first_token) = (work.start_shard(done.shards)?, done.tokens);
    loop {
        let is_full = done.tokens - first_token >= shard_tokens;
        let before = is_full.then(|| (documents.checkpoint(), documents.bad_samples()));
        let document = match documents.blocking_next() {
            Some(Ok(document)) => document,
            Some(Err(error)) => {
                work.abandon_shard(shard);
                return Err(with_way_on(error));
            }
            None => break,
        };
        // Megatron cannot read a shard with no token, so an empty document never starts one.
        if let Some((checkpoint, skipped)) = before.filter(|_| !document.tokens().is_empty()) {
            (done.shards, done.skipped) = (done.shards + 1, skipped);
            work.end_shard(shard, done, &checkpoint)?;
            (shard, first_token) = (work.start_shard(done.shards)?, done.tokens);
        }
        shard.write_document(&document)?;
        done.documents += 1;
        done.tokens += document.tokens().len() as u64;
        bar.inc(1);
    }
    if done.tokens == 0 {
        return Err(bad_record("the data has no token"));
    }
    (done.shards, done.skipped, done.is_complete) =
        (done.shards + 1, documents.bad_samples(), true);
    work.end_shard(shard, done, &documents.checkpoint())
}

fn with_way_on(error: Error) -> Error {
    match error.kind() == ErrorKind::BadSample {
        true => bad_record(format!(
            "{error}; --skip-errors N leaves out up to N bad records"
        )),
        false => error,
    }
}
