//! Tensors from shards whose columns differ, and from lists of a fixed size.

use std::sync::Arc;

use arrow_array::types::{Float32Type, Int64Type};
use arrow_array::*;
use arrow_schema::{DataType, Field};
use feedrail::Result;
use feedrail::formats::{Arrow, Csv, Number, Parquet, Select, Selection};
use parquet::arrow::ArrowWriter;

use crate::common::resume::assert_resumes_everywhere;
use crate::common::*;
use crate::samples::*;

type Shard = Vec<(&'static str, ArrayRef)>;

/// The same shards as Parquet and as Arrow.
fn written(shards: &[Shard]) -> Folder {
    let folder = Folder::new();
    for (number, shard) in shards.iter().enumerate() {
        let nullable = shard
            .iter()
            .map(|(name, array)| (name, array.clone(), true));
        let batch = RecordBatch::try_from_iter_with_nullable(nullable).unwrap();
        let mut file = ArrowWriter::try_new(vec![], batch.schema(), None).unwrap();
        file.write(&batch).unwrap();
        folder.put(format!("p/{number:02}.parquet"), file.into_inner().unwrap());
        let mut stream = arrow_ipc::writer::StreamWriter::try_new(vec![], &batch.schema()).unwrap();
        stream.write(&batch).unwrap();
        folder.put(format!("a/{number:02}.arrow"), stream.into_inner().unwrap());
    }
    folder
}

/// The one batch of the shards, from Parquet and from Arrow.
fn both<S: Selection + Clone>(shards: &[Shard], select: S) -> [Result<S::Batch>; 2] {
    let folder = written(shards);
    let parquet = Parquet::open(folder.path().join("p"))
        .unwrap()
        .tensors(99, select.clone());
    let arrow = Arrow::open(folder.path().join("a"))
        .unwrap()
        .tensors(99, select);
    [
        parquet.and_then(|mut all| all.blocking_next().unwrap()),
        arrow.and_then(|mut all| all.blocking_next().unwrap()),
    ]
}

#[track_caller]
fn assert_gives<T: Number>(shards: &[Shard], select: Select<T>, expected: &[T]) {
    for batch in both(shards, select) {
        assert_eq!(*batch.unwrap(), *expected);
    }
}

#[track_caller]
fn assert_refuses<T: Number>(shards: &[Shard], select: Select<T>, parts: &[&str]) {
    for batch in both(shards, select) {
        assert_mentions(&batch.unwrap_err(), parts);
    }
}

fn x(array: impl Array + 'static) -> Shard {
    vec![("x", column(array))]
}

fn floats(values: &[f64]) -> Shard {
    x(Float64Array::from(values.to_vec()))
}

fn lists(rows: &[&[i64]]) -> Shard {
    let rows = rows.iter().map(|row| Some(row.iter().copied().map(Some)));
    x(ListArray::from_iter_primitive::<Int64Type, _, _>(rows))
}

#[test]
fn a_shard_with_no_value_may_have_any_type() {
    let empty_lists = |kind: DataType| {
        let (item, values) = (
            Field::new_list_field(kind.clone(), true),
            new_empty_array(&kind),
        );
        let offsets = arrow_buffer::OffsetBuffer::new_zeroed(1);
        x(ListArray::new(Arc::new(item), offsets, values, None))
    };
    let nulls = |kind| vec![("x", new_null_array(&kind, 1))];
    for blank in [
        nulls(DataType::Null),
        nulls(DataType::LargeUtf8),
        nulls(DataType::Float64),
        empty_lists(DataType::Null),
        empty_lists(DataType::Utf8),
    ] {
        let select = || Select::<f32>::column("x");
        assert_gives(
            &[floats(&[0.5]), blank.clone()],
            select().nulls(-9.0),
            &[0.5, -9.0],
        );
        assert_gives(
            &[blank.clone(), floats(&[0.5])],
            select().nulls(-9.0),
            &[-9.0, 0.5],
        );
        assert_refuses(&[floats(&[0.5]), blank.clone()], select(), &["01.", "null"]);
        for batch in both(
            &[blank.clone(), lists(&[&[1, 2]]), blank],
            Select::<u8>::lists("x"),
        ) {
            let batch = batch.unwrap();
            assert_eq!(
                (&*batch.values, &*batch.offsets),
                (&[1, 2][..], &[0, 0, 2, 2][..])
            );
        }
    }
    // One value is enough, however late it comes.
    let late = StringArray::from_iter((0..30).map(|row| (row == 29).then_some("7")));
    let select = Select::<f32>::column("x").nulls(0.0);
    assert_refuses(&[floats(&[0.5]), x(late)], select, &["01.", "holds text"]);
}

#[test]
fn a_whole_float_is_hashed_as_its_integer() {
    let select = || Select::<i64>::column("x").hashed(7, 1 << 40).nulls(-1);
    let seven = (twox_hash::XxHash3_64::oneshot_with_seed(7, b"7") % (1 << 40)) as i64;
    let shards = [x(Int64Array::from(vec![7])), floats(&[7.0, f64::NAN])];
    assert_gives(&shards, select(), &[seven, seven, -1]);
    for inexact in [7.5, 1e17, f64::INFINITY] {
        assert_refuses(
            &[floats(&[inexact])],
            select(),
            &["row 0", "cannot be hashed"],
        );
    }
}

#[test]
fn nan_takes_the_value_of_a_null() {
    let shards = [
        floats(&[0.5, f64::NAN]),
        x(Float32Array::from(vec![f32::NAN, 2.0])),
    ];
    assert_gives(
        &shards,
        Select::column("x").nulls(-9f32),
        &[0.5, -9.0, -9.0, 2.0],
    );
    assert_gives(
        &shards,
        Select::column("x").nulls(-9f64),
        &[0.5, -9.0, -9.0, 2.0],
    );
    assert_gives(
        &[floats(&[1.0, f64::NAN])],
        Select::column("x").nulls(-9i8),
        &[1, -9],
    );
    for kept in both(&shards, Select::<f32>::column("x")) {
        assert!(kept.unwrap()[1].is_nan());
    }
}

#[test]
fn a_column_that_some_shards_lack_is_null_there_or_an_error() {
    let one = |name| (name, column(Int64Array::from(vec![1])));
    let shards = [vec![one("f1")], vec![one("f1"), one("f2")], vec![one("f1")]];
    assert_gives(&shards, Select::column("f2").nulls(9u8), &[9, 1, 9]);
    assert_gives(
        &shards,
        Select::matrix(["f*", "f2"]).nulls(9u8),
        &[1, 9, 1, 1, 1, 9],
    );
    assert_gives(
        &shards[1..],
        Select::matrix(["f*"]).nulls(9u8),
        &[1, 1, 1, 9],
    );
    assert_refuses(
        &shards,
        Select::matrix(["f*"]).nulls(9u8),
        &["01.", "\"f*\"", "\"f2\""],
    );
    assert_refuses(
        &shards[1..],
        Select::<u8>::column("f2"),
        &["01.", "no column", "`nulls`"],
    );
    assert_refuses(
        &shards,
        Select::column("f3").nulls(9u8),
        &["no column \"f3\""],
    );

    // Only some files are checked at the start, but the others are searched, and checked later.
    let mut many = vec![shards[0].clone(); 20];
    many[18] = shards[1].clone();
    let expected = Vec::from_iter((0..20).map(|shard| u8::from(shard == 18)));
    assert_gives(&many, Select::column("f2").nulls(0), &expected);
    assert_refuses(&many, Select::<u8>::matrix(["f*"]), &["18.", "\"f2\""]);

    let folder = Folder::new();
    folder.put("0.csv", "f1\n1\n");
    folder.put("1.csv", "f1,f2\n2,3\n");
    let csv = |select: Select<u8>| Csv::open(folder.path()).unwrap().tensors(9, select);
    assert_eq!(*all(csv(Select::column("f2").nulls(9)).unwrap())[0], [9, 3]);
    assert_mentions(
        &csv(Select::matrix(["f*"])).err().unwrap(),
        &["1.csv", "\"f2\""],
    );
}

#[test]
fn times_have_the_unit_of_the_first_shard() {
    const DAY: i64 = 86_400;
    let shards = [
        x(TimestampMillisecondArray::from(vec![DAY * 1_000])),
        x(TimestampNanosecondArray::from(vec![DAY * 1_000_000_000])),
        x(TimestampSecondArray::from(vec![DAY]).with_timezone("+01:00")),
        x(Date32Array::from(vec![1])),
    ];
    let select = || Select::<i64>::column("x");
    assert_gives(&shards, select(), &[DAY * 1_000; 4]);
    assert_gives(&shards[1..], select(), &[DAY * 1_000_000_000; 3]);
    let after_nulls = [x(NullArray::new(1)), shards[2].clone(), shards[3].clone()];
    assert_gives(&after_nulls, select().nulls(-1), &[-1, DAY, DAY]);

    let before_nans = [shards[2].clone(), floats(&[f64::NAN])];
    assert_gives(&before_nans, select().nulls(-1), &[DAY, -1]);

    let spans = [
        x(DurationSecondArray::from(vec![2])),
        x(DurationMillisecondArray::from(vec![-2_000, -1_600])),
    ];
    assert_refuses(&spans, select(), &["01.", "row 1", "-1.6", "`rounded()`"]);
    assert_gives(&spans, select().rounded(), &[2, -2, -2]);
    let far = [shards[1].clone(), x(Date32Array::from(vec![i32::MAX]))];
    assert_refuses(&far, select().rounded(), &["01.", "no i64"]);
    let unknown = [shards[0].clone(), x(Int64Array::from(vec![DAY]))];
    assert_refuses(&unknown, select(), &["01.", "times in only some"]);
}

#[test]
fn lists_of_a_fixed_size_are_tensors_of_that_shape_from_every_writer() {
    let counting = Vec::from_iter((0..18u8).map(f32::from));
    let columns = (
        Select::<f32>::column("grid"),
        Select::<f32>::matrix(["flat"]),
    );
    for writer in ["datasets", "pyarrow", "polars"] {
        let path = |end| fixture(&format!("tensors/{writer}.{end}"));
        let parquet = Parquet::open(path("parquet"))
            .unwrap()
            .tensors(9, columns.clone());
        let arrow = Arrow::open(path("arrow"))
            .unwrap()
            .tensors(9, columns.clone());
        for (grid, flat) in [
            all(parquet.unwrap()).remove(0),
            all(arrow.unwrap()).remove(0),
        ] {
            assert_eq!(
                (grid.shape(), flat.shape()),
                (&[3, 2, 3][..], &[3, 6][..]),
                "{writer}"
            );
            assert_eq!((&*grid, &*flat), (&*counting, &*counting), "{writer}");
        }
        let turned = Select::<f32>::column("grid").shaped([3, 2]);
        let error = Arrow::open(path("arrow")).unwrap().tensors(9, turned).err();
        assert_mentions(&error.unwrap(), &["[2, 3], and not [3, 2]"]);
    }
}

#[test]
fn an_int128_of_polars_is_read_or_refused_by_name_and_hides_no_other_column() {
    let both = || Select::<i8>::matrix(["n", "wide"]);
    let arrow = Arrow::open(fixture("tensors/int128.arrow")).unwrap();
    assert_eq!(*all(arrow.tensors(9, both()).unwrap())[0], [1, 3, 2, -4]);
    let parquet = Parquet::open(fixture("tensors/int128.parquet")).unwrap();
    let error = parquet.clone().tensors(9, both()).err().unwrap();
    assert_mentions(&error, &["\"wide\"", "Int128"]);
    let grids = all(parquet
        .clone()
        .tensors(9, Select::<i8>::column("grid"))
        .unwrap());
    assert_eq!(grids[0].shape(), [2, 2, 3]);
    assert_eq!(grids[0][6..], [1, 2, 3, 4, 5, 6]);
    assert_eq!(
        *all(parquet.tensors(9, Select::<i8>::column("n")).unwrap())[0],
        [1, 2]
    );
}

#[test]
fn a_list_that_does_not_fill_its_shape_is_a_bad_sample_or_null() {
    let rows = [Some([Some(1.0), None]), None, Some([Some(3.0), Some(4.0)])];
    let pairs = x(FixedSizeListArray::from_iter_primitive::<Float32Type, _, _>(rows, 2));
    let shards = [x(NullArray::new(1)), pairs.clone(), lists(&[&[5, 6]])];
    assert_gives(
        &shards,
        Select::column("x").nulls(0u8),
        &[0, 0, 1, 0, 0, 0, 3, 4, 5, 6],
    );
    assert_refuses(&[pairs], Select::<u8>::column("x"), &["row 0", "null"]);

    let uneven = [lists(&[&[1, 2], &[3], &[4, 5], &[6, 7, 8], &[9, 9]])];
    assert_refuses(
        &uneven,
        Select::<u8>::column("x"),
        &["`Select::lists`", "`shaped`"],
    );
    let select = || Select::<u8>::column("x").shaped([2]);
    assert_refuses(
        &uneven,
        select(),
        &["row 1", "1 values do not fit the shape [2]"],
    );
    let folder = written(&uneven);
    let table = Parquet::open(folder.path().join("p")).unwrap().shuffle();
    let batches = || table.clone().tensors(1, select()).unwrap().skip_errors(2);
    let mut rows = assert_resumes_everywhere(|| batches().map(|batch| batch.to_vec()));
    rows.sort();
    assert_eq!(rows, [[1, 2], [4, 5], [9, 9]]);
    let csv = Csv::open(folder.put("a.csv", "n,x\n0,[1 2]\n1,[3 4]\n")).unwrap();
    assert_eq!(all(csv.tensors(9, select()).unwrap())[0].shape(), [2, 2]);
}
