#!/usr/bin/env bash
# Builds the image with buildah and uses it as a user would. Run as root; needs no container engine.
#
#   scripts/check-image.sh [ROOTFS]
#
# ROOTFS is a folder to use in place of the Dockerfile's base image (see docs/containers.md).
set -euo pipefail
rootfs=${1:+$(realpath "$1")}
cd "$(dirname "$0")/.."

export BUILDAH_ISOLATION=chroot BUILDAH_FORMAT=docker # OCI images have no health check.
work=$(mktemp -d)
port=$(python3 -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])')
url=http://127.0.0.1:$port
buildah=(buildah --storage-driver vfs --root "$work/storage" --runroot "$work/run")

fail() { echo "FAILED: $*" >&2; exit 1; }
field() { python3 -c "import json, sys; print(json.load(sys.stdin)$1)"; }
post() { curl --silent --show-error --fail-with-body "$url$1" -H 'Content-Type: application/json' -d "$2"; }

# A chroot shares the host's network and process ids, so listen on loopback, and stop the server by its id.
inside() {
    "${buildah[@]}" run --volume "$work/data:/data" --env SVM_LISTEN_HOST=127.0.0.1 \
        --env "SVM_LISTEN_PORT=$port" "$container" -- "$@" </dev/null
}

start() {
    container=$("${buildah[@]}" from svm-service)
    "${buildah[@]}" config --volume /data- "$container" # Else buildah mounts its own volume over ours.
    inside sh -c 'echo $$ >/data/pid && exec "$@"' sh "${serve[@]}" &
    for _ in $(seq 120); do
        inside "${health[@]}" 2>/dev/null && return
        sleep 1
    done
    fail "the health check never passed"
}

stop() {
    [[ -f $work/data/pid ]] || return 0
    kill "$(cat "$work/data/pid")" || true
    rm "$work/data/pid"
    wait
}
trap 'stop; rm -rf "$work"' EXIT

options=()
if [[ $rootfs ]]; then
    container=$("${buildah[@]}" from scratch)
    "${buildah[@]}" add --quiet "$container" "$rootfs" /
    "${buildah[@]}" config --env PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin "$container"
    "${buildah[@]}" commit --quiet --rm "$container" svm-base
    options+=(--build-arg BASE=localhost/svm-base)
fi
if [[ ${PIP_CERT:-} ]]; then
    options+=(--volume "$PIP_CERT:/run/ca.crt:ro" --build-arg PIP_CERT=/run/ca.crt)
fi
"${buildah[@]}" bud "${options[@]}" --tag svm-service .

config() { "${buildah[@]}" inspect --type image --format "{{range .Docker.Config.$1}}{{println .}}{{end}}" svm-service; }
mapfile -t serve < <(config Cmd | grep .)
mapfile -t health < <(config Healthcheck.Test | grep . | tail -n +2) # The first word is "CMD".
install -d -o 10001 "$work/data"

start
[[ $(inside id -u) != 0 ]] || fail "the image runs as root"
id=$(post /train @examples/fruit.json | field '["id"]')
request="{\"model_id\": \"$id\", \"features\": [[68, 5.0], [350, 9.6]], \"include\": [\"decision_values\"]}"
before=$(post /predict "$request")
[[ $(field '["predictions"]' <<<"$before") == "['lime', 'grapefruit']" ]] || fail "wrong predictions: $before"

stop
! inside "${health[@]}" 2>/dev/null || fail "the health check passes with no server"
start
[[ $(post /predict "$request") == "$before" ]] || fail "a new container on the same volume predicts differently"
[[ -z $(find "$work/data" -name '*.nbc') ]] || fail "the solver was compiled again at run time"
echo "The image trains and predicts, keeps its models, is not root, reports its health and compiles nothing."
