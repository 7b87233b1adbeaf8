"""Writes records.rs into the current folder: derives, generics and iterators for rustc to check."""

RECORD = """
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Record@ { name: String, scores: Vec<u32>, parent: Option<Box<Record@>> }

pub fn best@<I: IntoIterator<Item = Record@>>(records: I) -> Option<(String, u32)> {
    let mut totals = std::collections::BTreeMap::new();
    for record in records.into_iter().filter(|record| record.parent.is_none()) {
        let sum: u32 = record.scores.iter().map(|score| score * @).take_while(|&s| s < 99).sum();
        *totals.entry(format!("{}-{:?}", record.name, record.parent)).or_insert(0) += sum;
    }
    totals.into_iter().max_by_key(|(_, total)| *total)
}
"""

with open("records.rs", "w") as crate:
    crate.writelines(RECORD.replace("@", str(number)) for number in range(600))
