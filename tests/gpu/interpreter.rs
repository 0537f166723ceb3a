//! The stand-in runs PTX by the ISA's rules, and refuses what a GPU would.

#![allow(
    unsafe_code,
    clippy::undocumented_unsafe_blocks,
    reason = "the kernels are the point"
)]

use std::sync::Arc;

use cudarc::driver::sys::CUresult;
use cudarc::driver::{CudaFunction, CudaStream, DriverError, LaunchConfig, PushKernelArg};
use feedrail::prelude::*;

use crate::common::eventually;
use crate::driver::Gpu;
use crate::kernels::Kernels;

/// A kernel with the address of a tensor in `%rd0`, and a parameter `pair` of two `u64`.
fn load(stream: &Arc<CudaStream>, body: &str) -> Result<CudaFunction, DriverError> {
    let ptx = format!(
        ".version 6.0
        .target sm_50
        .address_size 64
        .global .align 2 .b8 table[6] = {{1, 0, 254, 255}};
        .visible .entry test(.param .u64 .ptr .align 1 out, .param .align 8 .b8 pair[16]) {{
            .local .align 8 .b8 depot[16];
            .reg .pred %p<4>;
            .reg .b16 %rs<4>;
            .reg .b32 %r<8>;
            .reg .b64 %rd<4>;
            ld.param.b64 %rd0, [out];
            {body}
            ret;
        }}"
    );
    stream
        .context()
        .load_module(ptx.into())?
        .load_function("test")
}

fn launch(device: &Device, body: &str, out: &mut DeviceTensor<u64>, shape: LaunchConfig) {
    let stream = device.cuda_stream().unwrap();
    let function = load(stream, body).unwrap_or_else(|error| panic!("{body}: {error}"));
    let (mut out, pair) = (out.cuda_mut(stream).unwrap(), 7_u128 << 64 | 5);
    let mut launch = stream.launch_builder(&function);
    unsafe { launch.arg(&mut out).arg(&pair).launch(shape) }.unwrap();
}

const ONE_THREAD: LaunchConfig = LaunchConfig {
    grid_dim: (1, 1, 1),
    block_dim: (1, 1, 1),
    shared_mem_bytes: 0,
};

