//! Batches for a masked language model.

use feedrail::prelude::*;
use feedrail::{ErrorKind, Labelled, Tokenizer};

use crate::assert_fails;
use crate::models::{SMALL, bert};

fn masked(seed: u64) -> Pipeline<impl Resume<Item = Labelled<u32>>> {
    let texts = InMemory::new(vec!["hello unheard ".repeat(50); 200]).epochs(2);
    texts
        .pipeline()
        .seed(seed)
        .tokenize(&bert())
        .mask_tokens(&bert(), 0.3)
}

fn all(rows: Pipeline<impl Stage<Item = Labelled<u32>>>) -> Vec<Labelled<u32>> {
    rows.into_iter().map(Result::unwrap).collect()
}

#[test]
fn chosen_tokens_follow_the_80_10_10_rule_and_special_ones_are_spared() {
    let (tokenizer, mut counts) = (bert(), [0.0f64; 3]);
    let whole = tokenizer.encode(&"hello unheard ".repeat(50)).unwrap();
    for row in all(masked(0)) {
        for ((&was, &is), &label) in whole.iter().zip(row.tokens()).zip(row.labels()) {
            if label == -100 {
                assert_eq!(is, was);
                continue;
            }
            assert!(label == 5 && was == 5 && (is == 4 || !tokenizer.is_special(is)));
            counts[[4, 5].iter().position(|&id| id == is).unwrap_or(2)] += 1.0;
        }
    }
    let chosen: f64 = counts.iter().sum();
    assert!((chosen / 20_000.0 - 0.3).abs() < 0.012, "{chosen}");
    for (count, share) in counts.into_iter().zip([0.8, 0.1, 0.1]) {
        assert!((count / chosen - share).abs() < 0.02, "{counts:?}");
    }
}

#[test]
fn the_choice_follows_the_seed_and_the_epoch_and_survives_a_restore() {
    let rows = all(masked(0));
    assert!(rows[0] != rows[1] && rows[0] != rows[200] && rows[0] != all(masked(1))[0]);
    let (mut first, mut second) = (masked(0), masked(0));
    first.blocking_skip_steps(250).unwrap();
    second.restore(&first.checkpoint()).unwrap();
    assert_eq!(all(second), rows[250..]);
}

#[test]
fn a_percentage_and_a_model_with_no_mask_token_are_wrong_settings() {
    let first = |tokenizer: &Tokenizer, share| {
        let mut rows = InMemory::new(vec![vec![5]])
            .pipeline()
            .mask_tokens(tokenizer, share);
        rows.blocking_next().unwrap()
    };
    assert_fails(first(&bert(), 15.0), ErrorKind::Config, &["0.15", "not 15"]);
    assert_fails(
        first(&Tokenizer::open(SMALL).unwrap(), 0.15),
        ErrorKind::Config,
        &["mask token"],
    );
}
