# shellcheck shell=bash
# Fresh Debian roots, for the scripts that try fourwalls as a newcomer would. Source it after
# common.sh. FOURWALLS_TEST_SUITE names another release than Debian 12, and FOURWALLS_TEST_ROOT a
# folder that `debootstrap --variant=minbase` has filled, which is then copied.

((EUID == 0)) || die "this makes a root file system, so run it with sudo"
command -v debootstrap >/dev/null || die "debootstrap is missing. Run: apt-get install debootstrap"

# Makes $root, a minimal Debian that goes when the script ends. Every mount is made in a namespace
# of its own, so removing the folder cannot reach the host.
make_root() {
    local suite=${FOURWALLS_TEST_SUITE:-bookworm}
    root=$(mktemp -d "${TMPDIR:-/var/tmp}/fourwalls-root.XXXXXX")
    trap 'rm -rf --one-file-system "$root"' EXIT
    if [[ ${FOURWALLS_TEST_ROOT:-} ]]; then
        cp -a "$FOURWALLS_TEST_ROOT/." "$root"
    else
        unshare --mount debootstrap --variant=minbase "$suite" "$root" >/dev/null
    fi
    chmod 755 "$root"
    cat >"$root/etc/apt/sources.list" <<SOURCES
deb http://deb.debian.org/debian $suite main
deb http://deb.debian.org/debian $suite-updates main
deb http://deb.debian.org/debian-security $suite-security main
SOURCES
    echo force-unsafe-io >"$root/etc/dpkg/dpkg.cfg.d/throwaway"
    echo "127.0.0.1 localhost $(uname -n)" >"$root/etc/hosts"

    # The same way to the npm registry as this host has.
    mkdir -p "$root/usr/local/share/ca-certificates"
    cp -R /usr/local/share/ca-certificates/. "$root/usr/local/share/ca-certificates"
    mapfile -t root_settings < <(registry_settings)
    in_root apt-get -qq update
}

# in_root COMMAND...
# By pivot_root, because a process in a chroot cannot make user namespaces.
in_root() {
    # shellcheck disable=SC2016 # the inner shell expands these
    unshare --mount --pid --fork --kill-child bash -euc '
        mount --bind "$0" "$0" && cd "$0"
        mount -t proc proc proc
        mount -t devpts -o newinstance,ptmxmode=666 devpts dev/pts
        mount -t tmpfs tmpfs dev/shm
        pivot_root . . && umount -l .
        env -i -C / PATH=/usr/sbin:/usr/bin:/sbin:/bin DEBIAN_FRONTEND=noninteractive "$@"
    ' "$root" "${root_settings[@]}" "$@"
}

# as_user NAME COMMAND...
as_user() {
    in_root setpriv --pdeathsig keep --reuid "$1" --regid "$1" --clear-groups \
        env -C "/home/$1" HOME="/home/$1" PATH=/usr/local/bin:/usr/bin:/bin "${@:2}"
}

# add_user NAME ID: an ordinary user with an empty home.
add_user() {
    in_root useradd --uid "$2" --no-create-home "$1"
    in_root install -d -m 700 -o "$1" -g "$1" "/home/$1"
}

install_in_root() {
    in_root apt-get install -qq -y --no-install-recommends "$@" >/dev/null
}

# Adds git, make, sudo and the user `newcomer`, who may use sudo.
add_newcomer() {
    install_in_root git make sudo
    add_user newcomer 49999
    echo 'newcomer ALL=(ALL) NOPASSWD: ALL' >"$root/etc/sudoers.d/newcomer"
}

# Gives the newcomer a clone of HEAD in ~/fourwalls.
add_clone() {
    git clone --quiet --no-local . "$root/home/newcomer/fourwalls"
    in_root chown -R newcomer: /home/newcomer
}

in_clone() {
    as_user newcomer env -C fourwalls "$@"
}
