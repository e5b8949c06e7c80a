# shellcheck shell=bash
# Ways to install a package into $deps. Each fails quietly where it does not apply, so that the
# caller can try the next.

deps=${FUSECHECK_DEPS_DIR:-${root:?}/.deps}

say() { echo "fusecheck: $*" >&2; }
fail() {
  say "$*"
  exit 2
}
has() { command -v "$1" >/dev/null; }
# at_least MINIMUM VERSION
at_least() { [[ -n $2 ]] && printf '%s\n%s\n' "$1" "$2" | sort -C -V; }

install_system_packages() {
  has apt-get || return 1
  local sudo=()
  ((EUID == 0)) || sudo=(sudo -n)
  say "installing $* with apt-get"
  "${sudo[@]}" apt-get -qq update && "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq install -y "$@"
}

# Needs no root: the packages are only unpacked, with the shared libraries that they link to.
unpack_debian_packages() {
  has apt-get && has dpkg-deb || return 1
  say "unpacking $* into $deps/debian"
  local work=${deps:?}/apt file runtimes
  local options=(-o "Dir::State::Lists=$work/lists" -o "Dir::Cache=$work/cache" -o "APT::Sandbox::User=$(id -un)")
  rm -rf "$work" && mkdir -p "$work/lists/partial" "$work/cache" "$work/files" || return 1
  apt-get -qq "${options[@]}" update || true # one broken source need not matter
  mapfile -t runtimes < <(apt-cache "${options[@]}" depends "$@" | awk '$1 == "Depends:" && $2 ~ /^lib((fmt|zstd|lz4-)[0-9]+|clang-rt-[0-9]+-dev)$/ { print $2 }')
  (cd "$work/files" && apt-get -qq "${options[@]}" download "$@" "${runtimes[@]}") || return 1
  for file in "$work"/files/*.deb; do dpkg-deb -x "$file" "$deps/debian" || return 1; done
  rm -rf "$work"
}

# install_conda_packages FOLDER PACKAGE...
install_conda_packages() {
  local tool folder=$deps/$1 verb=create
  shift
  [[ -d $folder/conda-meta ]] && verb=install
  for tool in micromamba mamba conda; do
    has $tool || continue
    say "installing $* from conda-forge into $folder"
    $tool $verb -q -y -p "$folder" --override-channels -c conda-forge "$@" && return
  done
  return 1
}

install_python_packages() {
  if [[ ! -x $deps/venv/bin/pip ]]; then
    python3 -m venv "$deps/venv" ||
      { install_system_packages python3-venv && python3 -m venv --clear "$deps/venv"; } || return 1
  fi
  say "installing with pip: $*"
  "$deps/venv/bin/python" -m pip install -q --no-compile --no-cache-dir "$@"
}

# provide_python_packages PYTHON PACKAGE... puts those that it lacks beside it, not into it.
provide_python_packages() {
  local python=$1 package missing=()
  shift
  for package; do
    PYTHONPATH=${PYTHONPATH:+$PYTHONPATH:}$deps/python "$python" -c \
      "import importlib.util as u, sys; sys.exit(u.find_spec('$package') is None)" || missing+=("$package")
  done
  ((${#missing[@]} == 0)) || install_beside "$python" "$deps/python" "${missing[@]}"
}

# install_beside PYTHON FOLDER PIP_ARGUMENT...
install_beside() {
  say "installing with pip into $2: ${*:3}"
  "$1" -m pip install -q --no-compile --no-cache-dir --disable-pip-version-check --root-user-action ignore \
    --target "${@:2}"
}
