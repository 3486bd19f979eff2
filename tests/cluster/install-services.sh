#!/usr/bin/env bash
# Installs what the cluster tests start, unless it is there: Debian's PostgreSQL and PgBouncer, and
# conda-forge's SeaweedFS into $1.
set -euo pipefail

if ! hash initdb 2>/dev/null && ! compgen -G '/usr/lib/postgresql/*/bin/initdb' >/dev/null; then
    if [[ $EUID != 0 ]] || ! hash apt-get 2>/dev/null; then
        echo "The cluster tests need the server of PostgreSQL 15 or later. On Debian: sudo apt-get install postgresql" >&2
        exit 1
    fi
    apt-get update -qq
    # The tests make a database of their own, so the package need not make or start one.
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq postgresql-common
    mkdir -p /etc/postgresql-common/createcluster.d
    echo 'create_main_cluster = false' >/etc/postgresql-common/createcluster.d/svm-tests.conf
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq postgresql
    rm /etc/postgresql-common/createcluster.d/svm-tests.conf
fi

if ! hash pgbouncer 2>/dev/null && [[ ! -x /usr/sbin/pgbouncer ]]; then
    if [[ $EUID != 0 ]] || ! hash apt-get 2>/dev/null; then
        echo "The cluster tests need PgBouncer. On Debian: sudo apt-get install pgbouncer" >&2
        exit 1
    fi
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq pgbouncer
fi

if ! hash weed 2>/dev/null && [[ ! -x $1/bin/weed ]]; then
    if ! hash micromamba 2>/dev/null; then
        echo "The cluster tests need SeaweedFS's weed on PATH, or micromamba to install it with." >&2
        exit 1
    fi
    micromamba create --quiet --yes --prefix "$1" --channel conda-forge seaweedfs
fi
