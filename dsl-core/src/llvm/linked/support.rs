//! The functions that rustc's bitcode leaves to its linker, in IR.

use super::state::{BUFFER, FILE, LINE, PANICKED, TEXT};
use crate::linked::MAX_TEXT_BYTES;

/// What the panic handler of `warpsmith-link` ends with.
pub const PANIC: &str = "@__warpsmith_panic";
/// What it calls to format a message.
pub const FORMAT: &str = "@__warpsmith_format";

/// Those that [`definition`] has. Each takes the state, as the bitcode's own functions do.
pub const PROVIDED: [&str; 3] = [PANIC, "@memcmp", "@bcmp"];

/// The definition of a function that the bitcode only declares.
pub fn definition(name: &str, checked: bool) -> Option<String> {
    match name {
        PANIC => Some(panic(checked)),
        _ => PROVIDED.contains(&name).then(|| comparison(name)),
    }
}

/// Whether LLVM has no code for an intrinsic on this target, and would abort.
pub fn is_unsupported_intrinsic(name: &str) -> bool {
    let families = ["sin", "cos", "tan", "exp", "log", "pow"];
    let family = name.split('.').nth(1).unwrap_or_default();
    families.contains(&family.trim_end_matches(['i', '2', '1', '0']))
}

fn panic(checked: bool) -> String {
    // Formatted text is in a frame that is about to end.
    let keep_text = if checked {
        format!(
            "%kept = getelementptr i8, ptr %state, i64 {BUFFER}
  %kept.bytes = call i64 @llvm.umin.i64(i64 %text.bytes, i64 {MAX_TEXT_BYTES})
  call void @llvm.memcpy.p0.p0.i64(ptr %kept, ptr %text, i64 %kept.bytes, i1 false)"
        )
    } else {
        "%kept = getelementptr i8, ptr %text, i64 0\n  %kept.bytes = add i64 %text.bytes, 0".into()
    };
    let fields = [
        (LINE, "i64 %line"),
        (FILE, "ptr %file"),
        (FILE + 8, "i64 %file.bytes"),
        (TEXT, "ptr %kept"),
        (TEXT + 8, "i64 %kept.bytes"),
    ];
    let stores = fields.map(|(offset, value)| {
        format!(
            "  %at.{offset} = getelementptr i8, ptr %state, i64 {offset}\n  \
             store {value}, ptr %at.{offset}\n"
        )
    });
    // The empty `asm` keeps LLVM from setting those before the check, on the path that passes it.
    format!(
        "define internal void {PANIC}(ptr %state, i64 %line, ptr %file, i64 %file.bytes, \
         ptr %text, i64 %text.bytes) alwaysinline cold nounwind {{
  call void asm sideeffect \"\", \"\"()
  {keep_text}
{}  store i64 {PANICKED}, ptr %state
  ret void
}}",
        stores.concat()
    )
}

fn comparison(name: &str) -> String {
    format!(
        "define internal i32 {name}(ptr %state, ptr %a, ptr %b, i64 %length) nounwind {{
entry:
  br label %test
test:
  %index = phi i64 [ 0, %entry ], [ %next, %compare ]
  %is.end = icmp eq i64 %index, %length
  br i1 %is.end, label %done, label %compare
compare:
  %a.at = getelementptr i8, ptr %a, i64 %index
  %b.at = getelementptr i8, ptr %b, i64 %index
  %a.byte = load i8, ptr %a.at
  %b.byte = load i8, ptr %b.at
  %a.wide = zext i8 %a.byte to i32
  %b.wide = zext i8 %b.byte to i32
  %difference = sub i32 %a.wide, %b.wide
  %next = add i64 %index, 1
  %is.same = icmp eq i32 %difference, 0
  br i1 %is.same, label %test, label %done
done:
  %result = phi i32 [ 0, %test ], [ %difference, %compare ]
  ret i32 %result
}}"
    )
}
