#include "run/tune/search.h"

#include <cmath>
#include <map>
#include <set>
#include <stdexcept>

#include "core/result/metrics.h"
#include "core/support/statistics.h"
#include "core/support/text.h"

namespace cacheprobe::run {
namespace {

// A change must save this share of the time, and more than the timer resolves, to be worth making.
constexpr double least_saving = 0.01;

constexpr std::size_t screening_repeats = 3;
constexpr std::size_t final_repeats = 31;
constexpr std::size_t most_finalists = 5;

std::string key_of(const Assignment& policies) {
  std::vector<std::string> names;
  for (const Policy& policy : policies) names.push_back(policy.name());
  return joined(names, " ");
}

std::size_t length_of(const Assignment& policies) {
  std::size_t modifiers = 0;
  for (const Policy& policy : policies) modifiers += policy.modifiers.size();
  return modifiers;
}

// Climbs from the baseline. Each round times every move from the best so far, and then the good moves together.
class Search {
 public:
  Search(std::vector<Move> moves, Assignment baseline, CandidateTimer& timer)
      : timer_(timer), moves_(std::move(moves)), best_(std::move(baseline)) {
    time({best_});
    if (!times_.contains(key_of(best_))) throw std::runtime_error("the baseline cannot be timed");
  }

  // Returns whether it found a better assignment.
  bool climb() {
    const Assignment start = best_;
    std::vector<Assignment> neighbours;
    neighbours.reserve(moves_.size());
    for (const Move& move : moves_) neighbours.push_back(after(move, start).value_or(start));
    time(neighbours);

    std::multimap<double, const Move*> good;
    for (std::size_t i = 0; i < moves_.size(); ++i) {
      if (beats(neighbours[i], start)) good.emplace(score(neighbours[i]), &moves_[i]);
    }
    std::vector<Assignment> combined{start};
    std::set<std::pair<std::size_t, PolicyPart>> settled;
    for (const auto& entry : good) {
      const Move& move = *entry.second;
      const auto is_settled = [&](std::size_t access) { return settled.contains({access, move.part}); };
      if (std::any_of(move.accesses.begin(), move.accesses.end(), is_settled)) continue;
      for (const std::size_t access : move.accesses) settled.emplace(access, move.part);
      combined.push_back(after(move, combined.back()).value_or(combined.back()));
    }
    time(combined);
    for (const Assignment& policies : combined) {
      if (beats(policies, best_)) best_ = policies;
    }
    return !good.empty();
  }

  // The best, and then the fastest of the others.
  [[nodiscard]] std::vector<Assignment> leaders(const Assignment& baseline) const {
    std::multimap<double, Assignment> ranked;
    for (const auto& [key, timed] : times_) {
      if (key != key_of(baseline)) ranked.emplace(key == key_of(best_) ? 0 : score(timed.policies), timed.policies);
    }
    std::vector<Assignment> chosen;
    for (auto next = ranked.begin(); next != ranked.end() && chosen.size() < most_finalists; ++next)
      chosen.push_back(next->second);
    return chosen;
  }

  [[nodiscard]] std::size_t kernels() const { return times_.size(); }

 private:
  struct Timed {
    Assignment policies;
    double microseconds;
  };

  // In batches, so that a slow kernel cannot take the search far past its time.
  void time(const std::vector<Assignment>& wanted) {
    constexpr double batch_us = 2e6;
    const double candidate_us = times_.empty() ? batch_us : screening_repeats * score(best_);
    const auto batch_size = static_cast<std::size_t>(std::clamp(batch_us / candidate_us, 1.0, 256.0));
    std::vector<Assignment> batch;
    for (std::size_t i = 0; i < wanted.size(); ++i) {
      if (tried_.insert(key_of(wanted[i])).second) batch.push_back(wanted[i]);
      if (batch.empty() || (batch.size() < batch_size && i + 1 < wanted.size())) continue;
      if (!times_.empty() && timer_.out_of_time()) return;
      const std::vector<std::vector<double>> samples = timer_.time(batch, screening_repeats);
      for (std::size_t k = 0; k < batch.size(); ++k) {
        if (!samples[k].empty()) times_.emplace(key_of(batch[k]), Timed{batch[k], median(samples[k])});
      }
      batch.clear();
    }
  }

