//! Profiles one operation into the file that the argument names. Two threads share its second phase.

use std::{env, io, thread};

#[inline(never)]
fn generate(count: u64) -> Vec<u64> {
    let mix = |seed: u64| (0..40).fold(seed, |x, _| (x ^ x >> 29).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    (0..count).map(mix).collect()
}

#[inline(never)]
fn sort_half(half: &mut [u64]) -> u64 {
    half.sort_unstable();
    half[half.len() / 2]
}

fn main() -> io::Result<()> {
    let path = env::args().nth(1).unwrap_or_else(|| "index.dfprofile".into());
    let index = dfprof::Options::new().artifact(path).profile("index")?;
    index.tag("table", "orders");

    let mut keys = {
        let phase = dfprof::phase("generate");
        phase.add("keys", 200_000);
        generate(200_000)
    };

    let sort = dfprof::phase("sort");
    let shared = *sort;
    thread::scope(|threads| {
        for half in keys.chunks_mut(100_000) {
            threads.spawn(move || {
                let _working_for = shared.enter();
                let _phase = dfprof::phase("half");
                println!("median {}", sort_half(half));
            });
        }
    });
    drop(sort);

    index.result("ok");
    index.finish()
}
