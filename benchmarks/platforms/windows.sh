#!/usr/bin/env bash
# Runs windows_checks.py in conda-forge's Windows Python, under Wine. It needs Debian's wine and wine64, and micromamba.
#   benchmarks/platforms/windows.sh FOLDER
# Polars and vl-convert do not load under Wine 8. So the models on tables are not checked, and the report's script is
# bundled by this machine's hpo-arena. The strategies on torch are not checked either.
set -euo pipefail
checkout="$(cd "$(dirname "$0")/../.." && pwd)"
folder="$(realpath -m "$1")"
packages="$folder/Lib/site-packages"
export WINEPREFIX="$folder/wine" WINEDEBUG=-all WINEDLLOVERRIDES="ucrtbase=n,b"

[ -e "$folder/python.exe" ] || micromamba create --quiet --yes --prefix "$folder" --platform win-64 -c conda-forge python=3.11
[ -e "$packages/numpy" ] || python3 -m pip install --quiet --no-compile --platform win_amd64 --python-version 3.11 \
    --only-binary=:all: --target "$packages" --constraint "$checkout/constraints.txt" \
    cloudpickle colorama filelock greenlet jinja2 moocore numpy optuna platformdirs psutil rich scikit-learn scipy \
    threadpoolctl vl-convert-python wrapt xxhash
python3 -m pip install --quiet --no-compile --no-deps --upgrade --target "$packages" "$checkout"
[ -e "$WINEPREFIX" ] || wine winecfg -v win10
cd "$(mktemp -d)"
export HPO_CACHE_DIR="$PWD/cache"
python3 -c "from hpo.report.vega import vega_script; vega_script()"
wine "$folder/python.exe" "$checkout/benchmarks/platforms/windows_checks.py" </dev/null 2>&1 | cat
