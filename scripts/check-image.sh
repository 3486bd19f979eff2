#!/usr/bin/env bash
# Builds the image with buildah and uses it as docs/containers.md says. Run as root; needs no container engine.
#
#   [EXTRAS=onnx,dask] scripts/check-image.sh [ROOTFS]
#
# ROOTFS is a folder to use in place of the Dockerfile's base image.
set -euo pipefail
rootfs=${1:+$(realpath "$1")}
cd "$(dirname "$0")/.."

export BUILDAH_ISOLATION=chroot BUILDAH_FORMAT=docker # OCI images have no health check.
work=$(mktemp -d)
port=$(python3 -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])')
url=http://127.0.0.1:$port
buildah=(buildah --storage-driver vfs --root "$work/storage" --runroot "$work/run")
server='' key=''
trap '[[ -z $server ]] || { kill "$server"; wait; }; rm -rf "$work"' EXIT

fail() { tail -n 20 "$work/log" >&2; echo "FAILED: $*" >&2; exit 1; }
field() { python3 -c "import json, sys; print(json.load(sys.stdin)$1)"; }
call() { curl --silent --show-error --noproxy '*' --max-time 120 -H "Authorization: Bearer $key" "$url$1" "${@:2}"; }
json() { call "$1" -H 'Content-Type: application/json' -d "$2" "${@:3}"; }
predict() { json /predict "{\"model_id\": \"$1\", \"features\": [[68, 5], [350, 9.6]], \"include\": [\"decision_values\"]}"; }

# answers STATUS COMMAND…, which leaves the body in $work/body.
answers() {
    local status
    status=$("${@:2}" --output "$work/body" --write-out '%{http_code}')
    [[ $status == "$1" ]] || fail "${*:2} gave $status, not $1: $(head -c 500 "$work/body")"
}

build() {
    local base options=(${EXTRAS:+--build-arg "EXTRAS=$EXTRAS"})
    if [[ $rootfs ]]; then
        base=$("${buildah[@]}" from scratch)
        "${buildah[@]}" add --quiet "$base" "$rootfs" /
        "${buildah[@]}" config --env PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin "$base"
        "${buildah[@]}" commit --quiet --rm "$base" svm-base
        options+=(--build-arg BASE=localhost/svm-base)
    fi
    if [[ ${PIP_CERT:-} ]]; then
        options+=(--volume "$PIP_CERT:/run/ca.crt:ro" --build-arg PIP_CERT=/run/ca.crt)
    fi
    "${buildah[@]}" bud "${options[@]}" --tag svm-service .
}

config() { "${buildah[@]}" inspect --type image --format "{{range .Docker.Config.$2}}{{println .}}{{end}}" "$1" | grep .; }

# Takes the image's files, command, health check, environment and user.
use_image() {
    root=$("${buildah[@]}" mount "$("${buildah[@]}" from --pull-never "$1")")
    mapfile -t serve < <(config "$1" Cmd)
    mapfile -t health < <(config "$1" Healthcheck.Test | tail -n +2) # The first word is "CMD".
    mapfile -t environment < <(config "$1" Env)
    user=$("${buildah[@]}" inspect --type image --format '{{.Docker.Config.User}}' "$1")
}

# As an engine makes one: a copy of the image's folder, with its owner and mode.
new_volume() {
    volume=$(mktemp -d -p "$work")/data
    cp -a "$root/data" "$volume"
}

# buildah cannot run with a read-only root, so this makes the mounts of `docker run --read-only`, in a namespace of
# its own: $volume at /data unless it is empty, and a tmpfs at /tmp if $tmpfs is set. The network is the host's.
become() {
    exec unshare --mount bash -euc '
        root=$1 volume=$2 tmpfs=$3
        mount --bind -o ro "$root" "$root"
        mount -t proc proc "$root/proc"
        mount -t tmpfs -o mode=755 tmpfs "$root/dev"
        cp -a /dev/{null,zero,random,urandom} "$root/dev"
        mkdir -m 1777 "$root/dev/shm"
        [[ -z $volume ]] || mount --bind "$volume" "$root/data"
        [[ -z $tmpfs ]] || mount -t tmpfs -o noexec,nosuid,nodev tmpfs "$root/tmp"
        exec "${@:4}"' bash "$root" "$volume" "$tmpfs" \
        chroot --userspec "$user" "$root" env -i HOME=/ "${environment[@]}" \
        SVM_LISTEN_HOST=127.0.0.1 "SVM_LISTEN_PORT=$port" "$@" </dev/null
}
inside() { (become "$@"); }

