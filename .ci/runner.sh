# What .ci/run is made of: a snapshot of the checkout in the cache, and jobs that run side by side there.

cache_limit_mib=${CI_CACHE_MIB:-20000}

# begin_run [--all]: takes the cache for this run, and changes to the snapshot.
begin_run() {
    unset CI_ALL CI_MACHINE
    if [[ $* == --all ]]; then
        export CI_ALL=1
    elif (($#)); then
        echo "Usage: .ci/run [--all]" >&2
        exit 2
    fi

    mkdir -p "$cache"/{passed,tools}
    exec 9>"$cache/run.lock"
    if ! flock --nonblock 9; then
        echo "Waiting for another run that uses $cache."
        flock --verbose --timeout 3600 9
    fi
    prune_cache
    take_snapshot "$cache/snapshot"
    cd "$cache/snapshot"

    target=$cache/target logs=$cache/logs
    export CARGO_TARGET_DIR=$target CI_CACHE=${cache%/*} CI_REPORT=$logs/report
    rm -rf "$logs"
    mkdir "$logs"
    touch "$CI_REPORT"
    trap end_run EXIT
}

# Cargo never deletes what it has built, so the build starts afresh once the cache is too large.
prune_cache() {
    local unused_days=30
    if (($(du -sm "$cache" | cut -f 1) > cache_limit_mib)); then
        echo "$cache is over $cache_limit_mib MiB: deleting the build, and what was not used in the last day."
        rm -rf "$cache/target"
        unused_days=0
    fi
    find "$cache"/{passed,tools} -mindepth 1 -maxdepth 1 -mtime "+$unused_days" -exec rm -rf {} +
}

# take_snapshot FOLDER: makes FOLDER a clone with every file of the checkout that git does not ignore.
# Cargo goes by paths and times, so the path is always the same and only files that differ are written.
take_snapshot() {
    # A git hook sets variables that would point these commands at the checkout's own index.
    # shellcheck disable=SC2046
    unset $(git rev-parse --local-env-vars)
    rm -rf "$1/.git"
    git clone --quiet --shared --bare . "$1/.git"
    git -C "$1" config core.bare false
    git ls-files -z --cached --others --exclude-standard |
        git --git-dir="$1/.git" --work-tree=. update-index -z --add --remove --replace --stdin
    git -C "$1" clean -ffdxq --exclude=node_modules
    git -C "$1" update-index -q --refresh
    git -C "$1" checkout-index --all --force
}

# allow_skipping MACHINE: lets groups be skipped from here on. MACHINE describes the tools.
allow_skipping() {
    CI_MACHINE=$(digest <<<"$1")
    export CI_MACHINE
}

# start COMMAND...: runs it as a job, in a process group of its own so that end_run can stop all of it.
start() {
    set -m
    "$@" </dev/null &
    set +m
    started_jobs+=($!)
}

# Waits for every job, and stops if any failed.
finish() {
    local job status=0
    for job in "${started_jobs[@]}"; do
        wait "$job" || status=$?
    done
    started_jobs=()
    [[ ! -e $logs/failed ]] || status=1
    ((status == 0)) || exit "$status"
}

# logged COMMAND...: prints its output in one piece when it ends. If it fails, the job goes on and `finish` stops.
logged() {
    local log
    log=$(mktemp "$logs/XXXXXX.log")
    echo "Started $*"
    if ! "$@" >"$log" 2>&1; then
        echo "FAILED: $* (see $log)" >>"$logs/failed"
    fi
    flock "$logs" cat "$log"
}

end_run() {
    local status=$? job
    for job in "${started_jobs[@]}"; do
        kill -- "-$job" 2>/dev/null || true
    done
    echo
    cat "$CI_REPORT"
    [[ ! -e $logs/failed ]] || cat "$logs/failed"
    exit "$status"
}
