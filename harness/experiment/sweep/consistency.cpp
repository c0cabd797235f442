// Refuses a point whose values do not make sense together.
#include <tuple>

#include "core/support/number_text.h"
#include "core/support/sizes.h"
#include "core/support/text.h"
#include "experiment/streams/walk.h"
#include "experiment/sweep/resolve.h"

namespace cacheprobe::experiment {
namespace {

[[noreturn]] void refuse_key(const Locate& where, const std::string& key, const std::string& cause) {
  throw InputError(where(key), formatted("{}: {}", key, cause));
}

class StreamCheck {
 public:
  StreamCheck(const Point& point, const Stream& stream, const Locate& where)
      : point_(point), stream_(stream), at_(stream.addresses), where_(where) {}

  void sizes() const {
    for (const auto& [key, bytes] :
         {std::pair("stride", at_.stride), std::pair("offset", at_.offset), std::pair("block_stride", at_.block_stride),
          std::pair("step_stride", at_.step_stride)}) {
      if (bytes % at_.width == 0) continue;
      refuse(key, formatted("{} would misalign a {}, which faults on a GPU; use a multiple of {} or a narrower type",
                            counted(bytes, "byte"), stream_.access.type.name, at_.width));
    }
    if (at_.size < at_.stride) {
      refuse("size",
             formatted("{} is less than one stride of {}; raise the size", counted(at_.size, "byte"), at_.stride));
    }
  }

  void pattern() const {
    if (at_.pattern == Pattern::random || at_.pattern == Pattern::chase) records();
    if (stream_.chases()) chase();
    if (at_.indices && at_.indices->largest >= at_.elements()) {
      refuse("size", formatted("the file has the index {}, and {} hold only {}; raise the size or leave it out",
                               at_.indices->largest, counted(at_.size, "byte"), counted(at_.elements(), "element")));
    }
    const Launch& launch = point_.launch;
    if (at_.pattern == Pattern::tiled && launch.scope == Scope::block && launch.blocks > 1 && at_.block_stride != 0) {
      refuse("block_stride",
             R"(with scope = "block" all blocks make the same accesses; set scope = "grid" or leave it out)");
    }
  }

  void access() const {
    if (const std::string rule = broken_rule(stream_.access); !rule.empty()) refuse("policy", rule);
    if (static_cast<float>(stream_.access.fraction) <= 1e-6F) refuse("fraction", "PTX wants a fraction above 0");
  }

  void other_streams() const {
    for (std::size_t i = 0; i < stream_.index; ++i) {
      const Stream& other = point_.streams[i];
      if (other.phase == stream_.phase && other.passes != stream_.passes) {
        refuse("passes", formatted("the streams of a phase walk together, and `{}` makes {}; give them the same "
                                   "passes, or phases of their own",
                                   other.name, other.passes));
      }
      if (other.persist > 0 && stream_.persist > 0)
        refuse("persist", formatted("a launch has one persisting window, and `{}` has it", other.name));
    }
    const Stream& owner = point_.streams[stream_.buffer];
    if (owner.memory != stream_.memory) {
      refuse("memory",
             formatted("it shares the buffer of `{}`, which is in {} memory", owner.name, name_of(owner.memory)));
    }
    const Stream* ring = point_.ring_under(stream_);
    if (ring == nullptr) return;
    if (stream_.stores()) refuse("op", formatted("its stores would break the ring that `{}` chases", ring->name));
    const auto links = [](const Stream& chase) {
      const Addresses& at = chase.addresses;
      return std::tuple(at.size, at.stride, at.offset, at.record, at.window, at.seed, chase.access.type.lane_bytes);
    };
    if (stream_.chases() && links(stream_) != links(*ring)) {
      refuse("buffer", formatted("a buffer holds one ring; give this chase the size, stride, offset, record, window, "
                                 "seed and type of `{}`",
                                 ring->name));
    }
  }

