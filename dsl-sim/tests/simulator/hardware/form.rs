//! Reads the table of forms, `forms.txt`.

use super::operand::{Element, Operand};

/// An instruction with its modifiers and types, and what it takes to feed it and to see its
/// results.
#[derive(Default)]
pub struct Form {
    /// As the table spells it.
    pub text: String,
    /// Of the first instruction that has an output.
    pub mnemonic: String,
    /// PTX that reads the registers `in0`, `in1`… and writes `out0`, `out1`…
    pub code: String,
    pub inputs: Vec<Operand>,
    pub outputs: Vec<Operand>,
}

pub fn all() -> impl Iterator<Item = Form> {
    let rows = include_str!("forms.txt")
        .lines()
        .filter(|row| !row.is_empty() && !row.starts_with('#'));
    rows.flat_map(expand).map(Form::new)
}

fn expand(pattern: &str) -> Vec<String> {
    let Some((head, rest)) = pattern.split_once('(') else {
        return vec![pattern.to_owned()];
    };
    let (choices, tail) = rest.split_once(')').expect("parentheses come in pairs");
    choices
        .split('|')
        .flat_map(|choice| expand(&format!("{head}{choice}{tail}")))
        .collect()
}

impl Form {
    fn new(text: String) -> Self {
        let mut form = Self::default();
        for statement in text.split("; ") {
            let (mnemonic, operands) = statement
                .split_once(' ')
                .expect("an instruction has operands");
            if form.outputs.is_empty() {
                form.mnemonic = mnemonic.to_owned();
            }
            form.statement(mnemonic, operands);
        }
        Self { text, ..form }
    }

    pub fn opcode(&self) -> &str {
        self.mnemonic.split('.').next().unwrap_or_default()
    }

    pub fn has(&self, modifier: &str) -> bool {
        self.mnemonic.split('.').any(|part| part == modifier)
    }

    fn statement(&mut self, mnemonic: &str, mut operands: &str) {
        let types: Vec<_> = mnemonic.split('.').filter_map(Operand::of_type).collect();
        let operand = |letter| match letter {
            "R" => types[0],
            "T" => types[types.len() - 1],
            "W" => Operand::scalar(Element::Integer(2 * types[0].element.bits())),
            "H" => Operand::scalar(Element::Integer(16)),
            "U" => Operand::scalar(Element::Integer(32)),
            "L" => Operand::scalar(Element::Integer(64)),
            "N" => Operand::scalar(Element::Count),
            "P" => Operand::scalar(Element::Predicate),
            _ => panic!("`{mnemonic}` has the unknown operand `{letter}`"),
        };
        let mut statement = format!("{mnemonic} ");
        let mut read_back = String::new();
        while let Some(at) = operands.find(char::is_uppercase) {
            let before = &operands[..at];
            let operand = operand(&operands[at..=at]);
            statement += before.trim_end_matches('=');
            statement += &match before.chars().last() {
                Some('=') => self.output(operand),
                Some('[') => self.memory(operand, &mut read_back),
                _ => self.input(operand),
            };
            operands = &operands[at + 1..];
        }
        self.code += &format!("{statement}{operands};\n{read_back}");
    }

    fn input(&mut self, operand: Operand) -> String {
        self.inputs.push(operand);
        format!("in{}", self.inputs.len() - 1)
    }

    fn output(&mut self, operand: Operand) -> String {
        self.outputs.push(operand);
        format!("out{}", self.outputs.len() - 1)
    }

    /// Fills the thread's cell of memory with inputs, and gives the register that has its address.
    fn memory(&mut self, operand: Operand, read_back: &mut String) -> String {
        let (space, cell) = if self.has("shared") {
            ("shared", "shared_cell")
        } else {
            ("global", "cell")
        };
        let length = [2, 4, 8]
            .into_iter()
            .find(|length| self.has(&format!("v{length}")))
            .unwrap_or(1);
        let bits = operand.register_bits();
        for offset in (0..length).map(|index| index * bits / 8) {
            let input = self.input(operand);
            let output = self.output(operand);
            self.code += &format!("st.{space}.b{bits} [{cell}+{offset}], {input};\n");
            *read_back += &format!("ld.{space}.b{bits} {output}, [{cell}+{offset}];\n");
        }
        cell.to_owned()
    }
}
