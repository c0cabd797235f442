#pragma once

#include "core/result/result.h"
#include "parts.h"

namespace cacheprobe::test {

// Two points, of which the second fails.
inline RunResult made_up_run() {
  PointResult good;
  good.params = {{"a.policy", "cg"}, {"a.size", std::uint64_t{16384}}};
  good.audit = {Verdict::ok, "", {{"ld.global.cg.u32", "LDG.E.STRONG.GPU", Verdict::ok, "", 4}}};
  good.cross_checks = {{"counters", Outcome::pass, ""}, {"checksum", Outcome::pass, ""}};
  good.metrics.values = {{"l1_hit_rate", {0, Source::counter}},
                         {"l2_hit_rate", {0.9375, Source::counter}},
                         {"l2_read_sectors", {8192, Source::counter}},
                         {"bandwidth_gbs", {19.5, Source::timer, 19.25, 19.75, 0.125}}};
  good.expectations = {{{"l1_hit_rate", {}, 0.01, {}, {"demo.toml", 9}}, Outcome::pass, ""}};
  good.status = Status::pass;

  PointResult bad = good;
  bad.params[0].second = "ca";
  bad.audit.accesses[0] = {"ld.global.ca.u32", "LDG.E.STRONG.SM", Verdict::ok, "", 4};
  bad.metrics.values["l1_hit_rate"] = {0.5, Source::counter, 0.3, 0.7, 0.08};
  bad.metrics.values.erase("l2_hit_rate");
  bad.metrics.absent["l2_hit_rate"] = "no load reached L2";
  bad.findings = {{"counts_vary", "it varies"}};
  bad.expectations[0].outcome = Outcome::fail;
  bad.expectations[0].reason = "too high";
  bad.status = Status::fail;
  bad.reasons = {"too high"};

  RunResult run;
  run.conditions.cuda_version = "13.0";
  run.experiments = {{"demo",
                      "Why?",
                      "# text",
                      {"Some GPU", 90, 132, 2048, 32, 262144, 62914560},
                      {"a"},
                      {"a.policy"},
                      {},
                      {good, bad}}};
  return run;
}

}  // namespace cacheprobe::test
