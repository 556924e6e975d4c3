#!/bin/sh
# Usage: install.sh install|uninstall, from the Makefile, which sets the variables below.
# Both walk one list of files. No installed file but the library holds the prefix, so the tree can be moved.
set -eu
: "${VERSION:?}" "${SONAME:?}" "${BUILD:?}" "${PREFIX:?}"
action=$1
root=${DESTDIR-}$PREFIX
here=tools/package

case $PREFIX in
/*) ;;
*) echo "PREFIX must be an absolute path, not '$PREFIX'" >&2 && exit 2 ;;
esac

# The loader searches /usr/lib by itself. Elsewhere, a program has to be told where the library is.
# shellcheck disable=SC2016 # pkg-config expands it
[ "$PREFIX" = /usr ] && rpath='' || rpath=' -Wl,-rpath,${libdir}'

# The other names in a manual page's NAME section.
aliases() {
    sed -n '/^\.Sh NAME/,/^\.Nd/s/^\.Nm \([^ ]*\).*/\1/p' "$1" | while read -r name; do
        [ -e "man/$name.${1##*.}" ] || echo "$name"
    done
}

# Calls "$1" HOW SOURCE TARGET for each file.
each_file() {
    "$1" program "$BUILD/bin/dfprof" bin/dfprof
    "$1" program "$BUILD/libexec/dfprof-collector" libexec/dfprof-collector
    "$1" data include/dfprof.h include/dfprof.h
    for library in "$SONAME" libdfprof.a libdfprof-preload.so libdfprof-heap.so libdfprof-audit.so \
        libdfprof-trap.so; do
        "$1" data "$BUILD/lib/$library" "lib/$library"
    done
    "$1" link "$SONAME" lib/libdfprof.so
    "$1" template $here/dfprof.pc.in lib/pkgconfig/dfprof.pc
    "$1" template $here/dfprof-heap.pc.in lib/pkgconfig/dfprof-heap.pc
    "$1" template $here/dfprof-config.cmake.in lib/cmake/dfprof/dfprof-config.cmake
    "$1" template $here/dfprof-config-version.cmake.in lib/cmake/dfprof/dfprof-config-version.cmake
    "$1" data $here/completion.bash share/bash-completion/completions/dfprof
    "$1" data $here/SKILL.md share/dfprof/SKILL.md
    "$1" program $here/production/profiled share/dfprof/production/profiled
    for file in profiled.service Containerfile; do
        "$1" data $here/production/$file share/dfprof/production/$file
    done
    "$1" data lib/bindings/fortran/dfprof.f90 include/dfprof.f90
    "$1" data lib/bindings/fortran/example.f90 share/dfprof/fortran/example.f90
    for file in lib/bindings/rust/Cargo.toml lib/bindings/rust/*.rs lib/bindings/rust/*/*.rs; do
        "$1" data "$file" "share/dfprof/${file#lib/bindings/}"
    done
    for page in man/*.[1-8]; do
        section=${page##*.}
        "$1" data "$page" "share/man/man$section/${page#man/}"
        for name in $(aliases "$page"); do
            "$1" link "${page#man/}" "share/man/man$section/$name.$section"
        done
    done
}

put() {
    case $1 in
    program) install -D -m 755 "$2" "$root/$3" ;;
    data) install -D -m 644 "$2" "$root/$3" ;;
    link) ln -sfn "$2" "$root/$3" ;;
    template)
        sed -e "s/@VERSION@/$VERSION/" -e "s/@SONAME@/$SONAME/" -e "s/@RPATH@/$rpath/" "$2" |
            install -D -m 644 /dev/stdin "$root/$3"
        ;;
    esac
}

remove() {
    rm -f "$root/$3"
}

if [ "$action" = install ]; then
    each_file put
    echo "Installed dfprof $VERSION in $root"
else
    each_file remove
    for folder in "$root/lib/cmake/dfprof" "$root/share/dfprof"; do
        [ ! -d "$folder" ] || find "$folder" -type d -empty -delete
    done
fi

# The loader finds /usr/local/lib only through its cache, and LD_PRELOAD=libdfprof-preload.so needs that.
case $(id -u):$root in
0:/usr | 0:/usr/local | 0:/usr/local/) PATH=$PATH:/sbin ldconfig ;;
esac
