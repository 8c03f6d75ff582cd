# Sourced by the other scripts.
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

find_python() {
  local python
  for python in ${PYTHON:-python3 python3.10 python3.11 python3.12 python3.13 python}; do
    if "$python" -c 'import sys; sys.exit(sys.version_info < (3, 10))' 2>/dev/null; then
      echo "$python"
      return
    fi
  done
  echo "featsel needs Python 3.10 or later. Install it, or name it in the variable PYTHON." >&2
  return 2
}

# use_environment FOLDER PIP_ARGUMENTS...: make it if need be, install again when anything changed, and activate.
use_environment() {
  local folder=$1 python stamp
  shift
  if [ ! -x "$folder/bin/pip" ]; then
    python=$(find_python)
    "$python" -m venv "$folder"
  fi
  stamp="$folder/installed-$({ cat "$root/pyproject.toml"; echo "$@"; } | cksum | cut -d ' ' -f 1)"
  if [ ! -e "$stamp" ]; then
    echo "Installing into $folder. The first time takes a few minutes." >&2
    "$folder/bin/pip" install --quiet --disable-pip-version-check "$@" >&2
    touch "$stamp"
  fi
  export PATH="$folder/bin:$PATH"
}
