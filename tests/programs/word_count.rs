// SPDX-License-Identifier: GPL-3.0-or-later
// Spends its time in iterators and a hash table, most of them inlined.
use std::collections::HashMap;

fn main() {
    let mut counts = HashMap::new();
    let words = (0..1_500_000u64).map(|word| word.wrapping_mul(2654435761) % 10_000);
    for word in words.filter(|word| word % 3 != 0) {
        *counts.entry(word).or_insert(0u32) += 1;
    }
    println!("{}", counts.len());
}
