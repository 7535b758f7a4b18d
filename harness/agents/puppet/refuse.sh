#!/bin/bash
# refuse.sh [FILE]: has the server deny the content of each file whose path ends in FILE, and of no other.
set -euo pipefail
conf=/etc/puppet/puppetserver/conf.d/auth.conf
[[ -e $conf ]] || conf=/etc/puppetlabs/puppetserver/conf.d/auth.conf

sed -i '/name: "harness refuses"/d' "$conf"
if (($#)); then
    ./ruby.sh -rjson -e '
        path = "^/puppet/v3/file_content/(.*/)?#{Regexp.escape(ARGV[1])}$".to_json
        rule = %({match-request: {path: #{path}, type: regex}, deny: "*", sort-order: 1, name: "harness refuses"},)
        File.write(ARGV[0], File.read(ARGV[0]).sub(/rules: \[$/) { "#{$&}\n#{rule}" })' "$conf" "$1"
    grep -q 'name: "harness refuses"' "$conf"
fi
systemctl reload puppetserver
