#include "model/simulation.h"

#include <algorithm>
#include <array>
#include <queue>

#include "model/agenda.h"
#include "model/fitted.h"
#include "model/hierarchy.h"
#include "plan/traffic.h"

namespace cacheprobe::model {
namespace {

using std::size_t;
using std::uint32_t;
using std::uint64_t;

// Counts are kept apart by where in the sample they arose, because each part has its own weight.
struct Part {
  enum class Pass { warmup, early, late };
  Pass pass;
  bool late_block;
  bool late_step;

  static constexpr size_t count = 12;
  [[nodiscard]] size_t index() const {
    return static_cast<size_t>(pass) * 4 + (late_block ? 2 : 0) + (late_step ? 1 : 0);
  }
  static Part at(size_t index) { return {static_cast<Pass>(index / 4), (index & 2U) != 0, (index & 1U) != 0}; }
};

struct Source {
  Coalescer coalescer;
  Treatment treatment;
  bool whole_sectors;
  std::array<Tally, Part::count> tallies{};
};

struct Warp {
  uint64_t block = 0;
  uint64_t thread = 0;  // Its first, within the scope.
  uint64_t pass = 0;
  uint64_t step = 0;
  uint32_t lanes = 0;
  uint32_t patience = 0;  // How long it waits in a queue, in 1024ths of the average.
};

// Room for one block on an SM.
struct Place {
  uint32_t sm = 0;
  uint32_t age = 0;      // How many of that SM's places were filled before it.
  uint32_t running = 0;  // Warps.
};

std::vector<Place> places_for(const Machine& machine, uint64_t blocks) {
  std::vector<uint32_t> filled(machine.sms);
  std::vector<Place> places;
  for (const uint32_t sm : machine.first_wave(blocks)) places.push_back({sm, filled[sm]++});
  return places;
}

struct Gathered {
  LineRequest request;
  const Source* source = nullptr;
  Tally* tally = nullptr;
};

// Each warp issues a round of steps, sleeps until their data is there, and issues the next. Warps that hit therefore
// run ahead of those that miss, which near a cache's capacity moves the hit rate by tens of points.
class Simulation {
 public:
  Simulation(const Point& point, const Machine& machine, const Sample& sample, CacheState state)
      : launch_(point.launch),
        schedule_(make_schedule(point)),
        sample_(sample),
        round_steps_(point.chases() ? 1 : point.launch.in_flight),
        sms_(static_cast<uint32_t>(std::min<uint64_t>(machine.sms, sample.blocks.simulated))),
        block_warps_(static_cast<uint32_t>(launch_.warps())),
        places_(places_for(machine, sample.blocks.simulated)),
        warps_(places_.size() * block_warps_),
        ready_(sms_),
        issuers_(sms_, Link(100, 1)),
        agenda_(warps_.size() + sms_),
        hierarchy_(machine, sms_, state) {
    for (size_t i = 0; i < point.streams.size(); ++i) {
      const Stream& stream = point.streams[i];
      const bool dense = stream.addresses.stride == static_cast<uint64_t>(stream.access.type.bytes());
      sources_.push_back({Coalescer(point, i, machine.line_bytes), treatment_of(stream.access), dense});
    }
  }

  // Where passes are cut short they run one by one, so that the rest of each can leave its mark on the caches.
  void launch(bool another_follows) {
    for (Source& source : sources_) source.tallies = {};
    const uint64_t together =
        sample_.steps.cut() && sample_.blocks.whole <= places_.size() ? 1 : sample_.passes.simulated;
    for (uint64_t pass = 0; pass < sample_.passes.simulated; pass += together) {
      const std::vector<Source> before = sources_;
      run_passes(pass, pass + together);
      if (pass + together < sample_.passes.simulated || another_follows) displace_for_the_rest(before);
    }
    hierarchy_.end_launch();
  }

  [[nodiscard]] Prediction prediction() const {
    Prediction prediction;
    for (const Source& source : sources_) {
      StreamPrediction& stream = prediction.streams.emplace_back();
      for (size_t i = 0; i < Part::count; ++i) {
        const Tally& tally = source.tallies[i];
        const auto weighted = [share = weight(Part::at(i))](uint64_t count) {
          return share * static_cast<double>(count);
        };
        stream.l1_sectors += weighted(tally.l1_sectors);
        stream.l1_hits += weighted(tally.l1_hits);
        stream.l2_read_sectors += weighted(tally.l2_sectors);
        stream.l2_hits += weighted(tally.l2_hits);
        prediction.dram_read_bytes += weighted(tally.dram_reads * sector_bytes);
        prediction.dram_write_bytes += weighted(tally.dram_writes * sector_bytes);
      }
    }
    return prediction;
  }

