#!/bin/sh
# Runs the tests that need a Beam job server and a Cloud Storage emulator, with the Python in $1.
# They run in namespaces of their own, whose only network is loopback. Needs Linux, iproute2,
# openssl and the programs of `build.sh`.
set -eu
engines=$PWD/.engines

# TensorFlow's client has no setting for another endpoint, so Google's names resolve to loopback.
echo "127.0.0.1 localhost $(hostname) www.googleapis.com storage.googleapis.com" >"$engines/hosts"

python=$1
shift
# Beam's worker pool starts whichever Python is first on the PATH.
exec env -i HOME="$HOME" PATH="$(cd "${python%/*}" && pwd):$engines:$PATH" unshare --map-root-user --net --mount sh -ec '
    ip link set lo up
    mount --bind "$0/hosts" /etc/hosts
    exec "$@"
' "$engines" "$python" -m pytest tests/engines "$@"
