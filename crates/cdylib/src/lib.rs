//! libpapi.so and libpapi.a, which export the entry points of `papi_capi`.

extern crate papi_capi;
