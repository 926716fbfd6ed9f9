#!/bin/sh
# Installs densepack and its development tools into the virtual environment $1:
# TFX 1.21 where its wheels install, and 1.16 elsewhere.
set -eu
venv=$1

fail() { echo "densepack: $*" >&2; exit 1; }

case "$(uname -s)-$(uname -m)" in
Darwin-arm64)
    release=1.21 ;;
Linux-x86_64)
    glibc=$(getconf GNU_LIBC_VERSION 2>/dev/null) ||
        fail "TFX needs glibc, which this Linux lacks. Use a Debian or Ubuntu container."
    if [ "$(echo "$glibc" | cut -d. -f2)" -ge 39 ]; then release=1.21; else release=1.16; fi ;;
*)
    fail "TFX has no wheels for $(uname -sm). Use x86-64 Linux (on Windows, WSL 2), a Mac with" \
        "Apple silicon, or an x86-64 container: docker run --platform linux/amd64 -it debian:13" ;;
esac
if [ $release = 1.21 ]; then python='>=3.12,<3.14'; else python=3.11; fi
command -v c++ >/dev/null || fail "TFX's pyfarmhash needs a C++ compiler. Install g++ or Xcode's tools."

PATH="$PATH:$PWD/.uv/bin"
if ! command -v uv >/dev/null; then
    echo "Fetching uv into .uv"
    { python3 -m venv .uv && .uv/bin/pip install -q uv; } 2>/dev/null ||
        python3 -m pip install -q --upgrade --target .uv uv ||
        fail "cannot fetch uv. Install python3-venv, or uv itself, and try again."
fi

echo "Installing densepack with TFX $release into $venv. The first time, this takes a few minutes."
[ -x "$venv/bin/python" ] || uv venv -q --python "$python" "$venv"
export UV_COMPILE_BYTECODE=${UV_COMPILE_BYTECODE:-1}
uv pip install -q --python "$venv" -c "constraints/tfx-$release.txt" -e '.[dev]'
