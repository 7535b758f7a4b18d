#!/bin/bash
# Makes the folder that Salt's packaging expects from relenv, as a tar archive, and
# prints notes on how it differs: onedir.sh SOURCE VERSION ARCHIVE
set -euo pipefail

source=$1 version=$2 archive=$3
recipe=$(dirname "$0")
prefix=/opt/saltstack/salt

# conda writes the prefix into files, so it must be the final one; the link keeps the
# files in memory.
mkdir /build/onedir
ln -sfnT /build/onedir "$(dirname "$prefix")"

python_version=$(python3 "$recipe/python_version.py" "$source" "$version")
python=$prefix/bin/python$python_version
site=$prefix/lib/python$python_version/site-packages
specs=("python=$python_version")
# From 3.13 there is also a free-threaded build, which few wheels fit.
((${python_version#3.} < 13)) || specs+=("python_abi * *_cp${python_version/./}")

# Python and the libraries take longest, and most commits leave them as they are.
locks=("$source"/requirements/{constraints.txt,"static/pkg/py$python_version"/linux.*})
stamp="${specs[*]} $({ cat "${locks[@]}" 2>/dev/null || true; } | sha256sum)"
if [[ -e ${KEPT:-} && $(tar --extract --to-stdout --occurrence --file "$KEPT" stamp) == "$stamp" ]]; then
    tar --extract --file "$KEPT" --directory /build
else
    echo "$stamp" >/build/stamp
    PYTHONPATH=/opt/tools python3 "$recipe/conda_prefix.py" "$prefix" "${specs[@]}"
    python3 "$recipe/install_salt.py" libraries "$source" "$python" >/build/relaxed
    [[ -z ${KEPT:-} ]] || tar --create --file "$KEPT" --directory /build stamp relaxed onedir
fi
echo "$("$python" --version) from conda-forge in place of relenv's"
cat /build/relaxed
python3 "$recipe/install_salt.py" salt "$source" "$python"

for script in "$prefix"/bin/{salt*,spm}; do
    sed "1c#!$python" "$script" | install /dev/stdin "$prefix/$(basename "$script")"
done
bash "$recipe/prune.sh" "$prefix"
install "$recipe/onedir/pip3" "$prefix/bin/"

install -m 644 "$recipe/onedir/relenv_stand_in.pth" "$site/"
echo "a .pth file sets sys.RELENV, which salt-pip needs, in place of relenv's runtime"

mkdir "$prefix/extras-$python_version"
# The first releases put that folder on the path from Salt's own code.
if [[ -d $source/pkg/common/onedir ]]; then
    install -m 644 "$source"/pkg/common/onedir/_salt_onedir_extras.{py,pth} "$site/"
fi

# A broken runtime must fail here, not pass for a bug of the release on a node.
"$python" -c 'import salt.minion, salt.master, sqlite3, ssl, zmq'
tar --create --file "$archive" --directory /build/onedir salt
