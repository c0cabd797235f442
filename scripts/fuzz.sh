#!/usr/bin/env bash
# Usage: scripts/fuzz.sh [SECONDS [PARSER...]]
# Fuzzes the parsers of tests/fuzz/parsers.cpp under the address and undefined-behaviour sanitizers, each for that many
# seconds. What it has learnt, and any input that broke one, stays in build/fuzz.
set -euo pipefail
# shellcheck source=scripts/packages.sh
source "$(dirname "${BASH_SOURCE[0]}")/packages.sh"
seconds=${1:-60}
(($# > 1)) || set -- "$seconds" config target indices profile bundle cubin result listing ptx words
build=$root/build/fuzz

survey_fuzzer() {
  has clang++-14 || want "clang 14" "" clang-14 ""
  [[ -d $(clang++-14 -print-resource-dir 2>/dev/null)/lib/linux ]] || want libFuzzer "" libclang-rt-14-dev ""
}
provide survey_fuzzer || exit 3
"$root/scripts/setup.sh" --tests
options=()
for name in CMAKE_PREFIX_PATH CUDAToolkit_ROOT; do options+=("-D$name=$(build_setting "$name")"); done
cmake -S "$root" -B "$build" -G "$(build_setting CMAKE_GENERATOR)" --log-level=WARNING "${options[@]}" -DCACHEPROBE_FUZZ=ON \
  -DCMAKE_CXX_COMPILER=clang++-14 -DCMAKE_BUILD_TYPE=None \
  "-DCMAKE_CXX_FLAGS=-w -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS" >/dev/null
cmake --build "$build" --parallel "$(nproc)" --target cacheprobe_fuzz >&2

cd "$build"
mkdir -p seeds/{config,target,indices,profile,bundle,cubin,result,listing,ptx,words}
data=$root/tests/data
cp "$root"/configs/{policies,stride,latency}.toml "$data"/code/*.toml "$data"/formats/config-*.toml seeds/config
cp "$root"/configs/targets/{h200,tk1}.toml seeds/target
cp "$data/code/indices.txt" seeds/indices
cp "$data/formats/bundle-1/bundle.json" seeds/bundle
cp "$data"/formats/result-*.json seeds/result
awk '/R"\(/ { file = "seeds/profile/" ++n; sub(/.*R"\(/, "") } /^\)"/ { file = "" } file { print >file }' "$root/tests/results/profile_samples.h"
printf %s 'größe = 1' >seeds/config/letters
printf %s '128-bit ld.global.nc.L1::no_allocate not-guarded' >seeds/words/query
printf %s 'a.size={ from = "1KiB", to = "0.5*L2", factor = 2 }' >seeds/words/set
PATH=$(build_setting CUDAToolkit_ROOT)/bin:$PATH
nvcc -arch=sm_90 -lineinfo -ptx "$data/code/kernels.cu" -o seeds/ptx/kernels.ptx
ptxas -arch=sm_90 -lineinfo -e _Z11good_hintedPKiPi seeds/ptx/kernels.ptx -o seeds/cubin/kernels
nvdisasm --print-line-info-inline seeds/cubin/kernels | sed -n '/\.section\t\.\(text\|nv\.info\)\./,/^\/\/--/p' | grep -v '\.byte\|NOP' | tr -s ' ' >seeds/listing/kernels

for parser in "${@:2}"; do
  if ! CACHEPROBE_PARSER=$parser ./cacheprobe_fuzz -seed=1 "-max_total_time=$seconds" -max_len=5000 "seeds/$parser" 2>"$parser.log"; then
    tail -60 "$parser.log" >&2
    say "an input broke the parser \"$parser\""
    exit 1
  fi
  say "$parser: $(tail -1 "$parser.log")"
done
