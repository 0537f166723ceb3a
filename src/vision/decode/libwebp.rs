//! The calls into libwebp, which is written in C.

#![allow(unsafe_code)]

use std::ffi::c_int;
use std::ops::Range;

use libwebp_sys::VP8StatusCode::VP8_STATUS_OK;
use libwebp_sys::WEBP_CSP_MODE::{MODE_RGB, MODE_RGBA};
use libwebp_sys::{WebPDecode, WebPDecoderConfig, WebPGetFeatures, WebPRGBABuffer};

/// Decodes `columns` of the rows from `top` on, to their places among the image's `pixels`. The
/// first column and row must be even. It returns whether the file is a sound, still image of
/// this size.
///
/// No rows are left out at the bottom. libwebp would not read their data, so a file could then be
/// bad for only some crops.
pub(super) fn decode(
    file: &[u8],
    [width, height]: [usize; 2],
    has_alpha: bool,
    columns: Range<usize>,
    top: usize,
    pixels: &mut [u8],
) -> bool {
    let mut config = WebPDecoderConfig::new().expect("libwebp is built with its bindings");
    // SAFETY: it reads only `file`, and writes only the features.
    let status = unsafe { WebPGetFeatures(file.as_ptr(), file.len(), &mut config.input) };
    let found = &config.input;
    if (status, found.has_animation) != (VP8_STATUS_OK, 0)
        || [found.width as usize, found.height as usize] != [width, height]
    {
        return false;
    }
    // A still image's sides have 14 bits, so the numbers below fit.
    let options = &mut config.options;
    options.use_cropping = 1;
    (options.crop_left, options.crop_width) = (columns.start as c_int, columns.len() as c_int);
    (options.crop_top, options.crop_height) = (top as c_int, (height - top) as c_int);
    let (mode, channels) = if has_alpha {
        (MODE_RGBA, 4)
    } else {
        (MODE_RGB, 3)
    };
    let out = &mut pixels[channels * (top * width + columns.start)..];
    (config.output.colorspace, config.output.is_external_memory) = (mode, 1);
    config.output.u.RGBA = WebPRGBABuffer {
        rgba: out.as_mut_ptr(),
        stride: (channels * width) as c_int,
        size: out.len(),
    };
    // SAFETY: it reads only `file`, and writes only `config` and `out`. It refuses a crop that
    // does not fit in `size` bytes, and keeps no pointer. External memory leaves nothing to free.
    unsafe { WebPDecode(file.as_ptr(), file.len(), &mut config) == VP8_STATUS_OK }
}
