#!/bin/sh
# Put conda-forge's MongoDB in .mongodb, unless FiftyOne or the system has one.
set -eu
python -c "import sys; from pcdata.fiftyone_app.database import find_mongod
sys.exit(find_mongod() is None)" && exit 0
for tool in micromamba mamba conda; do
    if command -v $tool >/dev/null; then
        echo "Installing conda-forge's mongodb in .mongodb"
        exec $tool create --yes --quiet --prefix "$PWD/.mongodb" --channel conda-forge mongodb
    fi
done
echo "No mongod, and no micromamba to install one with. The App's tests will be skipped."