# start [VARIABLE=VALUE]…
start() {
    become "$@" "${serve[@]}" 2>"$work/log" &
    server=$!
    for _ in $(seq 120); do
        inside "$@" "${health[@]}" 2>/dev/null && return
        kill -0 "$server" || fail "the server ended"
        sleep 1
    done
    fail "the health check never passed"
}

stop() {
    kill "$server"
    wait "$server" || fail "SIGTERM ended the server with status $?"
    server=''
    ! grep -v '^{' "$work/log" || fail "the log has lines that are not JSON"
}

trains_and_draws() {
    answers 201 call '/train?target=fruit&cv=3&wait=60&alias=fruit' -F file=@examples/fruit.csv
    answers 200 call /models/fruit/plots/boundary.svg
    answers 200 call /models/fruit/plots/confusion.png
    answers 200 call '/models/fruit/file?format=onnx'
    answers 200 call /metrics
    answers 200 call /
}

check_own_user() {
    new_volume
    tmpfs=yes
    [[ $(inside id -u) != 0 ]] || fail "the image runs as root"
    [[ $(inside touch /var/tmp/file 2>&1) == *Read-only* ]] || fail "the root can be written to"
    start
    trains_and_draws
    id=$(json /train @examples/fruit.json | field '["id"]')
    answers 200 call "/models/$id?wait=60"
    expected=$(predict "$id")
    [[ $(field '["predictions"]' <<<"$expected") == "['lime', 'grapefruit']" ]] || fail "wrong predictions: $expected"
    answers 200 call "/models/$id/file"
    install -D -m 600 "$work/body" "$work/immutable/churn.svm"
    stop
    ! inside "${health[@]}" 2>/dev/null || fail "the health check passes with no server"
    start
    [[ $(predict "$id") == "$expected" ]] || fail "a new container on the same volume predicts differently"
    stop
    [[ -z $(find "$volume" -name '*.nbc') ]] || fail "the solver was compiled again at run time"
}

# A predict key alone makes the server make its API key on loopback, as it does unasked on any other address.
check_any_user_with_a_made_key_and_a_prefix() {
    local user=54321:54321 url=$url/svm key=''
    new_volume
    ! inside id -un &>/dev/null || fail "the user has a name"
    start SVM_PREDICT_KEY=only-predicts SVM_ROOT_PATH=/svm SVM_WORKERS=2
    answers 401 call /models
    grep -q /data/api-key "$work/log" || fail "the log does not say where the key is"
    key=$(inside cat /data/api-key)
    trains_and_draws
    answers 200 call /docs
    grep -q /svm/openapi.json "$work/body" || fail "/docs lacks the prefix"
    stop
    ! grep -q "$key" "$work/log" || fail "the key is in the log"
    [[ -z $(find "$volume" -mindepth 1 -maxdepth 1 ! -name cache -perm /077) ]] || fail "others can read the data"
}

check_without_tmp() {
    local tmpfs=''
    new_volume
    start
    trains_and_draws
    stop
}

check_immutable_image() {
    sed -n '/^```dockerfile/,/^```$/{/^```/!p}' docs/containers.md >"$work/immutable/Dockerfile"
    "${buildah[@]}" bud --quiet --pull-never --tag churn "$work/immutable"
    use_image churn
    local user=54321:54321 volume='' key=a-key tmpfs
    for tmpfs in yes ''; do
        start SVM_API_KEY=$key
        [[ $(predict churn | field '["decision_values"]') == "$(field '["decision_values"]' <<<"$expected")" ]] ||
            fail "the model in the image predicts differently"
        answers 403 json /train @examples/fruit.json
        status=$([[ $tmpfs ]] && echo 200 || echo 503)
        answers "$status" call '/predict?model_id=churn&header=false' -H 'Content-Type: text/csv' --data-binary 68,5
        answers "$status" call /models/churn/plots/boundary.svg
        stop
    done
}

build
use_image svm-service
for check in own_user any_user_with_a_made_key_and_a_prefix without_tmp immutable_image; do
    "check_$check"
    echo "Passed: ${check//_/ }"
done