 private:
  [[nodiscard]] double weight(const Part& part) const {
    if (part.pass == Part::Pass::warmup) return 0;
    return (part.pass == Part::Pass::late ? sample_.passes.late_weight(launch_.warmup) : 1) *
           (part.late_block ? sample_.blocks.late_weight() : 1) * (part.late_step ? sample_.steps.late_weight() : 1);
  }

  // The blocks and steps that were left out would have brought in new lines at the rate of the late ones.
  void displace_for_the_rest(const std::vector<Source>& before) {
    const auto scaled_up = [](uint64_t lines, const Prefix& prefix) {
      constexpr uint64_t plenty = uint64_t{1} << 30U;
      const uint64_t sixteenths = 16 * (prefix.whole - prefix.early()) / (prefix.simulated - prefix.early());
      return std::min(plenty, lines * std::min(plenty, sixteenths) / 16);
    };
    for (size_t s = 0; s < sources_.size(); ++s) {
      const auto left_out = [&](uint64_t Tally::*lines) {
        uint64_t sum = 0;
        for (size_t i = 0; i < Part::count; ++i) {
          const uint64_t seen = sources_[s].tallies[i].*lines - before[s].tallies[i].*lines;
          uint64_t all = seen;
          if (seen > 0 && Part::at(i).late_block) all = scaled_up(all, sample_.blocks);
          if (seen > 0 && Part::at(i).late_step) all = scaled_up(all, sample_.steps);
          sum += all - seen;
        }
        return sum;
      };
      hierarchy_.displace(left_out(&Tally::new_l1_lines) / sms_, left_out(&Tally::new_l2_lines), sources_[s].treatment,
                          agenda_.now());
    }
  }

  void run_passes(uint64_t first, uint64_t end) {
    next_block_ = 0;
    for (uint32_t slot = 0; slot < places_.size(); ++slot) {
      start_block(slot, first, agenda_.now() + places_[slot].age * fitted::block_gap_cycles);
    }
    while (!agenda_.empty()) {
      const uint32_t index = agenda_.take();
      if (index >= warps_.size()) {
        issue_oldest(index - static_cast<uint32_t>(warps_.size()));
        continue;
      }
      const uint32_t slot = index / block_warps_;
      if (warps_[index].pass < end) {
        make_ready(index, places_[slot].sm);
      } else if (--places_[slot].running == 0 && next_block_ < sample_.blocks.simulated) {
        start_block(slot, first, agenda_.now());
      }
    }
  }

  // An SM is in the agenda, after the warps, for as long as any of its warps waits to issue.
  void make_ready(uint32_t index, uint32_t sm) {
    auto& ready = ready_[sm];
    if (ready.empty()) {
      if (issuers_[sm].free() <= agenda_.now()) return agenda_.add(index, issue_round(warps_[index], sm));
      agenda_.add(static_cast<uint32_t>(warps_.size()) + sm, issuers_[sm].free());
    }
    ready.push(warps_[index].block << 32U | index);
  }

  // While loads hit, a few old warps have the SM to themselves, and only their lines need to fit.
  void issue_oldest(uint32_t sm) {
    auto& ready = ready_[sm];
    const auto index = static_cast<uint32_t>(ready.top());
    ready.pop();
    agenda_.add(index, issue_round(warps_[index], sm));
    if (!ready.empty()) agenda_.add(static_cast<uint32_t>(warps_.size()) + sm, issuers_[sm].free());
  }

  void start_block(uint32_t slot, uint64_t pass, Cycle start) {
    const uint64_t block = next_block_++;
    for (uint32_t i = 0; i < block_warps_; ++i) {
      const uint64_t within = uint64_t{i} * ptx::warp_size;
      const uint64_t thread = within + (launch_.scope == Scope::grid ? block * launch_.threads : 0);
      if (thread >= schedule_.accesses) break;
      const auto lanes = static_cast<uint32_t>(std::min<uint64_t>(ptx::warp_size, launch_.threads - within));
      warps_[slot * block_warps_ + i] = {block, thread, pass, 0, lanes, patience(slot, i)};
      agenda_.add(slot * block_warps_ + i, start + chance_.below(fitted::block_start_cycles));
      ++places_[slot].running;
    }
  }

