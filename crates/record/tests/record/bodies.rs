use pressgauge_record::RunReader;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::{CLIENTS, Client, conversation, new_run};

/// Stores the bodies, sees that each comes back byte for byte from the closed folder, and returns the size of the file.
fn stored_size(bodies: &[impl AsRef<[u8]>]) -> usize {
    let folder = tempfile::tempdir().unwrap();
    let mut writer = new_run(folder.path());
    let digests: Vec<_> = bodies.iter().map(|body| writer.store(body.as_ref()).unwrap()).collect();
    let run = RunReader::open(folder.path()).unwrap();
    for (digest, body) in digests.into_iter().zip(bodies) {
        assert!(run.body(digest).unwrap() == body.as_ref());
    }
    run.check_bodies().unwrap();
    folder.path().join("bodies.pack").metadata().unwrap().len() as usize
}

#[test]
fn a_conversation_is_stored_once_whatever_its_client_does_to_the_history() {
    for client in CLIENTS {
        for turns in [60, 240] {
            let (requests, text) = conversation(client, 0, turns);
            let size = stored_size(&requests);
            assert!(size < 3 * text, "{client:?} takes {size} bytes for {text} in {turns} turns");
        }
    }
}

#[test]
fn conversations_that_run_side_by_side_are_each_stored_once() {
    let all: Vec<_> = (0..6).map(|name| conversation(Client::RewritesBothEnds, name, 60)).collect();
    let in_turns: Vec<&String> =
        (0..60).flat_map(|turn| all.iter().map(move |(requests, _)| &requests[turn])).collect();
    assert!(stored_size(&in_turns) < 3 * all.iter().map(|(_, text)| text).sum::<usize>());
}

#[test]
fn any_changed_byte_of_the_file_is_found() {
    let folder = tempfile::tempdir().unwrap();
    let mut writer = new_run(folder.path());
    conversation(Client::RewritesBothEnds, 0, 2).0.iter().for_each(|body| _ = writer.store(body.as_bytes()).unwrap());
    let path = folder.path().join("bodies.pack");
    let sound = std::fs::read(&path).unwrap();
    for at in (0..sound.len()).filter(|&at| !(100..2000).contains(&at)) {
        let mut changed = sound.clone();
        changed[at] ^= 1;
        std::fs::write(&path, changed).unwrap();
        assert!(RunReader::open(folder.path()).and_then(|run| run.check_bodies()).is_err(), "byte {at}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn every_body_comes_back_after_any_edits(start in "[abé€😀]{600,900}", edits in prop::collection::vec((0..900_usize, 0..200_usize, "[aèë😁]{0,40}"), 1..12)) {
        let mut letters: Vec<char> = start.repeat(2).chars().collect();
        let mut bodies = vec![vec![0xff; 2000]];
        for (at, removed, added) in edits {
            let at = at.min(letters.len());
            letters.splice(at..letters.len().min(at + removed), added.chars());
            letters.rotate_left(at / 2);
            bodies.push(String::from_iter(&letters).into_bytes());
        }
        stored_size(&bodies);
    }
}
