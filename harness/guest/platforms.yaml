# The platform catalogue. Its keys are described in docs/platforms.md.
debian-12: {packages: deb, image: "debian:12", bootstrap: bookworm}
debian-13: {packages: deb, image: "debian:13", bootstrap: trixie}
ubuntu-22.04: {packages: deb, image: "ubuntu:22.04"}
ubuntu-24.04: {packages: deb, image: "ubuntu:24.04"}
rocky-9: {packages: rpm, image: "rockylinux/rockylinux:9"}
macos-14: {packages: pkg}
macos-15: {packages: pkg}
windows-2022: {packages: msi}
windows-2025: {packages: msi}
