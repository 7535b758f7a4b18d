# The platform catalogue. Its keys are described in docs/platforms.md.
debian-12: {packages: deb, image: "debian:12", bootstrap: bookworm}
debian-13: {packages: deb, image: "debian:13", bootstrap: trixie}
ubuntu-22.04: {packages: deb, image: "ubuntu:22.04"}
ubuntu-24.04: {packages: deb, image: "ubuntu:24.04"}

rhel-8: {packages: rpm, image: "registry.access.redhat.com/ubi8/ubi-init:latest"}
rhel-9: {packages: rpm, image: "registry.access.redhat.com/ubi9/ubi-init:latest"}
rocky-8: {packages: rpm, image: "rockylinux/rockylinux:8"}
rocky-9: {packages: rpm, image: "rockylinux/rockylinux:9"}
almalinux-8: {packages: rpm, image: "almalinux:8"}
almalinux-9: {packages: rpm, image: "almalinux:9"}
amazonlinux-2023: {packages: rpm, image: "amazonlinux:2023"}
debian-12-rpm: {packages: rpm, base: debian-12, prepare: stand-ins/rpm.sh, stands_in_for: the RHEL family}

macos-14: {packages: pkg}
macos-15: {packages: pkg}
windows-2022: {packages: msi}
windows-2025: {packages: msi}
