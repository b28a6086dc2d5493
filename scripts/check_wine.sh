#!/bin/sh
# Install this clone into Python for Windows, and run the selfcheck, or another command, under Wine.
# It needs Debian 12's wine64, micromamba and pip. FOLDER keeps Python, Wine's files and the cache.
#
#     scripts/check_wine.sh FOLDER [COMMAND ...]
set -eu
folder=$(realpath -m "${1:?usage: $0 FOLDER [COMMAND ...]}")
shift
[ $# -gt 0 ] || set -- selfcheck

[ -e "$folder/python/python.exe" ] || micromamba create --quiet --yes --prefix "$folder/python" \
    --platform win-64 --override-channels --channel conda-forge python=3.11
pip wheel --quiet --no-deps --wheel-dir "$folder/wheel" "$(realpath "$(dirname "$0")/..")"
# Later Typers need a Rust extension that Wine 8 cannot load. pip does not see Windows' markers,
# which ask for colorama.
pip install --quiet --upgrade --target "$folder/python/Lib/site-packages" \
    --platform win_amd64 --python-version 3.11 --only-binary :all: \
    "$folder"/wheel/surefoot-*.whl typer==0.16.0 click==8.2.1 colorama

# Wine's C library lacks functions that NumPy calls, so prefer Microsoft's, which came with Python.
export WINEPREFIX="$folder/wine" WINEDEBUG=-all WINEDLLOVERRIDES=ucrtbase=n,b
/usr/lib/wine/wine64 winecfg -v win10
exec /usr/lib/wine/wine64 "$folder/python/python.exe" -m surefoot "$@"
