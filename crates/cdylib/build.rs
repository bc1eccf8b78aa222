//! Sets the linker flags of libpapi.so.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-link-arg-cdylib=-Wl,-soname,libpapi.so.7.2");
    // Signal, fork and thread-exit handlers outlive a dlclose.
    println!("cargo::rustc-link-arg-cdylib=-Wl,-z,nodelete");
    // Calls between our entry points must not bind to another libpapi in the process.
    println!("cargo::rustc-link-arg-cdylib=-Wl,-Bsymbolic-functions");
}
