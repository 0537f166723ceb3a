//! Has eSpeak NG say each digit in many voices.

use std::path::Path;
use std::process::Command;

use feedrail::Rng;

use crate::common::Result;

const VOICES: [&str; 11] = [
    "m1", "m2", "m3", "m4", "m5", "m6", "m7", "f1", "f2", "f3", "f4",
];
const ACCENTS: [&str; 4] = ["en-us", "en-gb", "en-gb-scotland", "en-029"];

/// Writes `each` clips of every digit, in a subfolder for that digit.
pub fn record(folder: &Path, each: usize) -> Result {
    let mut rng = Rng::new(0);
    for digit in ('0'..='9').map(String::from) {
        std::fs::create_dir(folder.join(&digit))?;
        for take in 0..each {
            let (accent, voice) = (
                ACCENTS[rng.range(0..ACCENTS.len())],
                VOICES[rng.range(0..VOICES.len())],
            );
            let status = Command::new("espeak-ng")
                .args(["-v", &format!("{accent}+{voice}")])
                .args(["-p", &rng.range(25..=75).to_string()])
                .args(["-s", &rng.range(130..=200).to_string()])
                .arg("-w")
                .arg(folder.join(&digit).join(format!("{take}.wav")))
                .arg(&digit)
                .status();
            let status = status.map_err(|cause| {
                format!("install `espeak-ng`, or name a folder with --data: {cause}")
            })?;
            if !status.success() {
                return Err(format!("espeak-ng has failed: {status}").into());
            }
        }
    }
    Ok(())
}
