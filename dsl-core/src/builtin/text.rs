//! The bytes of a string. The other methods of `str` are the library's, over those.

use crate::eval::{Evaluator, Flow, Place, Value};
use crate::ir::{Num, escaped};
use crate::types::{Kind, PointerKind, Scalar, Space, Type};
use std::sync::Arc;

/// All the kernel's strings: the offset of each and of the end, as a `u32`, and then their bytes.
const TABLE: &str = "@strings";

impl Evaluator<'_> {
    /// `str::as_bytes`.
    pub(super) fn bytes_of_text(&mut self, text: &Value) -> Flow<Value> {
        // One that the library has encoded is a record of its bytes.
        if let Value::Record(encoded) = self.peel(text.clone())? {
            return Ok(encoded.fields[0].clone());
        }
        let index = self.num(text)?;
        let byte = Type::Scalar(Scalar::U8);
        if index.known().is_some() {
            let text = self.known_string(text)?;
            let bytes = text.bytes().map(|b| Num::new(Scalar::U8, b.into()).into());
            let array = Place::constant(Value::record(Kind::Array, bytes.collect()));
            let slice = Value::pointer(Place::Slice(self.as_slice(&array)?), PointerKind::Shared);
            let ty = Type::pointer(byte, true, PointerKind::Shared, Space::Generic);
            return Ok(slice.completed(&ty));
        }
        self.reports.reads_strings = true;
        let mut table = self.symbol(TABLE, Space::Global, 4, Type::Scalar(Scalar::U32));
        table.readonly = true;
        table.provenance.is_table = true;
        let index = self.ir.cast(index.retyped(Scalar::U32), Scalar::Usize);
        let [start, end] = [0, 1].map(|step| {
            let entry = self.ir.add(index, Num::usize(step));
            let entry = self.advance(&table, entry, false);
            let offset = self.load(&entry).and_then(|offset| self.num(&offset))?;
            Ok(self.ir.cast(offset, Scalar::Usize))
        });
        let start = start?;
        let length = self.ir.sub(end?, start);
        table.ty = Type::Array(Arc::new(byte), 0);
        let bytes = Place::slice(Place::Memory(table), start, length);
        Ok(Value::pointer(bytes, PointerKind::Shared))
    }

    /// Writes the table of strings, if the kernel reads one that it chooses at run time. Only at
    /// its end are they all known.
    pub fn write_strings(&mut self) {
        if !self.reports.reads_strings {
            return;
        }
        let strings = &self.reports.strings;
        let mut offset = size_of::<u32>() * (strings.len() + 1);
        let mut bytes = Vec::new();
        for length in strings.iter().map(String::len).chain([0]) {
            bytes.extend((offset as u32).to_le_bytes());
            offset += length;
        }
        bytes.extend(strings.concat().bytes());
        let length = bytes.len();
        let text = escaped(&bytes);
        self.ir.global(format_args!(
            "{TABLE} = internal addrspace(1) constant [{length} x i8] c\"{text}\", align 4"
        ));
    }
}
