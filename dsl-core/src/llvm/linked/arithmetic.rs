//! Calls in place of the arithmetic that LLVM gets wrong on this target, or aborts on: remainders
//! of floats, and casts between floats and integers of over 64 bits.

use super::text::words;

/// LLVM does `frem` as `x - y * trunc(x / y)`, which is not exact. This is long division, whose
/// every step is.
const REMAINDERS: &str = "\
define internal double @linked.rem.double(double %x, double %y) nounwind {
entry:
  %a = call double @llvm.fabs.f64(double %x)
  %b = call double @llvm.fabs.f64(double %y)
  %is.small = fcmp olt double %a, %b
  br i1 %is.small, label %done, label %check
check:
  %is.finite = fcmp one double %a, 0x7FF0000000000000
  %is.divisor = fcmp ogt double %b, 0.0
  %is.defined = and i1 %is.finite, %is.divisor
  br i1 %is.defined, label %grow, label %done
grow:
  %top = phi double [ %b, %check ], [ %twice, %grow ]
  %twice = fadd double %top, %top
  %grows = fcmp ole double %twice, %a
  br i1 %grows, label %grow, label %shrink
shrink:
  %step = phi double [ %top, %grow ], [ %half, %shrink ]
  %rest = phi double [ %a, %grow ], [ %left, %shrink ]
  %less = fsub double %rest, %step
  %fits = fcmp ole double %step, %rest
  %left = select i1 %fits, double %less, double %rest
  %half = fmul double %step, 0.5
  %goes.on = fcmp oge double %left, %b
  br i1 %goes.on, label %shrink, label %done
done:
  %size = phi double [ %a, %entry ], [ 0x7FF8000000000000, %check ], [ %left, %shrink ]
  %result = call double @llvm.copysign.f64(double %size, double %x)
  ret double %result
}
define internal float @linked.rem.float(float %x, float %y) nounwind {
  %a = fpext float %x to double
  %b = fpext float %y to double
  %wide = call double @linked.rem.double(double %a, double %b)
  %result = fptrunc double %wide to float
  ret float %result
}";

/// The functions that [`replacement`] calls.
pub fn definitions() -> String {
    let casts = ["float", "double"].map(wide_casts).concat();
    format!("{REMAINDERS}\n{casts}")
}

/// Casts between 128 bits and one type of float. Those from it saturate.
///
/// To it, the top 64 bits are rounded, with their lowest set if any below them is.
fn wide_casts(float: &str) -> String {
    let [widen, narrow] = match float {
        "float" => ["fpext", "fptrunc"],
        _ => ["bitcast"; 2],
    };
    format!(
        "define internal {float} @linked.uitofp.{float}(i128 %x) nounwind {{
  %zeros = call i128 @llvm.ctlz.i128(i128 %x, i1 false)
  %shift = call i128 @llvm.usub.sat.i128(i128 64, i128 %zeros)
  %top = lshr i128 %x, %shift
  %back = shl i128 %top, %shift
  %is.inexact = icmp ne i128 %back, %x
  %sticky = zext i1 %is.inexact to i64
  %bits = trunc i128 %top to i64
  %marked = or i64 %bits, %sticky
  %rounded = uitofp i64 %marked to {float}
  %power = trunc i128 %shift to i64
  %biased = add i64 %power, 1023
  %exponent = shl i64 %biased, 52
  %wide.scale = bitcast i64 %exponent to double
  %scale = {narrow} double %wide.scale to {float}
  %result = fmul {float} %rounded, %scale
  ret {float} %result
}}
define internal {float} @linked.sitofp.{float}(i128 %x) nounwind {{
  %size = call i128 @llvm.abs.i128(i128 %x, i1 false)
  %positive = call {float} @linked.uitofp.{float}(i128 %size)
  %negative = fneg {float} %positive
  %is.negative = icmp slt i128 %x, 0
  %result = select i1 %is.negative, {float} %negative, {float} %positive
  ret {float} %result
}}
define internal i128 @linked.fptoui.{float}({float} %given) nounwind {{
  %x = {widen} {float} %given to double
  %scaled = fmul double %x, 0x3BF0000000000000
  %high = call i64 @llvm.fptoui.sat.i64.f64(double %scaled)
  %high.float = uitofp i64 %high to double
  %high.part = fmul double %high.float, 0x43F0000000000000
  %rest = fsub double %x, %high.part
  %low = call i64 @llvm.fptoui.sat.i64.f64(double %rest)
  %high.wide = zext i64 %high to i128
  %low.wide = zext i64 %low to i128
  %shifted = shl i128 %high.wide, 64
  %whole = or i128 %shifted, %low.wide
  %is.large = fcmp oge double %scaled, 0x43F0000000000000
  %result = select i1 %is.large, i128 -1, i128 %whole
  ret i128 %result
}}
define internal i128 @linked.fptosi.{float}({float} %x) nounwind {{
  %is.negative = fcmp olt {float} %x, 0.0
  %opposite = fneg {float} %x
  %size = select i1 %is.negative, {float} %opposite, {float} %x
  %whole = call i128 @linked.fptoui.{float}({float} %size)
  %extra = zext i1 %is.negative to i128
  %limit = add i128 {MAX}, %extra
  %limited = call i128 @llvm.umin.i128(i128 %whole, i128 %limit)
  %negated = sub i128 0, %limited
  %result = select i1 %is.negative, i128 %negated, i128 %limited
  ret i128 %result
}}
",
        MAX = i128::MAX
    )
}

fn is_wide(ty: &str) -> bool {
    let bits = ty.strip_prefix('i').and_then(|bits| bits.parse().ok());
    matches!(bits, Some(65u32..=128))
}

/// What is to stand for a line, if it has such arithmetic. `number` is unique in its function.
pub fn replacement(line: &str, number: usize) -> Option<String> {
    if ![" = frem ", "itofp ", "fpto"]
        .iter()
        .any(|it| line.contains(it))
    {
        return None;
    }
    let (instruction, metadata) = line.split_at(line.find(", !").unwrap_or(line.len()));
    let wide = format!("%linked.wide.{number}");
    let resize = |cast, ty| if ty == "i128" { "bitcast" } else { cast };
    let replacement = match words(instruction)[..] {
        [to, "=", "frem", ty @ ("float" | "double"), x, y] => {
            format!("{to} = call {ty} @linked.rem.{ty}({ty} {x} {ty} {y})")
        }
        [to, "=", cast @ ("uitofp" | "sitofp"), .., from, x, "to", ty] if is_wide(from) => {
            let extend = resize(if cast == "uitofp" { "zext" } else { "sext" }, from);
            format!(
                "{wide} = {extend} {from} {x} to i128\n{to} = call {ty} @linked.{cast}.{ty}(i128 {wide})"
            )
        }
        [to, "=", cast @ ("fptoui" | "fptosi"), from, x, "to", ty] if is_wide(ty) => {
            let truncate = resize("trunc", ty);
            format!(
                "{wide} = call i128 @linked.{cast}.{from}({from} {x})\n{to} = {truncate} i128 {wide} to {ty}"
            )
        }
        _ => {
            let (before, rest) = instruction.split_once("@llvm.")?;
            let (cast, rest) = rest.split_once(".sat.i128.")?;
            let (_, operand) = rest.split_once('(')?;
            let (from, _) = operand.split_once(' ')?;
            format!("{before}@linked.{cast}.{from}({operand}")
        }
    };
    Some(replacement + metadata)
}
