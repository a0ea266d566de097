//! A kernel's PTX, for callers in other languages.

use crate::{Compiled, Error, ErrorKind, Result};
use std::fmt::Write;
use warpsmith_core::linked::Notes;
use warpsmith_core::{Parameter, Passing};
use warpsmith_device::launch::{Context, MAX_PANIC_WORDS, Status};

/// What a caller is told to provide, which leaves room to grow.
const STATUS_BYTES: usize = 64;
const RECORD_BYTES: usize = 1024;
const _: () = assert!(
    size_of::<Status>() <= STATUS_BYTES && MAX_PANIC_WORDS * size_of::<u64>() <= RECORD_BYTES
);

impl Compiled {
    /// The PTX, after a comment that lists its parameters and says how to launch it without
    /// Warpsmith.
    ///
    /// A slice is two parameters: its address and its number of elements. Any other reference is an
    /// address. A value is laid out as in C, with its fields in the order of their declaration. An
    /// enum is a `u32` with the position of its variant, whatever its discriminant, and then the
    /// fields of every variant. `#[comptime]` parameters and those of no size are left out. The
    /// last parameter is the launch's context, which the comment describes.
    ///
    /// # Errors
    /// `ErrorKind::Unsupported`, if the kernel prints, or takes what only the runtime can pass: a
    /// tensor, a [`Resource`](crate::Resource) such as a barrier, or a value that is aligned to
    /// over 16 bytes.
    pub fn export(&self) -> Result<String> {
        let artifact = self.0;
        let mut rows = Vec::new();
        let refuse = |cause: String, remedy| {
            Err(Error::new(
                ErrorKind::Unsupported,
                format!("cannot export `{}`: {cause}", artifact.name),
            )
            .help(remedy))
        };
        if artifact.recipe.checked {
            return refuse(
                "this is its code for the simulator's checks".into(),
                "export what its `compile` gives",
            );
        } else if artifact.summary.prints {
            return refuse(
                "only the runtime can show what it prints".into(),
                "remove its `println!`",
            );
        }
        for (
            name,
            Parameter {
                encoding,
                passing,
                assembly,
            },
        ) in &artifact.recipe.family.signature.parameters
        {
            let ty = encoding.type_name();
            let size = encoding.size();
            match *passing {
                _ if assembly.is_some()
                    || matches!(passing, Passing::LentValue | Passing::InPlace) =>
                {
                    return refuse(
                        format!("only the runtime can pass `{name}`"),
                        "take slices and values in its place",
                    );
                }
                Passing::Reference { slice, mutable } => {
                    let align = encoding.align() as u64;
                    let align = if slice {
                        warpsmith_core::slice_alignment(size as u64, align)
                    } else {
                        align
                    };
                    let access = if mutable {
                        "read and written"
                    } else {
                        "only read, and nothing may write it meanwhile"
                    };
                    rows.push((
                        8,
                        format!("{name}: the address of {ty}, aligned to {align}; {access}"),
                    ));
                    rows.extend(slice.then(|| (8, format!("{name}: how many elements, as a u64"))));
                }
                Passing::Value if encoding.align() > 16 => {
                    return refuse(
                        format!("`{name}` is aligned to over 16 bytes"),
                        "take it by reference",
                    );
                }
                Passing::Value if size > 0 => rows.push((size, format!("{name}: {ty}"))),
                _ => {}
            }
        }
        rows.push((size_of::<Context>(), "the context".to_owned()));

        let mut text = format!("// Entry: {}\n// Offset  Bytes  Parameter\n", self.symbol());
        for (offset, (bytes, meaning)) in artifact.recipe.family.offsets.iter().zip(rows) {
            // The assembler takes only ASCII.
            _ = writeln!(
                text,
                "// {offset:6} {bytes:6}  {}",
                meaning.escape_default()
            );
        }
        text += "//\n";
        let bound = self
            .ptx()
            .lines()
            .find_map(|line| line.strip_prefix(".maxntid "));
        if let Some(threads) = bound.and_then(|extents| extents.split(',').next()) {
            _ = writeln!(text, "// A block can have up to {threads} threads.");
        }
        if let Some(bytes) = Notes::of(self.ptx()).stack_bytes("") {
            _ = writeln!(
                text,
                "// Its calls need a CU_LIMIT_STACK_SIZE of {bytes} bytes, and more if it spills much."
            );
        }
        if let bytes @ 1.. = artifact.summary.pooled_bytes {
            _ = writeln!(
                text,
                "// A launch must give it {bytes} bytes of dynamic shared memory, beyond any that it is to use as such."
            );
        } else if self.ptx().contains("\n.extern .shared") {
            text += "// It uses as much dynamic shared memory as the launch gives.\n";
        }
        Ok(format!(
            "{text}\
             // Values are laid out as in C, in the order of their declaration. An enum is a u32 with the position of its\n\
             // variant, counting from 0 whatever its discriminant, and then a struct for every variant in turn.\n\
             // The context is five u64:\n\
             //   the address of {STATUS_BYTES} zeroed bytes of device memory, aligned to 8;\n\
             //   the address of the record, {RECORD_BYTES} more such bytes, which may be pinned memory;\n\
             //   0; the limit on each wait in nanoseconds, or 0; and 1.\n\
             // If the kernel has panicked, the record starts with a u64 that is not 0, and then the block and the thread as\n\
             // three u32 each. Zero both again before the next launch.\n{}",
            self.ptx()
        ))
    }
}
