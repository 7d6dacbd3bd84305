# shellcheck shell=sh
# What the checks on a bare Debian 12 share. They run as root, and keep downloads in $work.

root=$(cd "$(dirname "$0")/../.." && pwd)
work=${BEARINGD_INSTALL_WORK:-/var/tmp/bearingd-install}
export root DEBIAN_FRONTEND=noninteractive LC_ALL=C.UTF-8

if [ "$(id -u)" != 0 ]; then
    echo "$0: run it as root, which debootstrap needs" >&2
    exit 1
fi

# need PACKAGE...: installs those that this computer lacks.
need() {
    dpkg -s "$@" >/dev/null 2>&1 || apt-get install -y --no-install-recommends "$@"
}

# bare_debian FOLDER: makes a fresh minimal system there.
bare_debian() {
    need debootstrap
    if [ ! -d "$work/bare" ]; then
        mkdir -p "$work"
        rm -rf --one-file-system "$work/bare.part"
        debootstrap --variant=minbase bookworm "$work/bare.part"
        echo "deb http://deb.debian.org/debian-security bookworm-security main" \
            >>"$work/bare.part/etc/apt/sources.list"
        mv "$work/bare.part" "$work/bare"
    fi
    rm -rf --one-file-system "$1"
    cp -a "$work/bare" "$1"
    cp /etc/hosts /etc/resolv.conf "$1/etc/"
}

# give_toolchain FOLDER: adds GCC 16 and CMake 4.4, which Debian 12 lacks, from conda-forge.
# They are kept apart, or the linker would take CMake's libraries for Debian's.
give_toolchain() {
    tools=$work/toolchain
    for package in gcc_impl_linux-64=16 cmake=4.4; do
        prefix=$tools/${package%%[_=]*}
        [ -d "$prefix/bin" ] || micromamba create --yes --quiet --prefix "$prefix" \
            --override-channels --channel conda-forge "$package"
    done
    mkdir -p "$1$work"
    cp -al "$tools" "$1$work/"
    ln -s "$tools"/cmake/bin/cmake "$tools"/cmake/bin/cpack "$tools"/cmake/bin/ctest "$1/usr/local/bin/"
    printf '#!/bin/sh\nexec %s --sysroot=/ "$@"\n' "$tools/gcc/bin/x86_64-conda-linux-gnu-gcc" |
        install /dev/stdin "$1/usr/local/bin/cc"
}

# inside FOLDER COMMAND...: runs it there. No mount or process outlives it.
inside() {
    # shellcheck disable=SC2016
    unshare --mount --pid --fork sh -ec '
        mount --bind "$0" "$0"
        mount -t proc proc "$0/proc"
        mount -t sysfs -o ro sysfs "$0/sys"
        mount -t devpts -o newinstance,ptmxmode=666 devpts "$0/dev/pts"
        mount -t tmpfs tmpfs "$0/dev/shm"
        exec chroot "$0" env HOME=/root PATH=/usr/local/bin:/usr/sbin:/usr/bin "$@"' "$@"
}
