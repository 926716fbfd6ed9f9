#!/bin/sh
# Builds Prism and fake-gcs-server into `.engines`, unless they are there. Needs Go.
set -eu
engines=$PWD/.engines

# Without the optimizer they build sooner, and are quick enough for the tests' little data.
for program in github.com/apache/beam/sdks/v2/go/cmd/prism@v2.73.0 github.com/fsouza/fake-gcs-server@v1.56.1; do
    name=${program##*/}
    [ -x "$engines/${name%@*}" ] ||
        GOBIN=$engines GOGC=400 go install -gcflags='all=-N -l -dwarf=false' -ldflags=-s "$program"
done
