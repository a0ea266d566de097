//! Values with a `Drop` are made, moved and assigned under branches, loops and early returns. Each
//! adds itself to the hash when it is dropped.

use crate::scope::Generator;

/// What can be done with the `Note` that `$` gives.
const USES: &str = "
    drop($);
    $;
    let _ = ($,);
    $.look();
    let _ = &($,).0;
    let (ref _kept, _) = ($, note(h, 50).look());
    { let _inner = note(h, 51); $.look() };
    { let _inner = note(h, 52); if $.look() < bits % 8 { return None } else { note(h, 53).look() } };
    { let _inner = note(h, 54); match $.look() % 2 { 0 => return Some(3), _ => note(h, 55).look() } };";

/// A variable, or a field of a tuple, that holds a `Note`.
#[derive(Clone)]
struct Slot {
    place: String,
    is_whole: bool,
    is_full: bool,
    /// Whether it is declared outside the loop being written, or is borrowed.
    is_pinned: bool,
}

struct Drops<'a> {
    generator: &'a mut Generator,
    slots: Vec<Slot>,
    notes: usize,
    is_in_loop: bool,
}

impl Generator {
    pub(super) fn drops(&mut self) -> String {
        let name = self.name("drops");
        let mut drops = Drops {
            generator: self,
            slots: Vec::new(),
            notes: 0,
            is_in_loop: false,
        };
        let body = drops.statements(5, 2);
        self.items += &format!(
            "#[device]\nfn {name}(h: *mut u64, bits: u32) -> Option<u8> {{\n{body}None\n}}\n"
        );
        format!("{name}(h, {}).feed(h);", self.number())
    }
}

impl Drops<'_> {
    fn below(&mut self, limit: usize) -> usize {
        self.generator.rng.below(limit)
    }

    fn test(&mut self) -> String {
        format!("bits & {} != 0", 1 << self.below(5))
    }

    fn slot(&mut self, fits: impl Fn(&Slot) -> bool) -> Option<usize> {
        let fitting = (0..self.slots.len()).filter(|index| fits(&self.slots[*index]));
        self.generator.rng.pick(&Vec::from_iter(fitting))
    }

    fn declare(&mut self, place: String, is_whole: bool) {
        self.slots.push(Slot {
            place,
            is_whole,
            is_full: true,
            is_pinned: false,
        });
    }

    /// Writes two alternatives. A slot is full after them if it is after each.
    fn either(
        &mut self,
        first: impl FnOnce(&mut Self) -> String,
        second: impl FnOnce(&mut Self) -> String,
    ) -> [String; 2] {
        let before = self.slots.clone();
        let first = first(self);
        let after_first = std::mem::replace(&mut self.slots, before.clone());
        let second = second(self);
        self.slots.truncate(before.len());
        for (slot, other) in self.slots.iter_mut().zip(after_first) {
            slot.is_full &= other.is_full;
        }
        [first, second]
    }

    /// An expression that gives a `Note`.
    fn note(&mut self, depth: usize) -> String {
        let inner = depth.saturating_sub(1);
        match self.below(if depth == 0 { 2 } else { 12 }) {
            0 | 2 if let Some(index) = self.slot(|slot| slot.is_full && !slot.is_pinned) => {
                self.slots[index].is_full = false;
                self.slots[index].place.clone()
            }
            3 => format!("second({}, {})", self.note(inner), self.note(inner)),
            4 => format!(
                "({}, {}).{}",
                self.note(inner),
                self.note(inner),
                self.below(2)
            ),
            5 => format!("{}?", self.option(inner)),
            6 => format!("{}.unwrap_or({})", self.option(inner), self.note(inner)),
            7 => {
                let test = self.test();
                let [yes, no] = self.either(|this| this.note(inner), |this| this.note(inner));
                format!("(if {test} {{ {yes} }} else {{ {no} }})")
            }
            8 => {
                let option = self.option(inner);
                let test = self.test();
                let [_, other] = self.either(|_| String::new(), |this| this.note(inner));
                format!("(match {option} {{ Some(n) if {test} => n, _ => {other} }})")
            }
            9 => {
                let count = self.slots.len();
                let block = format!("({{ {}{} }})", self.statements(1, inner), self.note(inner));
                self.slots.truncate(count);
                block
            }
            10 if let Some(index) = self.slot(|slot| slot.is_full) => {
                let slot = self.slots[index].clone();
                format!("std::mem::replace(&mut {}, {})", slot.place, self.fresh())
            }
            _ => self.fresh(),
        }
    }

    fn fresh(&mut self) -> String {
        self.notes += 1;
        format!("note(h, {})", self.notes)
    }

    fn option(&mut self, depth: usize) -> String {
        format!("{}.unless({})", self.note(depth), self.test())
    }

    fn statements(&mut self, most: usize, depth: usize) -> String {
        let count = 1 + self.below(most);
        (0..count).map(|_| self.statement(depth) + "\n").collect()
    }

    fn statement(&mut self, depth: usize) -> String {
        let inner = depth.saturating_sub(1);
        let name = self.generator.name("n");
        match self.below(if depth == 0 { 9 } else { 14 }) {
            0 => {
                let text = format!(
                    "let mut {name} = ({}, {});",
                    self.note(inner),
                    self.note(inner)
                );
                self.declare(format!("{name}.0"), false);
                self.declare(format!("{name}.1"), false);
                text
            }
            1 | 2 if let Some(index) = self.slot(|slot| slot.is_whole || slot.is_full) => {
                let value = self.note(depth);
                self.slots[index].is_full = true;
                format!("{} = {value};", self.slots[index].place)
            }
            3 => {
                let usage = self.generator.line_of(USES);
                usage.replace('$', &self.note(depth))
            }
            4 if self.is_in_loop => {
                let jump = self.generator.rng.among("break continue");
                format!("if {} {{ {jump}; }}", self.test())
            }
            5 => format!("if {} {{ return Some(1); }}", self.test()),
            6 => {
                let option = self.option(inner);
                self.declare(name.clone(), true);
                format!("let Some(mut {name}) = {option} else {{ return Some(2) }};")
            }
            9 | 10 => {
                let test = match self.below(2) {
                    0 => self.test(),
                    _ => format!("{}.look() < bits % 8", self.note(inner)),
                };
                let branch = |this: &mut Self| this.statements(2, inner);
                let [yes, no] = self.either(branch, branch);
                format!("if {test} {{\n{yes}}} else {{\n{no}}};")
            }
            11 => {
                let option = self.option(inner);
                let matched = |this: &mut Self| {
                    this.declare(name.clone(), true);
                    this.statements(2, inner)
                };
                let [yes, no] = self.either(matched, |this| this.statements(1, inner));
                format!("if let Some(mut {name}) = {option} {{\n{yes}}} else {{\n{no}}};")
            }
            12 => {
                let outside = self.slots.clone();
                self.slots.iter_mut().for_each(|slot| slot.is_pinned = true);
                let was_in_loop = std::mem::replace(&mut self.is_in_loop, true);
                let body = self.statements(3, inner);
                self.is_in_loop = was_in_loop;
                self.slots = outside;
                format!("for _ in 0..bits % 3 {{\n{body}}}")
            }
            _ => {
                let value = self.note(depth);
                self.declare(name.clone(), true);
                format!("let mut {name} = {value};")
            }
        }
    }
}
