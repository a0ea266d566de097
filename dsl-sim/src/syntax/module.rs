//! Directives at module level, and the heads of entries.

use super::lexer::{Tokens, unquote};
use super::{Entry, Module, Result};
use crate::hardware::MAX_THREADS;

pub fn parse(text: &str) -> Result<Module<'_>> {
    let mut tokens = Tokens::new(text)?;
    let mut module = Module::default();
    while !tokens.peek().is_empty() {
        tokens.directive(&mut module)?;
    }
    Ok(module)
}

impl<'a> Tokens<'a> {
    fn directive(&mut self, module: &mut Module<'a>) -> Result<()> {
        if matches!(self.peek(), ".global" | ".const" | ".shared") {
            module.variables.extend(self.variables()?);
            return Ok(());
        }
        let line = self.line();
        match self.advance() {
            ".visible" | ".extern" | ".weak" | ".common" => {}
            ".version" => _ = self.literal()?,
            ".target" => _ = self.list(Self::name)?,
            ".address_size" => self.expect("64")?,
            ".pragma" => self.pragma()?,
            ".section" => self.debug_section()?,
            ".file" => module.files.extend([self.file()?]),
            ".entry" => module.entries.push(self.entry()?),
            ".func" => module.functions.push(self.function()?),
            other => {
                return Err(crate::ParseError::new(
                    line,
                    format!("unknown directive `{other}`"),
                ));
            }
        }
        Ok(())
    }

    fn entry(&mut self) -> Result<Entry<'a>> {
        let name = self.name()?;
        let parameters = self.parameters()?;
        let mut max_threads = MAX_THREADS;
        let mut min_blocks = 1;
        while !self.eat("{") {
            if self.eat(".maxntid") || self.eat(".reqntid") {
                max_threads = max_threads.min(
                    self.list(Self::count)?
                        .into_iter()
                        .fold(1, u32::saturating_mul),
                );
            } else if self.eat(".minnctapersm") {
                min_blocks = self.count()?;
            } else if self.eat(".maxnctapersm") || self.eat(".maxnreg") {
                self.count()?;
            } else if self.eat(".pragma") {
                self.pragma()?;
            } else {
                return Err(self.expected("`{` or a supported directive"));
            }
        }
        Ok(Entry {
            name,
            parameters,
            max_threads,
            min_blocks,
            body: self.scope(0)?,
        })
    }

    /// `1 "path"` or `1 "directory" "name"`, then perhaps a time and a size.
    fn file(&mut self) -> Result<(u32, String)> {
        let index = self.count()?;
        let mut path = self.read("a file name", unquote)?;
        if let Ok(name) = self.read("a file name", unquote) {
            path = std::path::Path::new(&path)
                .join(name)
                .to_string_lossy()
                .into_owned();
        }
        while self.eat(",") {
            self.literal()?;
        }
        Ok((index, path))
    }

    /// Pragmas only advise the optimiser.
    pub(super) fn pragma(&mut self) -> Result<()> {
        self.list(|tokens| tokens.read("a string", unquote))?;
        self.expect(";")
    }

    fn debug_section(&mut self) -> Result<()> {
        self.read("a debug section", |name| {
            name.starts_with(".debug").then_some(())
        })?;
        self.expect("{")?;
        while !matches!(self.peek(), "}" | "") {
            self.advance();
        }
        self.expect("}")
    }
}
