//! Expressions of any type. Each is written so that it can be a receiver or an operand, and fixes
//! its own type.

use crate::scalar::cast;
use crate::scope::{Access, Generator, Scope};
use crate::types::{F32, I16, I64, Ty, U8, USIZE};

impl Generator {
    pub fn expr(&mut self, ty: &Ty, depth: usize) -> String {
        let Some(depth) = depth.checked_sub(1) else {
            return self.leaf(ty);
        };
        match self.rng.below(36) {
            0..3 => self.leaf(ty),
            3 | 4 => {
                format!(
                    "(if {} {{ {} }} else {{ {} }})",
                    self.test(0),
                    self.expr(ty, depth),
                    self.expr(ty, depth)
                )
            }
            5 => format!(
                "({})",
                self.matching(|this, first| this.using(first, ty, depth))
            ),
            6 if let Some(effect) = self.assignment(0) => {
                format!("({{ {effect} {} }})", self.expr(ty, depth))
            }
            7 if let Some(jump) = self.jump() => {
                format!(
                    "(if {} {{ {jump} }} else {{ {} }})",
                    self.rarely(),
                    self.expr(ty, depth)
                )
            }
            8 => self.unwrapping(ty, depth),
            9 if let Some(Ty::Option(_) | Ty::Result(_)) = self.scope.returns => {
                self.question(ty, depth)
            }
            10 | 11 => self.consumption(ty),
            12 => self.closure_call(ty, depth),
            13 | 16 => self.generic_call(ty, depth),
            17 | 18 => self.known(ty, depth + 1),
            14 if let Some((place, _)) = self.place(Access::Write, |other| other == ty) => {
                let value = self.scoped(|this| {
                    this.restrict(&place, Access::Hidden);
                    this.expr(ty, depth)
                });
                format!("std::mem::replace(&mut {place}, {value})")
            }
            15 if let Some(whole) =
                self.familiar(|whole| whole.parts().iter().any(|(_, part)| part == ty)) =>
            {
                let (suffix, _) = whole
                    .parts()
                    .into_iter()
                    .rfind(|(_, part)| part == ty)
                    .unwrap();
                self.expr(&whole, depth) + &self.fill_indices(&suffix)
            }
            _ if ty.is_scalar() => self.scalar(ty, depth),
            _ => self.aggregate(ty, depth),
        }
    }

    /// An expression of literals alone, which the compiler works out itself.
    pub fn known(&mut self, ty: &Ty, depth: usize) -> String {
        self.scoped(|this| {
            this.scope = Scope::default();
            this.expr(ty, depth)
        })
    }

    fn leaf(&mut self, ty: &Ty) -> String {
        if ty.is_scalar() && self.rng.one_in(7) {
            return self.literal(ty);
        }
        let same = self.place(Access::Read, |other| other == ty);
        let found = match same.filter(|(place, _)| *place != self.last_read && !self.rng.one_in(8))
        {
            None if ty.is_scalar() => {
                self.place(Access::Read, |other| other != ty && other.is_scalar())
            }
            found => found,
        };
        let Some((place, from)) = found else {
            return self.construct(ty, 0);
        };
        self.last_read.clone_from(&place);
        cast(&place, &from, ty)
    }

    /// An expression that depends on the variables from the `first` on.
    pub fn using(&mut self, first: usize, ty: &Ty, depth: usize) -> String {
        let mut text = self.expr(ty, depth);
        for variable in self.scope.variables.clone().into_iter().skip(first) {
            let place = variable.place();
            let (value, from) = if variable.ty.is_scalar() {
                (place, variable.ty)
            } else {
                (format!("digest({place})"), I64)
            };
            text = match ty {
                Ty::Bool => format!("({} ^ {text})", cast(&value, &from, ty)),
                Ty::Int(_) | Ty::Float(_) => format!("({} - {text})", cast(&value, &from, ty)),
                _ => format!(
                    "choose({}, {text}, {})",
                    cast(&value, &from, &Ty::Bool),
                    self.leaf(ty)
                ),
            };
        }
        text
    }

