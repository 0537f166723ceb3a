//! Makes the outline of a file from its Arrow schema.

use arrow_schema::{DataType, Field, Schema};
use serde::Deserialize;
use serde_json::Value;

use crate::formats::fields::{Meaning, Outline, unit_of};

/// What a Parquet file's own types say of each leaf, in the schema's order.
type Leaves<'a> = &'a mut dyn Iterator<Item = Option<Meaning>>;

pub(in crate::formats) fn outline_of(schema: &Schema, leaves: Leaves<'_>) -> Outline {
    // `datasets` keeps its own types, which it calls features, beside the schema.
    let stored = schema.metadata().get("huggingface");
    let stored = stored.filter(|text| text.contains("ClassLabel"));
    let stored: Value =
        (stored.and_then(|text| serde_json::from_str(text).ok())).unwrap_or_default();
    let features = &stored["info"]["features"];
    let column = |field: &Field| of_field(field, &features[field.name()], leaves);
    Outline::of_row(schema.fields().iter().map(|field| &**field).map(column))
}

fn of_field(field: &Field, feature: &Value, leaves: Leaves<'_>) -> Outline {
    let feature = items_of(feature);
    let mut outline = Outline::named(field.name());
    let mut part = |field: &Field| of_field(field, &feature[field.name()], leaves);
    match field.data_type() {
        DataType::List(item)
        | DataType::LargeList(item)
        | DataType::FixedSizeList(item, _)
        | DataType::RunEndEncoded(_, item) => {
            let name = outline.name;
            outline = Outline {
                name,
                ..of_field(item, feature, leaves)
            };
        }
        DataType::Struct(fields) => {
            outline.parts = fields.iter().map(|field| part(field)).collect();
            outline.meaning = Some(Meaning::Struct);
        }
        DataType::Map(entry, _) => outline.parts = part(entry).parts,
        DataType::Union(fields, _) => {
            outline.parts = fields.iter().map(|(_, field)| part(field)).collect();
        }
        DataType::Dictionary(_, values) => {
            let values = field.clone().with_data_type(DataType::clone(values));
            outline = of_field(&values, feature, leaves);
        }
        kind => {
            let stated = leaves.next().flatten();
            outline.meaning = match field.extension_type_name() {
                Some("arrow.json") => Some(Meaning::Json),
                Some("arrow.uuid") => Some(Meaning::Uuid),
                _ => stated,
            };
            outline.unit = unit_of(kind);
            outline.is_number = kind.is_numeric();
            if feature["_type"] == "ClassLabel" {
                outline.classes = Vec::deserialize(&feature["names"]).ok();
            }
        }
    }
    outline
}

/// The feature of a list's items, in any number of lists. Any other feature is its own.
fn items_of(feature: &Value) -> &Value {
    match (feature, feature["_type"].as_str()) {
        (Value::Array(_), _) => items_of(&feature[0]),
        (_, Some("List" | "LargeList" | "Sequence")) => items_of(&feature["feature"]),
        _ => feature,
    }
}
