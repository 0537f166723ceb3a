//! Turns what a reader gives into what it stands for: numbers, classes, images and sound.

use crate::cells::{self, Spelling};
use crate::media::{Decoding, Medium};
use crate::sample::Sample;
use crate::shape::{Kind, Shape};
use crate::value::Value;

pub struct Interpreter {
    shape: Shape,
    has_cells: bool,
    needs_fields: bool,
    decoding: Decoding,
}

impl Interpreter {
    pub fn new(sample: Sample, decoding: Decoding) -> Self {
        Self {
            shape: sample.shape,
            has_cells: sample.has_cells,
            needs_fields: sample.needs_fields,
            decoding,
        }
    }

    /// Fails with the cause if the record, or an image or a clip of it, is bad.
    pub fn interpret(&self, record: &mut Value) -> Result<(), String> {
        if self.needs_fields && !record.has_fields() {
            return Err("the record is not an object, as most of the others are".to_owned());
        }
        if let (true, Value::Record(fields)) = (self.has_cells, &mut *record) {
            for (name, cell) in fields {
                cells::convert(cell, self.shape.field(name).and_then(|it| it.spelling));
            }
        }
        self.visit("", record, Some(&self.shape))
    }

    /// `shape` is `None` for a field that the sample did not have.
    fn visit(&self, name: &str, value: &mut Value, shape: Option<&Shape>) -> Result<(), String> {
        let decoded = self.decode(name, value, shape);
        if let Some(decoded) = decoded.map_err(|cause| format!("field `{name}`: {cause}"))? {
            *value = decoded;
            return Ok(());
        }
        match (&mut *value, shape.map(|shape| &shape.kind)) {
            (Value::Record(fields), _) => {
                for (index, (name, value)) in fields.iter_mut().enumerate() {
                    self.visit(name, value, shape.and_then(|it| it.field_near(name, index)))?;
                }
            }
            (Value::List(values), kind) => {
                let items = match kind {
                    Some(Kind::List(items)) => Some(&**items),
                    _ => None,
                };
                (values.iter_mut()).try_for_each(|value| self.visit(name, value, items))?;
            }
            (Value::Text(_), Some(Kind::Decimal)) => cells::convert(value, Some(Spelling::Plain)),
            (&mut Value::Whole(number), _) => {
                if let Some(shape) = shape.filter(|shape| !shape.classes.is_empty()) {
                    let class = usize::try_from(number)
                        .ok()
                        .and_then(|at| shape.classes.get(at));
                    *value = Value::Class(class.cloned().unwrap_or_else(|| number.to_string()));
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// Decodes a value that is an image or a clip by its bytes, by its name or by its column.
    fn decode(
        &self,
        name: &str,
        value: &Value,
        shape: Option<&Shape>,
    ) -> Result<Option<Value>, String> {
        let (bytes, name) = match (value, value.as_file()) {
            (_, Some((None, ""))) => return Ok(None),
            (_, Some(file)) => file,
            (Value::Bytes(bytes), _) => (Some(&bytes[..]), name),
            _ => return Ok(None),
        };
        // Among millions of hashes, one starts as a JPEG does.
        let head = bytes.filter(|_| !shape.is_some_and(Shape::has_no_media));
        let Some(medium) = Medium::of(name, head.unwrap_or_default()).or_else(|| shape?.medium())
        else {
            return Ok(None);
        };
        let bytes = bytes.ok_or_else(|| {
            format!("the row has only the path {name:?}, and not that file's bytes")
        })?;
        let decoded = match medium {
            Medium::Image => self.decoding.image(bytes).map(|it| Value::Image(it.into())),
            Medium::Sound => self.decoding.sound(bytes).map(Value::Sound),
        };
        decoded
            .map(Some)
            .map_err(|error| error.get_ref().to_string())
    }
}
