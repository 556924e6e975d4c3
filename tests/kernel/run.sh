#!/bin/sh
# For `make test-kernel`: runs capture tests on Debian's stock kernel, under QEMU, which emulates eight CPUs.
# The guest has no network, and sees this machine's files read-only. guest.sh says what runs there.
# KERNEL_ROOT is where a linux-image package is installed or unpacked. The tests are those of tests.txt, which do
# not depend on speed, unless TESTS names others.
set -eu
: "${BUILD:?}" "${PYTEST:?}"
work=$BUILD/kernel
tests=${TESTS:-$(tr '\n' ' ' <tests/kernel/tests.txt)}
modules='virtio_ring virtio virtio_pci_modern_dev virtio_pci_legacy_dev virtio_pci netfs fscache 9pnet
    9pnet_virtio 9p'

image=$(find "${KERNEL_ROOT-}/boot" -name 'vmlinuz-*' | sort -V | tail -n 1)
if [ ! -r "$image" ] || ! command -v qemu-system-x86_64 >/dev/null; then
    echo "This needs QEMU, and a kernel in ${KERNEL_ROOT-}/boot. Run 'make setup test-kernel', and install" \
        "linux-image-amd64 or set KERNEL_ROOT to a folder into which 'dpkg -x' has unpacked a kernel." >&2
    exit 2
fi

rm -rf "$work"
mkdir -p "$work/initramfs/modules" "$work/initramfs/host" "$work/dfprof-hosts-kept"

# Emulation is too slow for a compiler, so a first run on this machine leaves the hosts for the guest.
PYTEST="DFPROF_TEST_HOSTS=$work/dfprof-hosts-kept $PYTEST $tests"
sh -c "$PYTEST"

# A module that is missing is built into the kernel.
cp /bin/busybox "$work/initramfs"
for module in $modules; do
    find "${KERNEL_ROOT-}/lib/modules/${image##*/vmlinuz-}" -name "$module.ko*" \
        -exec sh -c 'xz -dcf "$1" >"$2"' - {} "$work/initramfs/modules/$module" \;
done
printf '%s\n' "$PYTEST" >"$work/pytest"
cat >"$work/initramfs/init" <<END
#!/busybox sh
for module in $(echo "$modules" | tr '\n' ' '); do [ ! -e /modules/\$module ] || /busybox insmod /modules/\$module; done
/busybox mount -t 9p -o ro,trans=virtio,version=9p2000.L,cache=loose,msize=512000 host /host &&
    DFPROF_TEST_GUEST=yes /busybox chroot /host /bin/sh '$PWD/tests/kernel/guest.sh' '$PWD' '$work/pytest' $(id -u)
/busybox reboot -f
END
chmod +x "$work/initramfs/init"
(cd "$work/initramfs" && find . | cpio --quiet -o -H newc >../initrd)

timeout --foreground 3600 qemu-system-x86_64 -accel tcg -smp 8 -m 3G -nic none -no-reboot \
    -display none -monitor none -serial stdio -kernel "$image" -initrd "$work/initrd" \
    -append 'console=ttyS0 quiet loglevel=1 panic=-1 mitigations=off' \
    -virtfs local,path=/,mount_tag=host,security_model=none,readonly=on,multidevs=remap </dev/null | tee "$work/log"
grep -q '^Every setting passed' "$work/log"
