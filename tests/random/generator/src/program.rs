//! A whole program: a function of the input, and sometimes a helper for it to call.

use crate::scope::{Access, Generator, Helper, Scope};
use crate::types::{Ty, U8};

/// A program takes statements until it is this long, in bytes; one that is then over `LONGEST` is
/// begun again.
const SHORTEST: usize = 750;
const LONGEST: usize = 2000;

/// The edition that a program is written for and built in.
#[derive(Clone, Copy, PartialEq)]
#[allow(missing_docs)]
pub enum Edition {
    Rust2021,
    Rust2024,
}

impl Edition {
    pub(crate) fn of(seed: u64) -> Self {
        if seed % 2 == 1 {
            Self::Rust2021
        } else {
            Self::Rust2024
        }
    }
}

/// A generated program.
pub struct Program {
    /// Items, among them `fn program(input: Input, h: &mut u64) -> Option<u8>`, which adds its
    /// variables to the hash `h`.
    pub source: String,
    /// Whether it has an unmarked namesake for which Warpsmith may have rustc refuse it.
    pub may_fail_check: bool,
}

/// The program of a seed.
pub fn generate(seed: u64) -> Program {
    let mut generator = Generator::new(seed);
    loop {
        generator.helper = None;
        generator.items.clear();
        generator.may_fail_check = false;
        let mut text = if generator.rng.one_in(3) {
            generator.helper_function()
        } else {
            String::new()
        };
        text += &generator.main_function(text.len());
        if text.len() <= LONGEST {
            return Program {
                source: indent(&(generator.items + &text)),
                may_fail_check: generator.may_fail_check,
            };
        }
    }
}

impl Generator {
    fn helper_function(&mut self) -> String {
        self.scope = Scope::default();
        let value = Ty::scalar(&mut self.rng);
        let target = self.any_type();
        let inner = Ty::scalar(&mut self.rng);
        let result = self
            .rng
            .pick(&[
                inner.option(),
                Ty::Result(inner.clone().into()),
                inner.clone(),
            ])
            .unwrap();
        self.scope.returns = Some(result.clone());
        let first = self.declare(&value, Access::Write);
        let second = self.declare_reference(&target, Access::Write);
        let mut body = self.statement(1);
        if result != inner {
            let tried = self.question(&inner, 0);
            body += &format!("\n{}", self.bind(&inner, &tried));
        }
        let hashing = self.feed(0);
        let last = self.expr(&result, 1);
        let signature = format!(
            "fn helper(mut {first}: {value}, {second}: &mut {target}, h: &mut u64) -> {result}"
        );
        self.helper = Some(Helper {
            value,
            target,
            result,
        });
        format!("#[device]\n{signature} {{\n{body}\n{hashing}{last}\n}}\n")
    }

    fn main_function(&mut self, written: usize) -> String {
        self.scope = Scope::default();
        let mut body = String::new();
        for position in 0..3 {
            let ty = if position == 0 {
                Ty::Int(self.int_type())
            } else {
                Ty::scalar(&mut self.rng)
            };
            let value = self.input(position, &ty);
            body += &format!("let mut {} = {value}; ", self.declare(&ty, Access::Write));
        }
        let known = self.scalar_type();
        let value = self.known(&known, 2);
        let ty = self
            .helper
            .clone()
            .map_or_else(|| Ty::aggregate(&mut self.rng), |helper| helper.target);
        body += &format!("\n{}\n", self.bind(&known, &value));
        let value = self.construct(&ty, 0);
        body += &format!("let mut {} = {value};\n", self.declare(&ty, Access::Write));

        self.scope.returns = Some(U8.option());
        self.in_main = true;
        if self.helper.is_some() {
            body += &(self.helper_call() + "\n");
        }
        if !self.rng.one_in(4) {
            body += &(self.scene() + "\n");
        }
        loop {
            body += &(self.statement(3) + "\n");
            if written + body.len() >= SHORTEST {
                break;
            }
        }
        self.in_main = false;
        format!(
            "#[device]\npub fn program(input: Input, h: &mut u64) -> Option<u8> {{\n{body}{}None\n}}\n",
            self.feed(0)
        )
    }

    fn input(&mut self, position: usize, ty: &Ty) -> String {
        let word = format!("input[{position}]");
        match ty {
            Ty::Bool => format!("{word} & 1 == 0"),
            Ty::Int(int) if int.bits() == 128 => format!("wide(input[3], {word}) as {ty}"),
            Ty::Float(_) if self.rng.one_in(2) => format!("{word} as i16 as {ty} / 4.0"),
            Ty::Float(name) => format!("{ty}::from_bits({word} as u{}).quiet()", &name[1..]),
            _ => format!("{word} as {ty}"),
        }
    }
}

fn indent(text: &str) -> String {
    let mut open = Vec::new();
    let mut indented = String::new();
    for (number, line) in text
        .lines()
        .map(str::trim)
        .filter(|line| !line.is_empty())
        .enumerate()
    {
        let closed = line
            .chars()
            .take_while(|c| matches!(c, '}' | ' '))
            .filter(|&c| c == '}')
            .count();
        let mut levels = open[..open.len() - closed].to_vec();
        levels.dedup();
        indented += &format!("{}{line}\n", "    ".repeat(levels.len()));
        for brace in line.chars() {
            match brace {
                '{' => open.push(number),
                '}' => _ = open.pop(),
                _ => {}
            }
        }
    }
    indented
}
