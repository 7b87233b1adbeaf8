// Spins beneath main > outer > spin.
use std::ptr::{read_volatile, write_volatile};

#[inline(never)]
fn spin(counter: &mut u64) {
    for _ in 0..400_000_000u64 {
        unsafe { write_volatile(counter, read_volatile(counter) + 1) }
    }
}

#[inline(never)]
fn outer() -> u64 {
    let mut counter = 0;
    spin(&mut counter);
    counter
}

fn main() {
    assert!(outer() > 0);
}
