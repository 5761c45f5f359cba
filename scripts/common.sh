# shellcheck shell=bash
# What the scripts here share. Sourcing it moves to the top of the checkout.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

die() {
    printf '%s: %s\n' "${0##*/}" "$*" >&2
    exit 1
}

# Installs FOLDER/package-lock.json, unless that is what FOLDER already holds.
npm_install() {
    local stamp=$1/node_modules/.installed-lock.json
    cmp -s "$1/package-lock.json" "$stamp" && return
    (cd "$1" && npm ci --ignore-scripts --no-audit --no-fund --loglevel=error)
    cp "$1/package-lock.json" "$stamp"
}

# Prints, as NAME=VALUE lines, how this user reaches the npm registry.
registry_settings() {
    local name value
    while IFS='=' read -r name value; do
        case $value in
        '' | null | undefined) ;;
        *) printf 'npm_config_%s=%s\n' "${name//-/_}" "$value" ;;
        esac
    done < <(npm config get registry cafile proxy https-proxy noproxy)
    for name in NODE_EXTRA_CA_CERTS {http,https,no}_proxy {HTTP,HTTPS,NO}_PROXY; do
        [[ -z ${!name:-} ]] || printf '%s=%s\n' "$name" "${!name}"
    done
}

# Makes $scratch, a folder that goes when the script ends.
make_scratch() {
    scratch=$(realpath "$(mktemp -d "${TMPDIR:-/tmp}/fourwalls.XXXXXX")")
    trap 'chmod -R u+rwX "$scratch"; rm -rf "$scratch"' EXIT
}