    pub fn construct(&mut self, ty: &Ty, depth: usize) -> String {
        match ty {
            Ty::Tuple(fields) => format!(
                "({}, {})",
                self.expr(&fields[0], depth),
                self.expr(&fields[1], depth)
            ),
            Ty::Array(element, length) => match self.rng.below(4) {
                0 => format!("[{}; {length}]", self.expr(element, depth)),
                1 => format!(
                    "std::array::from_fn::<_, {length}, _>({})",
                    self.closure(&[USIZE], element, 0)
                ),
                _ => format!(
                    "[{}]",
                    (0..*length)
                        .map(|_| self.expr(element, 0))
                        .collect::<Vec<_>>()
                        .join(", ")
                ),
            },
            Ty::Option(value) => match self.rng.below(6) {
                0 => format!("None::<{value}>"),
                1 | 2 => format!("Some({})", self.expr(value, depth)),
                _ => format!("{}.then_some({})", self.test(0), self.expr(value, depth)),
            },
            Ty::Result(value) => match self.rng.below(6) {
                0 => format!("Err::<{value}, u8>({})", self.operand(&U8, depth)),
                1 | 2 => format!("Ok::<_, u8>({})", self.expr(value, depth)),
                _ => format!(
                    "{}.ok_or({})",
                    self.expr(&value.option(), depth),
                    self.expr(&U8, 0)
                ),
            },
            Ty::Record(value) => {
                let count = self.operand(&I64, 0);
                let value = self.expr(value, depth);
                format!(
                    "(Record {{ count: {count}, value: {value}, tag: {} }})",
                    self.operand(&U8, 0)
                )
            }
            Ty::Shape(value) => match self.rng.below(6) {
                0 => format!("Shape::<{value}>::Empty"),
                1 => format!(
                    "Shape::<{value}>::Two({}, {})",
                    self.operand(&I16, depth),
                    self.operand(&F32, 0)
                ),
                2 => format!(
                    "(Shape::Named {{ flag: {}, value: {} }})",
                    self.test(0),
                    self.expr(value, depth)
                ),
                3 => format!("Shape::One({})", self.expr(value, depth)),
                _ => format!(
                    "Shape::select({}, {})",
                    self.expr(&U8, 0),
                    self.expr(value, depth)
                ),
            },
            _ => self.literal(ty),
        }
    }

    fn aggregate(&mut self, ty: &Ty, depth: usize) -> String {
        match (ty, self.rng.below(8)) {
            (Ty::Array(element, _), 0 | 1) => {
                format!(
                    "{}.map({})",
                    self.expr(ty, depth),
                    self.closure(std::slice::from_ref(element), element, 0)
                )
            }
            (Ty::Record(value), 0..3) => {
                format!(
                    "(Record {{ value: {}, ..{} }})",
                    self.expr(value, depth),
                    self.expr(ty, depth)
                )
            }
            (Ty::Option(value), 0..3) if matches!(**value, Ty::Int(_)) => {
                self.checked(value, depth)
            }
            (Ty::Option(value), 3) => {
                let from = self.any_type();
                let option = self.expr(&from.option(), depth);
                let (method, result) = if self.rng.one_in(2) {
                    ("map", &**value)
                } else {
                    ("and_then", ty)
                };
                format!("{option}.{method}({})", self.closure(&[from], result, 0))
            }
            (Ty::Option(_), 4) => {
                format!(
                    "{}.{}({})",
                    self.expr(ty, depth),
                    self.rng.among("or and"),
                    self.expr(ty, depth)
                )
            }
            (Ty::Option(_), 5)
                if let Some((place, _)) = self.place(Access::Write, |other| other == ty) =>
            {
                format!("{place}.take()")
            }
            (Ty::Option(value), 6)
                if let Some((array, _)) = self.place(
                    Access::Read,
                    |ty| matches!(ty, Ty::Array(element, _) if element == value),
                ) =>
            {
                format!("{array}.get({}).copied()", self.index(6))
            }
            (Ty::Result(value), 0 | 1) => {
                let (method, from) = if self.rng.one_in(2) {
                    ("map", &**value)
                } else {
                    ("map_err", &U8)
                };
                format!(
                    "{}.{method}({})",
                    self.expr(ty, depth),
                    self.closure(std::slice::from_ref(from), from, 0)
                )
            }
            (Ty::Record(_), 3 | 4) => {
                format!("({} + {})", self.expr(ty, depth), self.expr(&I64, 0))
            }
            _ => self.construct(ty, depth),
        }
    }

