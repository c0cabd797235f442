#include "model/simulation.h"

#include <algorithm>
#include <array>
#include <deque>
#include <queue>

#include "core/support/number_text.h"
#include "experiment/streams/occupancy.h"
#include "experiment/streams/traffic.h"
#include "model/coverage.h"
#include "model/fitted.h"
#include "model/hierarchy.h"
#include "model/request_queue.h"
#include "model/timing_wheel.h"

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

using Tallies = std::array<Tally, Part::count>;

struct Source {
  Coalescer coalescer;
  CacheBehaviour behaviour;
  bool whole_sectors;
  size_t stream;  // That its DRAM traffic goes to...
  bool loads;     // ...and its sectors too.
  std::optional<Coverage> coverage;
  Tallies tallies{};
  StreamPrediction first_touches = {};  // What they add to the tallies, where it has a coverage.

  [[nodiscard]] Tally total() const {
    Tally sum;
    for (const Tally& tally : tallies) sum += tally;
    return sum;
  }
};

// The misses that a pass over untouched data had beyond those of the next pass. They take the place of hits.
StreamPrediction extra_misses(const Tally& first, const Tally& next, double scale) {
  const auto excess = [](uint64_t more, uint64_t fewer) { return static_cast<double>(more - std::min(more, fewer)); };
  const double in_l1 = excess(next.l1_hits, first.l1_hits);
  const double reaching_l2 = std::min(in_l1, excess(first.l2_sectors, next.l2_sectors));
  const double in_l2 = scale * excess(first.l2_sectors - first.l2_hits, next.l2_sectors - next.l2_hits);
  return {.l1_hits = -in_l1,
          .l2_read_sectors = reaching_l2,
          .l2_hits = reaching_l2 - in_l2,
          .dram_read_bytes = scale * excess(first.dram_reads, next.dram_reads) * sector_bytes};
}

struct Warp {
  uint64_t block = 0;
  uint64_t thread = 0;  // Its first, within the scope.
  uint64_t pass = 0;
  uint64_t step = 0;
  uint32_t sm = 0;
  std::uint16_t lanes = 0;
  std::uint16_t patience = 0;  // How long it waits in a queue, in 1024ths of the average.
};

// Room for one block on an SM.
struct Place {
  uint32_t sm = 0;
  uint32_t age = 0;         // How many of that SM's places were filled before it.
  uint32_t running = 0;     // Warps.
  uint64_t next_block = 0;  // Its own, where the kernel deals them out.
};

std::vector<Place> places_for(const Machine& machine, uint64_t grid_blocks, uint64_t blocks) {
  std::vector<uint32_t> filled(machine.sms);
  std::vector<Place> places;
  for (const uint32_t sm : machine.first_wave(grid_blocks)) {
    if (places.size() < blocks) places.push_back({sm, filled[sm]++});
  }
  return places;
}

// A warp's steps between two sleeps. Its requests are in the backlog.
struct Round {
  uint32_t warp = 0;
  uint32_t patience = 0;
  size_t end = 0;  // Of its requests.
  uint64_t issue_centicycles = 0;
  uint64_t luck = 0;
  TimingWheel::Ticket ticket;
};

