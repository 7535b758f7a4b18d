# The built-in trials. docs/reference/trials.md describes their keys, and linux/trial.sh has the scripts.
clean:
  description: nothing is changed before or after the upgrade
  no_control: true

config-edited:
  description: the configuration files are edited
  before:
    - {name: edit the configuration, run: bash /var/lib/harness/bin/trial.sh edit_config}
    - restart: service
config-deleted:
  description: the configuration files that the service can do without are deleted
  packaged: true
  before:
    - {name: delete configuration, run: bash /var/lib/harness/bin/trial.sh delete_config}
    - restart: service
service-stopped:
  description: the service is stopped
  via: shell
  before: {service: stopped}
  after: {service: running}
service-disabled:
  description: the service is stopped and disabled
  via: shell
  before: {service: disabled}
  after: {service: running}
service-masked:
  description: the service is stopped and masked
  via: shell
  before: {service: masked}
  after: {service: running}
unit-override:
  description: a drop-in file changes the service's unit
  before:
    - {name: override the unit, run: bash /var/lib/harness/bin/trial.sh override_unit}
    - restart: service
  after: {name: see that the override applies, run: bash /var/lib/harness/bin/trial.sh confirm_override}
other-user:
  description: the service runs as a user of the administrator's own, and its logs are then rotated
  packaged: true
  via: shell
  before:
    - {name: give the service another user, run: bash /var/lib/harness/bin/trial.sh change_user}
    - restart: service
  after: &housekeeping
    - {name: rotate logs and run periodic jobs, run: bash /var/lib/harness/bin/trial.sh keep_house}
    - {name: watch the service after that, soak: 5s}
strict-umask:
  description: the upgrade is run with the umask 077
  via: {name: umask-077, run: [sh, -c, "umask 077; ${{ upgrade.command }}"]}
  before:
    name: make 077 the umask of logins
    run: sed -i -E 's/^UMASK\s.*/UMASK 077/' /etc/login.defs
state-symlinked:
  description: the service's folders under /var have been moved, and links lead to them
  packaged: true
  before:
    - {name: move the state, run: bash /var/lib/harness/bin/trial.sh move_state}
    - restart: service
tmp-noexec:
  description: /tmp and /var/tmp are mounted with noexec
  before:
    - {name: mount /tmp with noexec, run: bash /var/lib/harness/bin/trial.sh forbid_programs_in_tmp}
    - restart: service
no-start-policy:
  description: policy-rc.d forbids starting and stopping services, and the service is restarted by hand afterwards
  packaged: true
  before: {name: add policy-rc.d, run: bash /var/lib/harness/bin/trial.sh forbid_starts}
  defer: [service-state, agent-answers, running-version, stale-processes, loader, logs, files-kept, privileges, listening, resources, tree]
  after: {restart: service}

killed-at-unpack:
  description: the package manager is killed while it unpacks, and the upgrade is then repaired
  packaged: true
  during: {fault: {kill: package-manager, at: unpack}}
  defer: all
  after: {packages: recover}
killed-at-configure:
  description: the package manager is killed while a package's script runs, and the upgrade is then repaired
  packaged: true
  during: {fault: {kill: package-manager, at: configure}}
  defer: all
  after: {packages: recover}
disk-full:
  description: the disk that holds the package's largest file is full, and the upgrade is repaired once there is room
  packaged: true
  during: {fault: {fill: packages}}
  defer: all
  after:
    - fault: {restore: disk}
    - packages: recover
link-cut:
  description: the network goes away in the middle of the upgrade, which is repeated once it is back
  packaged: true
  during: {fault: {cut: link, at: configure, for: 10s}}
  defer: all
  after:
    - fault: {restore: link}
    - packages: recover
download-cut:
  description: the download ends halfway, and the update is then triggered again
  packaged: false
  during: {fault: {cut: download}}
  # The agent may keep its old version, and must stay healthy in it.
  defer: [job-returned, exit-code, running-version, stale-processes]
  after: {packages: recover}

# Shared trials run in this order. The soak is first, so that it watches the process that the upgrade started, and the
# housekeeping is last, since a rotation changes files that the others compare.
soak:
  description: the service is watched for a while after the upgrade
  shared: true
  after: {soak: true}
restart:
  description: the service is restarted after the upgrade
  shared: true
  after: {restart: service}
reboot:
  description: the node is restarted after the upgrade
  shared: true
  after: {restart: node}
housekeeping:
  description: the logs are rotated and the package's periodic jobs are run after the upgrade
  packaged: true
  shared: true
  serve: [logrotate]
  after: *housekeeping
reinstall:
  description: the new version is installed once more
  no_control: true
  after: {packages: reinstall}
rollback:
  description: the old version is installed again
  no_control: true
  after: {packages: roll-back}
purge:
  description: the packages are purged after the upgrade
  packaged: true
  no_control: true
  after: {packages: purge}
as-fresh:
  description: the upgraded node is compared with a fresh install of the new version
  role: agent
  fresh_node: true
  no_control: true
  after: {compare: fresh}