    fn unwrapping(&mut self, ty: &Ty, depth: usize) -> String {
        let wrapper = if self.rng.one_in(4) {
            Ty::Result(ty.clone().into())
        } else {
            ty.option()
        };
        format!(
            "{}.unwrap_or({})",
            self.expr(&wrapper, depth + 1),
            self.operand(ty, 0)
        )
    }

    /// A `?` that suits the type being returned.
    pub fn question(&mut self, ty: &Ty, depth: usize) -> String {
        match self.scope.returns {
            Some(Ty::Result(_)) => {
                format!("{}?", self.expr(&Ty::Result(ty.clone().into()), depth + 1))
            }
            _ if !self.in_main => format!("{}?", self.expr(&ty.option(), depth + 1)),
            _ => format!("(!{}).then_some({})?", self.rarely(), self.expr(ty, depth)),
        }
    }

    pub fn rarely(&mut self) -> String {
        format!("({} % 7 == {})", self.expr(&U8, 0), 2 + self.rng.below(5))
    }

    /// A closure, which may assign to whatever is writable here.
    pub fn closure(&mut self, parameters: &[Ty], result: &Ty, depth: usize) -> String {
        self.scoped(|this| {
            this.scope.labels.clear();
            this.scope.returns = Some(result.clone());
            let mut effect = this.assignment(0).filter(|_| this.rng.one_in(2));
            let first = this.scope.variables.len();
            let parameters: Vec<_> = parameters
                .iter()
                .map(|ty| format!("{}: {ty}", this.declare(ty, Access::Read)))
                .collect();
            if let Some(log) = this.log() {
                effect = Some(format!(
                    "{}.feed(&mut {log});",
                    this.scope.variables[first].name
                ));
            }
            // A closure inside this one would be made anew for each call, and log nothing of
            // `core`'s.
            let logs = this.logs.take();
            let parameters = parameters.join(", ");
            let body = this.using(first, result, depth);
            this.logs = logs;
            match effect {
                None if !body.contains('?') => format!("|{parameters}| {body}"),
                _ => format!(
                    "|{parameters}| -> {result} {{ {} {body} }}",
                    effect.unwrap_or_default()
                ),
            }
        })
    }

    fn closure_call(&mut self, ty: &Ty, depth: usize) -> String {
        if self.rng.one_in(2) {
            return format!(
                "twice({}, {})",
                self.expr(ty, 0),
                self.closure(std::slice::from_ref(ty), ty, depth)
            );
        }
        let name = self.name("f");
        let parameter = self.scalar_type();
        let closure = self.closure(std::slice::from_ref(&parameter), ty, depth);
        self.scoped(|this| {
            this.restrict(&closure, Access::Hidden);
            let [first, second] = [(); 2].map(|()| this.operand(&parameter, 0));
            format!(
                "({{ let mut {name} = {closure}; if {} {{ {name}({first}); }} {name}({second}) }})",
                this.test(0)
            )
        })
    }

    fn generic_call(&mut self, ty: &Ty, depth: usize) -> String {
        match (ty, self.rng.below(3)) {
            (_, 0) => format!(
                "larger({}, {})",
                self.expr(ty, depth),
                self.operand(ty, depth)
            ),
            (Ty::Int(_), 1) => format!("(TABLE[{}] as {ty})", self.index(5)),
            _ => self.indirect_read(ty),
        }
    }
}
