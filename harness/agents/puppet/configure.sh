#!/bin/bash
# configure.sh agent|server: sets a fresh install up, before its service first starts.
set -euo pipefail
etc=/etc/puppet facter=/etc/facter conf=/etc/puppet/puppet.conf ssl=/var/lib/puppet/ssl
[[ ! -d /etc/puppetlabs/puppet ]] ||
    etc=/etc/puppetlabs facter=/etc/puppetlabs/facter conf=/etc/puppetlabs/puppet/puppet.conf ssl=/etc/puppetlabs/puppet/ssl

mkdir -p "$facter/facts.d"
echo 'facts: {blocklist: [EC2, GCE, az_metadata, cloud]}' >"$facter/facter.conf"
[[ ! -e grains.yaml ]] || cp grains.yaml "$facter/facts.d/harness.yaml"
{
    # Debian's default for ssldir is a patch, which a build of a working tree does not have.
    printf '[main]\nssldir = %s\n' "$ssl"
    ./ruby.sh -ryaml -e 'YAML.load_file("settings.yaml").each { |key, value| puts "#{key} = #{value}" }'
} >>"$conf"

# The variable that the unit of either packaging reads.
set_default() {
    local file=/etc/default/$1
    [[ -e $file ]] || file=/etc/sysconfig/$1
    echo "$2=\"$3\"" >>"$file"
}

if [[ $1 == server ]]; then
    install -d -o puppet /srv/puppet/reports /srv/puppet/jobs
    mkdir -p /srv/puppet/environments/production/manifests
    ln -sfn "$etc/puppetserver/ca" /srv/puppet/ca
    cat >"$etc/puppetserver/conf.d/harness.conf" <<CONF
product: {check-for-updates: false}
dropsonde: {enabled: false}
jruby-puppet: {max-active-instances: 1}
CONF
    # A start or a reload takes a minute of processor time, which a busy host may not give within the unit's 5 minutes.
    mkdir -p /etc/systemd/system/puppetserver.service.d
    printf '[Service]\nTimeoutStartSec=30min\n' >/etc/systemd/system/puppetserver.service.d/harness.conf
    systemctl daemon-reload
    # The optimising compiler costs more than it earns back in the minutes that a test's server lives.
    set_default puppetserver JAVA_ARGS \
        '-Xms512m -Xmx1g -XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Djruby.logger.class=com.puppetlabs.jruby_utils.jruby.Slf4jLogger'
    exit
fi

# The service takes the harness's calls, from an environment that is this node's alone. It gets its own
# plugins, cached catalog and state, so that a call never repairs or hides what an `apply` left behind.
own=/var/lib/harness/puppet
mkdir -p "$own"
set_default puppet PUPPET_EXTRA_OPTS "--environment=harness_$(printf %s "$NODE_ID" | md5sum | cut -c1-12) \
--vardir=$own --publicdir=$own/public --pidfile=/run/harness-puppet.pid --waitforcert=1 --no-usecacheonfailure"

# An agent asks every half hour. This port lets the server have it ask now.
printf '[Socket]\nListenStream=8139\nAccept=yes\n[Install]\nWantedBy=sockets.target\n' >/etc/systemd/system/harness-kick.socket
printf '[Service]\nExecStart=%s/kick.sh\n' "$PWD" >/etc/systemd/system/harness-kick@.service
systemctl enable --now --quiet harness-kick.socket
