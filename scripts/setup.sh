# shellcheck shell=bash
# Sourced by the other scripts: installs what is missing, and says so.
set -euo pipefail

repository=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
export PATH="$PATH:$HOME/.cargo/bin:/usr/sbin:/sbin"

say() { echo "setup: $*" >&2; }

die() {
    say "$@"
    exit 3
}

as_root() { if ((EUID == 0)); then "$@"; else sudo "$@"; fi; }

has() { command -v "$1" >/dev/null; }

# quietly COMMAND...: shows its output only if it fails, and a sign of life every 25 s.
quietly() {
    local log ticker code=0
    log=$(mktemp)
    (
        started=$SECONDS
        exec 3<> <(:)
        while ! read -rt 25 -u 3 && kill -0 $$ 2>/dev/null; do
            say "still at work after $((SECONDS - started)) s: $(tail -n 1 "$log" | tr -s ' \r' ' ' | cut -c-80)"
        done
    ) >/dev/null &
    ticker=$!
    "$@" >"$log" 2>&1 || code=$?
    kill "$ticker"
    wait "$ticker" 2>/dev/null || true
    ((code == 0)) || cat "$log" >&2
    rm "$log"
    return "$code"
}

# One broken third-party source must not stop an install, which reports what it really lacks.
apt_update() {
    [[ -n ${apt_updated:-} ]] || quietly as_root apt-get update --quiet || true
    apt_updated=yes
}

apt_install() {
    has apt-get || die "this is not Debian or Ubuntu; please install what they call: $*"
    say "installing with apt: $*"
    apt_update
    quietly as_root env DEBIAN_FRONTEND=noninteractive apt-get install --yes --quiet --no-install-recommends "$@"
}

# need COMMAND PACKAGE...
need() { has "$1" || apt_install "${@:2}"; }

need_rust() {
    local wanted have
    need cc gcc libc6-dev
    wanted=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' "$repository/harness/Cargo.toml")
    have=$(cargo --version 2>/dev/null | cut -d' ' -f2) || have=0
    [[ $(printf '%s\n' "$wanted" "$have" | sort -V | head -n 1) != "$wanted" ]] || return 0
    say "installing Rust with rustup, into ~/.rustup and ~/.cargo"
    if ! has rustup; then
        need curl curl ca-certificates
        curl --proto '=https' --fail --silent --show-error https://sh.rustup.rs |
            quietly sh -s -- -y --no-modify-path --default-toolchain none
    fi
    export PATH="$HOME/.cargo/bin:$PATH" RUSTUP_TOOLCHAIN=stable
    quietly rustup toolchain install stable
}

engine_answers() { "$@" docker version >/dev/null 2>&1; }

start_engine() {
    need dockerd docker.io iptables
    say "starting Docker"
    if [[ -d /run/systemd/system ]]; then
        as_root systemctl start docker
    else
        as_root sh -c 'setsid dockerd >/var/log/dockerd.log 2>&1 </dev/null &'
    fi
    for _ in {1..60}; do
        ! engine_answers as_root || return 0
        sleep 1
    done
    die "no Docker engine could be started; see 'journalctl -u docker' or /var/log/dockerd.log"
}

# need_engine SCRIPT ARGUMENT...: may start the script again, as a member of the group "docker".
need_engine() {
    has docker || apt_install docker.io iptables
    # Debian 13 has the client in a package of its own.
    need docker docker-cli
    if ! engine_answers; then
        [[ -z ${DOCKER_HOST:-} ]] || die "no Docker engine answers at DOCKER_HOST=$DOCKER_HOST"
        has apt-get || die "no Docker engine answers; please start one"
        engine_answers as_root || start_engine
    fi
    if ! engine_answers; then
        [[ -z ${HARNESS_JOINED_DOCKER:-} ]] || die "the Docker engine refuses $(id -un)"
        say "adding $(id -un) to the group docker"
        as_root usermod --append --groups docker "$(id -un)"
        HARNESS_JOINED_DOCKER=yes exec sg docker -c "exec bash $(printf "'%s' " "${@//\'/\'\\\'\'}")"
    fi
    # For Debian images where no registry answers.
    if has apt-get; then
        need mmdebstrap mmdebstrap gpg uidmap
        [[ -e /usr/share/keyrings/debian-archive-trixie-stable.gpg || -e /usr/share/keyrings/debian-archive-trixie-stable.pgp ]] ||
            apt_install debian-archive-keyring
    fi
}

# need_harness [--release]: builds the binary and puts it first on the path.
# shellcheck disable=SC2120 # The flag is optional.
need_harness() {
    local folder=${1:-debug}
    need_rust
    [[ -e $repository/target/${folder#--}/harness ]] || say "building the harness with cargo, which takes a few minutes"
    quietly cargo build --locked --manifest-path "$repository/Cargo.toml" --target-dir "$repository/target" "$@"
    export PATH="$repository/target/${folder#--}:$PATH"
}

# need_python_tool COMMAND REQUIREMENT...: into a virtual environment of its own, whose folder is then $tools.
need_python_tool() {
    tools=$repository/target/python-tools/$1
    [[ ! -e $tools/installed ]] || return 0
    python3 -c 'import ensurepip' 2>/dev/null || apt_install python3-venv
    say "installing ${*:2} into $tools"
    python3 -m venv "$tools"
    quietly "$tools/bin/pip" install --disable-pip-version-check "${@:2}"
    touch "$tools/installed"
}

# conda_install FOLDER SPEC
conda_install() {
    local tools
    need_python_tool rattler py-rattler==0.30.0
    say "installing $2 from conda-forge into $1"
    quietly "$tools/bin/python" "$repository/scripts/conda_tool.py" "$1" "$2"
}

# need_from_conda COMMAND SPEC: for a program that Debian lacks.
need_from_conda() {
    local folder=$repository/target/conda-tools/$1
    export PATH="$PATH:$folder/bin"
    has "$1" || conda_install "$folder" "$2"
}

# need_unpacked COMMAND PACKAGE...: for a server whose package would start it on every interface.
need_unpacked() {
    local file folder=$repository/target/$2
    export PATH="$PATH:$folder/usr/bin:$folder/usr/sbin"
    ! has "$1" || return 0
    say "unpacking Debian's $2 into $folder"
    apt_update
    mkdir -p "$folder"
    (cd "$folder" && apt-get download --quiet --quiet "${@:2}" && for file in ./*.deb; do dpkg-deb --extract "$file" .; done)
}
