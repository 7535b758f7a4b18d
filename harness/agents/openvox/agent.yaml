# Vox Pupuli's continuation of Puppet: the same programs and paths, in packages of other names.
extends: puppet
name: openvox
official:
  key: {deb: "https://apt.voxpupuli.org/openvox-keyring.gpg", rpm: "https://yum.voxpupuli.org/GPG-KEY-openvox.pub"}
  deb: https://apt.voxpupuli.org
  component: openvox8
  platforms:
    debian-12: {suite: debian12}
    debian-13: {suite: debian13}
    ubuntu-22.04: {suite: ubuntu22.04}
    ubuntu-24.04: {suite: ubuntu24.04}
    "{rhel,rocky,almalinux}-8": {rpm: "https://yum.voxpupuli.org/openvox8/el/8/$basearch"}
    "{rhel,rocky,almalinux}-9": {rpm: "https://yum.voxpupuli.org/openvox8/el/9/$basearch"}
recipe:
debian:
agent: {packages: [openvox-agent]}
controller: {packages: [openvox-server]}
