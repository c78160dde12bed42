//! One thread waits on several receivers.

use std::thread;

use corepool_std::channel;

use super::CAPACITY;
use crate::harness::{Round, Row, Target};

/// Where the producer puts each item.
#[derive(Clone, Copy)]
enum Spread {
    /// Into each channel in turn.
    Even,
    /// All into the last channel. The others stay idle, as a channel for a stop request does.
    OneBusy,
}

/// A contestant with one producer, whose consumer keeps its `Select` or builds one for each item.
macro_rules! contestant {
    ($library:ident, $count:ident, $spread:ident, $is_rebuilt:ident) => {
        move |round: &mut Round| {
            let (senders, receivers): (Vec<_>, Vec<_>) =
                (0..$count).map(|_| $library::bounded::<u64>(CAPACITY)).unzip();
            let targets = match $spread {
                Spread::Even => &senders[..],
                Spread::OneBusy => &senders[$count - 1..],
            };
            let build = || {
                let mut select = $library::Select::new();
                receivers.iter().for_each(|receiver| _ = select.recv(receiver));
                select
            };
            round.run(|items| {
                thread::scope(|scope| {
                    scope.spawn(|| {
                        for (value, sender) in (1..=items).zip(targets.iter().cycle()) {
                            sender.send(value).unwrap();
                        }
                    });
                    let mut select = build();
                    let receive = |_| {
                        if $is_rebuilt {
                            select = build();
                        }
                        let selected = select.select();
                        let index = selected.index();
                        selected.recv(&receivers[index]).unwrap()
                    };
                    (0..items).map(receive).sum()
                })
            });
        }
    };
}

pub fn rows() -> Vec<Row> {
    let mut rows = Vec::new();
    for count in [2, 16] {
        for (name, spread, is_rebuilt) in [
            ("all busy", Spread::Even, false),
            ("one busy", Spread::OneBusy, false),
            ("all busy, built for each item", Spread::Even, true),
        ] {
            rows.push(
                Row::new(format!("select on {count}, {name}"))
                    .target(Target::times(2.0, "crossbeam"))
                    .ours("", contestant!(channel, count, spread, is_rebuilt))
                    .peer("crossbeam", contestant!(crossbeam_channel, count, spread, is_rebuilt)),
            );
        }
    }
    rows
}
