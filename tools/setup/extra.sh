#!/bin/sh
# Usage: extra.sh FOLDER
# Installs the programs that `make test-extra` needs and Debian lacks. They come from conda-forge, through
# micromamba, and are linked into FOLDER/bin. A program that is on the PATH already is left alone.
set -eu
folder=$1

# Usage: provide PROGRAM[=ITS NAME IN THE PACKAGES] PACKAGE...
provide() {
    program=${1%=*} packaged=${1#*=}
    shift
    if [ -e "$folder/bin/$program" ] || "$program" --version >/dev/null 2>&1; then
        return
    elif ! command -v micromamba >/dev/null; then
        echo "Install $program, or micromamba, which can get it from conda-forge." >&2
        return
    fi
    micromamba create --quiet --yes --prefix "$folder/$program" --channel conda-forge "$@"
    ln -s "../$program/bin/$packaged" "$folder/bin/$program"
}

mkdir -p "$folder/bin"
provide duckdb duckdb-cli
provide otlp-python=python 'opentelemetry-proto>=1.44'
for version in 3.10 3.12 3.13 3.14; do provide "python$version" "python=$version"; done
