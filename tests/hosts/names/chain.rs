//! chain::main > chain::Grid<T>::relax > chain::innermost (inlined).
use std::arch::asm;

#[inline(always)]
fn innermost() {
    unsafe {
        asm!("2: imul {0}, {0}", "inc {0}", "dec {1}", "jnz 2b",
             inout(reg) 3u64 => _, inout(reg) 30_000_000u64 => _);
    }
}

struct Grid<T>(T);

impl<T> Grid<T> {
    #[inline(never)]
    fn relax(&self) {
        innermost();
    }
}

fn main() {
    Grid(1u8).relax();
    println!("done");
}
