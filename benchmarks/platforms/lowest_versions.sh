#!/usr/bin/env bash
# Runs tests with the lowest version of each library that pyproject.toml allows.
#   HPO_DATA_DIR=... benchmarks/platforms/lowest_versions.sh FOLDER [PYTEST ARGUMENTS]
# torch stays at the version of constraints.txt, whose CPU build is a small download.
set -euo pipefail
cd "$(dirname "$0")/../.."
python="$1/bin/python"
[ -e "$python" ] || python3 -m venv "$1"
shift
lowest="$(python3 -c '
import tomllib
project = tomllib.load(open("pyproject.toml", "rb"))["project"]
extras = project["optional-dependencies"]
for line in project["dependencies"] + extras["suites"] + extras["cluster"] + extras["pandas"] + extras["onnx"]:
    if not line.startswith("torch"):
        print(line.replace(">=", "=="))')"
"$python" -m pip install --quiet --no-compile $lowest "$(grep ^torch constraints.txt)" --editable ".[all]"
"$python" -m pytest "$@"
