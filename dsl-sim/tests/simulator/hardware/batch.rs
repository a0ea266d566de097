//! A kernel that runs all the forms with the same kinds of input, with a thread for each case.

use std::collections::BTreeMap;

use super::device::Job;
use super::form::{self, Form};
use super::operand::{self, CASES, Operand};

const THREADS: usize = 128;
/// The columns at the start of the output that make up a 16-byte cell of memory for each thread.
const CELL_COLUMNS: usize = 2;

pub struct Batch {
    forms: Vec<Form>,
    ptx: String,
    input: Vec<u64>,
}

/// One output of one form, for every case.
pub struct Column<'a> {
    pub form: &'a Form,
    /// Which of the form's outputs it is.
    pub index: usize,
    input: &'a [u64],
    start: usize,
}

impl Column<'_> {
    pub fn of<'a>(&self, output: &'a [u64]) -> &'a [u64] {
        &output[self.start..][..CASES]
    }

    pub fn input(&self, operand: usize, case: usize) -> u64 {
        self.input[operand * CASES + case]
            & u64::MAX >> (64 - self.form.inputs[operand].register_bits())
    }
}

impl Batch {
    pub fn all() -> impl Iterator<Item = Self> {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for form in form::all() {
            groups.entry(form.inputs.clone()).or_default().push(form);
        }
        groups.into_iter().map(|(inputs, forms)| Self {
            ptx: kernel(&inputs, &forms),
            // The driver has no empty buffers.
            input: if inputs.is_empty() {
                vec![0]
            } else {
                operand::columns(&inputs)
            },
            forms,
        })
    }

    pub fn job(&self) -> Job<'_> {
        Job {
            ptx: &self.ptx,
            entry: "forms",
            blocks: (CASES / THREADS) as u32,
            threads: THREADS as u32,
            input: &self.input,
            output_words: (CELL_COLUMNS + self.columns().count()) * CASES,
        }
    }

    pub fn columns(&self) -> impl Iterator<Item = Column<'_>> {
        let outputs = self
            .forms
            .iter()
            .flat_map(|form| (0..form.outputs.len()).map(move |index| (form, index)));
        outputs
            .zip(CELL_COLUMNS..)
            .map(|((form, index), at)| Column {
                form,
                index,
                input: &self.input,
                start: at * CASES,
            })
    }
}

fn kernel(inputs: &[Operand], forms: &[Form]) -> String {
    let mut body = String::new();
    for (index, &operand) in inputs.iter().enumerate() {
        body += &load(&format!("in{index}"), operand, index);
    }
    let mut columns = CELL_COLUMNS..;
    for form in forms {
        let mut declarations = String::new();
        let mut stores = String::new();
        for ((index, &operand), column) in form.outputs.iter().enumerate().zip(&mut columns) {
            declarations += &declare(&format!("out{index}"), operand);
            stores += &store(&format!("out{index}"), operand, column);
        }
        body += &format!("{{ {declarations}\n{}{stores} }}\n", form.code);
    }
    format!(
        ".version 8.3
        .target sm_90
        .address_size 64
        .const .b32 table;
        .visible .entry forms(.param .u64 input, .param .u64 output) {{
            .shared .align 16 .b8 cells[16384];
            .local .b32 stack;
            .reg .b32 word, case, shared_cell; .reg .b64 address, from, to, cell; .reg .b128 quad;
            mov.u32 word, %tid.x; mov.u32 case, %ctaid.x; mad.lo.u32 case, case, {THREADS}, word;
            mov.u32 shared_cell, cells; mad.lo.u32 shared_cell, word, 16, shared_cell;
            ld.param.u64 from, [input]; mad.wide.u32 from, case, 8, from;
            ld.param.u64 to, [output]; mad.wide.u32 cell, case, 16, to; mad.wide.u32 to, case, 8, to;
            {body}
        }}"
    )
}

fn declare(name: &str, operand: Operand) -> String {
    match operand.register_bits() {
        1 => format!(".reg .pred {name};"),
        bits => format!(".reg .b{bits} {name};"),
    }
}

/// Unpacks rather than loads a narrow register, which in the simulator leaves noise above it for a
/// model to ignore.
fn load(name: &str, operand: Operand, column: usize) -> String {
    let declaration = declare(name, operand);
    let place = format!("[from+{}]", 8 * CASES * column);
    let narrow = match operand.register_bits() {
        1 => format!("and.b64 address, address, 1; setp.ne.b64 {name}, address, 0"),
        // ptxas 13.0 gives `atom.shared.add.noftz.f16x2` the wrong upper half of an operand that
        // was unpacked.
        32 if operand.packed => return format!("{declaration} ld.global.b32 {name}, {place};\n"),
        16 => format!("mov.b64 {{{name}, _, _, _}}, address"),
        32 => format!("mov.b64 {{{name}, _}}, address"),
        _ => format!("mov.b64 {name}, address"),
    };
    format!("{declaration} ld.global.b64 address, {place}; {narrow};\n")
}

fn store(name: &str, operand: Operand, column: usize) -> String {
    let place = format!("[to+{}]", 8 * CASES * column);
    match operand.register_bits() {
        1 => format!("selp.b32 word, 1, 0, {name}; st.global.b32 {place}, word;"),
        bits => format!("st.global.b{bits} {place}, {name};"),
    }
}
