// Refuses a point whose values do not make sense together.
#include <tuple>

#include "core/support/number_text.h"
#include "core/support/sizes.h"
#include "core/support/text.h"
#include "experiment/streams/bulk_copies.h"
#include "experiment/streams/walk.h"
#include "experiment/sweep/resolve.h"

namespace cacheprobe::experiment {
namespace {

// Counts are reported as doubles, and must stay exact.
constexpr double most_accesses = 0x1p44;

[[noreturn]] void refuse_key(const Locate& where, const std::string& key, const std::string& cause) {
  throw InputError(where(key), formatted("{}: {}", key, cause));
}

class StreamCheck {
 public:
  StreamCheck(const Point& point, const Stream& stream, const Locate& where)
      : point_(point), stream_(stream), at_(stream.addresses), where_(where) {}

  void sizes() const {
    if (const std::string reason = unfit_type_reason(stream_.access); !reason.empty()) refuse("type", reason);
    for (const auto& [key, bytes] :
         {std::pair("stride", at_.stride), std::pair("offset", at_.offset), std::pair("block_stride", at_.block_stride),
          std::pair("step_stride", at_.step_stride), std::pair("pitch", at_.matrix.pitch),
          std::pair("tile_width", at_.matrix.tile_width)}) {
      if (bytes % at_.width == 0) continue;
      if (stream_.access.does().span != Span::type)
        refuse(key, formatted("{} takes addresses that are multiples of {}", name_of(stream_.access.op), at_.width));
      refuse(key, formatted("{} would misalign a {}, which faults on a GPU; use a multiple of {} or a narrower type",
                            counted(bytes, "byte"), stream_.access.type.name, at_.width));
    }
    if (at_.size < at_.stride) {
      refuse("size",
             formatted("{} is less than one stride of {}; raise the size", counted(at_.size, "byte"), at_.stride));
    }
  }

  void pattern() const {
    if (contains(find_key("a.record")->patterns, at_.pattern)) records();
    if (stream_.chases()) chase();
    if (at_.pattern == matrix_pattern) matrix();
    if (at_.indices && at_.indices->largest >= at_.size / at_.record) {
      refuse("size", formatted("the file has the index {}, and {} hold only {}; raise the size or leave it out",
                               at_.indices->largest, counted(at_.size, "byte"),
                               counted(at_.size / at_.record, at_.record == at_.stride ? "element" : "record")));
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

  void pace() const {
    const Launch& launch = point_.launch;
    const char* key = stream_.share > 1 ? "share" : (stream_.every > 1 ? "every" : "wrap");
    if (stream_.chases() && stream_.has_own_pace())
      refuse(key, "a chase makes every step, in every block; leave it out");
    if (stream_.share == 1 && stream_.every == 1) return;
    if (launch.covers)
      refuse(key, R"("cover" makes one round for the longest stream; set launch.blocks to a count or "fill")");
    if (stream_.share > 1 && launch.scope == Scope::block)
      refuse("share", R"(with scope = "block" all blocks share every stream; set scope = "grid" or leave it out)");
    if (launch.blocks % stream_.share != 0) {
      refuse("share", formatted("the launch has {}; make launch.blocks a multiple of {}",
                                counted(launch.blocks, "block"), stream_.share));
    }
    const double length =
        static_cast<double>(at_.accesses) * static_cast<double>(stream_.share) * static_cast<double>(stream_.every);
    if (length * static_cast<double>(launch.passes + launch.warmup) > most_accesses)
      refuse(key,
             formatted("its phase would have over {:.3g} accesses; lower it, or the stream's size", most_accesses));
  }

  void unit() const {
    const Op op = stream_.access.op;
    if (stream_.uses_tma() && point_.launch.threads % ptx::warp_size != 0)
      refuse_key(where_, "launch.threads", formatted("{} is issued by whole warps; use a multiple of 32", name_of(op)));
    if (const std::string reason = op == Op::bulk_tensor ? no_box_reason(at_) : ""; !reason.empty())
      refuse("op", "a tensor copy moves a warp's 32 accesses as one box, so " + reason);
    constexpr std::uint64_t most_texels = std::uint64_t{1} << 27U;
    if (op == Op::tex && texture_bytes(at_) / at_.width > most_texels) {
      refuse("size", formatted("a texture holds {} of this type at most; lower the size or pick a wider type",
                               bytes_text(static_cast<double>(most_texels * at_.width))));
    }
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
    if (stream_.changes_data()) refuse("op", formatted("it would break the ring that `{}` chases", ring->name));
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
    if (at_.regular() && at_.window < at_.record)
      refuse("window", formatted("the window must hold at least one record of {} bytes", at_.record));
  }

  void matrix() const {
    const Launch& launch = point_.launch;
    if (at_.stride != at_.width) refuse("stride", "a tile's elements lie together; leave it out");
    if (stream_.share > 1)
      refuse("share", "the blocks of a row or a column share a matrix's tiles already; leave it out");
    if (launch.scope == Scope::block)
      refuse("pattern", R"(with scope = "block" no block has a place in the grid; set scope = "grid")");
    if (launch.blocks % at_.matrix.grid_columns != 0) {
      refuse_key(where_, "launch.blocks",
                 formatted("the grid has {}, and {} make no whole rows; set launch.blocks or launch.columns",
                           counted(at_.matrix.grid_columns, "column"), counted(launch.blocks, "block")));
    }
  }

  void chase() const {
    const int lane_bytes = stream_.access.type.lane_bytes;
    if (stream_.access.op != Op::load)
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
    if (stream.addresses.pattern == Pattern::tiled &&
        tiled_reach(stream.addresses, schedule_of(phase, stream)) >= 0x1p62) {
      throw InputError(
          where(stream.name + ".step_stride"),
          formatted("the tiles of stream `{}` overflow 64 bits before they wrap; lower its strides", stream.name));
    }
  }
  constexpr std::uint64_t most_shared_bytes = 48 * kib;
  if (const std::uint64_t bytes = shared_bytes(phase); bytes > most_shared_bytes) {
    throw InputError(where("launch.in_flight"),
                     formatted("{} would need {} of shared memory for a block, and the limit is 48 KiB; lower "
                               "threads or in_flight",
                               phase.any(&Stream::copies_in_bulk) ? "the copies" : "cp.async",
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
    check.pace();
    check.unit();
    check.other_streams();
  }
  check_grid(point, where);
  for (const Phase& phase : point.phases()) check_phase(phase, where);
}

}  // namespace cacheprobe::experiment
