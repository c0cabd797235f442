#!/usr/bin/env bash
# Usage: scripts/check-parts.sh
# Refuses an include between two parts of harness/ that the table in harness/CMakeLists.txt does not allow.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../harness"

declare -A may_use
while read -r part uses; do
  may_use[$part]=" $part $uses "
done < <(sed -nE 's/^cacheprobe_part\((\w+)( USES)?(.*)\)$/\1\3/p' CMakeLists.txt)

faults=0
refuse() {
  echo "harness/$*" >&2
  faults=$((faults + 1))
}

for folder in */; do
  [[ -n ${may_use[${folder%/}]:-} ]] || refuse "$folder is not in the table of parts"
done
while IFS=: read -r file line included; do
  user=${file%%/*} used=${included%%/*}
  if [[ $included == *../* || $used == harness ]]; then
    refuse "$file:$line: name $included from harness/ on, starting with its part"
  elif [[ -n ${may_use[$used]:-} && -f $included && ${may_use[$user]:-} != *" $used "* ]]; then
    refuse "$file:$line: $user may not use $used, and so not $included"
  elif [[ $used == cacheprobe && $user != app ]]; then
    refuse "$file:$line: only app may use the public header $included"
  fi
done < <(grep -rnoP --include='*.h' --include='*.cpp' '^\s*#\s*include\s*["<]\K[^">]+' -- */)

((faults == 0)) || exit 1
echo "parts: the includes of all ${#may_use[@]} follow the table"
