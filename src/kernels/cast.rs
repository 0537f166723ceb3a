//! Converts values to another type.

use core::ffi::CStr;

use super::kernel::{Columns, Kernel};
use super::memory::{Input, Output};
use super::number::{Bf16, F16, Kind, Level, Number};

#[repr(C)]
pub(crate) struct Cast<'a> {
    pub(crate) values: Input<'a>,
    pub(crate) out: Output<'a>,
    pub(crate) len: usize,
    pub(crate) from: Kind,
    pub(crate) to: Kind,
}

impl Kernel for Cast<'_> {
    const NAME: &'static CStr = c"cast";

    fn size(&self) -> [usize; 2] {
        [1, self.len]
    }

    #[inline(always)]
    fn run(&self, _: usize, columns: Columns) {
        let out = self.out;
        for at in columns {
            let value = Number::read(self.values, self.from, at);
            match self.to {
                Kind::U8 | Kind::I8 => out.cells()[at].set(value.integer() as i8),
                Kind::U16 | Kind::I16 => out.cells()[at].set(value.integer() as i16),
                Kind::U32 | Kind::I32 => out.cells()[at].set(value.integer() as i32),
                Kind::U64 | Kind::I64 => out.cells()[at].set(value.integer()),
                Kind::F16 => out.cells()[at].set(F16::narrow(value.single())),
                Kind::Bf16 => out.cells()[at].set(Bf16::narrow(value.single())),
                Kind::F32 => out.cells()[at].set(value.single()),
                Kind::F64 => out.cells()[at].set(value.double()),
            }
        }
    }
}
