#!/usr/bin/env bash
# Fails if a kernel calls a function that only the host has.
#
#   tests/cuda/host_calls.sh NVCC [OPTION...]
#
# nvcc does not report such a call from a `constexpr` template. It calls a null pointer instead, and the optimiser
# then drops the code around that. With -G the call stays, as an indirect one, and our kernels make no others.
set -euo pipefail
cd "$(dirname "$0")/../.."
nvcc=("$@" -std=c++20 --expt-relaxed-constexpr -I. -G -ptx)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# Beside the real kernels goes a faulty one, which shows that this nvcc can be caught in this way.
printf '#include "%s"\n' exec/cuda/*.cu tests/cuda/host_only_call.cu >"$scratch/all.cu"
"${nvcc[@]}" "$scratch/all.cu" -o "$scratch/all.ptx"
callers=$(awk '/\.(func|entry) / && match($0, /_Z[A-Za-z0-9_]+/) { name = substr($0, RSTART, RLENGTH) }
               /\.callprototype/ { print name }' "$scratch/all.ptx" | sort -u | c++filt)

if [[ $callers != *CallsTheHost* ]]; then
  echo "The call in tests/cuda/host_only_call.cu was not found, so no other would be." >&2
  exit 1
fi
if grep -v CallsTheHost <<<"$callers" >&2; then
  echo "These run on the GPU, but call a function that only the host has." >&2
  exit 1
fi
