//! The settings of the image decoder, whose flags are named as its methods are.

use clap::Args;
use feedrail::vision::Decoder;

#[derive(Args, Clone)]
pub struct ImageOptions {
    /// Images: the colour to lay transparent ones over, such as 255,255,255
    #[arg(long, value_name = "R,G,B", value_parser = colour)]
    background: Option<[u8; 3]>,

    /// Images: the number of pixels above which one is refused
    #[arg(long, value_name = "N")]
    max_pixels: Option<usize>,
}

fn colour(text: &str) -> Result<[u8; 3], &'static str> {
    let channels = text.split(',').map(|channel| channel.trim().parse().ok());
    let channels = channels.collect::<Option<Vec<u8>>>();
    (channels.and_then(|all| all.try_into().ok())).ok_or("give three numbers from 0 to 255")
}

impl ImageOptions {
    pub fn decoder(&self) -> Decoder {
        let decoder = self
            .background
            .into_iter()
            .fold(Decoder::new(), Decoder::background);
        self.max_pixels
            .into_iter()
            .fold(decoder, Decoder::max_pixels)
    }

    /// The call that gives a `Transform` the same settings. It is empty if there are none.
    pub fn in_rust(&self) -> String {
        let background = self.background.map(|rgb| format!(".background({rgb:?})"));
        let max_pixels = self.max_pixels.map(|most| format!(".max_pixels({most})"));
        match String::from_iter(background.into_iter().chain(max_pixels)) {
            none if none.is_empty() => none,
            calls => format!(".decoder(feedrail::vision::Decoder::new(){calls})"),
        }
    }
}
