#!/bin/bash
# Software-defined events, through Debian's build of libsde.
source "$(dirname "$0")/../support/harness.sh"

debian=
require_dependency debian papi-debian "$(dpkg --print-architecture)"
# Copied, so that the search paths do not include Debian's libpapi and papi.h.
cp -L "$debian/lib/libsde.so.1" "$debian/include/sde_lib.h" .
flags=(-g "${test_cflags[@]}" -isystem . "-Wl,-rpath,$PWD")
build_program linked "${flags[@]}" "$root/ctests/components/fixtures/sde/linked.c" ./libsde.so.1 &&
    build_program unlinked "${flags[@]}" "$root/ctests/components/fixtures/sde/unlinked.c" -ldl || exit
./linked && ./unlinked
