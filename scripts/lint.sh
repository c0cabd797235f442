#!/usr/bin/env bash
# Usage: scripts/lint.sh
# Checks the includes between parts, and runs shellcheck, ruff, mypy, clang-format and clang-tidy.
set -euo pipefail
# shellcheck source=scripts/packages.sh
source "$(dirname "${BASH_SOURCE[0]}")/packages.sh"
cd "$root"

# find_clang_tool NAME VERSION. Versions disagree, so each tool is held to one.
find_clang_tool() {
  local tool
  for tool in "$1-$2" "$1" "$deps/bin/$1" "$deps/lint/bin/$1"; do
    if [[ $("$tool" --version 2>/dev/null) == *"version $2."* ]]; then
      command -v "$tool"
      return
    fi
  done
  return 1
}

survey_linters() {
  has shellcheck || want shellcheck shellcheck shellcheck ShellCheck
  has ruff || want ruff ruff ruff ruff
  has mypy || want mypy mypy mypy python3-mypy
  find_clang_tool clang-format 14 >/dev/null || want "clang-format 14" "clang-format=14" clang-format-14 ""
  find_clang_tool clang-tidy 22 >/dev/null || want "clang-tidy 22" "" clang-tidy-22 ""
}
# From version 22 on, clang-tidy passes over the libraries' headers, which took two thirds of its time. It gets a
# prefix of its own, since one prefix holds one LLVM.
find_clang_tool clang-tidy 22 >/dev/null || conda_install "$deps/lint" clang-tools=22.1.0 clang-22=22.1.0 || true
provide survey_linters || exit 3

scripts/check-parts.sh
shellcheck -x scripts/*.sh tegra/*.sh .ci/run
ruff check --quiet --no-cache benchmarks
ruff format --quiet --no-cache --check --line-length 120 benchmarks/*.py
mypy --strict --ignore-missing-imports --no-site-packages --cache-dir /dev/null --no-error-summary benchmarks/*.py
mapfile -t code < <(find benchmarks examples harness include ptx tests -name build -prune -o -regex '.*\.\(cpp\|h\|cuh?\|js\)' -print | sort)
"$(find_clang_tool clang-format 14)" --dry-run --Werror "${code[@]}"

[[ $(build_setting CACHEPROBE_BENCHMARKS 2>/dev/null) == ON ]] || scripts/setup.sh --benchmarks -DCACHEPROBE_BENCHMARKS=ON
scripts/setup.sh --tests
# Parsing headers takes most of clang-tidy's time, so it gets all the parts as one file, which takes its neighbour's
# flags. Shadowing is left to the compiler, since it would be seen between unrelated parts here.
parts=build/harness/CMakeFiles/cacheprobe_app.dir/Unity/all_parts.cxx
mapfile -t units < <(sed -nE 's/^ *"file": "(.*)",?$/\1/p' build/compile_commands.json)
printf '#include "%s"\n' "${units[@]}" | grep -E '/harness/CMakeFiles/[^/]+/Unity/' >"$parts"
printf '%s\n' "$root/$parts" "${units[@]}" | grep -vE '/build/harness/(.*/unity_[^/]+|[^/]+)$' |
  xargs -d '\n' -P "$(nproc)" -n 1 "$(find_clang_tool clang-tidy 22)" -p build --quiet --config-file=.clang-tidy \
    --extra-arg=-Wno-unknown-warning-option --extra-arg=-Qunused-arguments --extra-arg=-Wno-shadow 2>&1 |
  { grep --line-buffered -v 'warnings\? generated\.$' || true; }
echo "lint: ${#code[@]} files are clean"
