//! Declarations of variables and parameters.

use super::lexer::Tokens;
use super::{Initial, Literal, Operand, Result, Variable, limits};
use crate::memory::Space;
use crate::types::Type;

/// What the variables of one declaration have in common.
#[derive(Clone, Copy)]
struct Head {
    space: Space,
    element: Type,
    /// The size of an element, or of a vector of them.
    bytes: usize,
    align: usize,
}

impl<'a> Tokens<'a> {
    pub(super) fn variables(&mut self) -> Result<Vec<Variable<'a>>> {
        let head = self.head()?;
        let variables = self.list(|tokens| tokens.declarator(head))?;
        self.expect(";")?;
        Ok(variables)
    }

    pub(super) fn parameter(&mut self) -> Result<Variable<'a>> {
        if self.peek() != ".param" {
            return Err(self.expected("`.param`"));
        }
        let head = self.head()?;
        // These attributes describe what the parameter points to, not the parameter.
        if self.eat(".ptr") {
            _ = self.space();
            self.align()?;
        }
        self.declarator(head)
    }

    pub(super) fn ty(&mut self) -> Result<Type> {
        self.read("a type", |text| Type::named(text.strip_prefix('.')?))
    }

    fn space(&mut self) -> Result<Space> {
        self.read("a state space", |text| {
            Space::named(text.strip_prefix('.')?)
        })
    }

    fn align(&mut self) -> Result<Option<usize>> {
        if !self.eat(".align") {
            return Ok(None);
        }
        match self.count()? {
            align if align.is_power_of_two() && align <= 1 << 16 => Ok(Some(align as usize)),
            align => Err(self.error(format!(
                "the alignment {align} is not a power of two up to 65536"
            ))),
        }
    }

    fn head(&mut self) -> Result<Head> {
        let space = self.space()?;
        let align = self.align()?;
        let lanes = [(".v2", 2), (".v4", 4)]
            .into_iter()
            .find(|(name, _)| self.eat(name))
            .map_or(1, |(_, lanes)| lanes);
        let element = self.ty()?;
        let bytes = element.bytes() * lanes;
        Ok(Head {
            space,
            element,
            bytes,
            align: align.unwrap_or(bytes),
        })
    }

    fn declarator(
        &mut self,
        Head {
            space,
            element,
            bytes,
            align,
        }: Head,
    ) -> Result<Variable<'a>> {
        let line = self.line();
        limits::VARIABLES.add(&mut self.variables, 1, line)?;
        let name = self.name()?;
        let mut bytes = Some(bytes);
        while self.eat("[") {
            let length = if self.peek() == "]" {
                None
            } else {
                Some(self.count()? as usize)
            };
            bytes = bytes
                .zip(length)
                .map(|(bytes, length)| bytes.saturating_mul(length));
            self.expect("]")?;
        }
        let mut initialiser = Vec::new();
        if self.eat("=") {
            let braced = self.eat("{");
            if !braced {
                initialiser.push(self.initial()?);
            } else if !self.eat("}") {
                initialiser = self.list(Self::initial)?;
                self.expect("}")?;
            }
            bytes = bytes.or(Some(initialiser.len() * element.bytes()));
        }
        Ok(Variable {
            line,
            name,
            space,
            element,
            align,
            bytes,
            initialiser,
        })
    }

    /// A value, or one byte of it in the form `0xFF00(value)`.
    fn initial(&mut self) -> Result<Initial<'a>> {
        match self.initial_value()? {
            Operand::Literal(Literal::Integer(mask @ 1..)) if self.eat("(") => {
                let value = self.initial_value()?;
                self.expect(")")?;
                Ok(Initial {
                    value,
                    shift: mask.trailing_zeros(),
                })
            }
            value => Ok(Initial { value, shift: 0 }),
        }
    }

    /// The address of a module's variable is already generic, so `generic(…)` changes nothing.
    fn initial_value(&mut self) -> Result<Operand<'a>> {
        match self.scalar()? {
            Operand::Name("generic") if self.eat("(") => {
                let name = self.name()?;
                self.expect(")")?;
                Ok(Operand::Offset(name, self.offset()?.unwrap_or(0)))
            }
            value => Ok(value),
        }
    }
}
