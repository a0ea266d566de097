use warpsmith::prelude::*;

#[device]
fn malformed(x: u32) {
    unsafe {
        ptx!("mov.u32 {}, {};", in(reg) x);
        ptx!("membar.gl;", in(reg) x);
        ptx!("{ membar.gl;");
        ptx!("nanosleep.u32 {};", input(reg) x);
        ptx!("nanosleep.u32 {};", in(local) x);
        ptx!("membar.gl;", options(volatile));
        ptx!("membar.gl;", options(pure));
        ptx!("membar.gl;", options(arch = "hopper"));
        ptx!("membar.gl;", options(ptx = "8"));
    }
}

#[kernel]
fn outside_unsafe() {
    ptx!("membar.gl;");
}

fn main() {}
