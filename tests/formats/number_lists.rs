//! Parquet's lists of numbers as rows, which have a decoder of their own until one is unusual.

use arrow_array::types::*;
use arrow_array::{
    ArrayRef, FixedSizeListArray, Int64Array, LargeListArray, ListArray, StringArray,
};
use feedrail::formats::Parquet;
use serde_json::{Value, json};

use crate::common::resume::through_json;
use crate::common::*;
use crate::samples::*;

type List = Option<Vec<Option<i32>>>;

fn lists_of<T: ArrowPrimitiveType>(lists: [&[T::Native]; 2]) -> ArrayRef {
    let lists = lists.map(|list| Some(list.iter().copied().map(Some)));
    column(ListArray::from_iter_primitive::<T, _, _>(lists))
}

#[test]
fn each_type_keeps_its_extremes_and_its_place_among_the_columns() {
    let pairs = || [Some([Some(1), Some(2)]), Some([Some(3), Some(4)])];
    let columns = vec![
        ("a", lists_of::<Int8Type>([&[i8::MIN, i8::MAX], &[0]])),
        ("b", column(StringArray::from(vec!["x", "y"]))),
        ("c", lists_of::<Int16Type>([&[i16::MIN], &[i16::MAX]])),
        ("d", lists_of::<Int32Type>([&[i32::MIN], &[i32::MAX]])),
        ("e", lists_of::<Int64Type>([&[i64::MIN], &[i64::MAX]])),
        ("f", column(Int64Array::from(vec![5, 6]))),
        ("g", lists_of::<UInt8Type>([&[u8::MAX], &[0]])),
        ("h", lists_of::<UInt16Type>([&[u16::MAX], &[0]])),
        ("i", lists_of::<UInt32Type>([&[u32::MAX], &[0]])),
        ("j", lists_of::<Float32Type>([&[-0.5], &[f32::MAX]])),
        ("k", lists_of::<Float64Type>([&[-0.1], &[f64::MAX]])),
        (
            "l",
            column(LargeListArray::from_iter_primitive::<Int32Type, _, _>(
                pairs(),
            )),
        ),
        (
            "m",
            column(FixedSizeListArray::from_iter_primitive::<Int32Type, _, _>(
                pairs(),
                2,
            )),
        ),
    ];
    let folder = Folder::new();
    let path = folder.put("a.parquet", parquet(columns, 2));
    let expected = [
        json!({
            "a": [i8::MIN, i8::MAX], "b": "x", "c": [i16::MIN], "d": [i32::MIN], "e": [i64::MIN],
            "f": 5, "g": [u8::MAX], "h": [u16::MAX], "i": [u32::MAX], "j": [-0.5], "k": [-0.1],
            "l": [1, 2], "m": [1, 2],
        }),
        json!({
            "a": [0], "b": "y", "c": [i16::MAX], "d": [i32::MAX], "e": [i64::MAX],
            "f": 6, "g": [0], "h": [0], "i": [0], "j": [f64::from(f32::MAX)], "k": [f64::MAX],
            "l": [3, 4], "m": [3, 4],
        }),
    ];
    assert_eq!(
        all(Parquet::<Value>::open(&path).unwrap().pipeline()),
        expected
    );

    let some = Parquet::<(Vec<i8>, i64, Vec<i8>)>::open(&path).unwrap();
    let some = all(some.columns(["m", "f", "a"]).pipeline());
    assert_eq!(some[1], (vec![3, 4], 6, vec![0]));
}

#[test]
fn a_gap_in_the_middle_of_a_group_stays_what_it_is_and_loses_no_row() {
    for unusual in [None, Some(vec![]), Some(vec![Some(1), None])] {
        let list = |n: i32| match n {
            2500 => unusual.clone(),
            _ => Some(Vec::from_iter((n..=n + n % 5).map(Some))),
        };
        let expected = Vec::from_iter((0..5000).map(|n| (i64::from(n), list(n))));
        let lists = ListArray::from_iter_primitive::<Int32Type, _, _>((0..5000).map(list));
        let ids = Int64Array::from_iter_values(0..5000);
        let bytes = parquet(vec![("id", column(ids)), ("list", column(lists))], 4000);
        let folder = Folder::new();
        let path = folder.put("a.parquet", bytes);
        let open = || Parquet::<(i64, List)>::open(&path).unwrap();
        assert_eq!(all(open().pipeline()), expected);

        let mut shuffled = all(open().shuffle().window_bytes(16 << 10).pipeline());
        shuffled.sort();
        assert_eq!(shuffled, expected);

        for taken in [1500, 2500, 2501, 4500] {
            let (mut first, mut second) = (open().pipeline(), open().pipeline());
            take(&mut first, taken as u64);
            second.restore(&through_json(&first.checkpoint())).unwrap();
            assert_eq!(all(second), expected[taken..]);
        }
    }
}
