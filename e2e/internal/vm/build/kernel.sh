#!/bin/sh
# Builds ./kernel from Debian's source and ./kernel.config. Debian's own builds
# lack core scheduling and idle-page tracking.
set -eu

apt-get download linux-source-6.12
mkdir linux
dpkg-deb --fsys-tarfile linux-source-6.12_*.deb |
	tar -xO ./usr/src/linux-source-6.12.tar.xz |
	tar -xJ -C linux --strip-components=1 --exclude='*/drivers/gpu/drm/amd/include'

make -C linux -s allnoconfig KCONFIG_ALLCONFIG="$PWD/kernel.config"
if grep '^CONFIG_' kernel.config | grep -vxFf linux/.config; then
	echo "kernel.config: the options above were dropped: add what they depend on" >&2
	exit 1
fi

make -C linux -s -j"$(nproc)" bzImage KBUILD_BUILD_USER=headroom KBUILD_BUILD_HOST=vm
mv linux/arch/x86/boot/bzImage kernel
rm -rf linux linux-source-6.12_*.deb
