use pressgauge_protocol::{Dialect, Tokenizer, minify};

use crate::conversation;

const O200K: Tokenizer = Tokenizer::O200kBase;

#[test]
fn special_tokens_are_plain_text() {
    assert_eq!(O200K.count("hello world"), 2);
    assert_eq!(O200K.count("<|endoftext|>"), 7);
}

#[test]
fn a_request_counts_all_that_the_model_reads_alike_in_every_dialect() {
    let request = conversation("hello world");
    let texts: u64 = request.blocks.iter().map(|block| O200K.count(&block.text)).sum();
    for dialect in Dialect::ALL {
        let read = dialect.read_request(dialect.write_request(&request).unwrap().as_bytes()).unwrap();
        assert_eq!(O200K.count_request(&read), texts + O200K.count("look"));
    }
}

#[test]
fn a_shared_prefix_ends_at_the_first_difference() {
    let (old, new) = (conversation("one two three"), conversation("one two;three"));
    assert_eq!(O200K.count_shared_prefix(&old, &old), O200K.count_request(&old));
    assert_eq!(
        O200K.count_shared_prefix(&old, &new),
        O200K.count_request(&conversation("one two")) - O200K.count("And?")
    );
}

#[test]
fn a_huge_run_of_spaces_is_counted() {
    let count = O200K.count(&format!("{}x", " ".repeat(1_100_000)));
    assert!((8_000..10_000).contains(&count), "{count}");
}

#[test]
fn minifying_keeps_strings_and_numbers_as_written() {
    assert_eq!(minify(r#"{ "a \" b" : [ 1.50 , "\\" , " " ] }"#).unwrap(), r#"{"a \" b":[1.50,"\\"," "]}"#);
    assert_eq!(minify("not JSON"), None);
}

proptest::proptest! {
    #![proptest_config(proptest::prelude::ProptestConfig { cases: 5000, rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn counting_by_pieces_gives_what_the_tokenizer_gives(text in r#"([a-cA-C019 \n\r\t'"/:_é²٣東\u{301}]|'s|'LL|the|1234|<\|endoftext\|>|\PC){0,30}"#) {
        for (ours, theirs) in [(Tokenizer::O200kBase, tiktoken_rs::o200k_base_singleton()), (Tokenizer::Cl100kBase, tiktoken_rs::cl100k_base_singleton())] {
            proptest::prop_assert_eq!(ours.count(&text), theirs.encode_ordinary(&text).len() as u64);
        }
    }
}
