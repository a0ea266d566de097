//! Rewrites PTX that NVIDIA's assembler gets wrong.

use std::fmt::Write;

/// With driver 580, `abs.s16` of -32768 can give +32768 to what follows, where it should wrap. So it is done in 32 bits
/// and truncated, as is `neg.s16`, which wraps at the same value. The text of a `ptx!` is left as it was written.
pub fn avoid(ptx: &str) -> String {
    let (mut output, mut inline) = (String::with_capacity(ptx.len()), false);
    for line in ptx.lines() {
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            ["//", edge, "inline", "asm"] => inline = edge == "begin",
            [opcode @ ("abs.s16" | "neg.s16"), to, from] if !inline => {
                let operation = &opcode[..3];
                let _ = writeln!(
                    output,
                    "\t{{ .reg .b32 wide; cvt.s32.s16 wide, {from} {operation}.s32 wide, wide; \
                     and.b32 wide, wide, 65535; cvt.u16.u32 {to} wide; }}"
                );
                continue;
            }
            _ => {}
        }
        output.extend([line, "\n"]);
    }
    output
}
