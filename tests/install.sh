#!/bin/sh
# Installs densepack as a user would, with no constraints file and away from the checkout, and runs
# the demo. $1 is `wheel` or `git`, which installs the last commit. $2 is the Python to use.
set -eu
checkout=$PWD
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

if [ "$1" = git ]; then
    source="git+file://$checkout"
else
    uv build -q --wheel -o "$scratch"
    source=$(echo "$scratch"/*.whl)
fi
cd "$scratch"
uv venv -q --python "$2" venv
uv pip install -q --python venv "$source"
venv/bin/densepack demo
