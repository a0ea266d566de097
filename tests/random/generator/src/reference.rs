//! References and slices whose target is only known at run time.

use crate::scope::{Access, Generator};
use crate::types::{I64, Ty};

impl Generator {
    /// Reads a `ty` through one of several references, which may point into different kinds of
    /// memory.
    pub fn indirect_read(&mut self, ty: &Ty) -> String {
        self.pure(|this| {
            let first = this.expr(ty, 0);
            let test = this.test(0);
            let second = if *ty == I64 {
                format!("TABLE[{}]", this.index(5))
            } else {
                this.expr(ty, 0)
            };
            match this.rng.below(4) {
                0 => format!(
                    "(*[&{first}, &{second}, &{}][{}])",
                    this.expr(ty, 0),
                    this.index(3)
                ),
                1 => format!("(*{test}.then_some(&{first}).unwrap_or(&{second}))"),
                2 => format!("(*choose({test}, (&{first}, 1u8), (&{second}, 2)).0)"),
                _ => format!("(*choose({test}, &{first}, &{second}))"),
            }
        })
    }

    /// A slice of `array`, or of a temporary of another length.
    pub fn slice(&mut self, array: &str, element: &Ty, length: usize) -> String {
        let start = self.index(length + 1);
        let first = self.expr(element, 0);
        let second = self.expr(element, 0);
        format!(
            "choose({}, &{array}[{start}..], &[{first}, {second}][..])",
            self.test(0)
        )
    }

    /// A block that works through a reference.
    pub fn borrowing(&mut self, nesting: usize) -> Option<String> {
        let (place, ty) = self.place(Access::Write, |_| true)?;
        let test = self.pure(|this| this.test(0));
        let (header, target) = match (&ty, self.rng.below(6)) {
            (Ty::Array(element, _), 0 | 1) => {
                let adaptor = self
                    .rng
                    .pick(&["", ".rev()", ".skip(1)", ".step_by(2)"])
                    .unwrap();
                (
                    format!(
                        "{}: for $ in {place}.iter_mut(){adaptor}",
                        self.label(true, None)
                    ),
                    &**element,
                )
            }
            (Ty::Array(element, length), 2) => {
                let middle = self.index(length + 1);
                let half = self.rng.below(2);
                let end = self.rng.among("first last");
                (
                    format!("if let Some($) = {place}.split_at_mut({middle}).{half}.{end}_mut()"),
                    &**element,
                )
            }
            (Ty::Array(element, length), 3) => (
                format!(
                    "if let [_, $, ..] | [$] = &mut {place}[{}..]",
                    self.index(length + 1)
                ),
                &**element,
            ),
            (Ty::Option(value), 0..3) => (format!("if let Some($) = &mut {place}"), &**value),
            (Ty::Result(value), 0..3) => (format!("if let Ok(ref mut $) = {place}"), &**value),
            (Ty::Shape(value), 0..4) => (format!("if let Some($) = {place}.value_mut()"), &**value),
            _ => return Some(self.chosen_reference(&place, &ty, &test, nesting)),
        };
        self.restrict(&place, Access::Hidden);
        let name = self.declare_reference(target, Access::Write);
        Some(format!(
            "{} {{{}}}",
            header.replace('$', &name),
            self.through_reference(nesting)
        ))
    }

    fn chosen_reference(&mut self, place: &str, ty: &Ty, test: &str, nesting: usize) -> String {
        let (sibling, _) = self.place(Access::Write, |other| other == ty).unwrap();
        self.restrict(place, Access::Hidden);
        let Some((other, _)) = self.place(Access::Write, |other| other == ty) else {
            // Two parts of one variable cannot be borrowed at once, but either can.
            self.restrict(&sibling, Access::Hidden);
            let name = self.declare_reference(ty, Access::Write);
            let body = self.through_reference(nesting);
            return format!(
                "{{ let {name} = if {test} {{ &mut {place} }} else {{ &mut {sibling} }};{body}}}"
            );
        };
        self.restrict(&other, Access::Hidden);
        let limit = self.index(4);
        let name = self.declare_reference(ty, Access::Write);
        match self.rng.below(4) {
            0 => {
                let both = format!("[&mut {place}, &mut {other}]");
                format!(
                    "match &mut *{both}[({limit}) % 2] {{ {name} => {{{}}} }}",
                    self.through_reference(nesting)
                )
            }
            1 | 2 => {
                let label = self.label(true, None);
                let body = self.through_reference(nesting);
                let test = self.test(0);
                let redirect =
                    format!("{name} = if {test} {{ &mut {other} }} else {{ &mut {place} }};");
                format!(
                    "{{ let mut {name} = &mut {place}; {label}: for _ in 0..={limit} {{ {{{body}}} {redirect} }} }}"
                )
            }
            _ => format!(
                "{{ let {name} = choose({test}, &mut {place}, &mut {other});{}}}",
                self.through_reference(nesting)
            ),
        }
    }

    /// Assigns through the reference declared last, and goes on with it in scope.
    fn through_reference(&mut self, nesting: usize) -> String {
        self.scoped(|this| {
            let own = this.scope.variables.len();
            let reference = this.scope.variables[own - 1].clone();
            let value = this.using(own - 1, &reference.ty, 1);
            format!(
                "\n{} = {value};\n{} {}\n",
                reference.place(),
                this.statement(nesting - 1),
                this.feed(own)
            )
        })
    }
}
