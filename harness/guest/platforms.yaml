# The platform catalogue. Its keys are described in docs/reference/platforms.md.
debian-12: {packages: deb, os: debian 12, image: "debian:12", bootstrap: bookworm, upgrades_to: debian-13, box: bento/debian-12}
debian-13: {packages: deb, os: debian 13, image: "debian:13", bootstrap: trixie, box: bento/debian-13}
ubuntu-22.04: {packages: deb, os: ubuntu 22.04, image: "ubuntu:22.04", box: bento/ubuntu-22.04}
ubuntu-24.04: {packages: deb, os: ubuntu 24.04, image: "ubuntu:24.04", box: bento/ubuntu-24.04}

rhel-8: {packages: rpm, os: rhel 8, image: "registry.access.redhat.com/ubi8/ubi-init:latest", box: generic/rhel8}
rhel-9: {packages: rpm, os: rhel 9, image: "registry.access.redhat.com/ubi9/ubi-init:latest", box: generic/rhel9}
rocky-8: {packages: rpm, os: rocky 8, image: "rockylinux/rockylinux:8", box: bento/rockylinux-8}
rocky-9: {packages: rpm, os: rocky 9, image: "rockylinux/rockylinux:9", box: bento/rockylinux-9}
almalinux-8: {packages: rpm, os: almalinux 8, image: "almalinux:8", box: bento/almalinux-8}
almalinux-9: {packages: rpm, os: almalinux 9, image: "almalinux:9", box: bento/almalinux-9}
amazonlinux-2023: {packages: rpm, os: amzn 2023, image: "amazonlinux:2023", box: bento/amazonlinux-2023}
debian-12-rpm: {packages: rpm, base: debian-12, prepare: stand-ins/rpm.sh, stands_in_for: the RHEL family}

macos-14: {packages: pkg, os: macos 14}
macos-15: {packages: pkg, os: macos 15, runner: macos-15}
windows-2022: {packages: msi, os: windows 20348, runner: windows-2022}
windows-2025: {packages: msi, os: windows 26100, runner: windows-2025}
wine: {packages: msi, base: debian-12, prepare: stand-ins/wine.sh, stands_in_for: Windows}
