//! Allocations, and who has touched them.

use std::collections::BTreeMap;

use crate::world::{Clock, Tick};

/// An address and a length.
pub type Span = (usize, usize);

/// Device addresses start here, above any of the host's, and are never used twice.
const DEVICE_SPACE: usize = 1 << 60;

pub struct Region {
    pub device: usize,
    pub bytes: Vec<u8>,
    pub is_freed: bool,
    /// Those that the host has not seen finish, and whether each wrote.
    accesses: Vec<(Span, bool, Tick)>,
}

#[derive(Default)]
pub struct Memory {
    regions: BTreeMap<usize, Region>,
    allocations: usize,
}

impl Memory {
    pub fn allocate(&mut self, device: usize, len: usize, is_pinned: bool) -> usize {
        let bytes = vec![0xcd; len];
        self.allocations += 1;
        let start = match is_pinned {
            true => bytes.as_ptr().expose_provenance(),
            false => DEVICE_SPACE + (self.allocations << 36),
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
            &mut region.bytes[offset..][..len]
        })
    }

    pub fn access(
        &mut self,
        span: Span,
        writes: bool,
        tick: Tick,
        clock: &Clock,
        observed: &Clock,
    ) -> Result<(), &'static str> {
        let found = self.find(span.0).filter(|(region, _)| !region.is_freed);
        let (region, offset) = found.ok_or("use after free")?;
        if offset + span.1 > region.bytes.len() {
            return Err("out of bounds");
        }
        region
            .accesses
            .retain(|&(.., earlier)| !observed.follows(earlier));
        let races = |&((start, len), wrote, earlier): &(Span, bool, Tick)| {
            start < span.0 + span.1
                && span.0 < start + len
                && (wrote || writes)
                && !clock.follows(earlier)
        };
        if region.accesses.iter().any(races) {
            return Err("race");
        }
        region.accesses.push((span, writes, tick));
        Ok(())
    }
}

impl Region {
    pub fn is_in_use(&self, observed: &Clock) -> bool {
        self.accesses
            .iter()
            .any(|&(.., tick)| !observed.follows(tick))
    }
}
