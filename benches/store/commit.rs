//! A durable, indexed commit beside a bare append and `fdatasync` of the same bytes.

use std::io::Write;

use raw_sessions::Message;

use crate::measure::{Home, add_turn, median, millis, report, text};

/// The mean size of an item in public transcripts.
const ITEM_BYTES: usize = 1100;
const SAMPLES: usize = 1000;

pub(crate) fn run() {
    let (home, random) = (Home::new(), &mut fastrand::Rng::with_seed(1));
    let mut file = std::fs::File::create(home.path.join("bare")).unwrap();
    let mut sessions = [100, 100_000].map(|items| {
        let store = raw_sessions::Store::open(home.path.join(items.to_string())).unwrap();
        let mut session = store.create(home.workspace()).unwrap();
        (0..items / 100).for_each(|_| add_turn(&mut session, random, 100, ITEM_BYTES));
        session
    });

    // In turn, so that all three meet the same disk.
    let mut turns = sessions.each_mut().map(|session| session.begin_turn(Message::user("go")).unwrap());
    let mut times: [Vec<f64>; 3] = Default::default();
    for _ in 0..SAMPLES {
        let item = text(random, ITEM_BYTES);
        times[0].push(millis(|| file.write_all(item.as_bytes()).and_then(|()| file.sync_data()).unwrap()));
        for (turn, times) in turns.iter_mut().zip(&mut times[1..]) {
            times.push(millis(|| turn.push(Message::assistant(item)).map(drop).unwrap()));
        }
    }
    let bare = median(times[0].clone());
    for (name, times) in
        ["bare append and fdatasync", "commit, from item 100", "commit, from item 100,000"].iter().zip(times)
    {
        let (mean, median) = (times.iter().sum::<f64>() / SAMPLES as f64, median(times));
        report(name, median, &format!("ms, {:.2} times bare (mean {mean:.3} ms)", median / bare));
    }
}