// Each warp issues a round of steps, sleeps until their data is there, and issues the next. Warps that hit therefore
// run ahead of those that miss, which near a cache's capacity moves the hit rate by tens of points.
class Simulation {
 public:
  // With `dealt`, the kernel has phases. Then it deals the blocks out itself, so each has the same place in all.
  Simulation(const experiment::Point& point, const experiment::Phase& phase, const Machine& machine,
             const Sample& sample, bool dealt, Hierarchy& hierarchy)
      : launch_(phase.launch),
        schedule_(experiment::make_schedule(phase)),
        sample_(sample),
        dealt_(dealt),
        paced_(experiment::is_paced(point, phase)),
        l2_partitions_(machine.l2_partitions),
        round_steps_(phase.chases() ? 1 : phase.launch.in_flight),
        sms_(static_cast<uint32_t>(std::min<uint64_t>(machine.sms, dealt ? launch_.blocks : sample.blocks.simulated))),
        block_warps_(static_cast<uint32_t>(launch_.warps())),
        places_(places_for(machine, dealt ? launch_.blocks : sample.blocks.simulated, sample.blocks.simulated)),
        warps_(places_.size() * block_warps_),
        ready_(sms_),
        issuers_(sms_, Link(100, 1)),
        wheel_(warps_.size() + sms_),
        hierarchy_(hierarchy) {
    for (const experiment::Stream& stream : phase.streams) {
      const bool dense = stream.addresses.stride == stream.addresses.width;
      sources_.push_back({Coalescer(phase, stream, machine.line_bytes), behaviour_of(stream, point, machine.line_bytes),
                          dense, stream.index, stream.loads(), coverage_of(phase, stream, machine, sample)});
      if (!stream.addresses.indices) continue;
      const experiment::Stream table{
          .name = "", .access = {}, .addresses = stream.addresses.table(), .buffer = most_streams + stream.index};
      sources_.push_back({Coalescer(phase, table, machine.line_bytes),
                          {.l1 = L1Priority::bypass},
                          true,
                          stream.index,
                          false,
                          coverage_of(phase, table, machine, sample)});
    }
  }

  // Returns when it ends. Where passes are cut short they run one by one, so that the rest of each can leave its mark
  // on the caches. So do those of a paced phase.
  //
  // Data that a pass goes over again is touched beforehand, so that the sample shows the steady state. Its first
  // touches then count once, and are not extrapolated.
  Cycle run(Cycle start, bool another_follows) {
    wheel_.skip_to(start);
    for (Source& source : sources_) source.tallies = {};
    const std::vector<Tally> untouched = touch_covered_data();
    displace_for_the_uncovered();
    const uint64_t together =
        paced_ || (sample_.steps.cut() && sample_.blocks.whole <= places_.size()) ? 1 : sample_.passes.simulated;
    for (uint64_t pass = 0; pass < sample_.passes.simulated; pass += together) {
      const std::vector<Source> before = sources_;
      run_passes(pass, pass + together);
      for (size_t s = 0; pass == 0 && launch_.warmup == 0 && s < sources_.size(); ++s) {
        Source& source = sources_[s];
        if (source.coverage)
          source.first_touches = extra_misses(untouched[s], source.total(), source.coverage->first_touch_scale);
      }
      if (pass + together < sample_.passes.simulated || another_follows) displace_for_the_rest(before);
    }
    return wheel_.now();
  }

  void add_to(Prediction& prediction) const {
    for (const Source& source : sources_) {
      for (size_t i = 0; i < Part::count; ++i) {
        const Tally& tally = source.tallies[i];
        const auto weighted = [share = weight(Part::at(i))](uint64_t count, bool counts) {
          return counts ? share * static_cast<double>(count) : 0;
        };
        const bool loads = source.loads;
        prediction.streams.at(source.stream) += {weighted(tally.l1_sectors, loads),
                                                 weighted(tally.l1_hits, loads),
                                                 weighted(tally.l2_sectors, loads),
                                                 weighted(tally.l2_hits, loads),
                                                 weighted(tally.dram_reads * sector_bytes, true),
                                                 weighted(tally.dram_writes * sector_bytes, true)};
      }
      StreamPrediction& stream = prediction.streams.at(source.stream);
      stream += source.loads ? source.first_touches
                             : StreamPrediction{.dram_read_bytes = source.first_touches.dram_read_bytes};
      stream.l2_hits = std::clamp(stream.l2_hits, 0.0, stream.l2_read_sectors);
    }
  }

 private:
  [[nodiscard]] double weight(const Part& part) const {
    if (part.pass == Part::Pass::warmup) return 0;
    return (part.pass == Part::Pass::late ? sample_.passes.late_weight(launch_.warmup) : 1) *
           (part.late_block ? sample_.blocks.late_weight() : 1) * (part.late_step ? sample_.steps.late_weight() : 1);
  }

