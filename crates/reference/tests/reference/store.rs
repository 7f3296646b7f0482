//! The store of originals, used without a proxy.

use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use pressgauge_reference::store::{Limits, Original, Owner, Purge, Store};
use tempfile::TempDir;

struct TestStore {
    folder: TempDir,
    store: Store,
    owner: Owner,
}

impl TestStore {
    fn new(change: impl FnOnce(&mut Limits)) -> TestStore {
        let (folder, mut limits) = (tempfile::tempdir().unwrap(), Limits::default());
        change(&mut limits);
        let store = Store::open(&folder.path().join("store"), limits).unwrap();
        TestStore { owner: store.owner([b"a-secret-key".as_slice()]), folder, store }
    }

    fn keep(&self, texts: &[&str]) -> Vec<bool> {
        self.store.keep(&self.owner, &texts.iter().map(|text| Original::new(text, "tool")).collect::<Vec<_>>()).is_kept
    }

    fn has(&self, text: &str) -> bool {
        self.store.get(&self.owner, &reference(text)).unwrap().is_some_and(|stored| stored.text == text)
    }

    fn files_hold(&self, text: &str) -> bool {
        let files = std::fs::read_dir(&self.folder).unwrap();
        files
            .map(|file| std::fs::read(file.unwrap().path()).unwrap())
            .any(|bytes| String::from_utf8_lossy(&bytes).contains(text))
    }
}

fn reference(text: &str) -> String {
    Original::new(text, "").reference()
}

#[test]
fn an_original_comes_back_to_its_owner_alone() {
    let (fixture, text) = (TestStore::new(|_| ()), "\u{feff}1.50 \0 é\r\n");
    assert_eq!(fixture.keep(&[text, text]), [true, true]);
    assert!(fixture.has(text) && !fixture.files_hold("a-secret-key"));
    assert!(fixture.store.get(&fixture.store.owner([b"another".as_slice()]), &reference(text)).unwrap().is_none());
    for file in std::fs::read_dir(&fixture.folder).unwrap() {
        assert_eq!(file.unwrap().metadata().unwrap().permissions().mode() & 0o777, 0o600);
    }
}

#[test]
fn the_least_recently_used_make_room_but_never_for_their_own_request() {
    let fixture = TestStore::new(|limits| limits.max_bytes = 10);
    for text in ["aaaa", "bbbb", "aaaa", "cccc"] {
        std::thread::sleep(Duration::from_millis(2));
        assert_eq!(fixture.keep(&[text]), [true]);
    }
    assert_eq!(["aaaa", "bbbb", "cccc"].map(|text| fixture.has(text)), [true, false, true]);
    assert_eq!(fixture.keep(&["dddd", "far too long", "eeee", "ffff"]), [true, false, true, false]);
    assert!(fixture.has("dddd") && fixture.has("eeee") && fixture.store.bytes().unwrap() == 8);
}

#[test]
fn an_original_expires_and_a_use_renews_it() {
    let brief = TestStore::new(|limits| limits.time_to_live = Duration::from_millis(1));
    brief.keep(&["text"]);
    std::thread::sleep(Duration::from_millis(3));
    brief.store.renew(&brief.owner, &[&reference("text")]).unwrap();
    assert!(!brief.has("text") && brief.store.list().unwrap().is_empty());

    let fixture = TestStore::new(|_| ());
    fixture.keep(&["text"]);
    let first = fixture.store.list().unwrap()[0].expires;
    std::thread::sleep(Duration::from_millis(3));
    fixture.store.renew(&fixture.owner, &[&reference("text")]).unwrap();
    assert!(fixture.store.list().unwrap()[0].expires > first);
}

#[test]
fn a_purged_original_is_in_no_file() {
    let fixture = TestStore::new(|_| ());
    fixture.keep(&["the first secret", "the second secret"]);
    assert_eq!(fixture.store.purge(Purge::Reference(&reference("the first secret"))).unwrap(), 1);
    assert!(!fixture.files_hold("first secret") && fixture.files_hold("second secret"));
    assert_eq!(fixture.store.purge(Purge::All).unwrap(), 1);
    assert!(!fixture.files_hold("second secret"));
}

#[test]
fn a_file_that_is_not_ours_is_refused_and_left_as_it_is() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name);
    std::fs::write(path("notes"), "Somebody's notes, and no database.\n".repeat(9)).unwrap();
    rusqlite::Connection::open(path("other")).unwrap().execute_batch("CREATE TABLE theirs (x)").unwrap();
    drop(Store::open(&path("newer"), Limits::default()).unwrap());
    rusqlite::Connection::open(path("newer")).unwrap().execute_batch("PRAGMA user_version = 99").unwrap();
    for (name, cause) in [("notes", "not a database"), ("other", "another program's"), ("newer", "a newer pressgauge")]
    {
        let before = std::fs::read(path(name)).unwrap();
        let error = format!("{:#}", Store::open(&path(name), Limits::default()).err().unwrap());
        assert!(error.contains(name) && error.contains(cause), "{error}");
        assert_eq!(std::fs::read(path(name)).unwrap(), before);
    }
}

/// The fixture is never regenerated: a new format gets a new one.
#[test]
fn a_store_of_format_1_opens_whole() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("store"), include_bytes!("store-v1.sqlite")).unwrap();
    let store = Store::open(&folder.path().join("store"), Limits::default()).unwrap();
    let (owner, text) = (
        store.owner([b"key".as_slice()]),
        (0..300).map(|at| format!("10:00:00 INFO job {at} is done\n")).collect::<String>(),
    );
    assert_eq!(store.get(&owner, &reference(&text)).unwrap().unwrap().text, text);
    let (day, tally) = store.history().unwrap().pop_first().unwrap();
    assert_eq!((day.as_str(), tally.requests, tally.sources["logs"].before), ("2026-12-25", 1, 3900));
    assert_eq!(tally.money().requests, 0);
}

#[test]
fn a_store_of_format_2_opens_whole() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("store"), zstd::decode_all(&include_bytes!("store-v2.sqlite.zst")[..]).unwrap())
        .unwrap();
    let store = Store::open(&folder.path().join("store"), Limits::default()).unwrap();
    let (_, tally) = store.history().unwrap().pop_first().unwrap();
    let money = tally.models["gpt-4-1"];
    assert_eq!((tally.requests, money.requests, money.has_assumed_prices), (30, 30, false));
    assert!(0.0 < money.paid && money.paid < money.without_proxy, "{money:?}");
}
