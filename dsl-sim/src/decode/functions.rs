//! Decodes the functions that an entry can reach, and the operands of calls.

use super::symbols::Symbol;
use super::variables::refuse;
use super::{Builder, Decoder, Result, allocate};
use crate::ParseError;
use crate::hardware::{MAX_LOCAL_BYTES, MAX_PARAMETER_BYTES};
use crate::memory::{Layout, Space};
use crate::program::{Argument, Function, Op, Reg};
use crate::syntax::{self, Module, Operand, Variable, limits};

/// The local variables of the function that is being decoded.
pub struct Locals {
    layout: Layout,
    addresses: Vec<(Reg, usize)>,
}

impl<'a> Builder<'a> {
    /// Names each function that has a body.
    pub(super) fn declare_functions(&mut self, module: &'a Module<'a>) {
        for (index, function) in module.functions.iter().enumerate() {
            self.program.functions.push(None);
            if function.body.is_some() {
                self.symbols.define(function.name, Symbol::Function(index));
                self.placer.add_function(function.name, index);
            }
        }
    }

    /// The register that holds a function's address. That makes the function one to decode.
    pub(super) fn function_address(&mut self, index: usize) -> Reg {
        self.reached.push(index);
        self.constant(Function::address(index))
    }

    /// Notes the functions in a variable's initialiser, as in a table of methods.
    pub(super) fn reach_from(&mut self, variable: &'a Variable<'a>) {
        for initial in &variable.initialiser {
            if let Operand::Name(name) | Operand::Offset(name, _) = initial.value
                && let Some(Symbol::Function(index)) = self.lookup(name)
            {
                self.reached.push(index);
            }
        }
    }

    /// Decodes every function that has been reached, and gives the local variables of each.
    pub(super) fn functions(&mut self, module: &'a Module<'a>) -> Result<Vec<Layout>, ParseError> {
        let mut frames = vec![Layout::new(Space::Local); module.functions.len()];
        while let Some(index) = self.reached.pop() {
            if self.program.functions[index].is_none() {
                let (function, layout) = self.function(&module.functions[index])?;
                self.program.functions[index] = Some(function);
                frames[index] = layout;
            }
        }
        Ok(frames)
    }

    fn function(
        &mut self,
        function: &'a syntax::Function<'a>,
    ) -> Result<(Function, Layout), ParseError> {
        let start = self.program.ops.len();
        let first_register = self.program.registers.len();
        self.loc = None;
        self.locals = Some(Locals {
            layout: Layout::new(Space::Local),
            addresses: Vec::new(),
        });
        self.symbols.enter();
        let parameters = self.declare_arguments(&function.parameters)?;
        let results = self.declare_arguments(&function.results)?;
        self.scope(function.body.as_deref().unwrap_or_default())?;
        self.emit(Op::Return);
        self.symbols.leave();
        let Locals { layout, addresses } = self.locals.take().expect("it was set above");
        let function = Function {
            name: function.name.to_owned(),
            start,
            registers: first_register..self.program.registers.len(),
            parameters,
            results,
            locals: addresses,
        };
        Ok((function, layout))
    }

    fn declare_arguments(
        &mut self,
        variables: &'a [Variable<'a>],
    ) -> Result<Box<[Argument]>, ParseError> {
        let declare = |variable: &'a Variable<'a>| {
            let argument = self.argument(variable)?;
            self.define(variable.line, variable.name, Symbol::Argument(argument))?;
            Ok(argument)
        };
        variables.iter().map(declare).collect()
    }

    fn argument(&mut self, variable: &Variable) -> Result<Argument, ParseError> {
        let bytes = variable
            .bytes
            .filter(|&bytes| bytes <= MAX_PARAMETER_BYTES)
            .ok_or_else(|| refuse(variable, "has no size, or too large a one"))?;
        let registers = &mut self.program.registers;
        limits::REGISTERS.add(&mut registers.len(), bytes.div_ceil(8), variable.line)?;
        let first = allocate(registers, bytes.div_ceil(8) as u32);
        Ok(Argument { first, bytes })
    }

    /// Places a variable that is declared in a body.
    pub(super) fn place_in_body(
        &mut self,
        variable: &'a Variable<'a>,
    ) -> Result<Symbol, ParseError> {
        match (variable.space, &mut self.locals) {
            (Space::Parameter, _) => self.argument(variable).map(Symbol::Argument),
            (Space::Local, Some(Locals { layout, addresses })) => {
                let room = MAX_LOCAL_BYTES.saturating_sub(layout.next_offset(variable.align));
                let bytes = variable
                    .bytes
                    .filter(|&bytes| bytes <= room && variable.initialiser.is_empty())
                    .ok_or_else(|| refuse(variable, "cannot be put in a function's frame"))?;
                let address = allocate(&mut self.program.registers, 1);
                addresses.push((address, layout.place(variable.name, bytes, variable.align)));
                Ok(Symbol::Variable {
                    space: Space::Local,
                    address,
                })
            }
            _ => self.place(variable),
        }
    }
}

impl Decoder<'_, '_> {
    pub fn is_in_function(&self) -> bool {
        self.builder.locals.is_some()
    }

    /// Takes a list of `.param` variables, if one is next.
    pub fn arguments(&mut self) -> Result<Box<[Argument]>> {
        let Some((Operand::List(names), rest)) = self.operands.split_first() else {
            return Ok(Box::default());
        };
        self.operands = rest;
        let argument = |&name| match self.builder.lookup(name) {
            Some(Symbol::Argument(argument)) => Ok(argument),
            _ => Err(format!("`{name}` is not a `.param` variable")),
        };
        names.iter().map(argument).collect()
    }

    /// Takes a name that plays no part, if one is next.
    pub fn skip_name(&mut self) {
        if let Some((Operand::Name(_), rest)) = self.operands.split_first() {
            self.operands = rest;
        }
    }

    /// The argument and offset that the operand `ahead` places on is the address of.
    pub fn argument_at(&mut self, ahead: usize) -> Option<(Argument, u64)> {
        let Operand::Address(inner) = self.operands.get(ahead)? else {
            return None;
        };
        let (name, offset) = match **inner {
            Operand::Name(name) => (name, 0),
            Operand::Offset(name, offset) => (name, offset),
            _ => return None,
        };
        match self.builder.lookup(name)? {
            Symbol::Argument(argument) => Some((argument, offset)),
            _ => None,
        }
    }

    /// Takes the address of `count` elements in an argument. Gives the word that holds each, and
    /// how many bits lie below it there.
    pub fn argument_elements(&mut self, size: usize, count: usize) -> Result<Box<[(Reg, u32)]>> {
        let (argument, offset) = self.argument_at(0).ok_or("expected a `.param` variable")?;
        self.operands = &self.operands[1..];
        let offset = offset as usize;
        if !offset.is_multiple_of(size) || offset.saturating_add(size * count) > argument.bytes {
            return Err("it is misaligned, or outside its `.param` variable".to_owned());
        }
        let place = |byte: usize| {
            let word = Reg(argument.first.0 + (byte / 8) as u32);
            (word, (byte % 8 * 8) as u32)
        };
        Ok((0..count).map(|at| place(offset + at * size)).collect())
    }
}
