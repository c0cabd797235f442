#!/usr/bin/env bash
# Usage: scripts/run.sh CONFIG... [OPTION...]
# Sets up, builds, and calls `cacheprobe run`.
set -euo pipefail
scripts=$(dirname "${BASH_SOURCE[0]}")
"$scripts/setup.sh"
exec "$scripts/../build/cacheprobe" run "$@"
