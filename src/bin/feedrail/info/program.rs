//! Writes a program that reads the data, and starts a pipeline.

use std::collections::HashSet;
use std::path::Path;

use feedrail::formats::FileFormat;
use feedrail::{Place, Result};

use super::structs;
use crate::data::{AnyArray, Data, MediaFiles, Source};
use crate::media::Medium;
use crate::shape::Shape;

/// The parts that differ from one format to another.
#[derive(Default)]
struct Program {
    imports: String,
    types: String,
    /// Statements that define `data`.
    opening: Vec<String>,
    /// The stages between `pipeline()` and `batch`.
    stages: String,
}

pub fn for_data(data: &Data, shape: &Shape) -> Result<String> {
    let Program {
        imports,
        types,
        opening,
        stages,
    } = match &data.source {
        Source::Stream => for_stream(data, shape)?,
        Source::Arrays(arrays) => for_arrays(data, arrays),
        Source::Tokens(_) => for_tokens(data),
        Source::Media(media) => for_media(data, media),
    };
    let opening = opening.join("\n    ");
    let program = format!(
        "use feedrail::{imports};
use feedrail::prelude::*;

{types}fn main() -> feedrail::Result<()> {{
    {opening}
    let records = data.shuffle().shard(Rank::from_env()?).pipeline();
    for batch in records{stages}.batch(32) {{
        println!(\"{{}} records\", batch?.len());
    }}
    Ok(())
}}
"
    );
    Ok(needs(data, &types) + &program)
}

/// A comment that names the features and crates that the program needs.
fn needs(data: &Data, types: &str) -> String {
    let is_packed =
        |end: &str| (data.files.paths()).any(|path| path.extension() == Some(end.as_ref()));
    let features = [
        ("arrow", data.format == FileFormat::Arrow),
        (
            "audio",
            data.format == FileFormat::Audio || types.contains("audio::Clip"),
        ),
        ("bzip2", is_packed("bz2")),
        ("parquet", data.format == FileFormat::Parquet),
        ("remote", data.is_remote()),
        ("vision", data.format == FileFormat::Image),
        ("xz", is_packed("xz")),
    ];
    let features = features.iter().filter(|(_, is_needed)| *is_needed);
    let features = features.map(|(name, _)| format!("the feature `{name}`"));
    let crates = [
        ("serde::Deserialize", "serde with `derive`"),
        ("serde_json::Value", "serde_json"),
    ];
    let crates = crates.iter().filter(|(path, _)| types.contains(path));
    match &Vec::from_iter(features.chain(crates.map(|(_, name)| (*name).to_owned())))[..] {
        [] => String::new(),
        all => format!("// This needs {}.\n", all.join(", and ")),
    }
}

/// A path as a string literal, without the secrets of a URL.
fn literal(path: &Path) -> String {
    format!("{:?}", Place::file(path).to_string())
}

fn find_files(data: &Data) -> String {
    let call = |method: &str, name: &Option<String>| {
        name.as_ref().map(|name| format!(".{method}({name:?})?"))
    };
    let calls = [
        call("config", &data.flags.config),
        call("split", &data.flags.split),
    ];
    let calls = String::from_iter(calls.into_iter().flatten());
    let list = match data.flags.several() {
        Some(paths) => format!(
            "from_paths([{}])",
            Vec::from_iter(paths.map(|it| literal(it))).join(", ")
        ),
        None => format!("find({})", literal(&data.flags.pattern)),
    };
    format!("let files = Files::{list}?{calls};")
}

fn imports_of(names: &[&str]) -> String {
    let mut names = [names, &["Files"]].concat();
    names.sort_unstable();
    format!("formats::{{{}}}", names.join(", "))
}

fn for_stream(data: &Data, shape: &Shape) -> Result<Program> {
    let (reader, record, stages) = match data.format {
        FileFormat::JsonLines => ("JsonLines", "::<Record>", ""),
        FileFormat::Csv => ("Csv", "::<Record>", ""),
        FileFormat::Parquet => ("Parquet", "::<Record>", ""),
        FileFormat::Arrow => ("Arrow", "::<Record>", ""),
        FileFormat::WebDataset => (
            "WebDataset",
            "",
            ".try_par_map(|sample| sample.decode::<Record>())",
        ),
        _ => ("TextLines", "", ""),
    };
    let mut settings = data.flags.options.in_rust(data.format)?;
    if data.format == FileFormat::JsonLines {
        settings.extend(
            data.flags
                .field
                .iter()
                .map(|name| format!(".field({name:?})")),
        );
    }
    Ok(Program {
        imports: imports_of(&[reader]),
        types: match reader {
            "TextLines" => String::new(),
            _ => structs::for_records(shape) + "\n",
        },
        opening: vec![
            find_files(data),
            format!("let data = {reader}{record}::open(files)?{settings};"),
        ],
        stages: stages.to_owned(),
    })
}

/// It pairs the first array, or the first for training, with the next that has as many rows.
fn for_arrays(data: &Data, arrays: &[AnyArray]) -> Program {
    let mut arrays = Vec::from_iter(arrays);
    arrays.sort_by_key(|array| !array.field().contains("train"));
    let (first, mut opening) = (arrays[0], vec![find_files(data)]);
    let element = |array: &AnyArray| structs::number(&array.dtype).to_owned();
    let reader = if first.name.is_some() {
        "Arrays"
    } else {
        "Array"
    };
    if first.name.is_none() {
        opening.push(format!(
            "let data = Array::<{}>::open(files)?;",
            element(first)
        ));
    } else {
        opening.push("let arrays = Arrays::open(files)?;".to_owned());
        let (mut taken, mut names) = (HashSet::from(["arrays".to_owned()]), Vec::new());
        for array in arrays
            .iter()
            .filter(|array| array.rows() == first.rows())
            .take(2)
        {
            let (name, field) = (
                structs::identifier(array.field(), &mut taken),
                array.field(),
            );
            opening.push(format!(
                "let {name} = arrays.get::<{}>({field:?})?;",
                element(array)
            ));
            names.push(name);
        }
        let zip = names.get(1).map(|second| format!(".zip({second})?"));
        opening.push(format!(
            "let data = {}{};",
            names[0],
            zip.unwrap_or_default()
        ));
    }
    Program {
        imports: imports_of(&[reader]),
        opening,
        ..Program::default()
    }
}

fn for_tokens(data: &Data) -> Program {
    let (names, open) = match data
        .flags
        .dtype
        .filter(|_| data.format == FileFormat::Tokens)
    {
        Some(dtype) => (
            &["TokenWidth", "Tokens"][..],
            format!(
                "Tokens::open(files, TokenWidth::{:?})?.windows::<u32>({})?",
                dtype.width(),
                data.flags.window
            ),
        ),
        None => (
            &["Megatron"][..],
            "Megatron::open(files)?.masked_documents::<u32>()?".to_owned(),
        ),
    };
    Program {
        imports: imports_of(names),
        opening: vec![find_files(data), format!("let data = {open};")],
        ..Program::default()
    }
}

fn for_media(data: &Data, media: &MediaFiles) -> Program {
    let (module, kind, stages) = match media.medium {
        Medium::Image => (
            "vision",
            "Image",
            format!(
                ".augment::<f32>(Transform::random_resized_crop(224){})",
                data.flags.images.in_rust()
            ),
        ),
        Medium::Sound => (
            "audio",
            "Audio",
            ".featurize(Transform::log_mel(16_000, 80))".to_owned(),
        ),
    };
    let (imports, opening) = match &media.folder {
        Some(folder) => {
            let call = if media.classes.is_empty() {
                "unlabelled"
            } else {
                "open"
            };
            let open = format!("let data = {kind}Folder::{call}({})?;", literal(folder));
            (format!("{module}::{{{kind}Folder, Transform}}"), vec![open])
        }
        None => (
            format!("formats::Files;\nuse feedrail::{module}::{{{kind}List, Transform}}"),
            vec![
                find_files(data),
                format!(
                    "let data = {kind}List::new(\"\", files.paths().map(|path| (path, 0u32)))?;"
                ),
            ],
        ),
    };
    Program {
        imports,
        opening,
        stages,
        ..Program::default()
    }
}
