//! Reads the lines of one of YOLO's label files.

use crate::vision::BoxFormat;
use crate::vision::annotated::entry::Object;
use crate::vision::annotated::shape::Shape;

/// What a data set's description says about its lines.
#[derive(Clone, Copy, Default)]
pub(super) struct Rules {
    /// How many classes it names, if it names any.
    pub(super) classes: Option<usize>,
    /// Whether keypoints follow each box.
    pub(super) has_keypoints: bool,
}

/// Reads the object on the line of this number, or says what is wrong with the line.
pub(super) fn object(line: &str, number: u64, rules: Rules) -> Result<Object, String> {
    let parse = |word: &str| {
        let value = word.parse().ok().filter(|value: &f64| value.is_finite());
        value.ok_or_else(|| format!("`{word:.40}` is not a number"))
    };
    let values: Vec<f64> = line
        .split_whitespace()
        .map(parse)
        .collect::<Result<_, _>>()?;
    let (&class, mut shares) = values.split_first().ok_or("the line is blank")?;
    if class.fract() != 0.0 || !(0.0..=f64::from(u32::MAX)).contains(&class) {
        return Err(format!(
            "a line starts with a class, counted from 0, and not with {class}"
        ));
    }
    if let Some(classes) = rules.classes.filter(|&classes| class as usize >= classes) {
        return Err(format!(
            "the class is {class}, but only {classes} are named, counted from 0"
        ));
    }
    if rules.has_keypoints {
        shares = shares.get(..4).unwrap_or(shares);
    }
    // Labels may overhang the image a little.
    if let Some(share) = shares.iter().find(|share| !(-0.5..=1.5).contains(*share)) {
        let hint = match shares.len() > 4 {
            true => ", or give the data set's YAML a `kpt_shape` if keypoints follow the box",
            false => "",
        };
        return Err(format!(
            "{share} is no share of the image from 0 to 1; divide pixels by its width and height{hint}"
        ));
    }
    let (numbers, shape) = match (shares, shares.as_chunks()) {
        (&[_, _, width, height], _) if width < 0.0 || height < 0.0 => {
            return Err("the box has a negative width or height".into());
        }
        (&[x, y, width, height], _) => ([x, y, width, height].map(|it| it as f32), Shape::Missing),
        (_, (corners @ [_, _, _, ..], [])) => (box_around(corners), Shape::Shares(corners.into())),
        _ => {
            return Err(format!(
                "{} numbers follow the class; a box has 4, and a polygon an even number from 6",
                shares.len()
            ));
        }
    };
    Ok(Object {
        number,
        category: class as i64,
        numbers,
        is_crowd: false,
        shape,
    })
}

fn box_around(corners: &[[f64; 2]]) -> [f32; 4] {
    let along = |axis: usize| corners.iter().map(move |corner| corner[axis] as f32);
    let [left, top] = [0, 1].map(|axis| along(axis).fold(f32::MAX, f32::min));
    let [right, bottom] = [0, 1].map(|axis| along(axis).fold(f32::MIN, f32::max));
    BoxFormat::Yolo.numbers_of([left, top, right, bottom], [1, 1])
}
