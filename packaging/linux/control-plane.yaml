# nfpm runs in a tree that packaging/linux/build has staged.
name: headroom-control-plane
description: |-
  Kubernetes colocation: the control-plane programs, as systemd services
  For clusters that run their control plane outside pods. Others use the Helm chart.
arch: ${ARCHITECTURE}
version: ${VERSION}
section: admin
maintainer: The Headroom project
license: Apache-2.0
contents:
  - {src: usr/bin/*, dst: /usr/bin/}
  - {src: usr/lib/systemd/system/*, dst: /usr/lib/systemd/system/}
  - {src: usr/share, dst: /usr/share}
  - {src: etc/*, dst: /etc/headroom/, type: config|noreplace}
  - {dst: /etc/headroom, type: dir}
  - {dst: /usr/share/doc/headroom-control-plane, type: dir}
scripts:
  postinstall: postinstall
  preremove: preremove
  postremove: postremove
rpm:
  buildhost: headroom