 private:
  [[noreturn]] void refuse(const char* key, const std::string& cause) const {
    refuse_key(where_, stream_.name + "." + key, cause);
  }

  void records() const {
    if (at_.record % at_.stride != 0)
      refuse("record", formatted("a record must be a whole number of strides of {} bytes", at_.stride));
    if (at_.record > at_.size) refuse("record", "the record is larger than the stream; lower it");
    if (at_.window < at_.record)
      refuse("window", formatted("the window must hold at least one record of {} bytes", at_.record));
  }

  void chase() const {
    const int lane_bytes = stream_.access.type.lane_bytes;
    if (!stream_.access.does().fills_registers())
      refuse("pattern", formatted("a chase follows what it loads, so it cannot {}", name_of(stream_.access.op)));
    if (lane_bytes < 4) refuse("type", "a chase's nodes hold addresses; use u32 or u64");
    if (lane_bytes == 4 && at_.offset + at_.size > std::uint64_t{1} << 32U)
      refuse("size", "32-bit links reach 4 GiB at most; set type = \"u64\"");
  }

  const Point& point_;
  const Stream& stream_;
  const Addresses& at_;
  const Locate& where_;
};

void check_grid(const Point& point, const Locate& where) {
  const Launch& launch = point.launch;
  if (launch.covers && point.chases()) {
    refuse_key(where, "launch.blocks",
               "every thread of a chase walks the whole ring, so there is nothing to cover; give a count or \"fill\"");
  }
  if (launch.blocks > find_key("launch.blocks")->most) {
    refuse_key(where, "launch.blocks",
               "covering this takes more blocks than a grid can have; raise threads or in_flight");
  }
  if (!contains(std::array<std::uint64_t, 4>{0, 32, 64, 128}, launch.l2_fetch))
    refuse_key(where, "launch.l2_fetch", "the driver takes 32, 64 or 128 bytes");
}

void check_phase(const Phase& phase, const Locate& where) {
  const Launch& launch = phase.launch;
  // Counts are reported as doubles, and must stay exact.
  constexpr double most_accesses = 0x1p44;
  for (const Stream& stream : phase.streams) {
    // A chase's `accesses` are for each thread, and those of other streams for each scope.
    const std::uint64_t copies =
        stream.chases() ? launch.blocks * launch.threads : (launch.scope == Scope::block ? launch.blocks : 1);
    const double accesses = static_cast<double>(stream.addresses.accesses) * static_cast<double>(copies) *
                            static_cast<double>(launch.passes + launch.warmup);
    if (accesses > most_accesses) {
      throw InputError(where("launch.passes"),
                       formatted("stream `{}` would make {:.3g} accesses in one launch, and the limit is {:.3g}; lower "
                                 "its size or the passes",
                                 stream.name, accesses, most_accesses));
    }
    if (stream.addresses.pattern == Pattern::tiled && tiled_reach(stream.addresses, make_schedule(phase)) >= 0x1p62) {
      throw InputError(
          where(stream.name + ".step_stride"),
          formatted("the tiles of stream `{}` overflow 64 bits before they wrap; lower its strides", stream.name));
    }
  }
  constexpr std::uint64_t most_shared_bytes = 48 * kib;
  if (const std::uint64_t bytes = shared_bytes(phase); bytes > most_shared_bytes) {
    throw InputError(where("launch.in_flight"),
                     formatted("cp.async would need {} of shared memory for a block, and the limit is 48 KiB; lower "
                               "threads or in_flight",
                               bytes_text(static_cast<double>(bytes))));
  }
}

}  // namespace

void check_point(const Point& point, const Locate& where) {
  for (const Stream& stream : point.streams) {
    const StreamCheck check(point, stream, where);
    check.sizes();
    check.pattern();
    check.access();
    check.other_streams();
  }
  check_grid(point, where);
  for (const Phase& phase : point.phases()) check_phase(phase, where);
}

}  // namespace cacheprobe::experiment
