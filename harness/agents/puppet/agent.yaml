name: puppet
recipe: debian
debian: debian
# Puppet 8 as it was published openly. Its later releases, Puppet Core, need credentials.
official:
  key: {deb: "https://apt.puppet.com/DEB-GPG-KEY-future", rpm: "https://yum.puppet.com/RPM-GPG-KEY-puppet-20250406"}
  deb: https://apt.puppet.com
  component: puppet8
  platforms:
    debian-12: {suite: bookworm}
    ubuntu-22.04: {suite: jammy}
    ubuntu-24.04: {suite: noble}
    "{rhel,rocky,almalinux}-8": {rpm: "https://yum.puppet.com/puppet8/el/8/$basearch"}
    "{rhel,rocky,almalinux}-9": {rpm: "https://yum.puppet.com/puppet8/el/9/$basearch"}
files: [ruby.sh, configure.sh, kick.sh, reports.rb, channel.rb, apply.rb, inspect_tree.rb, scan.rb, loaded.rb, plugins.rb, refuse.sh]

timeouts: {upgrade: 8m, answer: 3m, settle: 6s}

agent:
  node: agent
  service: puppet
  packages: [puppet-agent]
  # puppet.conf has no drop-in folder, so configure.sh carries these into it.
  settings:
    path: /var/lib/harness/agent/settings.yaml
    values:
      server: ${{ controller.address }}
      certname: ${{ node.id }}
  configure: ./configure.sh agent
  grains: /var/lib/harness/agent/grains.yaml
  config: [/etc/puppet/puppet.conf, /etc/puppetlabs/puppet/puppet.conf, /etc/default/puppet]
  identity:
    - /var/lib/puppet/ssl/private_keys
    - /var/lib/puppet/ssl/certs
    - /etc/puppetlabs/puppet/ssl/private_keys
    - /etc/puppetlabs/puppet/ssl/certs

controller:
  node: puppet
  service: puppetserver
  packages: [puppetserver]
  own_versions: true
  shared: true
  settings:
    path: /var/lib/harness/agent/settings.yaml
    values:
      server: ${{ controller.address }}
      certname: ${{ controller.address }}
      environmentpath: /srv/puppet/environments
      reports: store
      reportdir: /srv/puppet/reports
  configure: ./configure.sh server
  config: [/etc/puppet/puppetserver, /etc/puppetlabs/puppetserver/conf.d]
  identity: [/etc/puppet/puppetserver/ca/ca_key.pem, /etc/puppetlabs/puppetserver/ca/ca_key.pem]
  logs: [/var/log/puppetserver/puppetserver.log, /var/log/puppetlabs/puppetserver/puppetserver.log]

channel:
  command: ./ruby.sh channel.rb
  ready: bash -c 'until (exec 3<>/dev/tcp/127.0.0.1/8140) 2>/dev/null; do sleep 0.2; done'
  enrol: |
    install -d -m 755 "/srv/puppet/environments/harness_$(printf %s "$NODE_ID" | md5sum | cut -c1-12)/manifests"
    until [ -e "/srv/puppet/ca/requests/$NODE_ID.pem" ] || [ -e "/srv/puppet/ca/signed/$NODE_ID.pem" ]; do sleep 0.2; done
    [ -e "/srv/puppet/ca/signed/$NODE_ID.pem" ] || PATH=$PATH:/opt/puppetlabs/bin puppetserver ca sign --certname "$NODE_ID"
  trusted_key: |
    certificate="/srv/puppet/ca/signed/$NODE_ID.pem"
    [ ! -e "$certificate" ] || sha256sum <"$certificate"
  version: version
  jobs: jobs
  refuse: ./refuse.sh

apply:
  tree: /srv/puppet/environments/production
  tree_file: {path: manifests/site.pp}
  catalogs: true
  on_node: ./ruby.sh apply.rb
  masterless: ./ruby.sh apply.rb
  inspect: ./ruby.sh inspect_tree.rb

via:
  - {name: package, call: package, args: ["${{ upgrade.pins }}"]}
  - {name: exec, call: exec, args: ["${{ upgrade.command }}"]}
  - {name: detached, call: exec, args: ["systemd-run ${{ upgrade.command }}"]}
os_via: detached

crashes: '\.rb:\d+:in .*\(\w*Error\)|\[BUG\]|Could not autoload|OutOfMemoryError'

loader:
  lists:
    facts: {run: ./ruby.sh loaded.rb facts}
    types: {run: ./ruby.sh loaded.rb types}
  audit: ./ruby.sh plugins.rb
  intended:
    - from: <8
      to: ">=8"
      reason: Puppet 8 no longer sends legacy facts, unless include_legacy_facts is set.
      gone:
        facts: [architecture, augeasversion, "bios_*", "blockdevice*", "board*", "chassis*", dhcp_servers, domain, fqdn,
          gid, hardwareisa, hardwaremodel, hostname, id, interfaces, "ipaddress*", "lsb*", "macaddress*", manufacturer,
          "memoryfree*", "memorysize*", "mtu_*", "netmask*", network, "network_*", "network6*", "operatingsystem*",
          osfamily, physicalprocessorcount, "processor[0-9]*", processorcount, productname, rubyplatform, rubysitedir,
          rubyversion, "scope6*", selinux, "selinux_*", serialnumber, "ssh*key", "sshfp_*", "swapfree*", "swapsize*",
          uptime, "uptime_*", uuid]
      instead:
        architecture: $facts['os']['architecture']
        domain: $facts['networking']['domain']
        fqdn: $facts['networking']['fqdn']
        hardwaremodel: $facts['os']['hardware']
        hostname: $facts['networking']['hostname']
        id: $facts['identity']['user']
        interfaces: $facts['networking']['interfaces']
        ipaddress: $facts['networking']['ip']
        ipaddress6: $facts['networking']['ip6']
        lsbdistcodename: $facts['os']['distro']['codename']
        lsbdistid: $facts['os']['distro']['id']
        lsbdistrelease: $facts['os']['distro']['release']['full']
        lsbmajdistrelease: $facts['os']['distro']['release']['major']
        macaddress: $facts['networking']['mac']
        manufacturer: $facts['dmi']['manufacturer']
        memorysize: $facts['memory']['system']['total']
        netmask: $facts['networking']['netmask']
        operatingsystem: $facts['os']['name']
        operatingsystemmajrelease: $facts['os']['release']['major']
        operatingsystemrelease: $facts['os']['release']['full']
        osfamily: $facts['os']['family']
        physicalprocessorcount: $facts['processors']['physicalcount']
        processorcount: $facts['processors']['count']
        productname: $facts['dmi']['product']['name']
        rubyversion: $facts['ruby']['version']
        selinux: $facts['os']['selinux']['enabled']
        uptime: $facts['system_uptime']['uptime']
