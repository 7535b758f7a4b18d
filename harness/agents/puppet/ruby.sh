#!/bin/sh
# Runs a script with the Ruby that Puppet itself uses.
PATH=/opt/puppetlabs/puppet/bin:$PATH LANG=C.UTF-8 exec ruby "$@"