  // The time, with a little on top for each modifier, so that of two that tie the simpler comes first.
  [[nodiscard]] double score(const Assignment& policies) const {
    const Timed* timed = find_mapped(times_, key_of(policies));
    if (timed == nullptr) return HUGE_VAL;
    return timed->microseconds * (1 + least_saving / 5 * static_cast<double>(length_of(policies)));
  }

  [[nodiscard]] bool beats(const Assignment& a, const Assignment& b) const {
    return score(a) < score(b) * (1 - least_saving) - timer_resolution_us;
  }

  CandidateTimer& timer_;
  std::vector<Move> moves_;
  Assignment best_;
  std::set<std::string> tried_;
  std::map<std::string, Timed> times_;
};

struct Finalist {
  Assignment policies;
  double time_us = 0;
  Gain gain;
};

// The simplest of those that surely beat the baseline and that the fastest, which is the first, does not surely beat.
const Finalist* winner_among(const std::vector<Finalist>& finalists, double baseline_us) {
  const Finalist* winner = nullptr;
  for (const Finalist& finalist : finalists) {
    if (finalist.gain.low < 1 + least_saving || baseline_us - finalist.time_us <= timer_resolution_us) continue;
    const bool ties = finalist.gain.high >= finalists.front().gain.low;
    if (winner == nullptr || (ties && length_of(finalist.policies) < length_of(winner->policies))) winner = &finalist;
  }
  return winner;
}

}  // namespace

// The median lies outside the k-th least and k-th greatest of n samples only if fewer than k fell on one side of it.
Gain gain_between(const std::vector<double>& baseline, const std::vector<double>& other) {
  constexpr double one_tail = 0.005;
  std::vector<double> ratios = baseline;
  for (std::size_t repeat = 0; repeat < ratios.size(); ++repeat) ratios[repeat] /= other.at(repeat);
  std::sort(ratios.begin(), ratios.end());
  const auto n = static_cast<double>(ratios.size());
  std::size_t left_out = 0;
  double exactly = std::exp2(-n);
  for (double at_most = exactly;; ++left_out) {
    exactly *= (n - static_cast<double>(left_out)) / static_cast<double>(left_out + 1);
    at_most += exactly;
    if (at_most > one_tail) break;
  }
  return {ratios.at(left_out), median(ratios), ratios.at(ratios.size() - 1 - left_out)};
}

SearchResult search_policies(const std::vector<TunableAccess>& accesses, CandidateTimer& timer) {
  Assignment baseline;
  for (const TunableAccess& access : accesses) baseline.push_back(access.own);
  Search search(possible_moves(accesses), baseline, timer);
  bool improved = true;
  while (improved && !timer.out_of_time()) improved = search.climb();
  Tuning tuning{.kernels = search.kernels(), .repeats = final_repeats, .finished = !improved && !timer.out_of_time()};

  // The leaders were picked for being fast, in part by luck. So their gain comes from new repeats alone.
  std::vector<Assignment> candidates = search.leaders(baseline);
  candidates.push_back(baseline);
  const std::vector<std::vector<double>> samples = timer.time(candidates, final_repeats);
  tuning.baseline_us = median(samples.back());
  std::vector<Finalist> finalists;
  for (std::size_t i = 0; i + 1 < candidates.size(); ++i) {
    if (samples[i].empty()) continue;
    finalists.push_back({candidates[i], median(samples[i]), gain_between(samples.back(), samples[i])});
  }
  std::stable_sort(finalists.begin(), finalists.end(),
                   [](const Finalist& a, const Finalist& b) { return a.gain.value > b.gain.value; });

  const Finalist* winner = winner_among(finalists, tuning.baseline_us);
  for (const Finalist& finalist : finalists) {
    std::map<std::string, std::string> by_name;
    for (std::size_t i = 0; i < accesses.size(); ++i) by_name[accesses[i].name] = finalist.policies[i].name();
    tuning.finalists.push_back(
        {.policies = by_name, .time_us = finalist.time_us, .gain = finalist.gain, .is_winner = &finalist == winner});
  }
  return {.tuning = tuning, .winner = winner != nullptr ? std::optional(winner->policies) : std::nullopt};
}

}  // namespace cacheprobe::run
