name: salt
recipe: source
official:
  url: https://packages.broadcom.com/artifactory
  key: api/security/keypair/SaltProjectKey/public
  deb: saltproject-deb
  rpm: saltproject-rpm/
files: [python.sh, channel.py, apply.py, render_errors.py, loaders.py, explain.py, extras.py, overrides.py, overrides.sh]
python: ./python.sh

# The upgrade deadline leaves room for systemd's 90 s stop time-out on top of a slow install.
timeouts: {upgrade: 8m, answer: 2m, settle: 6s}

agent:
  node: minion
  service: salt-minion
  packages:
    deb: [salt-minion, salt-common]
    rpm: [salt-minion, salt]
  settings:
    path: /etc/salt/minion.d/harness.conf
    values:
      master: ${{ controller.address }}
      id: ${{ node.id }}
      acceptance_wait_time: 1
      enable_fqdns_grains: false
      metadata_server_grains: false
    alone: {master_type: disable, file_client: local}
    platforms:
      # Salt picks its package manager by these grains, and would pick apt.
      debian-12-rpm:
        grains: {os: debian-12-rpm, os_family: RedHat, osmajorrelease: 9, osarch: "${{ node.architecture }}"}
  grains: /etc/salt/grains
  config: [/etc/salt/minion, /etc/salt/minion.d, /etc/salt/grains]
  identity: [/etc/salt/pki/minion, /etc/salt/minion_id]
  logs: [/var/log/salt/minion]
  in_memory: [/opt/saltstack]

controller:
  node: master
  service: salt-master
  packages:
    deb: [salt-master, salt-common]
    rpm: [salt-master, salt]
  settings:
    path: /etc/salt/master.d/harness.conf
    values:
      worker_threads: 3
      # Otherwise an error in a pillar file reaches the minion without its line.
      pillar_safe_render_error: false
      enable_fqdns_grains: false
      metadata_server_grains: false
  # The package gives this folder and all in it to the master's user, at install and at every upgrade.
  configure: chown --reference=/etc/salt/master.d /etc/salt/master.d/harness.conf
  config: [/etc/salt/master, /etc/salt/master.d]
  identity: [/etc/salt/pki/master]
  logs: [/var/log/salt/master]
  in_memory: [/opt/saltstack]

channel:
  command: ./python.sh channel.py
  ready: bash -c 'until (exec 3<>/dev/tcp/127.0.0.1/4506) 2>/dev/null; do sleep 0.2; done'
  enrol: |
    until [ -e "/etc/salt/pki/master/minions_pre/$NODE_ID" ] || [ -e "/etc/salt/pki/master/minions/$NODE_ID" ]; do sleep 0.2; done
    [ -e "/etc/salt/pki/master/minions/$NODE_ID" ] || salt-key --yes --accept="$NODE_ID"
  trusted_key: |
    key="/etc/salt/pki/master/minions/$NODE_ID"
    [ ! -e "$key" ] || sha256sum <"$key"
  version: test.version
  jobs: saltutil.running
  sls:
    path: /srv/salt/${{ sls.name }}.sls
    apply: {call: state.sls, args: ["${{ sls.name }}"]}

apply:
  tree: /srv/salt
  pillar: /srv/pillar
  # The master remembers its list of files for 20 s, and fetches from gitfs once a minute.
  synced: |
    if grep -rqs '^gitfs_remotes' /etc/salt/master /etc/salt/master.d; then salt-run fileserver.update; fi
    find /var/cache/salt/master -path '*/file_lists/*' -name '*.p' -delete
  on_controller: ./python.sh apply.py
  masterless: ./python.sh apply.py

via:
  - name: pkg.install
    call: pkg.install
    kwargs: {pkgs: "${{ upgrade.pins }}", refresh: true}
  - name: pkg.upgrade
    call: pkg.upgrade
    kwargs: {refresh: true}
  - name: state
    sls: |
      upgrade-salt:
        pkg.installed:
          - pkgs: ${{ upgrade.pins }}
          - refresh: true
      restart-salt:
        cmd.run:
          - name: salt-call --local service.restart salt-minion
          - bg: true
          - onchanges:
            - pkg: upgrade-salt
  - name: cmd.run
    call: cmd.run
    args: ["${{ upgrade.command }}"]
  - name: detached
    call: cmd.run
    args: ["systemd-run ${{ upgrade.command }}"]
  - name: local
    run: [salt-call, --local, --retcode-passthrough, pkg.install, "pkgs=${{ upgrade.pins }}", refresh=True]

crashes: 'Traceback \(most recent call last\)|\[CRITICAL\]|Fatal Python error'

