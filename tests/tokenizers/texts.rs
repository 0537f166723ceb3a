//! Seeded texts that mix scripts, emoji, combining marks, white space and special tokens.

use feedrail::Rng;

use crate::percent;

pub const PLAY: &str = include_str!("../../examples/pretrain/coriolanus.txt");

#[rustfmt::skip]
const PIECES: &[&str] = &[
    "Hello", "world", "don't", "I'LL", "'s", "x", "1234567", "3.14", "½", "²", "٣٤", "...", "--", "_", "$",
    "fn main() {", "</div>", "http://a.b/c?d=e", "Straße", "İstanbul", "ǅ", "ſ", "ΟΔΟΣ", "привет", "مرحبا",
    "שָׁלוֹם", "नमस्ते", "தமிழ்", "สวัสดี", "你好，世界", "𠮷", "こんにちは", "ｶﾞｷﾞ", "한국어", "\u{1112}\u{1161}\u{11ab}",
    "ሰላም", "ｆｕｌｌ", "ﬁ", "㍿", "😀", "👩‍👩‍👧‍👦", "🇩🇪", "👍🏽", "❤️", "1️⃣", "é", "e\u{301}", "\u{301}", "a\u{323}\u{308}\u{20dd}",
    " ", " ", " ", "  ", "\t", "\n", "\r\n", "\n\n\n", "\u{b}", "\u{1c}", "\u{85}", "\u{a0}", "\u{2003}", "\u{2028}",
    "\u{3000}", "\u{200b}", "\u{200d}", "\u{ad}", "\u{feff}", "\u{fffd}", "\0", "\u{7f}", "\u{e000}", "\u{10ffff}", "▁", "Ġ", "##",
    "<|endoftext|>", "<|im_start|>", "<|endoftext", "[CLS]", "[MASK]", "[unk]", "<s>", "</s>", "<mask>", "<unk>", "<extra_id_7>",
];

pub fn texts() -> Vec<String> {
    let mut rng = Rng::new(0);
    let mixes = (0..10 * percent()).map(|_| {
        let pieces = (0..rng.range(0..12)).map(|_| PIECES[rng.range(0..PIECES.len())]);
        String::from_iter(pieces)
    });
    let runs = [" ", "\n", " \t", "\u{3000}", "a", "7", "😀", "\u{301}"].into_iter();
    let runs = runs.flat_map(|piece| [63, 64, 65, 2000].map(|n| format!("a{}b", piece.repeat(n))));
    mixes.chain(runs).chain([PLAY.to_owned()]).collect()
}
