use pressgauge_input::{decode, parse_toml, unknown_name};

#[test]
fn text_reads_the_same_however_it_was_saved() {
    let units = || "café\r\n€\r\n".encode_utf16();
    let little: Vec<u8> = units().flat_map(u16::to_le_bytes).collect();
    let big: Vec<u8> = units().flat_map(u16::to_be_bytes).collect();
    let saved = [
        "\u{feff}café\n€\n".as_bytes().to_vec(),
        "café\r€\r".as_bytes().to_vec(),
        b"caf\xe9\r\n\x80\r\n".to_vec(),
        [&[0xff, 0xfe], little.as_slice()].concat(),
        [&[0xfe, 0xff], big.as_slice()].concat(),
        little,
        big,
    ];
    for bytes in saved {
        assert_eq!(decode(&bytes).unwrap(), "café\n€\n", "{bytes:?}");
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
