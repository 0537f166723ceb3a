//! A library like the one in the CUDA toolkit's `stubs` folder, which loads but does not start.

#[unsafe(export_name = "cuInit")]
extern "C" fn init(_flags: u32) -> i32 {
    const STUB_LIBRARY: i32 = 34;
    STUB_LIBRARY
}