  // Makes one pass of the sample with the sources that have a coverage, and returns what each counted on it.
  std::vector<Tally> touch_covered_data() {
    std::vector<Tally> counted(sources_.size());
    std::vector<Source> covered;
    for (const Source& source : sources_) {
      if (source.coverage) covered.emplace_back(source).tallies = {};
    }
    if (covered.empty()) return counted;
    std::swap(sources_, covered);
    run_passes(0, 1);
    std::swap(sources_, covered);
    for (size_t s = 0, next = 0; s < sources_.size(); ++s) {
      if (!sources_[s].coverage) continue;
      const Source& source = covered[next++];
      counted[s] = source.total();
      hierarchy_.displace(lines_left_out(source, {}, &Tally::new_l1_lines) / sms_, 0, source.behaviour, wheel_.now());
    }
    return counted;
  }

  // A line that is read again and again has a copy in each partition.
  void displace_for_the_uncovered() {
    for (const Source& source : sources_) {
      const uint64_t copies = source.behaviour.op == Op::load ? l2_partitions_ : 1;
      if (source.coverage)
        hierarchy_.displace(0, source.coverage->lines_left_out * copies, source.behaviour, wheel_.now());
    }
  }

  // The blocks and steps that were left out would have brought in new lines at the rate of the late ones. `before` are
  // the source's tallies from before the pass.
  [[nodiscard]] uint64_t lines_left_out(const Source& source, const Tallies& before, uint64_t Tally::*lines) const {
    const auto scaled_up = [](uint64_t count, const Prefix& prefix) {
      constexpr uint64_t plenty = uint64_t{1} << 30U;
      const uint64_t sixteenths = 16 * (prefix.whole - prefix.early()) / (prefix.simulated - prefix.early());
      return std::min(plenty, count * std::min(plenty, sixteenths) / 16);
    };
    uint64_t sum = 0;
    for (size_t i = 0; i < Part::count; ++i) {
      const uint64_t seen = source.tallies[i].*lines - before[i].*lines;
      uint64_t all = seen;
      if (seen > 0 && Part::at(i).late_block) all = scaled_up(all, sample_.blocks);
      if (seen > 0 && Part::at(i).late_step) all = scaled_up(all, sample_.steps);
      sum += all - seen;
    }
    return sum;
  }

  void displace_for_the_rest(const std::vector<Source>& before) {
    bool displaced = false;
    for (size_t s = 0; s < sources_.size(); ++s) {
      const Source& source = sources_[s];
      const uint64_t l1_lines = lines_left_out(source, before[s].tallies, &Tally::new_l1_lines) / sms_;
      const uint64_t l2_lines = source.coverage ? 0 : lines_left_out(source, before[s].tallies, &Tally::new_l2_lines);
      hierarchy_.displace(l1_lines, l2_lines, source.behaviour, wheel_.now());
      displaced = displaced || l2_lines > 0;
    }
    // The accesses that were left out would have kept touching the covered data meanwhile.
    if (displaced) static_cast<void>(touch_covered_data());
    displace_for_the_uncovered();
  }

  void run_passes(uint64_t first, uint64_t end) {
    next_block_ = 0;
    for (uint32_t slot = 0; slot < places_.size(); ++slot) {
      places_[slot].next_block = slot;
      start_block(slot, first, wheel_.now() + places_[slot].age * fitted::block_gap_cycles);
    }
    while (!wheel_.empty() || !rounds_.empty()) {
      // No warp wakes sooner than this after its round, so until then nothing depends on how the rounds turn out.
      const Cycle horizon = rounds_.empty() ? TimingWheel::never : rounds_.front().ticket.drawn + fitted::round_cycles;
      const uint32_t index = queue_.full() ? TimingWheel::none : wheel_.take(horizon);
      if (const uint32_t next = wheel_.expect_next(); next < warps_.size()) {
        warm_up(&warps_[next].block);
        warm_up(&warps_[next].patience);
      }
      if (index == TimingWheel::none) {
        finish_rounds();
      } else if (index >= warps_.size()) {
        issue_oldest(index - static_cast<uint32_t>(warps_.size()));
      } else if (warps_[index].pass >= end) {
        const uint32_t slot = index / block_warps_;
        if (--places_[slot].running == 0 && next_block(slot) < sample_.blocks.simulated)
          start_block(slot, first, wheel_.now());
      } else if (wheel_.empty() && rounds_.empty()) {
        run_alone(index, end);
      } else {
        make_ready(index);
      }
    }
  }

