#!/usr/bin/env bash
# Usage: tegra/build.sh BOARD [CMAKE_OPTION...]
# Cross-compiles cacheprobe, bundles configs/jetson/ and the known answers of `selftest` for the board, and leaves all
# three in build/cacheprobe-BOARD.tar.gz.
# CACHEPROBE_CROSS_CXX names a compiler to use in place of zig, and CACHEPROBE_SYSROOT its sysroot.
set -euo pipefail
# shellcheck source=scripts/packages.sh
source "$(dirname "${BASH_SOURCE[0]}")/../scripts/packages.sh"

if (($# == 0)); then
  say "name a board: tk1, nano, tx2, xavier, xavier-nx, orin, orin-nx, orin-nano or thor"
  exit 2
fi
board=$1
shift
"$root/tegra/tools.sh" "$board"
"$root/scripts/setup.sh"

cpu=aarch64
[[ $board == tk1 ]] && cpu=armhf
build=$root/build/$cpu${CACHEPROBE_CROSS_CXX:+-own}
if [[ -z ${CACHEPROBE_CROSS_CXX:-} && ! -x $deps/tegra/zig/bin/zig ]] && ! conda_install "$deps/tegra/zig" zig=0.15.2; then
  say "zig is missing, and it takes micromamba, mamba or conda to get it. Or name a compiler in CACHEPROBE_CROSS_CXX."
  exit 3
fi

# The libraries are headers alone, so the PC's will do. They are linked into a folder of their own, because
# /usr/include must not come before the board's C library.
options=()
mkdir -p "$build/include"
for library in FMT:fmt TOML:toml++ CLI11:CLI JSON:nlohmann UTF8:utf8 UTF8:utf8.h; do
  ln -sfn "$(build_setting "CACHEPROBE_${library%:*}_INCLUDE")/${library#*:}" "$build/include/${library#*:}"
  options+=("-DCACHEPROBE_${library%:*}_INCLUDE=$build/include")
done
for part in CUDA NVRTC CUPTI; do options+=("-DCACHEPROBE_${part}_INCLUDE=$(build_setting "CACHEPROBE_${part}_INCLUDE")"); done

cmake=$(build_setting CMAKE_COMMAND)
say "building for $cpu in $build; this takes some minutes the first time"
if ! {
  "$cmake" -S "$root" -B "$build" -G "$(build_setting CMAKE_GENERATOR)" --toolchain "$root/tegra/$cpu.cmake" "${options[@]}" "$@" &&
    "$cmake" --build "$build" --parallel "$(nproc)"
} >"$build/build.log" 2>&1; then
  cat "$build/build.log" >&2
  say "the build failed"
  exit 3
fi

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
mkdir "$stage/cacheprobe-$board"
cp "$build/cacheprobe" "$root/LICENSE" "$stage/cacheprobe-$board/"
(cd "$stage/cacheprobe-$board" && "$root/build/cacheprobe" bundle --target "$board" "$root"/configs/jetson/*.toml -o jetson >&2)
(cd "$stage/cacheprobe-$board" && "$root/build/cacheprobe" bundle --target "$board" selftest -o selftest >/dev/null)
tar -C "$stage" -czf "$root/build/cacheprobe-$board.tar.gz" "cacheprobe-$board"
echo "$root/build/cacheprobe-$board.tar.gz"
