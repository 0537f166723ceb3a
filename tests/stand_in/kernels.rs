//! Host twins of the kernels in `examples/common/kernels.ptx`. The PTX itself is never run here.

use std::time::{Duration, SystemTime};

use crate::memory::Span;
use crate::world::{Operation, World};

pub const NAMES: [&str; 4] = ["gradient", "add", "spin", "fail"];

fn floats(world: &mut World, span: Span) -> Vec<f32> {
    let words = world.memory.bytes(span).as_chunks().0;
    words.iter().copied().map(f32::from_ne_bytes).collect()
}

fn store(world: &mut World, span: Span, bytes: impl Iterator<Item = u8>) {
    world
        .memory
        .bytes(span)
        .iter_mut()
        .zip(bytes)
        .for_each(|(to, byte)| *to = byte);
}

/// Every parameter of these kernels has 64 bits.
pub fn launch(name: &str, device: usize, argument: impl Fn(usize) -> usize) -> Operation {
    let mut operation = Operation::default();
    match name {
        "gradient" => {
            let [x, y, weights, out, rows, columns] = std::array::from_fn(argument);
            let reads = [
                (x, 4 * rows * columns),
                (y, 4 * rows),
                (weights, 4 * columns),
            ];
            let out = (out, 4 * columns);
            operation.accesses.extend(reads.map(|span| (span, false)));
            operation.accesses.push((out, true));
            operation.action = Some(Box::new(move |world| {
                let [x, y, weights] = reads.map(|span| floats(world, span));
                let mut sums = vec![0f32; columns];
                for (row, y) in x.chunks(columns).zip(y) {
                    let error = row.iter().zip(&weights).map(|(x, w)| x * w).sum::<f32>() - y;
                    sums.iter_mut()
                        .zip(row)
                        .for_each(|(sum, x)| *sum += error * x);
                }
                store(world, out, sums.into_iter().flat_map(f32::to_ne_bytes));
            }));
        }
        "add" => {
            let [sum, part] = [0, 1].map(|index| (argument(index), 4 * argument(2)));
            operation.accesses = vec![(sum, true), (part, false)];
            operation.action = Some(Box::new(move |world| {
                let pairs = floats(world, sum).into_iter().zip(floats(world, part));
                store(world, sum, pairs.flat_map(|(a, b)| (a + b).to_ne_bytes()));
            }));
        }
        "spin" => {
            let (stamps, nanos) = ((argument(0) + 16 * argument(1), 16), argument(2) as u64);
            operation.accesses = vec![(stamps, true)];
            operation.lasts = Duration::from_nanos(nanos);
            operation.action = Some(Box::new(move |world| {
                let end = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_nanos() as u64;
                store(
                    world,
                    stamps,
                    [end - nanos, end].into_iter().flat_map(u64::to_ne_bytes),
                );
            }));
        }
        _ => {
            const LAUNCH_FAILED: i64 = 719;
            let fail = move |world: &mut World| world.devices[device].add("fault", LAUNCH_FAILED);
            operation.action = Some(Box::new(fail));
        }
    }
    operation
}
