#!/bin/bash
# dlopen and dlclose in a loop, by a program that is not linked to the library.
source "$(dirname "$0")/../support/harness.sh"
flags=(-O2 -Wall -Wextra -Werror -pthread)
"${CC:-cc}" "${flags[@]}" -o host "$root/ctests/stress/fixtures/unloading/host.c" -ldl || exit 1
flags+=(-shared -fPIC "$root/ctests/stress/fixtures/unloading/plugin.c")

# run_load_loop PLUGIN: the load count is high enough to exhaust the pthread keys if each load leaks some.
run_load_loop() {
    ulimit -d $((1 << 20))
    timeout 60 ./host "$1" "$([ "${STRESS:-}" = long ] && echo 20000 || echo 600)"
}

dynamically_linked_plugin_reloads_without_leaks() {
    build_program shared.so "${flags[@]}"
    run_load_loop ./shared.so
}

statically_linked_plugin_reloads_without_leaks() {
    "${CC:-cc}" -o static.so "${flags[@]}" -I"$prefix/include" "$prefix/lib/libpapi.a" -ldl -lm
    run_load_loop ./static.so
}

run_test dynamically_linked_plugin_reloads_without_leaks
run_test statically_linked_plugin_reloads_without_leaks
