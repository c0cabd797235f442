#!/usr/bin/env bash
# Usage: scripts/libraries.sh
# Gets the C++ libraries that the build lacks. CMake calls this where cacheprobe is part of another project.
set -euo pipefail
# shellcheck source=scripts/packages.sh
source "$(dirname "${BASH_SOURCE[0]}")/packages.sh"
provide survey_libraries
