//! Asks libibverbs whether a network card can register a DMA-BUF.

use libloading::Library;
use std::ffi::{CStr, c_char, c_int, c_void};
use std::io;

type Pointer = *mut c_void;

/// What a card that cannot gives: `EPROTONOSUPPORT` and `EOPNOTSUPP`.
const UNSUPPORTED: [i32; 2] = [93, 95];

/// It registers no descriptor at all, and tells by how that fails. `None` if it cannot ask.
pub fn takes_dma_buf(nic: &str) -> Option<bool> {
    // SAFETY: these are the signatures in `infiniband/verbs.h`. The list ends in a null, and each
    // object is released once, after its last use. The library is never unloaded, since the drivers
    // that it loads point into it.
    unsafe {
        let verbs = Box::leak(Box::new(Library::new("libibverbs.so.1").ok()?));
        let list = verbs
            .get::<unsafe extern "C" fn(*mut c_int) -> *mut Pointer>("ibv_get_device_list")
            .ok()?;
        let free_list = verbs
            .get::<unsafe extern "C" fn(*mut Pointer)>("ibv_free_device_list")
            .ok()?;
        let name = verbs
            .get::<unsafe extern "C" fn(Pointer) -> *const c_char>("ibv_get_device_name")
            .ok()?;
        let [open, allocate] = ["ibv_open_device", "ibv_alloc_pd"].map(|symbol| {
            verbs
                .get::<unsafe extern "C" fn(Pointer) -> Pointer>(symbol)
                .ok()
        });
        let [close, deallocate] = ["ibv_close_device", "ibv_dealloc_pd"].map(|symbol| {
            verbs
                .get::<unsafe extern "C" fn(Pointer) -> c_int>(symbol)
                .ok()
        });
        let open = open?;
        let allocate = allocate?;
        let close = close?;
        let deallocate = deallocate?;
        let Ok(register) =
            verbs.get::<unsafe extern "C" fn(Pointer, u64, usize, u64, c_int, c_int) -> Pointer>(
                "ibv_reg_dmabuf_mr",
            )
        else {
            return Some(false);
        };

        let devices = Some(list(std::ptr::null_mut())).filter(|devices| !devices.is_null())?;
        let mut all = (0..)
            .map(|index| *devices.add(index))
            .take_while(|device| !device.is_null());
        let context = all
            .find(|&device| CStr::from_ptr(name(device)).to_bytes() == nic.as_bytes())
            .map(|device| open(device));
        free_list(devices);
        let context = context.filter(|context| !context.is_null())?;
        let answer = Some(allocate(context))
            .filter(|domain| !domain.is_null())
            .map(|domain| {
                register(domain, 0, 0, 0, -1, 0);
                let error = io::Error::last_os_error().raw_os_error();
                deallocate(domain);
                !error.is_some_and(|error| UNSUPPORTED.contains(&error))
            });
        close(context);
        answer
    }
}
