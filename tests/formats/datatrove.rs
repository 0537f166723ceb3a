//! datatrove's token files, laid out as its `TokenizedFile` writes them.

use feedrail::formats::{FileFormat, Files, TokenWidth, Tokens};
use feedrail::prelude::*;
use feedrail::{Result, Rng};

use crate::common::effort::rounds;
use crate::common::*;
use crate::megatron::in_store;
use crate::samples::*;

const DOCUMENTS: [&[u32]; 3] = [&[5, 6, 7], &[], &[8, 9]];

fn index() -> Vec<u8> {
    [3u64, 3, 5].map(u64::to_le_bytes).concat()
}

fn write(folder: &Folder, name: &str, size: usize) {
    let ids = DOCUMENTS.concat().into_iter();
    let bytes = ids.flat_map(|id| id.to_le_bytes().into_iter().take(size));
    folder.put(format!("{name}.ds"), Vec::from_iter(bytes));
    folder.put(format!("{name}.ds.index"), index());
    folder.put(
        format!("{name}.ds.metadata"),
        format!("gpt2|{size}\n5\n5.00 T"),
    );
    folder.put(format!("{name}.ds.loss"), [1; 5]);
}

fn documents(files: impl feedrail::formats::IntoFiles, width: TokenWidth) -> Result<Vec<Vec<u32>>> {
    let documents = Tokens::open(files, width)?.indexed_documents()?;
    documents.pipeline().without_threads().into_iter().collect()
}

#[test]
fn only_the_tokens_are_read_and_the_index_gives_their_documents() {
    let widths = [TokenWidth::U16, TokenWidth::U32];
    for (size, [width, other]) in [(2, widths), (4, [widths[1], widths[0]])] {
        let folder = Folder::new();
        write(&folder, "000_web", size);
        write(&folder, "001_web", size);
        folder.put("web.ds.metadata", "gpt2|2\n10\n10.0 T");
        for pattern in ["", "*", "*.ds", "*.ds*"] {
            let local = Files::find(folder.path().join(pattern)).unwrap();
            for files in [local, in_store(&folder, pattern)] {
                assert_eq!(Tokens::open(files.clone(), width).unwrap().len(), 10);
                assert_eq!(
                    documents(files.clone(), width).unwrap(),
                    DOCUMENTS.repeat(2)
                );
                let error = Tokens::open(files, other).unwrap_err();
                assert_mentions(&error, &["000_web.ds", "index says", &format!("{width:?}")]);
            }
        }
        assert_eq!(
            Files::find(folder.path()).unwrap().format().unwrap(),
            FileFormat::Tokens
        );
        assert!(!warned(&[".ds."]));

        let error = |name| documents(folder.path().join(name), width).unwrap_err();
        assert_mentions(
            &error("000_web.ds.index"),
            &["only describes", "000_web.ds"],
        );
        std::fs::remove_file(folder.path().join("000_web.ds.index")).unwrap();
        assert_mentions(&error(""), &["000_web.ds", "no .ds.index"]);
        assert_mentions(
            &Tokens::open(folder.path(), other).unwrap_err(),
            &["metadata says"],
        );
        std::fs::remove_file(folder.path().join("001_web.ds")).unwrap();
        assert_mentions(&error(""), &["001_web.ds", "missing"]);
    }
}

#[test]
fn a_cut_is_an_error_and_a_changed_index_loses_no_token() {
    let (folder, mut rng) = (Folder::new(), Rng::new(7));
    let read = |name: &str, bytes: &[u8]| {
        write(&folder, "a", 2);
        folder.put(name, bytes);
        let found = documents(folder.path(), TokenWidth::U16);
        found
            .inspect_err(|error| assert_mentions(error, &["a.ds"]))
            .ok()
    };
    for len in 0..10 {
        assert_eq!(read("a.ds", &[1; 10][..len]), None, "{len}");
    }
    for len in 0..24 {
        assert_eq!(read("a.ds.index", &index()[..len]), None, "{len}");
    }
    for _ in 0..rounds(500) {
        let mut bytes = index();
        bytes[rng.range(0..24)] = rng.range(0..8);
        assert!(
            read("a.ds.index", &bytes).is_none_or(|found| found.concat() == DOCUMENTS.concat())
        );
    }
}