  // With no other warp to come between them, a warp's rounds are known before their times are.
  void run_alone(uint32_t index, uint64_t end) {
    const Warp& warp = warps_[index];
    Link& issuer = issuers_[warp.sm];
    Cycle now = wheel_.now();
    while (warp.pass < end) {
      while (warp.pass < end && !queue_.full()) gather_round(index);
      for (const Round& round : rounds_) {
        now = std::max(now, issuer.free());
        issuer.pass(now, round.issue_centicycles);
        now = serve(round, now);
      }
      rounds_.clear();
    }
    wheel_.skip_to(now);
    wheel_.add(index, now);
  }

  // An SM is in the agenda, after the warps, for as long as any of its warps waits to issue.
  void make_ready(uint32_t index) {
    const uint32_t sm = warps_[index].sm;
    auto& ready = ready_[sm];
    if (ready.empty()) {
      if (issuers_[sm].free() <= wheel_.now()) return issue_round(index, sm);
      wheel_.add(static_cast<uint32_t>(warps_.size()) + sm, issuers_[sm].free());
    }
    ready.push(warps_[index].block << 32U | index);
  }

  // While loads hit, a few old warps have the SM to themselves, and only their lines need to fit.
  void issue_oldest(uint32_t sm) {
    auto& ready = ready_[sm];
    const auto index = static_cast<uint32_t>(ready.top());
    ready.pop();
    issue_round(index, sm);
    if (!ready.empty()) wheel_.add(static_cast<uint32_t>(warps_.size()) + sm, issuers_[sm].free());
  }

  [[nodiscard]] uint64_t next_block(uint32_t slot) const { return dealt_ ? places_[slot].next_block : next_block_; }

  void start_block(uint32_t slot, uint64_t pass, Cycle start) {
    const uint64_t block = next_block(slot);
    ++next_block_;
    places_[slot].next_block += places_.size();
    for (uint32_t i = 0; i < block_warps_; ++i) {
      const uint64_t within = uint64_t{i} * ptx::warp_size;
      const uint64_t thread = within + (launch_.scope == Scope::grid ? block * launch_.threads : 0);
      if (thread >= schedule_.accesses) break;
      const auto lanes = static_cast<std::uint16_t>(std::min<uint64_t>(ptx::warp_size, launch_.threads - within));
      warps_[slot * block_warps_ + i] = {block, thread, pass, 0, places_[slot].sm, lanes, patience(slot, i)};
      wheel_.add(slot * block_warps_ + i, start + rng_.below(fitted::block_start_cycles));
      ++places_[slot].running;
    }
  }

  // An SM's schedulers prefer its older warps, so under load those get through their passes first.
  [[nodiscard]] std::uint16_t patience(uint32_t slot, uint32_t warp) const {
    const uint64_t places = (places_.size() + sms_ - 1) / sms_ * block_warps_;
    const uint64_t age = uint64_t{places_[slot].age} * block_warps_ + warp;
    const uint64_t spread = 1024 * fitted::seniority_percent / 100;
    return static_cast<std::uint16_t>(1024 - spread + spread * (2 * age + 1) / places);
  }

  void issue_round(uint32_t index, uint32_t sm) {
    Round& round = gather_round(index);
    round.ticket = wheel_.ticket();
    issuers_[sm].pass(wheel_.now(), round.issue_centicycles);
  }

  [[gnu::flatten]] Round& gather_round(uint32_t index) {
    Warp& warp = warps_[index];
    Round& round = rounds_.emplace_back();
    Part part{warp.pass < launch_.warmup ? Part::Pass::warmup : Part::Pass::early, warp.block >= early_blocks_, false};
    if (warp.pass >= early_passes_) part.pass = Part::Pass::late;

    uint64_t step = warp.step;
    uint64_t access = warp.thread + step * schedule_.threads;
    const uint64_t end = std::min(step + round_steps_, sample_.steps.simulated);
    const size_t begin = queue_.size();
    do {
      part.late_step = step >= early_steps_;
      const auto lanes = static_cast<uint32_t>(std::min<uint64_t>(warp.lanes, schedule_.accesses - access));
      for (Source& source : sources_) gather(source, access, lanes, warp.sm, part);
      access += schedule_.threads;
    } while (++step < end && access < schedule_.accesses);

    round.issue_centicycles = (step - warp.step) * sources_.size() * fitted::issue_centicycles +
                              (queue_.size() - begin) * fitted::issue_line_centicycles;
    warp.step = step;
    if (step == sample_.steps.simulated || access >= schedule_.accesses) {
      warp.step = 0;
      ++warp.pass;
    }
    round.warp = index;
    round.patience = warp.patience;
    round.end = queue_.size();
    round.luck = rng_.draw();
    return round;
  }

