#!/usr/bin/env bash
# Fetches everything under static/vendor again. Needs npm, and Debian's apt-get and dpkg-deb.
set -euo pipefail
vendor=$(cd "$(dirname "$0")/../static/vendor" && pwd)
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
cd "$work"

tar xzf "$(npm pack --silent htmx.org@4.0.2)"
cp package/dist/htmx.min.js "$vendor/"
cp package/LICENSE "$vendor/htmx.LICENSE"

apt-get download -qq fonts-unifont
dpkg-deb -x fonts-unifont_*.deb unifont
cp unifont/usr/share/fonts/opentype/unifont/unifont.otf "$vendor/"
# The font states two licences, and we take it under the OFL, whose text only the npm package carries.
tar xzOf "$(npm pack --silent @fontsource/unifont@5.3.0)" package/LICENSE > "$vendor/unifont.LICENSE"
