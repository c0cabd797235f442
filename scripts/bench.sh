#!/usr/bin/env bash
# Usage: scripts/bench.sh
# Builds and runs the benchmarks of docs/performance.md. The comparisons need a GPU, counters and Nsight Compute.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
"$root/scripts/setup.sh" --benchmarks
cd "$root"
build/bench_gpu_speed
