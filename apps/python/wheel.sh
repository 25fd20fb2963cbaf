#!/bin/bash
# Builds a wheel into dist/ for each Python that is named, with a copy of every library that it
# needs. `make wheel` runs it. Usage, from the project's root: apps/python/wheel.sh PYTHON...
set -euo pipefail

for python in "$@"; do
  "$python" -c 'import sys; sys.exit(sys.version_info < (3, 9))' || {
    echo "$python is not a Python from 3.9 on; name others in PYTHONS" >&2
    exit 2
  }
done

tools=$PWD/build/wheel_tools
[ -x "$tools/bin/pip" ] || python3 -m venv "$tools"
"$tools/bin/pip" install -q --disable-pip-version-check auditwheel==6.8.2 patchelf==0.17.2.4 wheel==0.48.0

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
# All Pythons share one build folder, so each after the first compiles only the module.
export SKBUILD_BUILD_DIR=${SKBUILD_BUILD_DIR:-build/wheel}

# The MPI and CUDA plug-ins must use the libraries of the machine that runs them.
left_out=()
for library in mpi open-pal open-rte cublas cublasLt cudart cudnn nccl; do
  left_out+=(--exclude "lib$library.so*")
done

# These are compiled in, so auditwheel does not see them.
header_only=(libcli11-dev libeigen3-dev libhwy-dev libprotozero-dev libstb-dev nlohmann-json3-dev)
[ "$(uname -m)" != x86_64 ] || header_only+=(libxbyak-dev)

# Adds the licences of those, and of each package that auditwheel copied, to the unpacked wheel $1.
add_licences() {
  local info=("$1"/*.dist-info) package
  if ! command -v dpkg-query >/dev/null; then
    echo "warning: this is not Debian or Ubuntu, so the wheel lacks its libraries' licences" >&2
    return
  fi
  for package in "${header_only[@]}" \
    $(grep -oP 'pkg:deb/[^/]+/\K[^@]+' "$info"/sboms/*.json | sed 's/%2B/+/g' | sort -u); do
    install -D -m 644 "/usr/share/doc/$package/copyright" "$info/licenses/$package/copyright"
  done
  cp -rL /usr/share/common-licenses "$info/licenses"
}

mkdir -p dist
for python in "$@"; do
  rm -rf "${scratch:?}"/*
  echo "Building the wheel for $("$python" --version). The first one compiles for some minutes."
  "$tools/bin/pip" --python "$(command -v "$python")" wheel -q --disable-pip-version-check \
    --no-deps -w "$scratch/plain" .
  if ! "$tools/bin/python" -m zipfile -l "$scratch"/plain/*.whl | grep jacana_onnx.so >/dev/null; then
    echo "warning: the wheel has no ONNX plug-in, which needs libonnx-dev and libprotobuf-dev" >&2
  fi
  PATH=$tools/bin:$PATH auditwheel repair --only-plat -z 0 "${left_out[@]}" -w "$scratch/repaired" \
    "$scratch"/plain/*.whl >"$scratch/log" 2>&1 || { cat "$scratch/log" >&2; exit 1; }
  "$tools/bin/wheel" unpack -d "$scratch/unpacked" "$scratch"/repaired/*.whl >/dev/null
  add_licences "$scratch"/unpacked/*
  "$tools/bin/wheel" pack -d dist "$scratch"/unpacked/*
done
