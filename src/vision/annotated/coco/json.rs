//! The parts of COCO's JSON, in each of the spellings that tools write.

use std::fmt;
use std::marker::PhantomData;

use serde::Deserialize;
use serde::de::value::MapAccessDeserializer;
use serde::de::{Deserializer, Error, IgnoredAny, MapAccess, SeqAccess, Unexpected, Visitor};
use smallvec::SmallVec;

use crate::vision::annotated::polygon::on_fine_grid;
use crate::vision::annotated::shape::{Shape, unpack_lengths};

#[derive(Deserialize)]
#[serde(expecting = "an image")]
pub(super) struct Image {
    pub(super) id: Id,
    pub(super) file_name: String,
    pub(super) width: Whole<u64>,
    pub(super) height: Whole<u64>,
}

#[derive(Deserialize)]
#[serde(expecting = "a category")]
pub(super) struct Category {
    pub(super) id: Whole<i64>,
    pub(super) name: String,
}

#[derive(Deserialize)]
#[serde(expecting = "an annotation")]
pub(super) struct Annotation {
    pub(super) image_id: Id,
    pub(super) category_id: Option<Whole<i64>>,
    pub(super) bbox: Option<Vec<f64>>,
    pub(super) iscrowd: Option<Whole<u8>>,
    pub(super) segmentation: Option<Segmentation>,
    pub(super) caption: Option<String>,
    pub(super) segments_info: Option<IgnoredAny>,
}

/// An id. The text `"7"` and the number `7.0` are both `7`.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Id {
    Number(i64),
    Text(Box<str>),
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(f),
            Self::Text(text) => text.fmt(f),
        }
    }
}

/// Implements `Deserialize` for a type that takes several kinds of value, through their visitor.
macro_rules! visited_by {
    ($($value:ty => $visitor:expr,)*) => {$(
        impl<'de> Deserialize<'de> for $value {
            fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                from.deserialize_any($visitor)
            }
        }
    )*};
}

visited_by! {
    Id => IdVisitor,
    Segmentation => SegmentationVisitor,
    Polygon => PolygonVisitor,
    Lengths => LengthsVisitor,
}

struct IdVisitor;

impl Visitor<'_> for IdVisitor {
    type Value = Id;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a whole number")
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Id, E> {
        Ok(Id::Number(flag.into()))
    }

    fn visit_i64<E>(self, number: i64) -> Result<Id, E> {
        Ok(Id::Number(number))
    }

    fn visit_u64<E>(self, number: u64) -> Result<Id, E> {
        Ok(i64::try_from(number).map_or_else(|_| Id::Text(number.to_string().into()), Id::Number))
    }

    fn visit_f64<E: Error>(self, number: f64) -> Result<Id, E> {
        match number.fract() == 0.0 && number.abs() < (1u64 << f64::MANTISSA_DIGITS) as f64 {
            true => Ok(Id::Number(number as i64)),
            false => Err(E::invalid_value(Unexpected::Float(number), &self)),
        }
    }

    fn visit_str<E>(self, text: &str) -> Result<Id, E> {
        let number = (text.parse().ok()).filter(|number: &i64| number.to_string() == text);
        Ok(number.map_or_else(|| Id::Text(text.into()), Id::Number))
    }
}

/// A whole number, in any of the spellings of an id.
pub(super) struct Whole<T>(pub(super) T);

impl<'de, T: TryFrom<i64>> Deserialize<'de> for Whole<T> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        match Id::deserialize(from)? {
            Id::Number(number) => T::try_from(number)
                .map(Self)
                .map_err(|_| Error::custom(format_args!("{number} is out of range"))),
            Id::Text(text) => Err(Error::invalid_value(Unexpected::Str(&text), &IdVisitor)),
        }
    }
}

pub(super) struct Segmentation(pub(super) Shape);

struct SegmentationVisitor;

