#pragma once

#include <string>
#include <vector>

#include "core/support/text.h"
#include "helpers.h"
#include "results/import/import.h"

namespace cacheprobe::test {

// The figures behind docs/questions/tk1-shared-table.md, with a made-up utilization.
inline constexpr const char* tk1_text = R"txt(==71== NVPROF is profiling process 71, command: ./table
3 buffers ready
==71== Event result:
Invocations                Event Name         Min         Max         Avg
Device "GK20A (0)"
	Kernel: lookup(unsigned char const *, int)
          1         elapsed_cycles_sm    11829920    11829920    11829920

==71== Metric result:
Invocations               Metric Name              Metric Description         Min         Max         Avg
Device "GK20A (0)"
	Kernel: lookup(unsigned char const *, int)
          1            gld_throughput          Global Load Throughput  2.1534GB/s  2.1534GB/s  2.1534GB/s
          1        l2_read_throughput           L2 Throughput (Reads)  2.2487GB/s  2.2487GB/s  2.2487GB/s
          1          gld_transactions        Global Load Transactions      937500      937500      937500
          1          gst_transactions       Global Store Transactions      312500      312500      312500
          1      l2_read_transactions            L2 Read Transactions      978969      978969      978969
          1     l2_write_transactions           L2 Write Transactions      312521      312521      312521
          1            gld_efficiency   Global Memory Load Efficiency     100.00%     100.00%     100.00%
          1  l1_cache_global_hit_rate              L1 Global Hit Rate       0.00%       0.00%       0.00%
          1            l2_utilization            L2 Cache Utilization     Low (1)     Low (1)     Low (1)
10 passes done
)txt";

inline constexpr const char* nvprof_header =
    R"("Device","Kernel","Invocations","Metric Name","Metric Description","Min","Max","Avg")"
    "\n";

inline constexpr const char* ncu_header =
    R"("ID","Process ID","Kernel Name","Device","CC","Section Name","Metric Name","Metric Unit","Metric Value")"
    "\n";

struct SampleFigure {
  std::string name;
  std::string value;
  std::string unit = {};
};

inline std::string nvprof_csv(const std::string& device, const std::vector<SampleFigure>& figures) {
  std::string text = nvprof_header;
  for (const SampleFigure& figure : figures)
    text +=
        formatted("\"{0} (0)\",\"k(int, int)\",1,\"{1}\",\"Words\",{2},{2},{2}\n", device, figure.name, figure.value);
  return text;
}

inline std::string ncu_csv(const std::string& capability, const std::vector<SampleFigure>& figures) {
  std::string text = ncu_header;
  for (const SampleFigure& figure : figures) {
    text += formatted(R"("0","9","k","0","{}","Memory","{}","{}","{}")", capability, figure.name, figure.unit,
                      figure.value) +
            "\n";
  }
  return text;
}

inline PointResult imported_point(const std::string& text) {
  return import_profile(parse_profile(text, "p"), "p").run.experiments.at(0).points.at(0);
}

}  // namespace cacheprobe::test