loader:
  lists:
    modules: {call: sys.list_modules}
    functions: {call: sys.list_functions, within: modules}
    states: {call: sys.list_state_modules}
    grains: {call: grains.ls}
    extras: {run: ./python.sh extras.py, may_be_empty: true}
    overrides: {run: ./overrides.sh list, may_be_empty: true}
  explain: ./python.sh explain.py
  audit: ./overrides.sh audit
  intended:
    - from: <3006.28
      to: ">=3006.28, <3007"
      gone: {modules: tls, states: tls}
      reason: 3006.28 bundles a pyOpenSSL without the interfaces that tls needs, and points to x509 instead.
    - from: <3006.28
      to: ">=3006.28, <3007"
      gone: {modules: ethtool, states: ethtool}
      reason: >-
        Its library was never bundled. It loaded because `import ethtool` found the module itself, and
        3006.28 took Salt's own folders off the import path.
    - from: <3008.0rc1
      to: ">=3008.0rc1"
      reason: 3008 moved these out of Salt, to be kept as community extensions.
      gone:
        modules: [bigip, btrfs, buildout, composer, consul, container_resource, django, dnsmasq, drbd, freezer,
          gem, genesis, glassfish, google_chat, grafana4, helm, inspector, introspect, jboss7, jboss7_cli, k8s,
          kubeadm, libcloud_compute, libcloud_dns, libcloud_loadbalancer, libcloud_storage, mandrill,
          mattermost, modjk, msteams, nagios_rpc, namecheap_domains, namecheap_domains_dns,
          namecheap_domains_ns, namecheap_ssl, namecheap_users, nexus, nova, nspawn, openscap, openstack_config,
          opsgenie, pagerduty, pagerduty_util, parallels, peeringdb, pushover, random_org, rbenv, rvm, s3, s6,
          serverdensity_device, smtp, solrcloud, statuspage, telegram, telemetry, travisci, uptime, vault,
          vbox_guest, zabbix, zenoss]
        functions: [nxos.add_config, nxos.cmd, nxos.show, nxos.system_info]
        states: [alternatives, apt, artifactory, bigip, btrfs, buildout, ceph, chronos_job, composer, consul,
          cryptdev, elasticsearch, elasticsearch_index, elasticsearch_index_template, esxdatacenter, gem,
          glassfish, gnomedesktop, grafana4_dashboard, grafana4_datasource, grafana4_org, grafana4_user, helm,
          incron, infoblox_a, infoblox_cname, infoblox_host_record, infoblox_range, jboss7, jenkins, junos,
          kernelpkg, ldap, libcloud_dns, libcloud_loadbalancer, libcloud_storage, lxc, marathon_app, modjk,
          modjk_worker, msteams, nexus, nxos, nxos_upgrade, openstack_config, opsgenie, pagerduty,
          pagerduty_escalation_policy, pagerduty_schedule, pagerduty_service, pagerduty_user, powerpath,
          pushover, rbenv, rvm, serverdensity_device, slack, smtp, solrcloud, sqlite3, statuspage, supervisord,
          telemetry_alert, tuned, uptime, vault, vbox_guest, xml, zabbix_action, zabbix_host, zabbix_hostgroup,
          zabbix_mediatype, zabbix_template, zabbix_user, zabbix_usergroup, zabbix_usermacro, zabbix_valuemap,
          zenoss]
        grains: [zfs_feature_flags, zfs_support]

diagnoses:
  - says: "apt was killed with the service: the unit has no KillMode=process"
    failed: [package-db]
    evidence:
      - {in: exit-code, matches: the installer was killed}
      - {in: journal, matches: 'Stopping .*[Ss]alt'}
      - {in: package-log, matches: status half-\w+ salt}
    unless:
      - {in: unit, matches: ^KillMode=process}
  - says: the restart waited for the job that was running it
    failed: [job-returned, service-state]
    evidence:
      - {in: package-log, matches: '(status half-configured|Upgraded?:) salt-minion'}
      - {in: journal, matches: State '\S+' timed out}
      - {in: job-returned, matches: ^no return}
  - says: another process held the package manager's lock
    failed: [exit-code]
    evidence:
      - {in: installer-output, matches: Could not get lock}
  - says: another process held the package manager's lock, and Salt went on trying
    failed: [installed-version]
    evidence:
      - {in: agent-log, matches: Could not get lock}
  - says: the disk is full
    evidence:
      - {in: installer-output, matches: No space left on device}

known_failures:
  - when: {from: ">=3006.25, <3007"}
    checks: [logs]
    observed: "^AttributeError: 'Minion' object has no attribute 'schedule'$"
    intermittent: true
    reason: >-
      A stopping minion deletes its scheduler, waits for a channel to close, and only then stops its timers.
      Now and then the clean-up timer fires in between. The minion still stops.
