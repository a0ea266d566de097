//! `ptx!`, as LLVM inline assembly.

use super::memory::{assemble, flatten};
use super::{Counting, Evaluator, Flow, Place, Value};
use crate::ir::{Num, Operand, escaped};
use crate::types::{Core, Kind, Scalar, Space, Type};
use warpsmith_tree::{Expr, Features, OperandClass, Piece, Ptx, PtxOperand, PtxOptions};

/// How many registers a list can have.
const MAX_LIST: u64 = 1024;

/// An operand, once evaluated.
enum Bound {
    Text(String),
    /// The text before it, the numbers of its inputs, and whether it is a list.
    In(&'static str, Vec<Num>, bool),
    /// Where its registers go, with their old values if they are read too, and whether it is a
    /// list.
    Out(Vec<(Place, Type)>, Vec<Num>, bool),
}

impl Bound {
    fn outputs(&self) -> Vec<Scalar> {
        let Self::Out(places, ..) = self else {
            return Vec::new();
        };
        places
            .iter()
            .filter_map(|(_, ty)| lanes(ty))
            .flatten()
            .collect()
    }
}

/// The type of the register that holds a scalar, and LLVM's letter for it. PTX has no 8-bit
/// registers.
fn register(ty: Scalar) -> (Scalar, char) {
    match (ty, ty.bits()) {
        (Scalar::F32, _) => (ty, 'f'),
        (Scalar::F64, _) => (ty, 'd'),
        (_, 1) => (ty, 'b'),
        (_, 8) => (
            if ty.is_signed() {
                Scalar::I16
            } else {
                Scalar::U16
            },
            'h',
        ),
        (_, 16) => (Scalar::U16, 'h'),
        (_, 32) => (ty, 'r'),
        _ => (ty, 'l'),
    }
}

/// The scalars of a type, if each fits a register.
fn lanes(ty: &Type) -> Option<Vec<Scalar>> {
    match ty {
        Type::Scalar(scalar) if scalar.bits() <= 64 && *scalar != Scalar::Str => {
            Some(vec![*scalar])
        }
        Type::Array(element, length @ 1..=MAX_LIST) => {
            Some(lanes(element)?.repeat(*length as usize))
        }
        _ => None,
    }
}

/// Completes "this instruction …".
fn needs(options: &PtxOptions) -> String {
    let names = options
        .targets
        .iter()
        .map(|(number, features)| format!("sm_{number}{}", features.suffix()));
    match options.targets[..] {
        [(number, Features::Portable)] => format!("needs sm_{number} or later"),
        _ => format!("exists only on {}", names.collect::<Vec<_>>().join(", ")),
    }
}

impl Evaluator<'_> {
    pub(super) fn inline_ptx(
        &mut self,
        Ptx {
            template,
            operands,
            options,
        }: &'static Ptx,
    ) -> Flow<()> {
        self.require_target(options)?;
        if options.counts_threads || options.counts_warps {
            self.counting = self.counting.max(if options.counts_threads {
                Counting::Threads
            } else {
                Counting::Warps
            });
        }
        let operands = operands
            .iter()
            .map(|operand| self.operand(operand))
            .collect::<Flow<Vec<_>>>()?;

        // LLVM numbers the outputs first.
        let outputs: Vec<_> = operands.iter().flat_map(Bound::outputs).collect();
        let mut constraints: Vec<_> = outputs
            .iter()
            .map(|ty| format!("={}", register(*ty).1))
            .collect();
        let mut inputs = Vec::new();
        let mut texts = Vec::new();
        let mut next_output = 0;
        for operand in &operands {
            let (prefix, numbers, list) = match operand {
                Bound::Text(text) => {
                    texts.push(text.replace('$', "$$"));
                    continue;
                }
                Bound::In(prefix, values, list) => {
                    let first = constraints.len();
                    constraints.extend(values.iter().map(|value| register(value.ty).1.to_string()));
                    inputs.extend(values);
                    (*prefix, first..constraints.len(), *list)
                }
                Bound::Out(_, old, list) => {
                    let first = next_output;
                    next_output += operand.outputs().len();
                    constraints.extend((first..first + old.len()).map(|output| output.to_string()));
                    inputs.extend(old);
                    ("", first..next_output, *list)
                }
            };
            let names = numbers
                .map(|number| format!("${{{number}}}"))
                .collect::<Vec<_>>()
                .join(", ");
            texts.push(if list {
                format!("{prefix}{{{names}}}")
            } else {
                format!("{prefix}{names}")
            });
        }
        let pieces = template.iter().map(|piece| match piece {
            Piece::Text(text) => text.replace('$', "$$"),
            Piece::Operand(index) => texts[*index].clone(),
        });

        let mut results = self
            .call_asm(
                &pieces.collect::<String>(),
                constraints,
                &inputs,
                &outputs,
                options,
            )
            .into_iter();
        for operand in operands {
            if let Bound::Out(places, ..) = operand {
                places
                    .iter()
                    .try_for_each(|(place, ty)| self.write(place, assemble(ty, &mut results)))?;
            }
        }
        Ok(())
    }