  // An SM's schedulers prefer its older warps, so under load those get through their passes first.
  [[nodiscard]] uint32_t patience(uint32_t slot, uint32_t warp) const {
    const uint64_t places = (places_.size() + sms_ - 1) / sms_ * block_warps_;
    const uint64_t age = uint64_t{places_[slot].age} * block_warps_ + warp;
    const uint64_t spread = 1024 * fitted::seniority_percent / 100;
    return static_cast<uint32_t>(1024 - spread + spread * (2 * age + 1) / places);
  }

  // Returns when the warp wakes again.
  Cycle issue_round(Warp& warp, uint32_t sm) {
    const Cycle now = agenda_.now();
    Part part{warp.pass < launch_.warmup ? Part::Pass::warmup : Part::Pass::early, warp.block >= sample_.blocks.early(),
              false};
    if (warp.pass >= sample_.passes.early()) part.pass = Part::Pass::late;

    uint64_t access = warp.thread + warp.step * schedule_.threads;
    for (uint64_t i = 0; i < round_steps_; ++i) {
      part.late_step = warp.step >= sample_.steps.early();
      const auto lanes = static_cast<uint32_t>(std::min<uint64_t>(warp.lanes, schedule_.accesses - access));
      for (Source& source : sources_) gather(source, access, lanes, sm, part);
      access += schedule_.threads;
      if (++warp.step == sample_.steps.simulated || access >= schedule_.accesses) {
        warp.step = 0;
        ++warp.pass;
        break;
      }
    }
    const Cycle wait = issue_gathered(sm);
    const Cycle queued = wait - std::min(wait, fitted::unqueued_cycles);
    const Cycle jitter = fitted::round_jitter_cycles + wait * fitted::wait_jitter_percent / 100;
    return now + wait - queued + queued * warp.patience / 1024 + fitted::round_cycles + chance_.below(jitter);
  }

  void gather(Source& source, uint64_t access, uint32_t lanes, uint32_t sm, const Part& part) {
    const size_t lines = source.coalescer.coalesce(access, lanes, request_);
    issuers_[sm].pass(agenda_.now(), fitted::issue_centicycles + lines * fitted::issue_line_centicycles);
    for (size_t i = 0; i < lines; ++i) {
      hierarchy_.expect(sm, request_[i].line, source.treatment);
      // Field by field: a wide copy of what was just written in parts stalls the host.
      Gathered& gathered = round_.emplace_back();
      gathered.request.line = request_[i].line;
      gathered.request.sectors = request_[i].sectors;
      gathered.source = &source;
      gathered.tally = &source.tallies[part.index()];
    }
  }

  Cycle issue_gathered(uint32_t sm) {
    const Cycle now = agenda_.now();
    Cycle done = now;
    for (const auto& [request, source, tally] : round_) {
      const Treatment& treatment = source->treatment;
      done =
          std::max(done, treatment.stores ? hierarchy_.store(sm, request, source->whole_sectors, treatment, now, *tally)
                                          : hierarchy_.load(sm, request, treatment, now, *tally));
    }
    round_.clear();
    return done - now;
  }

  Launch launch_;
  Schedule schedule_;
  Sample sample_;
  uint64_t round_steps_;
  uint32_t sms_;
  uint32_t block_warps_;
  std::vector<Place> places_;
  std::vector<Warp> warps_;
  std::vector<std::priority_queue<uint64_t, std::vector<uint64_t>, std::greater<>>> ready_;  // Block and warp.
  std::vector<Link> issuers_;
  Agenda agenda_;
  Hierarchy hierarchy_;
  std::vector<Source> sources_;
  WarpRequest request_;
  std::vector<Gathered> round_;
  Chance chance_{1};
  uint64_t next_block_ = 0;
};

}  // namespace

Prediction simulate(const Point& point, const Machine& machine, const Sample& sample, CacheState state) {
  Simulation simulation(point, machine, sample, state);
  if (point.launch.cache == CacheState::warm) simulation.launch(true);
  simulation.launch(false);
  return simulation.prediction();
}

}  // namespace cacheprobe::model
