use pressgauge_protocol::{Dialect, Headers, RecordedExchange};
use pressgauge_record::{RecordingReader, RecordingWriter};
use serde_json::Value;

use crate::{CLIENTS, Client, conversation};

fn exchange(request: &str) -> RecordedExchange {
    let (method, target, dialect) = ("POST".into(), "/v1/chat/completions".into(), Some(Dialect::Chat));
    RecordedExchange {
        method,
        target,
        dialect,
        headers: Headers::default(),
        body: request.into(),
        status: 200,
        reply: vec![0xff],
        time: Some(1),
    }
}

fn record(requests: &[String]) -> String {
    let file = tempfile::NamedTempFile::new().unwrap();
    let mut writer = RecordingWriter::open(file.path()).unwrap();
    requests.iter().for_each(|request| writer.write(exchange(request)).unwrap());
    std::fs::read_to_string(file.path()).unwrap()
}

fn read<'a>(lines: impl Iterator<Item = &'a str>) -> anyhow::Result<Vec<RecordedExchange>> {
    let mut reader = RecordingReader::new(&std::env::temp_dir())?;
    lines.map(|line| reader.read(line)).collect()
}

#[test]
fn a_recording_holds_a_conversation_once_and_gives_every_request_back() {
    for client in CLIENTS {
        let (requests, text) = conversation(client, 0, 200);
        let recording = record(&requests);
        assert!(recording.len() < 3 * text, "{client:?} takes {} bytes for {text}", recording.len());
        assert!(read(recording.lines()).unwrap() == Vec::from_iter(requests.iter().map(|request| exchange(request))));
    }
}

#[test]
fn the_first_requests_are_whole_and_the_later_ones_follow_the_documented_rule() {
    let requests = conversation(Client::RewritesBothEnds, 0, 6).0;
    let lines: Vec<Value> = record(&requests).lines().map(|line| line.parse().unwrap()).collect();
    assert!((0..3).all(|turn| lines[turn]["body"] == requests[turn]));
    let delta = &lines[5]["body"];
    assert_eq!(delta["base"], pressgauge_protocol::Digest::of(&requests[4]).to_string());
    let mut body = delta["rest"].as_str().unwrap().to_owned();
    for [at, start, length] in serde_json::from_value::<Vec<[usize; 3]>>(delta["copies"].clone()).unwrap() {
        body.insert_str(at, &requests[4][start..start + length]);
    }
    assert_eq!(body, requests[5]);
}

#[test]
fn a_line_whose_base_is_gone_or_does_not_fit_is_refused_with_the_cure() {
    let recording = record(&conversation(Client::SendsAll, 0, 6).0);
    assert!(format!("{:#}", read(recording.lines().skip(3)).unwrap_err()).contains("run `pressgauge unpack`"));
    let edited = recording.replace("\"copies\":[[0,0,", "\"copies\":[[0,99999,");
    assert!(format!("{:#}", read(edited.lines()).unwrap_err()).contains("do not fit"));
}
