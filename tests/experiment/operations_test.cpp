// Streams of the operations that are not basic, as far as that takes no GPU.
#include "code/sass/listing.h"
#include "core/policy/snippet.h"
#include "core/support/text.h"
#include "cuda/disassemble.h"
#include "cuda/toolkit.h"
#include "experiment/judge/gather.h"
#include "experiment/streams/checksum.h"
#include "experiment/streams/compile.h"
#include "experiment/streams/expected.h"
#include "experiment/streams/export/export.h"
#include "experiment/streams/predict.h"
#include "helpers.h"
#include "run/bundle/manifest.h"
#include "run/tune/stream_timer.h"

namespace cacheprobe::test {
namespace {

using testing::HasSubstr;

Point point_with_op(const std::string& op, const std::string& more = "") {
  return point_of("in_flight = 2", formatted("size = '1MiB'\nop = '{}'\n{}", op, more));
}

// The audit of the point's kernel, after `from` has been replaced in its listing.
KernelAudit audit_of_edited(const Point& point, const std::string& from = "", const std::string& to = "") {
  const Kernel kernel = generate_kernel(point);
  std::string listing =
      disassemble(compile_source(program_source({&kernel}), 90, kernel_cache()).cubin, 90, kernel_cache());
  for (std::size_t at = 0; !from.empty() && (at = listing.find(from, at)) != std::string::npos; at += to.size())
    listing.replace(at, from.size(), to);
  return audit_kernel(parse_listing(listing).at(kernel.name), expected_of(kernel), 90);
}

TEST(FurtherOperations, EachNeedsOnlyASizeAndPassesItsAudit) {
  SKIP_IF_EMULATED();
  const Scratch scratch;
  const std::vector<std::string> ops = names_in(std::span(all_operations).subspan(operations.size()));
  const std::string config =
      scratch.file("ops.toml", formatted("stream = [{{ size = '1MiB', op = ['{}'] }}]", joined(ops, "', '")));
  const ProcessResult result = cacheprobe({"verify", config});
  EXPECT_EQ(result.exit_code, 0) << result.output;
  EXPECT_THAT(result.output, HasSubstr("8 points: 8 pass"));
}

TEST(FurtherOperations, TheAuditSeesWhatIsMissing) {
  SKIP_IF_EMULATED();
  const Point acquire = point_with_op("load", "policy = 'acquire.gpu'");
  EXPECT_EQ(audit_of_edited(acquire).accesses.at(0).sass, "LDG.E.STRONG.GPU CCTL.IVALL");
  EXPECT_THAT(audit_of_edited(acquire, "CCTL.IVALL", "NOP").reason, HasSubstr("no CCTL.IVALL after it"));
  EXPECT_THAT(audit_of_edited(point_with_op("red", "policy = 'release.gpu'"), "MEMBAR.ALL.GPU", "NOP").reason,
              HasSubstr("no MEMBAR before it"));
  const Point bulk = point_with_op("cp.async.bulk", "policy = 'L2::evict_first'");
  EXPECT_EQ(audit_of_edited(bulk).accesses.at(0).hint, "L2::evict_first");
  EXPECT_EQ(audit_of_edited(bulk, "UBLKCP.S.G", "UBLKPF.L2").verdict, Verdict::removed);
  EXPECT_EQ(audit_of_edited(point_with_op("tex", "type = 'u64'"), "1D, 0x3", "1D, 0x1").verdict, Verdict::narrowed);
}

// A stored bundle holds this digest, and finds its kernels by their names.
TEST(FurtherOperations, LeaveStoredBundlesAsTheyAre) {
  EXPECT_EQ(device_code_digest(), load_manifest(source_file("tests/data/formats/bundle-1")).device_code);
  const Kernel plain = generate_kernel(point_with_op("load", "share = 1\nevery = 1\nwrap = true"));
  EXPECT_THAT(program_source({&plain}), testing::Not(HasSubstr("xtended")));
  EXPECT_NE(generate_kernel(point_with_op("cp.async.bulk.tensor", "policy = 'L2::128B'")).name,
            generate_kernel(point_with_op("cp.async.bulk.tensor")).name);
}

TEST(FurtherOperations, HavePlannedCountsOfTheirOwn) {
  const auto planned = [](const Point& point, const char* metric) {
    return planned_metrics(point, TrafficCounter().count(point)).values.at(metric).value;
  };
  EXPECT_EQ(planned(point_with_op("cp.async.bulk"), "bulk_read_bytes"), 1 << 20);
  EXPECT_EQ(planned(point_with_op("cp.async.bulk"), "requested_bytes"), 1 << 20);
  EXPECT_EQ(planned(point_with_op("cp.async.bulk"), "l1_sectors"), 0);
  EXPECT_EQ(planned(point_with_op("cp.async.bulk.tensor", "stride = 256"), "bulk_read_bytes"), 4096 * 32);
  EXPECT_EQ(planned(point_with_op("red"), "atomic_instructions"), 8192);
  EXPECT_EQ(planned(point_with_op("red"), "store_instructions"), 0);
  EXPECT_EQ(planned(point_with_op("atom", "type = 'u64'"), "atomic_sectors"), 32768);
  EXPECT_EQ(planned(point_with_op("discard"), "requested_bytes"), 0);
  const Point colliding = point_with_op("red", "pattern = 'broadcast'");
  EXPECT_EQ(planned_metrics(colliding, TrafficCounter().count(colliding)).find("atomic_sectors"), nullptr);
  // These are what an H200 counted.
  EXPECT_EQ(planned(point_with_op("tex", "pattern = 'zipf'"), "texture_sectors"), 230518);
  EXPECT_EQ(planned(point_with_op("tex", "type = 'u64'\npattern = 'zipf'"), "texture_sectors"), 119117);
  EXPECT_EQ(planned(point_with_op("tex", "type = 'uint4'\npattern = 'zipf'"), "texture_sectors"), 63493);
}

TEST(FurtherOperations, AreChecksummedUnlessTheDataChanges) {
  const auto sum_of = [](const Point& point) { return ChecksumCalculator().expected(point, {0}); };
  for (const char* op : {"cp.async.bulk", "cp.async.bulk.tensor", "atom", "tex"})
    EXPECT_EQ(sum_of(point_with_op(op)), sum_of(point_with_op("load"))) << op;
  for (const std::string op : {"atom", "applypriority", "red", "discard"}) {
    const Plan plan = plan_of("stream = [{ size = 4096, op = 'tex' }, { buffer = 'a', op = '" + op + "' }]");
    EXPECT_EQ(no_checksum_reason(plan.points.at(0).point).empty(), op.starts_with('a')) << op;
  }
}

TEST(FurtherOperations, HaveNoHitRateOfLoadsInTheModel) {
  const auto predicted = [](const char* op) {
    const Point point = point_of("blocks = 1\npasses = 4", formatted("size = '16KiB'\nop = '{}'", op));
    return model_metrics(point, predict_point(point, TrafficCounter().count(point)));
  };
  const Metrics bulk = predicted("cp.async.bulk");
  EXPECT_EQ(bulk.find("l1_hit_rate"), nullptr);
  EXPECT_EQ(bulk.values.at("l2_hit_rate").value, 0.75);
  const Metrics texture = predicted("tex");
  EXPECT_EQ(texture.find("l1_hit_rate"), nullptr);
  EXPECT_EQ(texture.values.at("texture_hit_rate").value, 0.75);
  const Metrics atom = predicted("atom");
  EXPECT_EQ(atom.find("l2_hit_rate"), nullptr);
  EXPECT_EQ(atom.values.at("dram_read_bytes").value, 16384);
}

TEST(FurtherOperations, TuningSearchesTheHintsOfBulkCopies) {
  const auto legal = [](const std::string& op, const std::string& more = "") {
    return transformed(tunable_streams(point_with_op(op, more)).at(0).legal, &Policy::name);
  };
  EXPECT_THAT(legal("cp.async.bulk"), testing::ElementsAre("default", "L2::evict_normal", "L2::evict_first",
                                                           "L2::evict_last", "L2::evict_unchanged"));
  EXPECT_THAT(legal("cp.async.bulk.tensor"), testing::IsSupersetOf({"L2::128B", "L2::evict_first.L2::256B"}));
  EXPECT_THAT(legal("tex"), testing::ElementsAre("default"));
  EXPECT_THAT(legal("atom", "policy = 'acquire.gpu'"), testing::ElementsAre("acquire.gpu"));
}

TEST(FurtherOperations, ExportsAndSnippetsCompile) {
  SKIP_IF_EMULATED();
  const Plan plan = plan_of(R"(
    launch.in_flight = 1
    stream = [
      { size = '1MiB', op = 'cp.async.bulk.tensor', policy = 'L2::evict_last.L2::128B', persist = 1 },
      { size = '1MiB', op = 'tex', every = 2 }, { size = 4096, op = 'cp.async.bulk' }, { size = 4096, op = 'atom' },
      { size = 4096, op = 'red' }, { size = 4096, op = 'discard' }, { size = 4096, op = 'applypriority' },
      { size = 4096, op = 'cp.async.bulk.prefetch', policy = 'L2::evict_first' }])");
  std::string source = export_point(plan, 1, "p.cu");
  EXPECT_THAT(source, testing::AllOf(HasSubstr("op_tma_ld.sum"), HasSubstr("CU_TENSOR_MAP_L2_PROMOTION_L2_128B")));
  for (const Stream& stream : plan.points.at(0).point.streams) {
    source += formatted(
        "__global__ void pasted{}(unsigned long long p, unsigned n, int x, int y, unsigned addend) {{\n"
        "  __shared__ long long s[64], b[1];\n  {} v;\n{}}}\n",
        stream.index, stream.reads_texture() ? "uint4" : "unsigned", inline_ptx(stream.access));
  }
  const Scratch scratch;
  const ProcessResult built =
      run_process({find_toolkit_file("CACHEPROBE_NVCC", {"nvcc"}, cuda_package("cuda-nvcc")), "-std=c++17",
                   "-arch=sm_90", "-cubin", scratch.file("p.cu", source), "-o", scratch.path("p.cubin")});
  EXPECT_EQ(built.exit_code, 0) << built.errors;
}

TEST(FurtherOperations, NameWhatTheyCannotDo) {
  for (const auto& [keys, cause] : std::vector<std::pair<std::string, std::string>>{
           {"op = 'cp.async.bulk', type = 'u32'", "moves 16 bytes for each thread"},
           {"op = 'cp.async.bulk', offset = 8", "multiples of 16"},
           {"op = 'cp.async.bulk', policy = 'cg'", "PTX forbids `.cg` on a cp.async.bulk"},
           {"op = 'cp.async.bulk', pattern = 'chase'", "a chase"},
           {"op = 'cp.async.bulk.tensor', pattern = 'random'", "make the record a multiple of 512 bytes"},
           {"op = 'cp.async.bulk.tensor', stride = 48", "make the size a multiple of 1536 bytes"},
           {"op = 'cp.async.bulk.tensor', pattern = 'matrix', pitch = 4096, tile_width = 96", "make tile_width"},
           {"op = 'atom', type = 'f32'", "adds whole numbers"},
           {"op = 'atom', pattern = 'chase'", "cannot atom"},
           {"op = 'atom', addressing = 'generic'", "global addresses alone"},
           {"op = 'red', policy = 'acquire.gpu'", "PTX forbids `.acquire.gpu` on a red"},
           {"policy = 'acquire'", "acquire.cta, acquire.cluster"},
           {"policy = 'acquire.relaxed.gpu'", "one memory ordering"},
           {"op = 'tex', type = 'u8'", "4, 8 or 16 bytes"},
           {"op = 'tex', offset = '512MiB'", "a texture holds 512 MiB"},
           {"op = 'discard', stride = 64", "multiples of 128"},
           {"op = 'discard', type = 'u64'", "acts on whole lines"}}) {
    const std::string config = "stream = [{ size = '1MiB', " + keys + " }]";
    EXPECT_THAT(input_error([&] { return plan_of(config); }), HasSubstr(cause)) << keys;
  }
  EXPECT_THAT(input_error([] { return point_of("threads = 48", "size = 4096\nop = 'cp.async.bulk'"); }),
              HasSubstr("whole warps"));
  EXPECT_EQ(experiment::unsupported_reason(point_with_op("cp.async.bulk"), 89), "cp.async.bulk needs sm_90 or later");
  EXPECT_EQ(experiment::unsupported_reason(point_with_op("tex"), 32), "a stream of tex needs sm_70 or later");
  EXPECT_EQ(no_probe_reason(point_with_op("atom")), "stream a's atom");
  EXPECT_EQ(no_probe_reason(point_with_op("load")), "");
}

}  // namespace
}  // namespace cacheprobe::test
