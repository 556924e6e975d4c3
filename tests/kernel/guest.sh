#!/bin/sh
# Usage: guest.sh CHECKOUT COMMAND_FILE UID
# Runs inside the virtual machine of run.sh, and changes that machine's settings.
set -eu
if [ "${DFPROF_TEST_GUEST-}" != yes ]; then
    echo 'This is only for the guest of run.sh.' >&2
    exit 2
fi
checkout=$1 command_file=$2 user=$3
[ "$user" != 0 ] || user=65534
export PATH=/usr/sbin:/usr/bin:/sbin:/bin LANG=C.UTF-8 HOME=/var/tmp TMPDIR=/var/tmp

mount -t proc none /proc
mount -t sysfs none /sys
mount -t devtmpfs none /dev
ln -s /proc/self/fd /dev/fd
mount -t tmpfs none /var/tmp
case $checkout in /tmp/*) ;; *) mount -t tmpfs none /tmp ;; esac
# Reading the C library's debug data would take most of each test's time.
[ ! -d /usr/lib/debug ] || mount -t tmpfs none /usr/lib/debug
cd "$checkout"

# Usage: try UID PARANOID PTRACE_SCOPE [WHICH_TESTS]
try() {
    echo "$2" >/proc/sys/kernel/perf_event_paranoid
    echo "$3" >/proc/sys/kernel/yama/ptrace_scope
    echo "== Linux $(uname -r), $(nproc) CPUs, user $1, perf_event_paranoid $2, Yama's ptrace_scope $3"
    PYTEST_ADDOPTS="--color=no --tb=short -k '${4-}'" setpriv --reuid="$1" --regid="$1" --clear-groups \
        sh "$command_file" || [ $? = $NONE_SELECTED ] || failed=yes
}

# Yama matters only where one process reads another.
NONE_SELECTED=5
failed=
try "$user" 3 1
try "$user" 3 0 'settings or waits or attach'
try "$user" 2 1
try "$user" 2 0 'settings or waits or attach'
try 0 3 1 'root or capabilities or attach'
[ -n "$failed" ] || echo 'Every setting passed'
