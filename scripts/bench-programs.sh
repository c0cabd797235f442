#!/usr/bin/env bash
# Usage: scripts/bench-programs.sh [app | eager | compile] [FOLDER]
# Times `profile` and `tune` of a CUDA C++ program beside Nsight Compute. `eager` and `compile` instead tune and apply a
# transformer's forward pass, and need PyTorch. The reports are kept in FOLDER, if one is given. It needs a GPU.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
program=${CACHEPROBE_PROGRAM:-$root/build/cacheprobe}
[[ -n ${CACHEPROBE_PROGRAM:-} ]] || "$root/scripts/setup.sh"
part=${1:-app}
folder=${2:-$(mktemp -d)}
(($# > 1)) || trap 'rm -rf "$folder"' EXIT
mkdir -p "$folder"

# timed NAME COMMAND... prints the seconds that it took, and the lines that have its figures.
timed() {
  local start log=$folder/$part-$1.txt
  start=$(date +%s%N)
  "${@:2}" >"$log" 2>&1 || echo "$1 exited with $?"
  printf '%-9s %6d ms\n' "$1" $((($(date +%s%N) - start) / 1000000))
  grep -E '^(pass |sum |all kernels|Nothing wins|[0-9.]+ times as fast)' "$log" | sed 's/^/    /' || true
}

if [[ $part == app ]]; then
  nvcc -w -lineinfo -arch=native "$root/tests/data/programs/app.cu" -o "$folder/app"
  gather=("$folder/app" gather 0)
  timed alone "${gather[@]}"
  for _ in 1 2 3; do
    timed profile "$program" profile --kernel gather -- "${gather[@]}"
    timed ncu ncu --clock-control none --kernel-name gather --launch-count 1 --section MemoryWorkloadAnalysis \
      --section MemoryWorkloadAnalysis_Tables --section SourceCounters "${gather[@]}"
  done
  timed tune "$program" tune --kernel gather -- "${gather[@]}"
  timed launches "$folder/app" launches 0
  rm -rf "$folder/launch"
  timed watched "$program" capture -o "$folder/launch" --kernel scatter --launch 1 -- "$folder/app" launches 0
else
  model=(python3 "$root/benchmarks/transformer.py" "$part")
  timed alone "${model[@]}" 300
  timed tune "$program" tune --json "$folder/$part.json" -- "${model[@]}" 20
  timed baseline "$program" apply --baseline "$folder/$part.json" -- "${model[@]}" 300
  timed apply "$program" apply "$folder/$part.json" -- "${model[@]}" 300
fi
