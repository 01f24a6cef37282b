#!/bin/sh
# Builds ./debian: Debian 12's own kernel, 6.1, and an initrd that loads every module a node needs.
# The disk has no modules, and no program to load them.
set -eu

modules='virtio_pci virtio_blk virtio_net virtio_rng crc32c_generic ext4 9pnet_virtio 9p overlay bridge veth'

image=$(apt-cache depends linux-image-amd64 | sed -n 's/.*Depends: //p')
apt-get download "$image" busybox-static
for package in *.deb; do dpkg-deb --extract "$package" unpacked; done
release=${image#linux-image-}
depmod --basedir unpacked "$release"

mkdir -p debian initrd/bin initrd/dev initrd/root
cp "unpacked/boot/vmlinuz-$release" debian/kernel
cp unpacked/bin/busybox initrd/bin
{
	echo '#!/bin/busybox sh'
	# shellcheck disable=SC2086 # one word for each module
	modprobe --dirname unpacked --set-version "$release" --config /dev/null --show-depends --all $modules |
		awk '$1 == "insmod" && !seen[$2]++ { print $2 }' | while read -r file; do
		cp "$file" initrd
		# One that the emulated CPU cannot run has a plain twin.
		echo "/bin/busybox insmod /${file##*/}"
	done
	echo '/bin/busybox mount -t devtmpfs devtmpfs /dev'
	echo '/bin/busybox mount -t ext4 /dev/vda /root'
	echo 'exec /bin/busybox switch_root /root /sbin/init'
} >initrd/init
chmod +x initrd/init
(cd initrd && find . | ../unpacked/bin/busybox cpio -o -H newc) >debian/initrd
rm -rf initrd unpacked ./*.deb