    pub(super) fn call_asm(
        &mut self,
        text: &str,
        mut constraints: Vec<String>,
        inputs: &[Num],
        outputs: &[Scalar],
        options: &PtxOptions,
    ) -> Vec<Num> {
        let convert = |this: &mut Self, value: Num, to: Scalar| {
            if value.ty.is_half() || to.is_half() {
                this.ir.bitcast(value, to)
            } else {
                this.ir.cast(value, to)
            }
        };
        let inputs: Vec<_> = inputs
            .iter()
            .map(|input| convert(self, *input, register(input.ty).0).to_string())
            .collect();
        let types: Vec<_> = outputs.iter().map(|ty| register(*ty).0.llvm()).collect();
        let result = match types[..] {
            [] => "void".to_owned(),
            [only] => only.to_owned(),
            _ => self.ir.struct_type(&types),
        };
        constraints.extend((!options.nomem && !options.readonly).then(|| "~{memory}".to_owned()));
        let memory = match (options.pure, options.nomem, options.readonly) {
            (true, true, _) => " willreturn memory(none)",
            (true, ..) => " willreturn memory(read)",
            (_, true, _) => " memory(inaccessiblemem: readwrite)",
            (.., true) => " memory(read, inaccessiblemem: readwrite)",
            _ => "",
        };
        let volatile = if options.pure { "" } else { "sideeffect " };
        let convergent = if options.divergent { "" } else { " convergent" };
        let text = escaped(text.as_bytes());
        let constraints = constraints.join(",");
        let inputs = inputs.join(", ");
        let call = format!(
            "call {result} asm {volatile}\"{text}\", \"{constraints}\"({inputs}) nounwind{convergent}{memory}"
        );
        if outputs.is_empty() {
            self.ir.emit(format_args!("{call}"));
            return Vec::new();
        }
        let all = self.ir.define(format_args!("{call}"));
        let results = outputs.iter().enumerate().map(|(index, ty)| {
            let operand = if outputs.len() == 1 {
                all
            } else {
                self.ir
                    .define(format_args!("extractvalue {result} {all}, {index}"))
            };
            convert(
                self,
                Num {
                    ty: register(*ty).0,
                    operand,
                },
                *ty,
            )
        });
        results.collect()
    }

    /// Checked here because LLVM and the driver would not say which line is at fault.
    fn require_target(&mut self, options: &PtxOptions) -> Flow<()> {
        let arch = self.request.arch;
        let newest = self.request.max_ptx_version;
        let suitable = options
            .targets
            .iter()
            .filter(|(number, features)| arch.runs(*number, *features));
        let features = match suitable.map(|(_, features)| *features).min() {
            // An older driver knows of no families, and has the same features for each
            // architecture.
            Some(Features::Family) if arch.first_ptx_version(Features::Family) > newest => {
                Features::Specific
            }
            Some(features) => features,
            None if options.targets.is_empty() => Features::Portable,
            None => {
                return self.refuse(format!(
                    "this instruction {}, and the kernel is compiled for {arch}",
                    needs(options)
                ));
            }
        };
        self.target.features = self.target.features.max(features);
        let version = options
            .version
            .max(arch.first_ptx_version(self.target.features));
        if version > newest {
            let [version, newest] =
                [version, newest].map(|version| format!("{}.{}", version / 10, version % 10));
            return self.refuse(format!(
                "this instruction needs PTX {version}, and the newest that can be used is {newest}\n  \
                 help: update the NVIDIA driver"
            ));
        }
        self.target.version = self.target.version.max(version);
        Ok(())
    }

    fn operand(&mut self, operand: &'static PtxOperand) -> Flow<Bound> {
        Ok(match operand {
            PtxOperand::Const(expr) => self
                .eval(expr)
                .and_then(|value| self.spliced(&value))
                .map(Bound::Text)?,
            PtxOperand::In(class, expr) => {
                let (_, value) = self.operand_parts(expr, false)?;
                self.input(value, *class)?
            }
            PtxOperand::InOut(expr) => {
                let (parts, old) = self.operand_parts(expr, true)?;
                Bound::Out(parts, self.registers(&old)?, !matches!(old, Value::Num(_)))
            }
            PtxOperand::Out(expr, ty) => {
                let host = self.described(*ty)?;
                let ty = Type::of(&host, &self.lessons.types);
                if lanes(&ty).is_none() {
                    return self.no_register(&format!("`{}`", crate::name::short(host.ty.name)));
                }
                let list = matches!(ty, Type::Array(..));
                Bound::Out(vec![(self.place(expr, true)?, ty)], Vec::new(), list)
            }
        })
    }

