#!/bin/sh
# Builds ./disk, a Debian root file system whose PID 1 is systemd. It has no udev,
# getty or timers: an emulated guest's background work is paid for by every test.
set -eu

mmdebstrap --quiet --variant=essential \
	--include=systemd,systemd-sysv,dbus,dropbear-bin,iproute2,procps,mount,rpm,busybox-static \
	bookworm root http://deb.debian.org/debian

echo headroom-vm >root/etc/hostname
echo '127.0.0.1 localhost headroom-vm' >root/etc/hosts
: >root/etc/resolv.conf
echo 6865616472306f6d6865616472306f6d >root/etc/machine-id
mkdir -p root/mnt/host root/etc/dropbear
echo 'host /mnt/host 9p trans=virtio,msize=512000 0 0' >root/etc/fstab

cat >root/etc/systemd/system/access.service <<'UNIT'
[Unit]
Description=Network and SSH for the tests outside
RequiresMountsFor=/mnt/host
Before=network.target

[Service]
ExecStartPre=/bin/sh -ec '\
  ip link set eth0 up; ip address replace 10.0.2.15/24 dev eth0; ip route replace default via 10.0.2.2; \
  install -D -m 600 /mnt/host/authorized_keys /root/.ssh/authorized_keys'
ExecStart=/usr/sbin/dropbear -F -R -s
# Tests that fill memory must not lose their way in.
OOMPolicy=continue

[Install]
WantedBy=multi-user.target
UNIT

systemctl --quiet --root=root enable access.service
systemctl --quiet --root=root set-default multi-user.target
systemctl --quiet --root=root mask getty.target timers.target systemd-logind.service \
	systemd-journal-catalog-update.service systemd-update-utmp.service ldconfig.service modprobe@.service

mkfs.ext4 -q -E lazy_itable_init=0 -d root disk 8G
rm -rf root
