#!/bin/sh
# Usage: deb.sh VERSION ROOT OUTPUT
# Packs the installation at ROOT, which is FOLDER/debian/dfprof because dpkg-shlibdeps expects that layout.
set -eu
version=$1 root=$2 output=$3
user=$(id -un)
umask 022

install -D -m 644 -t "$root/usr/lib/python3/dist-packages/dfprof" lib/bindings/python/dfprof/*.py \
    lib/bindings/python/dfprof/py.typed

# Symbol tables stay, so that a profile can name dfprof's own frames.
find "$root/usr/bin" "$root/usr/libexec" "$root/usr/lib" -maxdepth 1 -type f -exec strip --strip-debug -D {} +

find "$root/usr/share/man" -type f -exec gzip -9n {} +
find "$root/usr/share/man" -type l | while read -r link; do
    ln -s "$(readlink "$link").gz" "$link.gz"
    rm "$link"
done

mkdir "$root/DEBIAN"
echo 'activate-noawait ldconfig' >"$root/DEBIAN/triggers"
echo "libdfprof 0 dfprof (>= $version)" >"$root/DEBIAN/shlibs"
(cd "$root" && find usr -type f -exec md5sum {} + | sort -k 2 >DEBIAN/md5sums)

echo 'Source: dfprof' >"$root/../control"
depends=$(cd "$root/../.." && dpkg-shlibdeps -O -xdfprof debian/dfprof/usr/bin/* debian/dfprof/usr/libexec/* \
    debian/dfprof/usr/lib/*.so*)

cat >"$root/DEBIAN/control" <<END
Package: dfprof
Version: $version
Architecture: amd64
Maintainer: ${DEBFULLNAME:-$user} <${DEBEMAIL:-$user@localhost}>
Installed-Size: $(du -sk "$root/usr" | cut -f 1)
Depends: ${depends#shlibs:Depends=}
Recommends: libc6-dbg, libcurl4, libedit2, libncursesw6, $(dpkg-query -W -f '${Depends}' libzydis-dev | grep -o 'libzydis[0-9.]*[0-9]')
Suggests: python3, linux-perf
Section: devel
Priority: optional
Description: sampling profiler that says why one operation was slow
 A program marks its operations and phases and gets their exact durations,
 with sampled native stacks under each. Unmarked programs can be profiled too.
 This package holds the command, the C library, and bindings for Python, Rust
 and Fortran.
END
dpkg-deb --root-owner-group --build "$root" "$output"
