# What the checks share. Source it from the repository's root.

target=$(realpath -m "${CARGO_TARGET_DIR:-target}")
tools=$target/ci
export PYTHONDONTWRITEBYTECODE=1 RUFF_CACHE_DIR=$tools/ruff-cache MYPY_CACHE_DIR=$tools/mypy-cache

step() {
    printf '\n==> [%4d s] %s\n' "$SECONDS" "$*"
    "$@"
}

# need_shared: sets `shared` to the folder of outside data, or stops.
need_shared() {
    shared=${SHARED:-../shared}
    local part
    for part in data/interpolation data/tracks/corridor.txt tools/score_traces.py; do
        [[ -e $shared/$part ]] && continue
        echo "$shared/$part is missing. This check needs outside data that a clone lacks:" \
            "set SHARED to its folder, or see CONTRIBUTING.md for what runs without it." >&2
        exit 1
    done
}

# need_conda COMMAND PACKAGE...: puts COMMAND on the path, from conda-forge unless it is there already.
need_conda() {
    local prefix=$tools/$1
    PATH=$PATH:$prefix/bin
    command -v "$1" >/dev/null && return
    step micromamba create --yes --quiet --prefix "$prefix" --channel conda-forge "${@:2}"
}

# need_debian COMMAND PACKAGE...: the same, from Debian. It needs root if COMMAND is missing.
need_debian() {
    command -v "$1" >/dev/null && return
    step apt-get -qq -o DPkg::Lock::Timeout=600 update
    step env DEBIAN_FRONTEND=noninteractive \
        apt-get -qq -o DPkg::Lock::Timeout=600 install --no-install-recommends "${@:2}" >/dev/null
}

# need_python REQUIREMENTS: puts a Python with those packages first on the path.
need_python() {
    [[ -d $tools/venv ]] || step python3 -m venv "$tools/venv"
    PATH=$tools/venv/bin:$PATH
    step python -m pip install --quiet --disable-pip-version-check -r "$1"
}
