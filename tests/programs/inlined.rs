// SPDX-License-Identifier: GPL-3.0-or-later
// Faults on pages beneath inlined calls, then prints that chain with its lines, innermost first.
mod shop {
    pub struct Shelf(pub Vec<u8>);

    impl Shelf {
        #[inline(always)]
        fn stock(&mut self, page: usize) -> u32 {
            (self.0[page * 4096] = 1, line!()).1
        }
    }

    #[inline(never)]
    pub fn fill(shelf: &mut Shelf) -> (u32, u32) {
        let mut lines = (0, 0);
        for page in 0..super::opaque(40) {
            lines = (shelf.stock(page), line!());
        }
        lines
    }
}

fn opaque(value: usize) -> usize {
    unsafe { std::ptr::read_volatile(&value) }
}

fn main() {
    let mut shelf = shop::Shelf(vec![0; 500 * 4096]);
    let ((stock, fill), main) = (shop::fill(&mut shelf), line!());
    opaque(shelf.0[opaque(0)].into());
    println!("{stock} inlined::shop::Shelf::stock\n{fill} inlined::shop::fill\n{main} inlined::main");
}
