#!/bin/bash
# The package of `make deb`, installed by dpkg in a scratch root that has Debian's own PAPI.
source "$(dirname "$0")/common.sh"
debs=''
require_dependency debs papi-debs

system="$scratch/scratch root"
installed=$system/opt/papi-rs

# The root has no libc, since programs run outside it.
run_dpkg() {
    PATH=$PATH:/usr/sbin:/sbin dpkg --root="$system" --log="$scratch/dpkg.log" --force-not-root --force-depends --no-triggers "$@"
}

list_checksums() { (cd "$system" && find . -path ./var -prune -o -printf '%p %l\n' -type f -exec cksum {} + | sort); }

package_installs_without_changing_debian_papi() {
    build_package deb
    mkdir -p "$system"/var/lib/dpkg/{info,updates}
    touch "$system/var/lib/dpkg/status"
    run_dpkg --unpack "$debs"/*.deb
    list_checksums >before
    grep '/usr/bin/papi_avail' before
    run_dpkg --install "papi-rs_${version}_$(dpkg --print-architecture).deb"
    run_dpkg --status papi-rs | grep -x 'Status: install ok installed'
    [ -z "$(run_dpkg --verify papi-rs)" ]
    [ -z "$(comm -23 before <(list_checksums))" ]
}

package_adds_nothing_to_system_search_paths() {
    run_dpkg --listfiles papi-rs | grep '^/usr/' >shared
    grep -x /usr/bin/papi shared
    assert_exit_status 1 grep -E '^/usr/(lib|include)' shared
    while read -r path; do
        [ -d "$system$path" ] || [ -f "$system$(readlink "$system$path")" ]
    done <shared
}

package_depends_on_minimum_glibc() {
    dpkg-deb --field papi-rs_*.deb Depends |
        grep -Fx "libc6 (>= $("$root/packaging/glibc-floor" "$installed"/{bin/papi,lib/libpapi.so}))"
}

papi_run_redirects_debian_tools() {
    assert_stat_counts "$installed/bin/papi"
    LD_LIBRARY_PATH=$(echo "$system"/usr/lib/*-linux-gnu) LD_DEBUG=bindings XDG_CACHE_HOME=$scratch/cache \
        assert_exit_status 0 timeout 60 "$installed/bin/papi" run "$system/usr/bin/papi_command_line" perf::PAGE-FAULTS
    [ "$(sed -n 's/.* to \(.*\) \[0\]: .*PAPI_library_init.*/\1/p' errors)" -ef "$installed/lib/libpapi.so" ]
    [ "$(PKG_CONFIG_PATH=$installed/lib/pkgconfig pkg-config --variable=prefix papi)" = /opt/papi-rs ]
}

purge_restores_the_original_files() {
    run_dpkg --purge papi-rs
    list_checksums | diff before -
}

run_tests package_installs_without_changing_debian_papi package_adds_nothing_to_system_search_paths \
    package_depends_on_minimum_glibc papi_run_redirects_debian_tools purge_restores_the_original_files
