use std::fs;

use raw_sessions::*;
use sha2::{Digest, Sha256};

use crate::support::{Fixture, files_in, noise, size_of};

#[test]
fn only_content_over_32_kib_is_a_payload_and_it_is_a_standard_zstd_file() {
    let store = Fixture::new();
    store.start(noise(1, 32 << 10));
    assert!(store.payload_files().is_empty());

    let large = noise(2, (3 << 20) + 1);
    store.start(large.as_str());
    store.start(large.as_str());
    let [file] = &store.payload_files()[..] else { panic!("stored more than once") };
    assert_eq!(file.file_stem().unwrap().to_str().unwrap(), hex::encode(Sha256::digest(&large)));
    assert_eq!(zstd::decode_all(fs::File::open(file).unwrap()).unwrap(), large.as_bytes());
}

#[test]
fn any_bytes_survive_and_ranges_count_characters_across_frames() {
    let store = Fixture::new();
    let id = store.start("go");
    for shift in 0..4 {
        let bytes =
            [&b"\xff\x80\xf0\x9f"[..], &b"abc"[..shift], "😀".repeat(300_000).as_bytes(), b"\xc3"].concat();
        let (mut session, mut spool) = (store.resume(id).unwrap(), store.spool());
        bytes.chunks(7777).for_each(|piece| spool.write(piece).unwrap());
        let anchor = session
            .begin_turn(Message::user("x"))
            .unwrap()
            .push_spooled(Message::assistant(""), spool)
            .unwrap();

        let content = store.item(id, anchor).unwrap().message.content;
        let text: Vec<char> = String::from_utf8_lossy(&bytes).chars().collect();
        assert_eq!((store.bytes(&content).unwrap(), content.chars()), (bytes, text.len() as u64));
        assert_eq!(
            store
                .chunks(&content)
                .map(|chunk| String::from_utf8_lossy(&chunk.unwrap()).chars().count())
                .sum::<usize>(),
            text.len()
        );
        for start in [0, 262_140, 262_150, text.len() - 2] {
            let expected: String = text[start..].iter().take(10).collect();
            assert_eq!(store.text_range(&content, start as u64, 10).unwrap(), expected);
        }
    }
}

#[test]
fn a_spoilt_payload_is_an_error_that_names_it_and_saving_it_again_mends_it() {
    let store = Fixture::new();
    let (large, other) = (noise(1, 100_000), store.start(noise(2, 100_000)));
    let other_file = fs::read(&store.payload_files()[0]).unwrap();
    store.delete(other, Unfinished::Refuse).unwrap();
    let content = store.newest(store.start(large.as_str())).remove(0).message.content;
    let file = store.payload_files().remove(0);
    let good = fs::read(&file).unwrap();

    let flipped = (0..60).flat_map(|at| [at * 1000, good.len() - 1 - at]).map(|at| {
        let mut bytes = good.clone();
        bytes[at] ^= 4;
        bytes
    });
    let bomb = zstd::encode_all(&vec![0; 50 << 20][..], 1).unwrap();
    for bad in flipped.chain([good[..good.len() / 2].to_vec(), Vec::new(), other_file, bomb]) {
        fs::write(&file, bad).unwrap();
        assert!(
            matches!(store.chunks(&content).next(), Some(Err(Error::DamagedPayload { path, .. })) if path == file)
        );
    }
    fs::remove_file(&file).unwrap();
    assert!(matches!(store.text(&content), Err(Error::MissingPayload { path, .. }) if path == file));

    store.start(large.as_str());
    assert_eq!(store.text(&content).unwrap(), large);
}

#[test]
fn a_shared_payload_survives_deletions_that_race_with_new_uses() {
    let (store, shared) = (&Fixture::new(), &noise(1, 40_000));
    std::thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| {
                for _ in 0..25 {
                    let id = store.start(shared.as_str());
                    assert_eq!(&store.text(&store.newest(id)[0].message.content).unwrap(), shared);
                    store.delete(id, Unfinished::Refuse).unwrap();
                    store.prune().unwrap();
                }
            });
        }
    });
    assert!(store.payload_files().is_empty());
}

#[test]
fn deleting_gives_back_the_room_of_database_wal_and_payloads() {
    let store = Fixture::new();
    let (kept, id) = (store.start("kept"), store.start("go"));
    for turn in 0..10 {
        store.say(
            id,
            (0..100)
                .map(|n| Message::assistant(noise(turn * 100 + n, if n == 0 { 2_000_000 } else { 30_000 }))),
        );
    }
    assert!(size_of(store.root.path()) > 50_000_000);
    store.delete(id, Unfinished::Refuse).unwrap();

    let stats = store.stats().unwrap();
    assert_eq!(
        (stats.wal_bytes, stats.payload_bytes, stats.payload_files, store.listed()),
        (0, 0, 0, vec![kept])
    );
    assert!(size_of(store.root.path()) < 400_000, "{}", size_of(store.root.path()));
}

#[test]
fn a_sweep_removes_what_a_crash_left_but_not_a_live_spool() {
    let store = Fixture::new();
    let id = store.start(noise(1, 40_000));
    let mut spool = store.spool();
    spool.write(noise(2, 2 << 20).as_bytes()).unwrap();
    let stranded = "ab".repeat(32);
    for stray in [
        "staging/.tmpdead".to_owned(),
        format!("staging/{stranded}.placed"),
        format!("payloads/{stranded}.zst"),
    ] {
        fs::write(store.path(&stray), "").unwrap();
    }

    assert_eq!(store.sweep().unwrap().stray_files, 3);
    store
        .resume(id)
        .unwrap()
        .begin_turn(Message::user("x"))
        .unwrap()
        .push_spooled(Message::assistant(""), spool)
        .unwrap();
    assert_eq!((store.payload_files().len(), files_in(&store.path("staging")).len()), (2, 0));
}

#[test]
fn a_store_in_memory_takes_large_content() {
    let (store, large) = (Store::in_memory().unwrap(), noise(1, 3 << 20));
    let mut session = store.create(Workspace::at(".").unwrap()).unwrap();
    session.begin_turn(Message::user(large.as_str())).unwrap();
    assert_eq!(store.text(&session.context().unwrap()[0].content).unwrap(), large);
}

#[test]
fn a_spool_whose_write_failed_is_never_saved() {
    let store = Fixture::new();
    let (mut session, mut spool) = (store.resume(store.start("go")).unwrap(), store.spool());
    fs::write(store.path("staging"), "in the way").unwrap();
    assert!(spool.write(&vec![0; 2 << 20]).is_err());
    fs::remove_file(store.path("staging")).unwrap();
    let mut turn = session.begin_turn(Message::user("again")).unwrap();
    assert!(matches!(turn.push_spooled(Message::assistant(""), spool), Err(Error::Invalid { .. })));
}
