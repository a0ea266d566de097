//! The runtime and the device library, on whichever device `WARPSMITH_DEVICE` chooses.

mod math;

use warpsmith::Device;

fn device() -> Device {
    Device::open().unwrap()
}
