#!/bin/sh
# Provide the programs that the tests drive, from the system's package manager or else from conda-forge.
. scripts/install.sh
PATH=$PATH:$PWD/.venv/bin:/usr/sbin:/sbin
log=.venv/get-test-tools.log
missing=

# need PROGRAM APT DNF BREW CONDA names its package in each source, or - where that has none.
need() {
    has "$1" && return
    echo "Getting $1"
    { from_system "$2" "$3" "$4" && has "$1" || { [ "$5" != - ] && from_conda_forge "$5" "$1"; }; } >>$log 2>&1 ||
        missing="$missing $1"
}

from_system() {
    if has apt-get && [ "$1" != - ]; then
        [ -n "$updated" ] || as_root apt-get update
        updated=yes
        as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends "$1"
    elif has dnf && [ "$2" != - ]; then as_root dnf install -y "$2"
    elif has brew && [ "$3" != - ]; then brew install "$3"
    else false
    fi
}

updated=
need openssl openssl openssl openssl openssl
need ssh-keygen openssh-client openssh-clients openssh openssh
need ssh openssh-client openssh-clients openssh openssh
need curl curl curl curl curl
need git-crypt git-crypt git-crypt git-crypt git-crypt
need gh gh gh gh gh
need kustomize - kustomize kustomize kustomize
# Debian 12's package of that name is the old Python program.
need docker-compose - docker-compose docker-compose docker-compose
if [ "$(uname)" = Linux ]; then
    has chromium-browser || has google-chrome || need chromium chromium chromium - -
    need bwrap bubblewrap bubblewrap - bubblewrap
    need ip iproute2 iproute - -
    need nsenter util-linux util-linux - util-linux
    need systemd-analyze systemd systemd - -
fi

if [ -n "$missing" ]; then
    echo "Could not get:$missing (see $log). The tests that need them are skipped; in CI they may not be." >&2
    [ -z "$CI" ]
fi
