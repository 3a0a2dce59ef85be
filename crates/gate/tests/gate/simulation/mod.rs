//! A seeded simulation of several replicas on one store.
//!
//! Each step is one random [`Action`](actions::Action), and the [`oracle`] checks every call that
//! reaches the server against four of the gate's promises. Time passes only when a step says so,
//! and a step ends only when its writes have, so a seed gives the same steps on a loaded machine.
//!
//! A failure prints its seed and its steps. `BYLEAVE_SIMULATION_SEEDS=0..500` runs other seeds.
//!
//! To see that it can fail, make one of these edits in the gate's source:
//!
//! | Promise | Edit | The check that fails |
//! |---|---|---|
//! | 4 | `ledger::spend` does not `save` | "an approval ran twice" |
//! | 6 | `Recording::in_group_commit` takes a store's error for `CallId(0)` | "not in the log" |
//! | 7 | `Config::load` takes any error of the secrets for none | "a secret is not masked" |
//! | 8 | `Lease::try_begin` ignores `is_fresh` | "began after `revoke` had returned" |

mod actions;
mod calling;
mod database;
mod events;
mod operating;
mod oracle;
mod polling;
mod revocation;
mod sending;
mod world;

use std::ops::Range;

use self::events::Events;
use self::world::World;

const SEEDS_VARIABLE: &str = "BYLEAVE_SIMULATION_SEEDS";
const USUAL_SEEDS: Range<u64> = 0..8;
const STEPS_PER_SEED: usize = 400;

#[test]
fn replicas_keep_the_gates_promises() {
    let seeds = match std::env::var(SEEDS_VARIABLE) {
        Ok(range) => parse_range(&range),
        Err(_) => USUAL_SEEDS,
    };
    let has_usual_seeds = USUAL_SEEDS.into_iter().all(|seed| seeds.contains(&seed));

    let mut events = Events::default();
    for seed in seeds {
        events.add(&polling::runtime().block_on(simulate(seed)));
    }
    println!("{events:#?}");

    // A single seed, run again to study its failure, need not meet everything.
    if has_usual_seeds {
        assert_eq!(events.missing(), [], "these never happened");
    }
}

async fn simulate(seed: u64) -> Events {
    let mut world = World::new(seed);

    for _ in 0..STEPS_PER_SEED {
        world.step().await;
    }

    world.events.clone()
}

fn parse_range(text: &str) -> Range<u64> {
    let Some((start, end)) = text.split_once("..") else {
        panic!("{SEEDS_VARIABLE} must be a range, such as 0..500");
    };

    start.parse().unwrap()..end.parse().unwrap()
}
