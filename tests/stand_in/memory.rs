//! Allocations, and who has touched them.

use std::cell::UnsafeCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use crate::world::{Clock, Stamp};

/// An address and a length.
pub type Span = (usize, usize);

/// Device addresses start here, above any of the host's, and are never used twice.
const DEVICE_SPACE: usize = 1 << 60;
/// Each allocation has this many bits of addresses to itself.
const SPACING: u32 = 36;

/// What an allocation holds. Kernels use it without the lock, and keep it if it is freed under them.
pub struct Bytes(Box<UnsafeCell<[u8]>>);

// SAFETY: only a program with a race uses the same bytes on two threads, and that is reported.
unsafe impl Sync for Bytes {}

impl Bytes {
    fn new(len: usize) -> Self {
        let bytes = Box::into_raw(vec![0xcd_u8; len].into_boxed_slice());
        Self(unsafe { Box::from_raw(bytes as *mut UnsafeCell<[u8]>) })
    }

    pub fn len(&self) -> usize {
        self.0.get().len()
    }

    pub fn as_ptr(&self) -> *mut u8 {
        self.0.get().cast()
    }
}

pub struct Region {
    pub device: usize,
    pub bytes: Arc<Bytes>,
    pub is_freed: bool,
    /// Those that the host has not seen finish, and whether each wrote.
    accesses: Vec<(Span, bool, Stamp)>,
}

#[derive(Default)]
pub struct Memory {
    regions: BTreeMap<usize, Region>,
    allocations: usize,
}

impl Memory {
    pub fn allocate(&mut self, device: usize, len: usize, is_pinned: bool) -> usize {
        let bytes = Arc::new(Bytes::new(len));
        self.allocations += 1;
        let start = match is_pinned {
            true => bytes.as_ptr().expose_provenance(),
            false => DEVICE_SPACE + (self.allocations << SPACING),
        };
        self.regions.insert(
            start,
            Region {
                device,
                bytes,
                is_freed: false,
                accesses: Vec::new(),
            },
        );
        start
    }

    pub fn remove(&mut self, start: usize) -> Option<Region> {
        self.regions.remove(&start)
    }

    pub fn live(&mut self, start: usize) -> Option<&mut Region> {
        self.regions
            .get_mut(&start)
            .filter(|region| !region.is_freed)
    }

    /// The region that holds `address`, and the offset in it.
    fn find(&mut self, address: usize) -> Option<(&mut Region, usize)> {
        let (start, region) = self.regions.range_mut(..=address).next_back()?;
        (address - start < region.bytes.len()).then_some((region, address - start))
    }

    pub fn is_pageable(&mut self, address: usize) -> bool {
        address < DEVICE_SPACE && self.find(address).is_none()
    }

    /// Empty if the memory has gone, which was reported when that happened.
    pub fn bytes(&mut self, (address, len): Span) -> &mut [u8] {
        self.find(address).map_or(&mut [], |(region, offset)| {
            assert!(offset + len <= region.bytes.len());
            unsafe { std::slice::from_raw_parts_mut(region.bytes.as_ptr().add(offset), len) }
        })
    }

    /// The allocation in which a kernel on `device` finds `address`, and its start.
    pub fn map(
        &mut self,
        device: usize,
        address: usize,
    ) -> Result<(usize, Arc<Bytes>), &'static str> {
        let number = address.wrapping_sub(DEVICE_SPACE) >> SPACING;
        let start = address >> SPACING << SPACING;
        let was_freed =
            (1..=self.allocations).contains(&number) && !self.regions.contains_key(&start);
        match self.find(address) {
            Some((region, _)) if region.device != device && address >= DEVICE_SPACE => {
                Err("wrong context")
            }
            Some((region, offset)) => Ok((address - offset, region.bytes.clone())),
            None if was_freed && address - start < 1 << (SPACING - 1) => Err("use after free"),
            None => Err("out of bounds"),
        }
    }

    /// Whether an allocation holds `address`, and its free has not been submitted.
    pub fn is_live(&mut self, address: usize) -> bool {
        self.find(address)
            .is_some_and(|(region, _)| !region.is_freed)
    }

    /// Notes an access, and forgets those on its device that nothing can race with any more.
    pub fn access(
        &mut self,
        span: Span,
        writes: bool,
        stamp: &Stamp,
        is_settled: impl Fn(usize, &Stamp) -> bool,
    ) -> Result<(), &'static str> {
        let (region, offset) = self.find(span.0).ok_or("use after free")?;
        if offset + span.1 > region.bytes.len() {
            return Err("out of bounds");
        }
        let device = region.device;
        region
            .accesses
            .retain(|(.., other)| !is_settled(device, other));
        let races = |((start, len), wrote, other): &(Span, bool, Stamp)| {
            *start < span.0 + span.1
                && span.0 < start + len
                && (*wrote || writes)
                && !stamp.follows(other)
                && !other.follows(stamp)
        };
        if region.accesses.iter().any(races) {
            return Err("race");
        }
        region.accesses.push((span, writes, stamp.clone()));
        Ok(())
    }
}

impl Region {
    pub fn is_in_use(&self, observed: &Clock) -> bool {
        self.accesses
            .iter()
            .any(|(.., stamp)| !observed.follows(stamp.tick))
    }
}
