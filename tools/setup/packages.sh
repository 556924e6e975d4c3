#!/bin/sh
# The Debian and Ubuntu packages that dfprof needs.
#   packages.sh check              names those that a build lacks
#   packages.sh install GROUP...   installs groups: build, test, kernel, dev
set -eu

# As HEADER:PACKAGE.
libraries='elfutils/libdw.h:libdw-dev gelf.h:libelf-dev libunwind-x86_64.h:libunwind-dev zstd.h:libzstd-dev
    libiberty/demangle.h:libiberty-dev lzma.h:liblzma-dev zlib.h:zlib1g-dev libdeflate.h:libdeflate-dev
    jansson.h:libjansson-dev yajl/yajl_parse.h:libyajl-dev protobuf-c/protobuf-c.h:libprotobuf-c-dev
    sqlite3.h:libsqlite3-dev histedit.h:libedit-dev Zydis/Zydis.h:libzydis-dev
    curl/curl.h:libcurl4-openssl-dev curses.h:libncurses-dev'

group() {
    case $1 in
    build)
        echo gcc libc6-dev binutils protobuf-c-compiler
        for library in $libraries; do echo "${library#*:}"; done
        echo libc6-dbg # names the C library's inner functions
        ;;
    test) # all that `make test` needs
        echo g++ libcmocka-dev python3-pytest python3-pytest-xdist python3-zstandard pkg-config sqlite3 zstd xz-utils
        echo clang libclang-rt-dev lld llvm mold dwz rustc golang-go chromium firefox-esr fonts-dejavu-core
        # NodeSource's nodejs holds npm, and conflicts with Debian's.
        command -v npm >/dev/null || echo nodejs npm
        echo strace graphviz valgrind linux-perf libdevel-nytprof-perl openmpi-bin libopenmpi-dev libdebuginfod1
        echo python3-pyte cmake abigail-tools bash-completion python3-pip python3-setuptools python3-wheel python3-dev mandoc
        echo libgoogle-perftools-dev openssl systemd gfortran cargo librust-tracing-dev librust-tracing-subscriber-dev
        echo libjemalloc2 systemtap-sdt-dev postgresql redis-server nginx-light
        ;;
    kernel) # `make test-kernel`, but for the kernel itself, whose package would change how this machine boots
        echo qemu-system-x86 busybox-static cpio
        ;;
    dev) # the linters, the benchmarks and `make deb`
        echo clang-format clang-tidy flake8 mypy shellcheck rustfmt rust-clippy dpkg-dev
        echo redis-tools heaptrack bpftrace gnuplot-nox
        ;;
    esac
}

check() {
    missing=
    command -v "${CC%% *}" >/dev/null || missing=' gcc'
    command -v protoc-c >/dev/null || missing="$missing protobuf-c-compiler"
    for library in $libraries; do
        # shellcheck disable=SC2086 # each may hold several words
        echo "#include <${library%:*}>" | $CC $CPPFLAGS -E -x c - >/dev/null 2>&1 || missing="$missing ${library#*:}"
    done
    [ -z "$missing" ] && return
    echo "dfprof needs these packages:$missing. 'make setup' installs them on Debian and Ubuntu." >&2
    return 1
}

install() {
    if ! command -v apt-get >/dev/null; then
        echo "This is not Debian or Ubuntu. Install what stands for: $(group build | tr '\n' ' ')" >&2
        return 1
    fi
    missing=
    for package in $(for name in "$@"; do group "$name"; done); do
        # Ubuntu has perf in a package for each kernel.
        [ "$package" = linux-perf ] && grep -qs '^ID=ubuntu' /etc/os-release && package=linux-tools-generic
        dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null | grep -qx installed || missing="$missing $package"
    done
    [ -z "$missing" ] && return
    as_root='env'
    [ "$(id -u)" = 0 ] || as_root='sudo env'
    echo "Installing:$missing"
    $as_root apt-get update -qq
    # shellcheck disable=SC2086 # a list of words
    $as_root DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing >/dev/null
}

"$@"
