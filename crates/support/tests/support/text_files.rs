//! Text files: their encodings, their limits, and the wording of their errors.

use pressgauge_support::{decode, parse_toml, unknown_name};

#[test]
fn text_reads_the_same_however_it_was_saved() {
    let units = || "café\r\n€\r\n".encode_utf16();
    let little: Vec<u8> = units().flat_map(u16::to_le_bytes).collect();
    let big: Vec<u8> = units().flat_map(u16::to_be_bytes).collect();
    let saved = [
        "\u{feff}café\n€\n".as_bytes().to_vec(),
        "café\r€\r".as_bytes().to_vec(),
        [&[0xff, 0xfe], little.as_slice()].concat(),
        [&[0xfe, 0xff], big.as_slice()].concat(),
    ];
    for bytes in saved {
        assert_eq!(decode(&bytes).unwrap(), "café\n€\n", "{bytes:?}");
    }
}

#[test]
fn a_legacy_encoding_is_never_guessed_and_a_mark_overrules_the_flag() {
    let read = |bytes: &[u8], encoding: &str| {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, bytes).unwrap();
        let text = pressgauge_support::TextFile::open(file.path(), encoding.parse().unwrap()).unwrap().verbatim(99);
        text.map_err(|error| error.to_string().replace(file.path().to_str().unwrap(), "FILE"))
    };
    let examples: [(&[u8], &str, &str); 3] = [
        (b"a\ncaf\xe9", "windows-1252", "a\ncafé"),
        (b"a\n\xc4\xe0\n", "windows-1251", "a\nДа\n"),
        (b"a\n\x93\x8c\x8b\x9e", "shift_jis", "a\n東京"),
    ];
    for (bytes, encoding, text) in examples {
        assert_eq!(read(bytes, encoding).unwrap(), text);
        let cure = "name its encoding, as in --encoding windows-1252, or save it as UTF-8";
        assert_eq!(read(bytes, "utf-8").unwrap_err(), format!("FILE, line 2: this is not UTF-8 text; {cure}"));
        assert_eq!(read("\u{feff}é".as_bytes(), encoding).unwrap(), "\u{feff}é");
    }
}

#[test]
fn damaged_text_is_refused_with_its_line() {
    let error = decode(&["café\n".as_bytes(), b"\xff\n"].concat()).unwrap_err();
    assert_eq!(error.to_string(), "line 2: this is not UTF-8 text; save the file as UTF-8");
}

#[test]
fn a_toml_error_names_the_place_and_the_nearest_key_but_no_value() {
    #[derive(Debug, serde::Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Config {
        margin: u8,
    }
    assert_eq!(parse_toml::<Config>("margin = 5", "a.toml").unwrap().margin, 5);
    assert_eq!(
        parse_toml::<Config>("\nmargni = \"hunter2\"", "a.toml").unwrap_err().to_string(),
        "a.toml, line 2 (`margni`): unknown field `margni`, expected `margin`; did you mean `margin`?"
    );
}

#[test]
fn an_unknown_name_gets_a_suggestion_only_if_one_is_near() {
    let error = |name| unknown_name("suite", name, ["gsm8k", "control"]).to_string();
    assert_eq!(error("gsm8"), "there is no suite `gsm8`. Did you mean `gsm8k`? Known: gsm8k, control");
    assert_eq!(error("xyz"), "there is no suite `xyz`. Known: gsm8k, control");
}

#[test]
fn a_gzip_file_that_unpacks_without_end_is_refused_at_once() {
    let mut member = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::best());
    std::io::Write::write_all(&mut member, "{\"messages\": \"é\"}\n".repeat(1 << 16).as_bytes()).unwrap();
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, member.finish().unwrap().repeat(1000)).unwrap();
    let error = format!("{:#}", pressgauge_support::TextFile::open(file.path(), Default::default()).err().unwrap());
    assert!(
        error.ends_with("it unpacks to over 100 times its size; if that is right, unpack it first with gunzip"),
        "{error}"
    );
}

#[test]
fn no_record_and_no_whole_file_goes_past_the_limit() {
    use std::io::{Read, copy, repeat, sink};
    let (meter, limit) = (pressgauge_support::RecordMeter::default(), pressgauge_support::MAX_RECORD_BYTES);
    let mut endless = meter.limit(repeat(b'x'));
    for _ in 0..2 {
        copy(&mut endless.by_ref().take(limit * 3 / 4), &mut sink()).unwrap();
        meter.end_record();
    }
    let error = copy(&mut endless.take(2 * limit), &mut sink()).unwrap_err();
    assert!(error.to_string().starts_with("a record is larger than 256 MiB"));
    let error = pressgauge_support::read_bytes("/dev/zero".as_ref()).unwrap_err();
    assert_eq!(format!("{error:#}"), "cannot read /dev/zero: it is larger than 256 MiB; split it");
}

#[test]
fn only_one_of_a_thing_is_singular() {
    assert_eq!(
        [0, 1, 21].map(|number| pressgauge_support::quantity(number, "case")),
        ["0 cases", "1 case", "21 cases"]
    );
}
