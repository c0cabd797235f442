#pragma once

#include <array>
#include <optional>
#include <string_view>

#include "core/policy/access.h"

namespace cacheprobe::inline core {

enum class Unit { count, bytes, rate, microseconds, gigabytes_per_second, cycles, megahertz, other };

struct MetricKind {
  const char* name;
  Unit unit;
  std::optional<CountedAs> about;  // Set where it concerns only loads, or only stores.
  const char* heading;
  bool of_parts_alone = false;  // An access or a buffer has it, and a whole launch does not.

  [[nodiscard]] bool concerns(const Access& access) const { return !about || *about == access.does().counted_as; }
};

// In the order that results list them.
inline constexpr std::array metric_kinds{
    MetricKind{"load_instructions", Unit::count, CountedAs::load, "loads"},
    MetricKind{"store_instructions", Unit::count, CountedAs::store, "stores"},
    MetricKind{"requested_bytes", Unit::bytes, {}, "requested"},
    MetricKind{"l1_sectors", Unit::count, CountedAs::load, "L1 sectors"},
    MetricKind{"l1_hit_rate", Unit::rate, CountedAs::load, "L1 hit"},
    MetricKind{"bulk_read_bytes", Unit::bytes, {}, "TMA read"},
    MetricKind{"bulk_write_bytes", Unit::bytes, {}, "TMA write"},
    MetricKind{"atomic_instructions", Unit::count, {}, "atomics"},
    MetricKind{"atomic_sectors", Unit::count, {}, "atomic sectors"},
    MetricKind{"texture_sectors", Unit::count, {}, "texture sectors"},
    MetricKind{"texture_hit_rate", Unit::rate, {}, "texture hit"},
    MetricKind{"l2_read_sectors", Unit::count, CountedAs::load, "L2 sectors"},
    MetricKind{"l2_hit_rate", Unit::rate, CountedAs::load, "L2 hit"},
    MetricKind{"l2_miss_bytes", Unit::bytes, CountedAs::load, "L2 misses", true},
    MetricKind{"dram_read_bytes", Unit::bytes, {}, "DRAM read"},
    MetricKind{"dram_write_bytes", Unit::bytes, {}, "DRAM write"},
    MetricKind{"dram_bytes_estimate", Unit::bytes, {}, "DRAM (est.)"},
    MetricKind{"overhead_sectors", Unit::count, {}, "table sectors"},
    MetricKind{"load_transactions", Unit::count, CountedAs::load, "load trans."},
    MetricKind{"store_transactions", Unit::count, CountedAs::store, "store trans."},
    MetricKind{"load_sectors", Unit::count, CountedAs::load, "load sectors"},
    MetricKind{"load_efficiency", Unit::rate, CountedAs::load, "load eff."},
    MetricKind{"store_efficiency", Unit::rate, CountedAs::store, "store eff."},
    MetricKind{"time_us", Unit::microseconds, {}, "time us"},
    MetricKind{"bandwidth_gbs", Unit::gigabytes_per_second, {}, "GB/s"},
    MetricKind{"latency_cycles", Unit::cycles, CountedAs::load, "cycles"},
    MetricKind{"sm_clock_mhz", Unit::megahertz, {}, "MHz"},
};

// A launch has touched global memory if one of these is above 0, and has only prefetched or done nothing if none is.
inline constexpr std::array access_counts{"load_instructions", "store_instructions",  "bulk_read_bytes",
                                          "bulk_write_bytes",  "atomic_instructions", "texture_sectors"};

// Takes "l1_hit_rate", "a.l1_hit_rate" or "phase2.l1_hit_rate". Null for anything else, such as a further counter.
[[nodiscard]] inline const MetricKind* find_metric(std::string_view name) {
  const std::string_view bare = name.substr(name.find('.') + 1);
  for (const MetricKind& kind : metric_kinds) {
    if (bare == kind.name) return &kind;
  }
  return nullptr;
}

[[nodiscard]] inline Unit unit_of(std::string_view metric) {
  const MetricKind* kind = find_metric(metric);
  return kind != nullptr ? kind->unit : Unit::other;
}

// For people: "93.75%", "16 KiB".
[[nodiscard]] std::string metric_text(std::string_view metric, double value);

}  // namespace cacheprobe::inline core
