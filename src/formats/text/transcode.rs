//! Converts a whole file to UTF-8. Unlike `encoding_rs_io`, it reports invalid input as an error.

use std::io::{self, BufRead, Read};

use encoding_rs::{Decoder, DecoderResult, Encoding};

use crate::io::{ByteSource, Input};

pub(super) fn transcode(input: Input, encoding: &'static Encoding) -> Input {
    let decoder = Some(encoding.new_decoder_without_bom_handling());
    Input::decoded(Transcoder {
        input,
        encoding,
        decoder,
        text: io::Cursor::default(),
        fault: None,
    })
}

struct Transcoder {
    input: Input,
    encoding: &'static Encoding,
    /// `None` after the end.
    decoder: Option<Decoder>,
    text: io::Cursor<Vec<u8>>,
    /// An error to report once `text` has been read.
    fault: Option<io::ErrorKind>,
}

impl ByteSource for Transcoder {}

impl Read for Transcoder {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        while self.text.fill_buf()?.is_empty() {
            if let Some(kind) = self.fault {
                let name = self.encoding.name();
                let cause = format!("it is not valid {name}, and may have another `encoding`");
                return Err(io::Error::new(kind, cause));
            }
            let Some(decoder) = &mut self.decoder else {
                return Ok(0);
            };
            let bytes = self.input.fill_buf()?;
            let (mut text, is_last) = (vec![0; bytes.len() * 2 + 16], bytes.is_empty());
            let (outcome, read, written) =
                decoder.decode_to_utf8_without_replacement(bytes, &mut text, is_last);
            self.input.consume(read);
            text.truncate(written);
            self.text = io::Cursor::new(text);
            self.decoder.take_if(|_| is_last);
            if let DecoderResult::Malformed(..) = outcome {
                self.fault = Some(if is_last {
                    io::ErrorKind::UnexpectedEof
                } else {
                    io::ErrorKind::InvalidData
                });
            }
        }
        self.text.read(out)
    }
}
