//! Patterns and `match`.

use crate::Edition;
use crate::scope::{Access, Binding, Generator};
use crate::types::{F32, I16, Ty, U8};

impl Generator {
    /// A pattern that can usually fail. It declares what it binds.
    pub fn pattern(&mut self, ty: &Ty, binds: bool) -> String {
        match ty {
            Ty::Bool => self.literal(ty),
            Ty::Float(_) => self.rng.among("0.0 (..0.0) (1.0..) -1.0..=1.0").to_owned(),
            Ty::Int(int) => {
                let low = self.rng.below(12) as i32 - if int.is_signed() { 6 } else { 0 };
                let high = low + 1 + self.rng.below(100) as i32;
                let pattern = match self.rng.below(7) {
                    0 => low.to_string(),
                    1 => format!("({low} | {high} | {ty}::MAX)"),
                    2 => format!("{low}..{high}"),
                    3 => format!("({ty}::MIN | {low}..={high})"),
                    4 => format!("(..={high})"),
                    5 => format!("({high}..)"),
                    _ => format!("{low}..={high}"),
                };
                if binds && self.rng.one_in(3) {
                    format!("({} @ {pattern})", self.binder(ty))
                } else {
                    pattern
                }
            }
            Ty::Tuple(fields) => format!(
                "({}, {})",
                self.part(&fields[0], binds),
                self.part(&fields[1], binds)
            ),
            Ty::Array(element, length) => match self.rng.below(4) {
                0 => format!("[.., {}]", self.part(element, binds)),
                1 if binds && *length > 2 => {
                    let rest = Ty::Array(element.clone(), length - 1);
                    format!(
                        "[{}, {} @ ..]",
                        self.part(element, binds),
                        self.binder(&rest)
                    )
                }
                _ => format!(
                    "[{}, .., {}]",
                    self.part(element, binds),
                    self.part(element, binds)
                ),
            },
            Ty::Record(value) => {
                format!(
                    "Record {{ value: {}, tag: {}, .. }}",
                    self.part(value, binds),
                    self.part(&U8, binds)
                )
            }
            Ty::Option(_) if self.rng.one_in(5) => "None".to_owned(),
            Ty::Option(value) => format!("Some({})", self.part(value, binds)),
            Ty::Result(_) if self.rng.one_in(3) => format!("Err({})", self.part(&U8, binds)),
            Ty::Result(value) => format!("Ok({})", self.part(value, binds)),
            Ty::Shape(value) => match self.rng.below(5) {
                0 => "(Shape::Empty | Shape::Two(..))".to_owned(),
                1 => format!("Shape::One({})", self.part(value, binds)),
                2 => format!(
                    "Shape::Two({}, {})",
                    self.part(&I16, binds),
                    self.part(&F32, binds)
                ),
                3 => format!(
                    "Shape::Named {{ flag: {}, .. }}",
                    self.part(&Ty::Bool, binds)
                ),
                _ => format!(
                    "(Shape::One({0}) | Shape::Named {{ value: {0}, .. }})",
                    self.part(value, binds)
                ),
            },
        }
    }

    fn part(&mut self, ty: &Ty, binds: bool) -> String {
        match self.rng.below(6) {
            0..3 if binds => self.binder(ty),
            0 | 3 => "_".to_owned(),
            _ => self.pattern(ty, binds),
        }
    }

    /// Declares a variable of a pattern. Behind a reference, edition 2021 lets it choose its own
    /// mode.
    fn binder(&mut self, ty: &Ty) -> String {
        let can_choose = self.edition == Edition::Rust2021;
        match (self.binding, self.rng.below(4)) {
            (Binding::Value, _) => self.declare(ty, Access::Read),
            (_, 0) if can_choose => format!("mut {}", self.declare(ty, Access::Write)),
            (_, 1) if can_choose => format!("ref {}", self.declare_reference(ty, Access::Read)),
            (Binding::Shared, _) => self.declare_reference(ty, Access::Read),
            (Binding::Exclusive, _) => self.declare_reference(ty, Access::Write),
        }
    }

    /// An `if let` on references to an aggregate, whose block assigns to what the pattern binds.
    pub fn match_through_reference(&mut self, nesting: usize) -> Option<String> {
        let (place, ty) = self.place(Access::Write, |ty| !ty.is_scalar())?;
        let ways = [
            ("&", Binding::Shared),
            ("& &mut ", Binding::Shared),
            ("&mut &", Binding::Shared),
            ("&mut ", Binding::Exclusive),
            ("&mut &mut ", Binding::Exclusive),
        ];
        let (borrows, binding) = self.rng.pick(&ways)?;
        self.restrict(&place, Access::Hidden);
        let first = self.scope.variables.len();
        self.binding = binding;
        let pattern = self.pattern(&ty, true);
        self.binding = Binding::Value;

        let mut assignments = String::new();
        for variable in self
            .scope
            .variables
            .clone()
            .drain(first..)
            .filter(|bound| bound.access == Access::Write)
        {
            assignments += &format!("{} = {};\n", variable.place(), self.expr(&variable.ty, 0));
        }
        Some(format!(
            "if let {pattern} = {borrows}{place} {{\n{assignments}{}\n}}",
            self.block(first, nesting)
        ))
    }

    /// Something to take apart: more often than not an aggregate.
    pub fn scrutinee(&mut self) -> (String, Ty) {
        let ty = self
            .familiar(|ty| !ty.is_scalar())
            .filter(|_| self.rng.one_in(2))
            .unwrap_or_else(|| self.any_type());
        let depth = usize::from(self.rng.one_in(3));
        (self.expr(&ty, depth), ty)
    }

    /// A `match`. `arm` is given the position of the first variable that its pattern binds.
    pub fn matching(&mut self, mut arm: impl FnMut(&mut Self, usize) -> String) -> String {
        let (value, ty) = self.scrutinee();
        let first = self.scope.variables.len();
        let mut arms = String::new();
        for _ in 0..1 + self.rng.below(2) {
            arms += &self.scoped(|this| {
                let pattern = this.pattern(&ty, true);
                let guard = if this.rng.one_in(3) {
                    format!(" if {}", this.pure(|this| this.test(0)))
                } else {
                    String::new()
                };
                format!("{pattern}{guard} => {}, ", arm(this, first))
            });
        }
        format!("match {value} {{ {arms}_ => {} }}", arm(self, first))
    }
}
