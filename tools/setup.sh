# shellcheck shell=bash
# Set-up shared by ./run, tests/run, bench/run and .ci/run. Source it.

GYRE_ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
GYRE_CACHE=${XDG_CACHE_HOME:-$HOME/.cache}/gyre

say() { echo "gyre: $*" >&2; }

as_root() {
    if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# One at a time: stages of CI install side by side.
apt_get() { as_root flock /var/lib/apt env DEBIAN_FRONTEND=noninteractive apt-get "$@"; }

# need_packages PACKAGE...: installs those that are missing.
need_packages() {
    local package missing=()
    if ! command -v dpkg-query >/dev/null; then
        say "this is not Debian; assuming that the equivalents of these are installed: $*"
        return
    fi
    for package in "$@"; do
        [[ $(dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null) == installed* ]] ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    say "installing ${missing[*]}"
    apt_get update -qq >&2 || say "could not refresh the package lists; trying the old ones"
    apt_get install -y -qq --no-install-recommends "${missing[@]}" >&2
}

# Without make, GCC optimises at link time on one core.
need_build_tools() {
    need_packages gcc g++ make meson ninja-build pkgconf liburing-dev libmimalloc-dev libnuma-dev libssl-dev \
        libxxhash-dev libfast-float-dev nlohmann-json3-dev libcmocka-dev libbenchmark-dev liblzf-dev \
        libisal-dev libjansson-dev libcurl4-openssl-dev libluajit-5.1-dev libutf8proc-dev libstemmer-dev libmicrohttpd-dev \
        liblingua-stopwords-perl
}

# need_unpacked PACKAGE: puts its files under $GYRE_CACHE/PACKAGE. Installing it would start a service.
need_unpacked() {
    local scratch status=0
    [[ ! -d $GYRE_CACHE/$1 ]] || return 0
    mkdir -p "$GYRE_CACHE" && scratch=$(mktemp -d "$GYRE_CACHE/unpacking.XXXXXX") || return
    (cd "$scratch" && apt-get download -qq "$1" && dpkg-deb -x ./*.deb files && mv files "../$1") || status=$?
    rm -r "$scratch"
    return "$status"
}

# need_node_modules DIRECTORY: installs what its lock file names, unless that has been done.
need_node_modules() {
    local directory=$GYRE_ROOT/$1
    command -v npm >/dev/null || need_packages nodejs npm || return
    [[ ! $directory/node_modules/.package-lock.json -nt $directory/package-lock.json ]] || return 0
    say "installing the Node packages of $1"
    (cd "$directory" && npm ci --ignore-scripts --no-audit --no-fund --loglevel error >&2)
}

# conda_server NAME VERSION [FOLDER]: prints the path of NAME-server, installing it first if need be.
conda_server() {
    local prefix=$GYRE_CACHE/${3:-$1}
    local server=$prefix/bin/$1-server
    if [[ ! -x $server ]]; then
        command -v micromamba >/dev/null || return 1
        say "installing $1-server $2 into $prefix"
        micromamba create -q -y -p "$prefix" -c conda-forge "$1-server=$2" >&2 || return 1
    fi
    echo "$server"
}

# Debian's redis-server package would start a service. Its redis-check-rdb is the same program.
debian_redis() {
    local bin=$GYRE_CACHE/debian-redis/bin
    need_packages redis-tools || return
    mkdir -p "$bin"
    ln -sf /usr/bin/redis-check-rdb "$bin/redis-server"
    ln -sf /usr/bin/redis-cli /usr/bin/redis-benchmark "$bin"
    echo "$bin/redis-server"
}

# Exports GYRE_REDIS and GYRE_VALKEY, unless they are set. GYRE_VALKEY is empty if there is none.
need_peers() {
    if [[ -z ${GYRE_REDIS:-} ]] && ! GYRE_REDIS=$(conda_server redis 8.8.0); then
        say "Redis 8.8 needs micromamba; using Debian's Redis. The tests list the cases that this skips."
        GYRE_REDIS=$(debian_redis) || return
    fi
    if [[ -z ${GYRE_VALKEY:-} ]] && ! GYRE_VALKEY=$(conda_server valkey 9.1.0); then
        say "Valkey 9.1 needs micromamba; comparisons with it are skipped."
    fi
    export GYRE_REDIS GYRE_VALKEY
}

# Debian's etcd-server package would start a service, so it is only unpacked.
debian_etcd() {
    local unpacked=$1/debian
    mkdir -p "$unpacked" "$1/bin"
    (cd "$unpacked" && apt-get download -qq etcd-server >&2 && dpkg-deb --extract etcd-server_*.deb .) || return
    ln -sf "$unpacked/usr/bin/etcd" "$1/bin/etcd"
}

# Puts etcd on PATH, unless it is there: conda-forge's, or failing that Debian's.
need_etcd() {
    local prefix=$GYRE_CACHE/etcd
    ! command -v etcd >/dev/null || return 0
    if [[ ! -x $prefix/bin/etcd ]]; then
        say "installing etcd into $prefix"
        { command -v micromamba >/dev/null && micromamba create -q -y -p "$prefix" -c conda-forge etcd >&2; } ||
            debian_etcd "$prefix" || return
    fi
    PATH=$PATH:$prefix/bin
}

# configure DIRECTORY "MESON OPTIONS": does nothing if it has been done.
configure() {
    local directory=$GYRE_ROOT/$1 options log
    read -ra options <<<"$2"
    need_build_tools || return
    [[ ! -f $directory/build.ninja ]] || return 0
    say "building in $directory"
    log=$(meson setup "$directory" "$GYRE_ROOT" "${options[@]}" 2>&1) || {
        echo "$log" >&2
        return 1
    }
}

# build_in DIRECTORY "MESON OPTIONS" [TARGET...]
build_in() { configure "$1" "$2" && ninja -C "$GYRE_ROOT/$1" "${@:3}" >&2; }

# build_release [TARGET...]: the optimised build, in build/.
build_release() { build_in build "" "$@"; }

# Exports GYRE_SERVER, as the optimised build unless it is set.
need_server() {
    [[ -n ${GYRE_SERVER:-} ]] || build_release gyre-server || return
    GYRE_SERVER=$(realpath "${GYRE_SERVER:-$GYRE_ROOT/build/gyre-server}")
    export GYRE_SERVER
}

# build-clang/ is instrumented for libFuzzer, and tells clang-tidy how each file is compiled.
configure_clang() {
    need_packages clang libclang-rt-dev || return
    CC=clang CXX=clang++ configure build-clang "-Dwerror=true -Db_lto=false -Db_lundef=false -Doptimization=1 \
        -Ddebug=false -Db_sanitize=address,undefined -Dc_args=-fsanitize=fuzzer-no-link"
}