/// Instructions, and what they leave in `%r1`.
#[rustfmt::skip]
const WORDS: &[(&str, i64)] = &[
    ("add.s32 %r1, 0x7fffffff, 1;", 0x8000_0000),
    ("mul.hi.s32 %r1, -2, 3;", -1),
    ("mul.hi.u32 %r1, -2, 3;", 2),
    ("mul.wide.s16 %r1, -2, 3;", -6),
    ("mul.wide.u16 %r1, -1, 2;", 0x1_fffe),
    ("mad.lo.s32 %r1, -2, 3, 10;", 4),
    ("div.s32 %r1, -7, 2;", -3),
    ("div.u32 %r1, -7, 2;", 0x7fff_fffc),
    ("rem.s32 %r1, -7, 2;", -1),
    ("min.s32 %r1, -1, 1;", -1),
    ("min.u32 %r1, -1, 1;", 1),
    ("abs.s32 %r1, -5;", 5),
    ("shl.b32 %r1, 1, 32;", 0),
    ("shr.s32 %r1, -8, 40;", -1),
    ("shr.u32 %r1, -8, 28;", 15),
    ("clz.b64 %r1, 1;", 63),
    ("clz.b32 %r1, 0;", 32),
    ("bfe.u32 %r1, 0xabcd, 4, 8;", 0xbc),
    ("bfe.s32 %r1, 0xabcd, 4, 8;", -0x44),
    ("bfe.s32 %r1, 0x80000000, 28, 8;", -8),
    ("bfe.s32 %r1, -1, 4, 0;", 0),
    ("bfi.b32 %r1, 0x1ff, 0xa000a, 4, 8;", 0xa_0ffa),
    ("prmt.b32 %r1, 0x33221180, 0x77665544, 0x7480U;", 0x7744_ff80),
    ("shf.l.wrap.b32 %r1, 0x80000000, 1, 33;", 3),
    ("shf.r.clamp.b32 %r1, 5, 9, 33;", 9),
    ("setp.lt.s32 %p1, -1, 0; selp.b32 %r1, 1, 2, %p1;", 1),
    ("setp.lt.u32 %p1, -1, 0; not.pred %p2, %p1; mov.b32 %r1, 1; @!%p2 mov.b32 %r1, 2;", 1),
    ("setp.ne.f32 %p1, 0f7FC00000, 0f00000000; selp.b32 %r1, 1, 2, %p1;", 2),
    ("setp.geu.f32 %p1, 0f7FC00000, 0f00000000; selp.b32 %r1, 1, 2, %p1;", 1),
    ("div.rn.f32 %r1, 0f3F800000, 0f40400000;", 0x3eaa_aaab),
    ("add.rn.f32 %r1, 0fFFC00001, 0f3F800000;", 0x7fff_ffff),
    ("max.f32 %r1, 0f7FC00000, 0f3F800000;", 0x3f80_0000),
    ("min.f32 %r1, 0f00000000, 0f80000000;", 0x8000_0000),
    ("cvt.s32.s8 %r1, 0x180;", -128),
    ("cvt.u16.u32 %r1, 0x12345;", 0x2345),
    ("cvt.sat.u8.s32 %r1, 300;", 255),
    ("cvt.rni.s32.f32 %r1, 0f40200000;", 2),
    ("cvt.rmi.s32.f32 %r1, 0fC0200000;", -3),
    ("cvt.rzi.u32.f32 %r1, 0fC0200000;", 0),
    ("cvt.rzi.s32.f32 %r1, 0f7F800000;", 0x7fff_ffff),
    ("cvt.rzi.s32.f32 %r1, 0f7FC00000;", 0),
    ("cvt.rpi.f32.f32 %r1, 0f40200000;", 0x4040_0000),
    ("cvt.rn.f32.u32 %r1, 16777219;", 0x4b80_0002),
    ("cvt.rz.f32.u32 %r1, 16777219;", 0x4b80_0001),
    ("cvt.rm.f32.s32 %r1, -16777217;", 0xcb80_0001),
    ("cvt.rn.f32.u64 %r1, -1;", 0x5f80_0000),
    ("cvt.rz.f32.f64 %r1, 0d7FE0000000000000;", 0x7f7f_ffff),
    ("cvt.f64.f32 %rd1, 0f3F800000; { .reg .b32 tmp; mov.b64 {tmp, %r1}, %rd1; }", 0x3ff0_0000),
    ("mov.b16 %rs1, 1; mov.b16 %rs2, -2; mov.b32 %r1, {%rs1, %rs2};", 0xfffe_0001),
    ("ld.param.v2.b32 {%r1, %r2}, [pair+8];", 7),
    ("mov.b64 %rd1, pair; add.s64 %rd1, %rd1, 16; ld.param.b8 %r1, [%rd1+-16];", 5),
    ("ld.global.nc.s16 %r1, [table+2];", -2),
    ("st.local.v4.b16 [depot], {1, 2, 3, 4}; cvta.local.u64 %rd1, depot; ld.b32 %r1, [%rd1+4];", 0x4_0003),
    ("T: .branchtargets A, B; mov.b32 %r1, 1; brx.idx %r1, T; A: mov.b32 %r1, 9; B: neg.s32 %r1, %r1;", -1),
];

#[test]
fn instructions_follow_the_isa() {
    let (_gpu, device) = Gpu::open();
    let mut out = device.zeros(&[1]).unwrap();
    for &(body, expected) in WORDS {
        launch(
            &device,
            &format!("{body} st.b32 [%rd0], %r1;"),
            &mut out,
            ONE_THREAD,
        );
        let word = out.readback().unwrap().blocking_wait().unwrap()[0];
        assert_eq!(word as u32, expected as u32, "{body}");
    }
}

#[test]
fn every_thread_of_a_grid_runs_once() {
    let (gpu, device) = Gpu::open();
    let body = "
        mov.u32 %r1, %ctaid.y; mov.u32 %r2, %nctaid.x; mov.u32 %r3, %ctaid.x; mad.lo.s32 %r1, %r1, %r2, %r3;
        mov.u32 %r2, %ntid.x; mov.u32 %r3, %tid.x; mad.lo.s32 %r1, %r1, %r2, %r3;
        mad.wide.u32 %rd0, %r1, 8, %rd0; ld.b32 %r2, [%rd0]; add.s32 %r2, %r2, %r1; st.b32 [%rd0], %r2;";
    let shape = LaunchConfig {
        grid_dim: (3, 2, 1),
        block_dim: (5, 1, 1),
        ..ONE_THREAD
    };
    let mut out = device.upload(Tensor::from(vec![100; 30])).unwrap();
    launch(&device, body, &mut out, shape);
    let values = out.readback().unwrap().blocking_wait().unwrap();
    assert_eq!(values.into_vec(), Vec::from_iter(100..130));
    assert_eq!([gpu.get("launches"), gpu.get("uploaded bytes")], [1, 240]);
}

