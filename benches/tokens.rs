//! Shuffled windows of tokens, beside a bare loop on every core that reuses one buffer a thread.
//!
//! Batches that wait for a consumer cannot share one buffer. So the loop also runs with eight
//! buffers a thread, which is as many as the pipeline has under way.
//!
//! feedrail converts with AVX2 too, where the processor has it. That is about three quarters of its
//! time, and alone about as much as the loop takes. The rest is mostly the kernel's and feedrail's
//! own work of handing on a batch every 20 µs, among four threads on two cores.
//!
//! `token-masks` sets shuffled chats with their loss masks beside the same chats as plain ids.

mod support;

use std::fs::File;
use std::hint::black_box;

use feedrail::formats::{Megatron, TokenWidth, TokenWriter, Tokens};
use feedrail::prelude::*;
use feedrail::{Document, Rng};

use support::{compare, is_selected};

const BYTES: usize = 1 << 30;
const WINDOW: usize = 2048;
const BATCH: usize = 32;
const WINDOWS: usize = BYTES / 2 / WINDOW;

#[inline(always)]
fn widen(file: &[u8], order: &[usize], buffers: usize) -> u64 {
    let (mut batches, mut sum) = (vec![vec![0; BATCH * WINDOW]; buffers], 0);
    for (step, indices) in order.chunks(BATCH).enumerate() {
        let batch = &mut batches[step % buffers];
        for (row, index) in batch.chunks_mut(WINDOW).zip(indices) {
            let ids = file[index * 2 * WINDOW..][..2 * WINDOW].as_chunks().0;
            (row.iter_mut().zip(ids)).for_each(|(out, &id)| *out = u16::from_le_bytes(id).into());
        }
        sum += checksum(black_box(batch));
    }
    sum
}

#[allow(unsafe_code, reason = "the instructions are chosen at run time")]
fn bare(file: &[u8], order: &[usize], buffers: usize) -> u64 {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        #[target_feature(enable = "avx2")]
        fn with_avx2(file: &[u8], order: &[usize], buffers: usize) -> u64 {
            widen(file, order, buffers)
        }
        // SAFETY: the processor has AVX2.
        return unsafe { with_avx2(file, order, buffers) };
    }
    widen(file, order, buffers)
}

fn checksum(batch: &[i64]) -> u64 {
    batch.iter().step_by(WINDOW).sum::<i64>() as u64
}

fn masks() {
    const CHATS: u64 = 100_000;
    let (folder, mut rng) = (tempfile::tempdir().unwrap(), Rng::new(0));
    let mut writer = TokenWriter::create(folder.path().join("chats"), TokenWidth::U16).unwrap();
    for _ in 0..CHATS {
        let len = rng.range(100..1100usize);
        let chat = Document::new(Vec::from_iter((0..len).map(|_| rng.range(0..50_000u32))));
        let mask = Vec::from_iter((0..len).map(|token| token % 200 >= 50));
        (writer.write_document(&chat.with_loss_mask(mask).unwrap())).unwrap();
    }
    writer.finish().unwrap();
    let corpus = Megatron::open(folder.path()).unwrap();
    let masked = corpus.masked_documents::<u32>().unwrap();
    let plain = corpus.ids_only().documents::<u32>().unwrap();
    let ours = || {
        let chats = masked.clone().shuffle().pipeline().into_iter();
        chats.map(|chat| u64::from(chat.unwrap().tokens()[0])).sum()
    };
    let peer = || {
        let chats = plain.clone().shuffle().pipeline().into_iter();
        chats.map(|ids| u64::from(ids.unwrap()[0])).sum()
    };
    compare("token-masks", CHATS, ours, peer);
}

fn main() {
    if is_selected("token-masks") {
        masks();
    }
    let (folder, mut rng) = (tempfile::tempdir().unwrap(), Rng::new(0));
    let path = folder.path().join("tokens.bin");
    let words = Vec::from_iter((0..BYTES / 8).map(|_| rng.next_u64()));
    std::fs::write(&path, bytemuck::cast_slice(&words)).unwrap();
    drop(words);

    let windows = Tokens::open(&path, TokenWidth::U16)
        .unwrap()
        .windows::<i64>(WINDOW)
        .unwrap();
    let ours = || {
        let batches = windows.clone().shuffle().batches(BATCH);
        batches
            .into_iter()
            .map(|batch| checksum(&batch.unwrap()))
            .sum()
    };
    #[allow(unsafe_code, reason = "mapping a file is unsafe")]
    // SAFETY: nothing changes the file.
    let file = unsafe { memmap2::Mmap::map(&File::open(&path).unwrap()) }.unwrap();
    let mut order = Vec::from_iter(0..WINDOWS);
    rng.shuffle(&mut order);
    let cores = std::thread::available_parallelism().unwrap().get();
    let peer = |buffers: usize| {
        let file = &file;
        std::thread::scope(|scope| {
            let shares = order.chunks((WINDOWS / BATCH).div_ceil(cores) * BATCH);
            let threads =
                Vec::from_iter(shares.map(|share| scope.spawn(move || bare(file, share, buffers))));
            threads
                .into_iter()
                .map(|thread| thread.join().unwrap())
                .sum()
        })
    };
    compare("token-windows", WINDOWS as u64, ours, || peer(1));
    compare("token-windows-eight-buffers", WINDOWS as u64, ours, || {
        peer(8)
    });
}
