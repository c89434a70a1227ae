#!/bin/sh
# Install those of the named Debian packages that are missing.
set -eu
if ! command -v apt-get >/dev/null; then
    echo "This is not Debian, so these are not installed: $*. Run \`pcdata doctor\`."
    exit 0
fi
missing=""
for package in "$@"; do
    dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q "ok installed" ||
        missing="$missing $package"
done
[ -n "$missing" ] || exit 0
echo "Installing with apt-get:$missing"
[ "$(id -u)" = 0 ] && as_root="" || as_root=sudo
$as_root apt-get update -qq
# shellcheck disable=SC2086
$as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing
