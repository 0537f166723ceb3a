//! Runs the command, and makes the files that only its tests need.

use std::path::Path;
use std::process::{Command, Output};

use serde_json::Value;

use crate::cargo::succeeded;

/// Byte-level BPE, whose one special token is `<|endoftext|>`, with the id 0.
pub const TOKENIZER: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/integrations/candle/tokenizer.json"
);

pub fn command(subcommand: &str, data: impl AsRef<Path>, flags: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_feedrail"));
    command.arg(subcommand).arg(data.as_ref()).args(flags);
    command
}

pub fn run(subcommand: &str, data: impl AsRef<Path>, flags: &[&str]) -> Output {
    command(subcommand, data, flags).output().unwrap()
}

/// The one object that `--json` prints, in a run that must exit with `code`.
#[track_caller]
pub fn report(subcommand: &str, data: impl AsRef<Path>, flags: &[&str], code: i32) -> Value {
    let output = run(subcommand, data, &[flags, &["--json"]].concat());
    assert_eq!(output.status.code(), Some(code), "{output:?}");
    serde_json::from_slice(&output.stdout).unwrap()
}

#[track_caller]
pub fn inspect(data: impl AsRef<Path>, flags: &[&str]) -> Vec<Value> {
    let lines = succeeded(run("inspect", data, flags));
    Vec::from_iter(
        lines
            .lines()
            .map(|line| serde_json::from_str(line).unwrap()),
    )
}

/// Returns the standard error of a wrong call, which exits with 2.
#[track_caller]
pub fn refused(output: Output) -> String {
    assert_eq!(output.status.code(), Some(2), "{output:?}");
    String::from_utf8(output.stderr).unwrap()
}

pub fn lines(records: impl IntoIterator<Item = Value>) -> String {
    records.into_iter().map(|it| format!("{it}\n")).collect()
}

/// An image of 32×24 in one shade of grey.
pub fn jpeg(shade: u8) -> Vec<u8> {
    let mut bytes = Vec::new();
    let encoder = jpeg_encoder::Encoder::new(&mut bytes, 95);
    (encoder.encode(&[shade; 32 * 24 * 3], 32, 24, jpeg_encoder::ColorType::Rgb)).unwrap();
    bytes
}

/// A WAV file of so many 8-bit samples, at 8 kHz.
pub fn wav(samples: u32) -> Vec<u8> {
    let format = [16, 0x1_0001, 8000, 8000, 0x8_0001].map(u32::to_le_bytes);
    let (all, data) = ((36 + samples).to_le_bytes(), samples.to_le_bytes());
    let silence = vec![128; samples as usize];
    [
        b"RIFF",
        &all[..],
        b"WAVEfmt ",
        format.as_flattened(),
        b"data",
        &data,
        &silence,
    ]
    .concat()
}

/// A model's folder, with ChatML's template.
pub fn chat_model(folder: &crate::samples::Folder) -> String {
    let template = "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}\
        {% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}";
    let config = serde_json::json!({ "additional_special_tokens": ["<|im_start|>", "<|im_end|>"], "chat_template": template });
    folder.put("model/tokenizer_config.json", config.to_string());
    folder.put("model/tokenizer.json", std::fs::read(TOKENIZER).unwrap());
    folder.path().join("model").display().to_string()
}