impl<'de> Visitor<'de> for SegmentationVisitor {
    type Value = Segmentation;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list of polygons, or a `size` and `counts`")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Segmentation, A::Error> {
        let (mut polygons, mut fault) = (SmallVec::<[Box<[_]>; 1]>::new(), None);
        while let Some(Polygon(corners)) = list.next_element()? {
            match corners {
                Ok(corners) if corners.is_empty() => {}
                Ok(corners) => polygons.push(corners),
                Err(found) => fault = Some(found),
            }
        }
        Ok(Segmentation(match fault {
            Some(fault) => Shape::Damaged(fault),
            None if polygons.is_empty() => Shape::Missing,
            None => Shape::Polygons(polygons),
        }))
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Segmentation, A::Error> {
        #[derive(Deserialize)]
        struct Runs {
            size: [Whole<u32>; 2],
            counts: Lengths,
        }
        let Runs { size, counts } = Runs::deserialize(MapAccessDeserializer::new(map))?;
        let [Whole(height), Whole(width)] = size;
        Ok(Segmentation(match counts.0 {
            Some(lengths) => Shape::Runs([width, height], lengths),
            None => Shape::Damaged("the `counts` of its mask are no run lengths"),
        }))
    }
}

/// Its corners on the fine grid, or what is wrong with it.
struct Polygon(Result<Box<[[i32; 2]]>, &'static str>);

struct PolygonVisitor;

impl<'de> Visitor<'de> for PolygonVisitor {
    type Value = Polygon;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a polygon, which is a list of its own, as in `[[x, y, x, y, x, y]]`")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Polygon, A::Error> {
        let (mut numbers, mut is_near) = (SmallVec::<[i32; 256]>::new(), true);
        while let Some(number) = list.next_element()? {
            match on_fine_grid(number) {
                Some(fine) => numbers.push(fine),
                None => is_near = false,
            }
        }
        Ok(Polygon(match numbers.as_chunks() {
            _ if !is_near => Err("its polygon has a corner that is far outside any image"),
            (corners, []) => Ok(corners.into()),
            _ => Err("its polygon has an `x` without a `y`"),
        }))
    }
}

/// The run lengths of a mask, unless they are damaged.
struct Lengths(Option<Box<[u32]>>);

struct LengthsVisitor;

impl<'de> Visitor<'de> for LengthsVisitor {
    type Value = Lengths;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("run lengths, as a list or packed into text")
    }

    fn visit_str<E>(self, text: &str) -> Result<Lengths, E> {
        Ok(Lengths(unpack_lengths(text)))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Lengths, A::Error> {
        let mut lengths = Vec::new();
        while let Some(Whole::<i64>(length)) = list.next_element()? {
            lengths.push(u32::try_from(length).ok());
        }
        Ok(Lengths(lengths.into_iter().collect()))
    }
}

/// What takes the entries of one of the file's lists as they are parsed, so that they are not all held.
pub(super) trait Gather: Default {
    type Entry: for<'de> Deserialize<'de>;

    /// The list's name in the file.
    const NAME: &str;

    fn add(&mut self, index: u64, entry: Self::Entry) -> Result<(), String>;
}

/// Parses a list, and names the entry that is at fault.
pub(super) fn gather<'de, G: Gather, D: Deserializer<'de>>(from: D) -> Result<G, D::Error> {
    from.deserialize_seq(ListVisitor(PhantomData))
}

struct ListVisitor<G>(PhantomData<G>);

impl<'de, G: Gather> Visitor<'de> for ListVisitor<G> {
    type Value = G;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a list of {}", G::NAME)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<G, A::Error> {
        let (mut gathered, mut index) = (G::default(), 0);
        loop {
            let added = match list.next_element() {
                Ok(Some(entry)) => gathered.add(index, entry),
                Ok(None) => return Ok(gathered),
                Err(cause) => Err(cause.to_string()),
            };
            added.map_err(|cause| Error::custom(format_args!("{}[{index}]: {cause}", G::NAME)))?;
            index += 1;
        }
    }
}
