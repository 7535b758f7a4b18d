#!/bin/bash
# Reads the signed repository at $URL. Its key is /build/key, or is fetched from $KEY_URL.
#   repository.sh FORMAT list: a line for each package: name, version, checksum.
#   repository.sh FORMAT related NAME VERSION...: the names of the packages that these depend on.
#   repository.sh FORMAT prepare: reads the index for the next action, of which several may then run at once.
#   repository.sh FORMAT get NAME VERSION CHECKSUM FOLDER: downloads one, verified.
set -euo pipefail
format=$1 action=$2
export GNUPGHOME=/build/gnupg APT_CONFIG=/build/apt/apt.conf

import_key() {
    mkdir -p /build/gnupg
    [[ -e /build/key ]] || curl --fail --silent --show-error --location --retry 3 --max-time 60 --output /build/key "$KEY_URL"
    # The key may be armoured or not; apt wants it binary and rpm armoured.
    gpg --quiet --no-permission-warning --no-autostart --import /build/key || true
    gpg --no-permission-warning --export >/build/key.gpg
    gpg --no-permission-warning --export --armor >/build/key.asc
    if [[ ! -s /build/key.gpg ]]; then
        echo "the repository's key is not an OpenPGP public key" >&2
        exit 1
    fi
}

read_apt_index() {
    mkdir -p /build/apt/{lists,none}
    [[ $SUITE != */ ]] || COMPONENT=''
    echo "deb [signed-by=/build/key.gpg] $URL $SUITE $COMPONENT" >/build/apt/sources.list
    cat >/build/apt/apt.conf <<CONF
Dir::Etc::SourceList "/build/apt/sources.list";
Dir::Etc::SourceParts "/build/apt/none";
Dir::State::Lists "/build/apt/lists";
Dir::State::Status "/dev/null";
APT::Sandbox::User "root";
Acquire::Retries "3";
Acquire::http::Timeout "30";
Acquire::https::CaInfo "${SSL_CERT_FILE:-/etc/ssl/certs/ca-certificates.crt}";
CONF
    apt-get update --quiet --quiet --error-on=any >&2
}

if [[ $action == get ]]; then mkdir -p "$6"; else import_key; fi
[[ $format != rpm ]] || exec python3 "${0%/*}/rpm_repository.py" "${@:2}"
[[ $action == get ]] || read_apt_index

case $action in
list)
    /usr/lib/apt/apt-helper cat-file /build/apt/lists/*Packages* |
        awk -v own="$(dpkg --print-architecture)" '
            function flush() {
                if (field["Architecture:"] == own || field["Architecture:"] == "all")
                    print field["Package:"] "\t" field["Version:"] "\t" field["SHA256:"] field["SHA512:"]
                delete field
            }
            /^$/ { flush() }
            /^[A-Z]/ { field[$1] = $2 }
            END { flush() }'
    ;;
related)
    # shellcheck disable=SC2046,SC2183 # Each pair becomes one word.
    apt-cache depends --recurse --important $(printf '%s=%s ' "${@:3}") | sed '/^[ <]/d' | sort -u
    ;;
get)
    cd "$6"
    apt-get download --quiet --quiet "$3=$4" 2>&1 | sed -n '/^[EW]:/p' >&2
    if [[ $5 != *$(sha256sum ./*.deb | cut -d' ' -f1)* && $5 != *$(sha512sum ./*.deb | cut -d' ' -f1) ]]; then
        echo "$3 $4 changed in the repository during this run" >&2
        exit 1
    fi
    ;;
esac