#[test]
fn a_bad_access_fails_the_device() {
    for (body, kind) in [
        ("st.global.b8 [%rd0+512], 1;", "out of bounds"),
        ("ld.b64 %rd1, [%rd0+-8];", "out of bounds"),
        ("st.local.b32 [depot+16], 1;", "out of bounds"),
        ("ld.global.b32 %r1, [%rd0+2];", "misaligned"),
        ("ld.v2.b32 {%r1, %r2}, [%rd0+4];", "misaligned"),
        ("ld.local.b32 %r1, [%rd0];", "wrong state space"),
    ] {
        let (gpu, device) = Gpu::open();
        // A size that the allocator does not round up.
        let mut out = device.zeros(&[64]).unwrap();
        launch(&device, body, &mut out, ONE_THREAD);
        assert!(device.fence().and_then(|end| end.blocking_wait()).is_err());
        assert_eq!(gpu.get(kind), 1, "{body}");
        gpu.set("violations", 0);
    }
}

#[test]
fn a_kernel_races_with_a_later_write_that_the_host_has_seen_end() {
    let (gpu, device) = Gpu::open();
    let (stream, mut out) = (device.cuda_stream().unwrap(), device.zeros(&[2]).unwrap());
    let address = cudarc::driver::DevicePtr::device_ptr(&out.cuda(stream).unwrap(), stream).0;
    let other = stream.fork().unwrap();
    gpu.set("hold launches", 1);
    launch(&device, "ld.b64 %rd1, [%rd0];", &mut out, ONE_THREAD);
    for offset in [0, 8] {
        unsafe { cudarc::driver::sys::cuMemsetD8Async(address + offset, 1, 8, other.cu_stream()) };
        other.synchronize().unwrap();
    }
    gpu.set("hold launches", 0);
    eventually(|| gpu.get("race") == 1);
    gpu.set("violations", 0);
}

#[test]
fn an_unknown_instruction_is_refused_by_name() {
    let (gpu, device) = Gpu::open();
    // A GPU may fuse the last with an addition, so its result is not known.
    for statement in [
        "bar.sync 0",
        "ld.shared.b32 %r1, [%rd0]",
        "mov.u32 %r1, %laneid",
        "mul.f32 %r1, %r1, %r1",
    ] {
        let refused = load(device.cuda_stream().unwrap(), &format!("{statement};"));
        assert_eq!(refused.unwrap_err().0, CUresult::CUDA_ERROR_INVALID_PTX);
        assert_eq!(gpu.get(&format!("refused {statement} in test")), 1);
    }
}

#[test]
fn a_store_of_part_of_a_float_is_refused() {
    let (gpu, device) = Gpu::open();
    let (stream, store) = (device.cuda_stream().unwrap(), "st.b8 [%rd0], %r2");
    let float = "add.rn.f32 %r1, %r0, 0f4B400000";
    assert!(load(stream, &format!("{float}; mov.b32 %r2, %r1; {store};")).is_err());
    assert_eq!(gpu.get(&format!("refused {store} in test")), 1);
    load(
        stream,
        &format!("{float}; cvt.rzi.u32.f32 %r2, %r1; {store};"),
    )
    .unwrap();
}

#[test]
fn a_load_or_a_launch_can_be_made_to_fail_and_a_trap_is_sticky() {
    let (gpu, device) = Gpu::open();
    gpu.set("module error", 222);
    assert!(Kernels::load(&device).is_err());
    gpu.set("module error", 0);
    let kernels = Kernels::load(&device).unwrap();
    gpu.set("launch error", 701);
    assert!(kernels.fail().is_err());
    gpu.set("launch error", 0);
    let context = device.cuda_stream().unwrap().context();
    assert_eq!(context.mem_get_info().unwrap(), (4 << 30, 4 << 30));
    kernels.fail().unwrap();
    eventually(|| gpu.get("fault") == 719);
    assert!(device.zeros::<u8>(&[1]).is_err());
}