  void gather(Source& source, uint64_t access, uint32_t lanes, uint32_t sm, const Part& part) {
    const size_t lines = source.coalescer.coalesce(access, lanes, request_);
    Hierarchy::Request* const requests = queue_.extend(lines);
    Tally* const tally = &source.tallies[part.index()];
    for (size_t i = 0; i < lines; ++i) {
      // Field by field: a wide copy of what was just written in parts stalls the host.
      requests[i].line = request_[i].line;
      requests[i].behaviour = &source.behaviour;
      requests[i].tally = tally;
      requests[i].sm = sm;
      requests[i].sectors = request_[i].sectors;
      requests[i].whole_sectors = source.whole_sectors;
    }
  }

  void finish_rounds() {
    for (const Round& round : rounds_) wheel_.add(round.warp, serve(round, round.ticket.drawn), round.ticket);
    rounds_.clear();
  }

  // Returns when the warp wakes again.
  Cycle serve(const Round& round, Cycle now) {
    const Cycle wait = queue_.serve(round.end, now) - now;
    const Cycle queued = wait - std::min(wait, fitted::unqueued_cycles);
    const Cycle jitter = fitted::round_jitter_cycles + wait * fitted::wait_jitter_percent / 100;
    return now + wait - queued + queued * round.patience / 1024 + fitted::round_cycles + scaled(round.luck, jitter);
  }

  experiment::Launch launch_;
  experiment::Schedule schedule_;
  Sample sample_;
  uint64_t early_passes_ = sample_.passes.early();
  uint64_t early_blocks_ = sample_.blocks.early();
  uint64_t early_steps_ = sample_.steps.early();
  bool dealt_;
  bool paced_;
  uint64_t l2_partitions_;
  uint64_t round_steps_;
  uint32_t sms_;
  uint32_t block_warps_;
  std::vector<Place> places_;
  std::vector<Warp> warps_;
  std::vector<std::priority_queue<uint64_t, std::vector<uint64_t>, std::greater<>>> ready_;  // Block and warp.
  std::vector<Link> issuers_;
  TimingWheel wheel_;
  Hierarchy& hierarchy_;
  std::vector<Source> sources_;
  WarpRequest request_;
  RequestQueue queue_{hierarchy_};
  std::vector<Round> rounds_;  // Issued, but not yet served.
  Rng rng_{1};
  uint64_t next_block_ = 0;
};

}  // namespace

Prediction simulate(const experiment::Point& point, const Machine& machine, const std::vector<Sample>& samples,
                    CacheState state) {
  const std::vector<experiment::Phase> phases = point.phases();
  const experiment::Launch& launch = point.launch;
  Hierarchy hierarchy(machine, static_cast<uint32_t>(std::min<uint64_t>(machine.sms, launch.blocks)), state);
  std::deque<Simulation> simulations;
  Prediction prediction;
  for (size_t i = 0; i < phases.size(); ++i) {
    simulations.emplace_back(point, phases[i], machine, samples[i], phases.size() > 1, hierarchy);
    prediction.streams.resize(prediction.streams.size() + phases[i].streams.size());
  }
  Cycle now = 0;
  for (int left = launch.cache == CacheState::warm ? 2 : 1; left > 0; --left) {
    for (Simulation& simulation : simulations)
      now = simulation.run(now, left > 1 || &simulation != &simulations.back());
    hierarchy.end_launch();
  }
  for (const Simulation& simulation : simulations) simulation.add_to(prediction);
  return prediction;
}

}  // namespace cacheprobe::model
