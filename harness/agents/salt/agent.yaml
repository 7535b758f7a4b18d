name: salt
recipe: source
official:
  url: https://packages.broadcom.com/artifactory
  key: api/security/keypair/SaltProjectKey/public
  deb: saltproject-deb
  rpm: saltproject-rpm/
  msi: saltproject-generic/windows/{release}/Salt-Minion-{release}-Py3-AMD64.msi
  pkg: saltproject-generic/macos/{release}/salt-{release}-py3-{architecture}.pkg
files: [python.sh, channel.py, resident.py, apply.py, render_errors.py, masking.py, loaders.py, providers.py, explain.py,
  extras.py, overrides.py, overrides.sh, inspect_tree.py, deprecations.py, scan.py, uses.py, config_uses.py, jinja_uses.py,
  jinja_text.py, state_uses.py]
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
    reserved: [master, master_port, master_type, master_finger, master_uri_format, publish_port, verify_master_pubkey_sign, id, append_domain,
      source_address, source_interface_name, pki_dir, log_file, default_include, enable_fqdns_grains, metadata_server_grains]
    alone: {master_type: disable, file_client: local}
    platforms:
      # Salt picks its package manager by these grains, and would pick apt.
      debian-12-rpm:
        grains: {os: debian-12-rpm, os_family: RedHat, osmajorrelease: 9, osarch: "${{ node.architecture }}"}
  renew: rm -rf /etc/salt/pki/minion/* /etc/salt/minion_id
  grains: /etc/salt/grains
  config: [/etc/salt/minion, /etc/salt/minion.d, /etc/salt/grains]
  # The minion saves its schedule there, also when it reconnects.
  rewrites: /etc/salt/minion.d/_schedule.conf
  identity: [/etc/salt/pki/minion, /etc/salt/minion_id]
  logs: [/var/log/salt/minion]
  in_memory: [/opt/saltstack]

controller:
  node: master
  service: salt-master
  ports: [4505, 4506]
  shared: true
  packages:
    deb: [salt-master, salt-common]
    rpm: [salt-master, salt]
  settings:
    path: /etc/salt/master.d/harness.conf
    values:
      worker_threads: 3
      # One worker's search for expired entries would race with another's use of one.
      autosign_timeout: 0
      # A via's files are written just before they are asked for.
      fileserver_list_cache_time: 0
      # Otherwise an error in a pillar file reaches the minion without its line.
      pillar_safe_render_error: false
      enable_fqdns_grains: false
      metadata_server_grains: false
    reserved: [interface, publish_port, ret_port, syndic_master, pki_dir, log_file, default_include, autosign_timeout, enable_fqdns_grains,
      metadata_server_grains]
  renew: rm -f /etc/salt/pki/master/master.* /var/cache/salt/master/.*_key
  config: [/etc/salt/master, /etc/salt/master.d]
  identity: [/etc/salt/pki/master]
  logs: [/var/log/salt/master]
  in_memory: [/opt/saltstack]

channel:
  command: ./python.sh channel.py
  ready: bash -c 'until (exec 3<>/dev/tcp/127.0.0.1/4506) 2>/dev/null; do sleep 0.2; done'
  # A worker of the master that finds a key's file gone in mid-request never answers again. So the master accepts the key
  # itself, where salt-key would move it. It does so at the minion's next request after the key has become pending: earlier
  # requests pile up while the workers start, and two workers would then both remove the file in minions_autosign.
  enrol: |
    cd /etc/salt/pki/master
    mkdir -p minions_autosign
    chown --reference=. minions_autosign
    until [ -s "minions_pre/$NODE_ID" ] || [ -s "minions/$NODE_ID" ]; do sleep 0.2; done
    [ -s "minions/$NODE_ID" ] || { sleep 0.5 && touch "minions_autosign/$NODE_ID"; }
    until [ -s "minions/$NODE_ID" ]; do sleep 0.2; done
  trusted_key: |
    key="/etc/salt/pki/master/minions/$NODE_ID"
    [ ! -e "$key" ] || sha256sum <"$key"
  version: test.version
  jobs: saltutil.running
  on_controller: true
  peers:
    config: {master: "${{ controller.addresses }}"}
    # A minion trusts one key for all its masters.
    share: tar --create --absolute-names /etc/salt/pki/master/master.pem /etc/salt/pki/master/master.pub | base64
    adopt: base64 --decode | tar --extract --absolute-names && systemctl restart salt-master
  relay:
    packages: salt-syndic
    config: {syndic_master: "${{ controller.addresses }}"}
    above: {order_masters: true}
    # A syndic runs as the master's user, and saves its schedule among a minion's settings.
    start: |
      mkdir -p /etc/salt/minion.d && chown --reference=/etc/salt/pki/master /etc/salt/minion.d
      systemctl enable salt-syndic && systemctl restart --no-block salt-syndic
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
  inspect: ./python.sh inspect_tree.py
  controller_uses: ./python.sh config_uses.py master
  # A minion fills its mine when it starts, and then once an hour.
  before_hop: mine.update
  pillar_file: &lone_file {path: harness.sls, beside: {top.sls: "base: {'*': [harness]}"}}
  tree_file: *lone_file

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
os_via: detached

crashes: 'Traceback \(most recent call last\)|\[CRITICAL\]|Fatal Python error'

loader:
  lists:
    # sys.list_modules would load everything again, only to cut these names at their dot.
    modules: {parents_of: functions}
    functions: {call: sys.list_functions, within: modules}
    states: {call: sys.list_state_modules}
    grains: {call: grains.ls}
    extras: {run: ./python.sh extras.py, may_be_empty: true}
    overrides: {run: ./overrides.sh list, may_be_empty: true}
  explain: ./python.sh explain.py
  audit: ./overrides.sh audit
  intended: intended.yaml

checks:
  # The master hands requests to its own workers through this socket. 3008 has one for each pool of workers instead.
  listening: {allow: [/var/run/salt/master/workers.ipc]}

trials:
  # Salt starts as root, and changes to the user that its configuration names.
  other-user:
    description: the daemon's configuration names a `user` of the administrator's own, and its logs are then rotated
    via: shell
    before:
      - &change_user
        name: give the daemon another user
        run: |
          role=${SERVICES#salt-} && role=${role%%.*}
          useradd --system --user-group --create-home ops
          systemctl stop "salt-$role"
          echo 'user: ops' >"/etc/salt/$role.d/user.conf"
          chown -R ops: /etc/salt /var/cache/salt /var/log/salt /var/run/salt
          echo "wrote 'user: ops' to /etc/salt/$role.d/user.conf, and gave ops the folders that Salt's manual names"
      - restart: service
    after:
      - {name: rotate logs and run periodic jobs, run: bash /var/lib/harness/bin/trial.sh keep_house}
      - {name: watch the service after that, soak: 5s}
  other-user-in-unit:
    description: the daemon's configuration names a `user` of the administrator's own, and systemd starts it as that user
    via: shell
    before:
      - *change_user
      - name: name that user in the unit
        run: |
          mkdir -p "/etc/systemd/system/$SERVICES.d"
          printf '[Service]\nUser=ops\n' >"/etc/systemd/system/$SERVICES.d/user.conf"
          systemctl daemon-reload
          echo "wrote User=ops to /etc/systemd/system/$SERVICES.d/user.conf"
      - restart: service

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

windows:
  os_via:
  files: []
  agent:
    packages: {msi: Salt Minion}
    wrapped: true
    # At an upgrade, the installers set a folder aside, keys included, that neither Administrators nor the system owns.
    configure: icacls "C:\ProgramData\Salt Project\Salt\conf" /setowner *S-1-5-32-544
    installer:
      args:
        # The MSI's default moves minion.d aside.
        msi: &msi_args [CONFIG_TYPE=Existing, "MASTER=${{ controller.address }}", "MINION_ID=${{ node.id }}"]
        exe: [/S, "/master=${{ controller.address }}", "/minion-name=${{ node.id }}"]
      # With /master, the EXE replaces the configuration.
      upgrade_args: {msi: *msi_args, exe: [/S]}
      # An MSI's major version ends at 255, so 3006.9 registers as 30.06.9. The EXE registers 3006.9.
      version: {matches: '^(\d\d)\.(\d\d)\.(\d+)(\.\d+)?$', release: $1$2.$3}
    settings:
      path: 'C:\ProgramData\Salt Project\Salt\conf\minion.d\harness.conf'
      values:
        # A folder of its own, since cells may share their master.
        winrepo_source_dir: salt://win/${{ node.id }}/
        # Otherwise a refresh within 30 minutes of the last one is ignored.
        winrepo_cache_expire_min: 0
      platforms:
        # Wine lacks what these grains ask for, and takes 10 s to start an interpreter.
        wine: {disable_grains: [disks, pending_reboot], multiprocessing: false}
    grains: 'C:\ProgramData\Salt Project\Salt\conf\grains'
    config: ['C:\ProgramData\Salt Project\Salt\conf\minion', 'C:\ProgramData\Salt Project\Salt\conf\minion.d']
    identity: ['C:\ProgramData\Salt Project\Salt\conf\pki\minion']
    logs: ['C:\ProgramData\Salt Project\Salt\var\log\salt\minion']
    in_memory: ['C:\Program Files\Salt Project']
  via:
    - name: pkg.install
      call: pkg.install
      kwargs: {pkgs: "${{ upgrade.pins }}", refresh: true}
      files:
        path: /srv/salt/win/${{ node.id }}/harness.sls
        # The minion's own installer stops the minion, so a scheduled task runs it after the job has returned.
        content: &winrepo |
          '${{ upgrade.package }}':
            '${{ upgrade.package_version }}':
              full_name: '${{ upgrade.package }}'
              installer: '${{ upgrade.file }}'
              msiexec: '${{ upgrade.installer }}'
              allusers: false
              use_scheduler: {{ '${{ upgrade.package }}' == 'Salt Minion' }}
              install_flags: >-
                ${{ upgrade.arguments }}
    - name: local
      run: ['C:\Program Files\Salt Project\Salt\salt-call.exe', --local, pkg.install, "pkgs=${{ upgrade.pins }}", refresh=True]
      files: {path: 'C:\ProgramData\Salt Project\Salt\srv\salt\win\${{ node.id }}\harness.sls', content: *winrepo}
  loader: &through_the_channel_alone
    lists: {extras: , overrides: }
    explain:
    audit:

macos:
  os_via:
  files: []
  agent:
    # Its launchd label.
    service: com.saltstack.salt.minion
    packages: {pkg: com.saltstack.salt}
    in_memory: []
  via:
    # Salt's own `pkg` is Homebrew there, which cannot install a .pkg.
    - {name: pkg.install, call: macpackage.install, args: ["${{ upgrade.file }}"]}
    - {name: cmd.run, call: cmd.run, args: ["${{ upgrade.command }}"]}
    - {name: local, run: [/opt/salt/salt-call, --local, --retcode-passthrough, macpackage.install, "${{ upgrade.file }}"]}
  loader: *through_the_channel_alone