    /// An operand's places and its value. A slice is taken element by element, so that it needs no
    /// address.
    fn operand_parts(
        &mut self,
        expr: &'static Expr,
        mutable: bool,
    ) -> Flow<(Vec<(Place, Type)>, Value)> {
        let place = self.place(expr, mutable)?;
        let Place::Slice(slice) = &place else {
            let value = self.read(&place)?;
            return Ok((vec![(place, self.type_of(&value))], value));
        };
        let length = self.known(&slice.length.into(), "the length of a list of registers")?;
        let mut parts = Vec::new();
        let mut values = Vec::new();
        for index in 0..length.min(MAX_LIST + 1) {
            let element = self.element(slice, Num::usize(index))?;
            let value = self.read(&element)?;
            parts.push((element, self.type_of(&value)));
            values.push(value);
        }
        Ok((parts, Value::record(Kind::Array, values)))
    }

    fn input(&mut self, value: Value, class: OperandClass) -> Flow<Bound> {
        Ok(match (class, &value) {
            (OperandClass::Guard, Value::Num(holds)) if holds.ty == Scalar::Bool => {
                match holds.known() {
                    Some(1) => Bound::Text(String::new()),
                    _ => Bound::In("@", vec![*holds], false),
                }
            }
            (OperandClass::Guard, _) => {
                return self.refuse(format!(
                    "a guard is a `bool`, and this is {}",
                    value.describe()
                ));
            }
            (OperandClass::Optional, _) if value.kind() == Some(&Kind::Core(Core::Option)) => {
                let (is_some, payload, _) = self.open(&value)?;
                match (
                    self.known(&is_some.into(), "whether this operand is `Some`")?,
                    payload,
                ) {
                    (1, Some(value)) => Bound::In(
                        ", ",
                        self.registers(&value)?,
                        !matches!(value, Value::Num(_)),
                    ),
                    _ => Bound::Text(String::new()),
                }
            }
            (OperandClass::Optional, _) => {
                return self.refuse(format!(
                    "an optional operand is an `Option`, and this is {}",
                    value.describe()
                ));
            }
            (_, Value::Pointer(pointer)) => Bound::In(
                "",
                vec![self.address_operand(&pointer.place, class)?],
                false,
            ),
            (OperandClass::Register, _) => {
                Bound::In("", self.registers(&value)?, !matches!(value, Value::Num(_)))
            }
            _ => {
                let found = value.describe();
                return self.refuse(format!(
                    "an address operand is a reference or a pointer, and this is {found}"
                ));
            }
        })
    }

    fn no_register<T>(&self, what: &str) -> Flow<T> {
        self.refuse(format!(
            "a register operand is a `bool`, a number of up to 64 bits or an array of those, and this is {what}"
        ))
    }

    fn registers(&self, value: &Value) -> Flow<Vec<Num>> {
        let mut values = Vec::new();
        if lanes(&self.type_of(value)).is_some() && flatten(value, &mut values) {
            Ok(values)
        } else {
            self.no_register(&value.describe())
        }
    }

    fn address_operand(&mut self, place: &Place, class: OperandClass) -> Flow<Num> {
        let address = self.address(place)?;
        let (space, name, ty) = match (class, address.space) {
            (OperandClass::Global, _) | (OperandClass::Address, Space::Global) => {
                (Space::Global, "global", Scalar::U64)
            }
            (OperandClass::Shared, _) | (OperandClass::Address, Space::Shared) => {
                (Space::Shared, "shared", Scalar::U32)
            }
            _ => return Ok(self.address_number(&address)),
        };
        let found = match address.space {
            // Null is in every space.
            _ if address.pointer == Operand::Known(0) => return Ok(Num::new(ty, 0)),
            found if found == space => {
                return Ok(self.ir.num(
                    ty,
                    format_args!(
                        "ptrtoint {} {} to {}",
                        space.llvm(),
                        address.pointer,
                        ty.llvm()
                    ),
                ));
            }
            Space::Global => "is in global memory",
            Space::Shared => "is in shared memory",
            Space::Local => "is in a local variable",
            Space::Generic => "could be in any",
        };
        self.refuse(format!(
            "this operation needs an address in {name} memory, and this one {found}"
        ))
    }

    /// The text of a `const` operand.
    fn spliced(&mut self, value: &Value) -> Flow<String> {
        let (num, _) = (self.num(value)?, self.known(value, "a `const` operand")?);
        let bits = num.known().unwrap_or(0);
        Ok(match num.ty {
            Scalar::Str => match self.known_string(value)? {
                text if text.is_ascii() && !text.contains('\0') => text,
                _ => return self.refuse("PTX is ASCII text"),
            },
            Scalar::F32 => format!("0f{bits:08X}"),
            Scalar::F64 => format!("0d{bits:016X}"),
            ty if ty.is_signed() => ty.sign_extend(bits).to_string(),
            _ => bits.to_string(),
        })
    }
}
