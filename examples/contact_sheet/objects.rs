//! The masks and boxes that the sheet draws.

use std::collections::BTreeMap;
use std::path::Path;

use feedrail::Tensor;
use feedrail::vision::Decoder;

use crate::common::{Result, about};

/// The id of padding. The id 0 is the background.
pub const IGNORE: u8 = 255;

/// Reads the mask of the photo at `path` from `folder`, or else makes one up.
pub fn mask_of(photo: &[u8], path: Option<&Path>, folder: Option<&Path>) -> Result<Tensor<u8>> {
    if let Some((folder, name)) = folder.zip(path.and_then(Path::file_name)) {
        let path = folder.join(name).with_extension("png");
        let bytes = std::fs::read(&path).map_err(about(&path))?;
        return Ok(Decoder::new().decode_mask(&bytes).map_err(about(&path))?);
    }
    let image = Decoder::new().decode(photo)?;
    let (width, height) = (image.width(), image.height());
    let id = |at: usize| {
        let (x, y) = (
            (at % width) as f32 / width as f32,
            (at / width) as f32 / height as f32,
        );
        u8::from((x - 0.3).hypot(y - 0.4) < 0.2) + 2 * u8::from((x - 0.7).hypot(y - 0.7) < 0.1)
    };
    Ok(Tensor::from_vec(
        (0..width * height).map(id).collect(),
        &[height, width],
    )?)
}

/// The box around each id of a mask.
pub fn boxes_in(mask: &Tensor<u8>) -> BTreeMap<u8, [f32; 4]> {
    let mut boxes = BTreeMap::new();
    for (y, row) in mask.rows().enumerate() {
        for (x, &id) in row
            .iter()
            .enumerate()
            .filter(|(_, id)| !matches!(**id, 0 | IGNORE))
        {
            let (x, y) = (x as f32, y as f32);
            let [left, _, right, bottom] = boxes.entry(id).or_insert([x, y, x, y]);
            (*left, *right, *bottom) = (left.min(x), right.max(x + 1.0), y + 1.0);
        }
    }
    boxes
}
