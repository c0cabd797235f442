#include <sys/stat.h>

#include <cstring>

#include "core/support/names.h"
#include "cuda/cupti.h"
#include "gpu.h"
#include "inject/watched.h"

namespace cacheprobe::test {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::UnorderedElementsAre;

// The bytes of `count` 32-bit numbers.
std::string series_bytes(unsigned count, unsigned step, unsigned first = 0) {
  std::vector<unsigned> numbers;
  for (unsigned i = 0; i < count; ++i)
    numbers.push_back(first + i * step);  // NOLINT(performance-inefficient-vector-operation)
  return {reinterpret_cast<const char*>(numbers.data()), numbers.size() * sizeof(unsigned)};
}

std::uint64_t parameter_word(const Capture& capture, std::size_t index, std::size_t offset = 0) {
  const std::string bytes = capture.parameters.at(index).substr(offset, 8);
  std::uint64_t word = 0;
  std::memcpy(&word, bytes.data(), bytes.size());
  return word;
}

CapturedMemory captured_at(const Capture& capture, std::uint64_t address) {
  for (const CapturedMemory& memory : capture.memory) {
    if (memory.holds(address)) return memory;
  }
  throw std::runtime_error("the capture lacks that memory");
}

std::vector<std::uint64_t> captured_sizes(const Capture& capture) {
  return transformed(capture.memory, &CapturedMemory::bytes);
}

void offer_every_launch(const Request& request, Reply& reply) { reply.next_offer = request.launch + 1; }

// These hold on the stand-in and on a real GPU. `image` is the program's further arguments.
using ImageArguments = std::vector<std::string>;

std::string run_scenario(WatchedProgram& watched, const std::string& scenario, ImageArguments image) {
  image.insert(image.begin(), scenario);
  std::string output = watched.run(image);
  EXPECT_THAT(watched.reasons(Topic::trouble), IsEmpty());
  return output;
}

void check_chosen_launch(WatchedProgram& watched, const ImageArguments& image) {
  watched.change = [](const Request& request, Reply& reply) {
    if (request.kernel == "scale" && request.launch == 3) return;
    if (request.topic == Topic::offer) reply = {.next_offer = request.kernel == "scale" ? 3U : 0U};
  };
  EXPECT_EQ(run_scenario(watched, "two", image), "14141952\n2147450880\n");
  EXPECT_THAT(transformed(watched.on(Topic::offer), &Request::launch), ElementsAre(1, 1, 3));
  const Capture capture = watched.capture(0);
  EXPECT_EQ(capture.kernel, "scale");
  EXPECT_EQ(capture.launch, 3);
  EXPECT_THAT(capture.blocks, ElementsAre(4, 1, 1));
  EXPECT_THAT(capture.threads, ElementsAre(256, 1, 1));
  EXPECT_EQ(capture.carveout, std::nullopt);
  EXPECT_EQ(capture.parameters.at(2), series_bytes(1, 0, 1024));
  ASSERT_EQ(capture.memory.size(), 1);
  const CapturedMemory& memory = capture.memory[0];
  EXPECT_EQ(memory.address, parameter_word(capture, 0));
  EXPECT_EQ(watched.captured_file(0, memory.file), series_bytes(1024, 9));
  EXPECT_EQ(memory.digest_before, memory_digest(series_bytes(1024, 9)));
  EXPECT_EQ(memory.digest_after, memory_digest(series_bytes(1024, 27)));
  EXPECT_EQ(watched.totals["scale"].launches, 3);
  EXPECT_EQ(watched.totals["gather"].launches, 2);
}

void check_stored_pointers(WatchedProgram& watched, const ImageArguments& image) {
  EXPECT_EQ(run_scenario(watched, "pointers", image), "1056768\n");
  const Capture capture = watched.capture(0);
  EXPECT_THAT(captured_sizes(capture), UnorderedElementsAre(8, 4, 16, 4096, 4100, 4104));
  EXPECT_EQ(std::ranges::count(capture.memory, "bias", &CapturedMemory::variable), 1);
  const CapturedMemory out = captured_at(capture, parameter_word(capture, 0, 16) - 1);
  EXPECT_EQ(out.digest_before, 0);
  EXPECT_EQ(out.digest_after, memory_digest(series_bytes(1024, 2, 9)));
}

void check_segments(WatchedProgram& watched, const ImageArguments& image) {
  EXPECT_EQ(run_scenario(watched, "segments", image), "1571328\n");
  const Capture capture = watched.capture(0);
  EXPECT_THAT(captured_sizes(capture), ElementsAre(4096, 6 << 20));
  EXPECT_EQ(capture.memory.at(1).address, parameter_word(capture, 1) - (2 << 20));
}

void check_waiting_kernel(WatchedProgram& watched, const ImageArguments& image) {
  watched.hello.time_limit_s = 0.2;
  watched.change = offer_every_launch;
  EXPECT_EQ(run_scenario(watched, "waits", image), "4713984\n");
  EXPECT_THAT(watched.reasons(Topic::captured),
              ElementsAre(HasSubstr("it did not end within 0.2 s"), HasSubstr("the work before it did not end"), ""));
}

void check_graph(WatchedProgram& watched, const ImageArguments& image) {
  EXPECT_EQ(run_scenario(watched, "graph", image), "523776\n");
  ASSERT_EQ(watched.on(Topic::offer).size(), 2);
  EXPECT_EQ(watched.capture(0).kernel, "gather");
  EXPECT_EQ(watched.capture(1).kernel, "scale");
  EXPECT_EQ(watched.capture(1).launch, 2);
  EXPECT_THAT(watched.totals["gather"], testing::FieldsAre(3, 3, testing::Gt(0)));
  EXPECT_THAT(watched.totals["scale"], testing::FieldsAre(2, 0, testing::Gt(0)));
}

constexpr const char* sums_of_changing_graph = "1571328\n14141952\n42425856\n127277568\n";

void check_changing_graph(WatchedProgram& watched, const ImageArguments& image) {
  watched.change = [](const Request& request, Reply& reply) {
    if (request.topic == Topic::offer && request.kernel == "scale") reply.folder.clear();
    offer_every_launch(request, reply);
  };
  EXPECT_EQ(run_scenario(watched, "changing-graph", image), sums_of_changing_graph);
  const std::array factors{3U, 27U, 81U};
  for (std::size_t i = 0; i < factors.size(); ++i) {
    const Capture capture = watched.capture(i);
    EXPECT_EQ(capture.launch, i + 1);
    EXPECT_THAT(capture.blocks, ElementsAre(4, 1, 1));
    EXPECT_THAT(capture.cluster, Each(0));
    EXPECT_EQ(capture.carveout, std::nullopt);
    const CapturedMemory table = captured_at(capture, parameter_word(capture, 1));
    EXPECT_EQ(table.digest_before, memory_digest(series_bytes(1024, factors.at(i))));
    EXPECT_EQ(table.digest_after, table.digest_before);
    const CapturedMemory out = captured_at(capture, parameter_word(capture, 2));
    EXPECT_EQ(out.digest_before, 0);
    EXPECT_EQ(out.digest_after, table.digest_before);
  }
  EXPECT_EQ(watched.totals["scale"].launches, 5);
  EXPECT_EQ(watched.on(Topic::offer).size(), 8);
}

void check_managed(WatchedProgram& watched, const ImageArguments& image) {
  EXPECT_EQ(run_scenario(watched, "managed", image), "1571328\n");
  EXPECT_THAT(watched.reasons(Topic::captured), ElementsAre(HasSubstr("managed memory")));
}

void check_other_threads(WatchedProgram& watched, const ImageArguments& image) {
  run_scenario(watched, "threads", image);
  const Capture capture = watched.capture(1);
  const CapturedMemory table = captured_at(capture, parameter_word(capture, 1));
  EXPECT_EQ(table.digest_after, table.digest_before);
  EXPECT_EQ(captured_at(capture, parameter_word(capture, 2)).digest_after, table.digest_before);
}

void check_reset(WatchedProgram& watched, const ImageArguments& image) {
  run_scenario(watched, "reset", image);
  EXPECT_EQ(watched.totals["scale"].launches, 3);
}

void check_launch_settings(WatchedProgram& watched, const ImageArguments& image) {
  watched.change = offer_every_launch;
  EXPECT_EQ(run_scenario(watched, "launches", image), "42425856\n");
  EXPECT_THAT(watched.reasons(Topic::captured), ElementsAre("", "", "", "", HasSubstr("launch attribute 15"),
                                                            HasSubstr("the launch failed with CUDA_ERROR_")));
  const Capture cooperative = watched.capture(0);
  EXPECT_TRUE(cooperative.is_cooperative);
  EXPECT_EQ(cooperative.shared_bytes, 128);
  EXPECT_EQ(cooperative.carveout, 100);
  const Capture packed = watched.capture(1);
  EXPECT_FALSE(packed.is_cooperative);
  EXPECT_EQ(packed.parameters, cooperative.parameters);
  EXPECT_EQ(packed.carveout, 25);
  EXPECT_EQ(packed.window.bytes, 0);
  const Capture own_stream = watched.capture(2);
  EXPECT_THAT(own_stream.window, testing::FieldsAre(parameter_word(packed, 0), 2048, 0.5, 2, 1));
  EXPECT_GT(own_stream.persisting_bytes, 0);
  const Capture configured = watched.capture(3);
  EXPECT_THAT(configured.blocks, ElementsAre(4, 1, 1));
  EXPECT_THAT(configured.cluster, ElementsAre(2, 1, 1));
  EXPECT_EQ(configured.window.bytes, 4096);
  EXPECT_EQ(configured.carveout, 75);
}

struct CaptureCase {
  const char* name;
  void (*check)(WatchedProgram&, const ImageArguments&);

  friend std::ostream& operator<<(std::ostream& out, const CaptureCase& own) { return out << own.name; }
};

constexpr std::array<CaptureCase, 10> capture_cases{{{"SavesTheChosenLaunch", check_chosen_launch},
                                                     {"FollowsStoredPointersAndNoOthers", check_stored_pointers},
                                                     {"JoinsAdjoiningPieces", check_segments},
                                                     {"GivesUpOnAKernelThatWaits", check_waiting_kernel},
                                                     {"WaitsWhileAGraphIsRecorded", check_graph},
                                                     {"StepsThroughAGraphAsItIsChanged", check_changing_graph},
                                                     {"RefusesManagedMemory", check_managed},
                                                     {"HoldsOtherThreadsBack", check_other_threads},
                                                     {"KeepsTotalsOverAReset", check_reset},
                                                     {"RecordsHowItWasLaunched", check_launch_settings}}};

class InjectedCapture : public testing::TestWithParam<CaptureCase> {};

TEST_P(InjectedCapture, OnTheStandIn) {
  WatchedProgram watched;
  GetParam().check(watched, {});
}
INSTANTIATE_TEST_SUITE_P(Inject, InjectedCapture, testing::ValuesIn(capture_cases), testing::PrintToStringParamName());

class GpuInjectedCapture : public GpuTest, public testing::WithParamInterface<CaptureCase> {};

TEST_P(GpuInjectedCapture, OnTheRealDriver) {
  const bool needs_clusters = GetParam().check == check_launch_settings;
  if (needs_clusters && gpu().arch < 90) GTEST_SKIP() << "this GPU has no clusters";
  const Scratch scratch;
  const std::string image = stand_in_image(scratch, "fatbin", gpu().arch);
  for (const char* loader : {"data", "library"}) {
    WatchedProgram watched;
    watched.variables = {"CACHEPROBE_CUPTI=" + cupti().file.string()};
    // That scenario sets a function's attributes, and so cannot use a CUkernel.
    GetParam().check(watched, {image, needs_clusters ? "library-function" : loader});
  }
}
INSTANTIATE_TEST_SUITE_P(Gpu, GpuInjectedCapture, testing::ValuesIn(capture_cases), testing::PrintToStringParamName());

TEST(InjectedMemory, IsPrivateAndHasHolesForZeros) {
  WatchedProgram watched;
  run_scenario(watched, "segments", {});
  for (const auto& file : std::filesystem::directory_iterator(watched.on(Topic::captured).at(0).folder)) {
    struct stat facts {};
    ASSERT_EQ(stat(file.path().c_str(), &facts), 0);
    EXPECT_EQ(facts.st_mode & 0777U, 0600U) << file;
    EXPECT_LT(facts.st_blocks * 512, 1 << 20) << file;
  }
  const CapturedMemory out = watched.capture(0).memory.at(1);
  EXPECT_EQ(out.digest_after, memory_digest(series_bytes(1024, 3), 2 << 20));
}

TEST(InjectedMemory, IsNotLedAstrayByIndices) {
  WatchedProgram watched;
  run_scenario(watched, "indices", {});
  EXPECT_THAT(captured_sizes(watched.capture(0)), ElementsAre(4096, 4096));
}

TEST(InjectedMemory, IsFoundThroughPointersAmongIntegers) {
  WatchedProgram watched;
  run_scenario(watched, "records", {});
  EXPECT_THAT(captured_sizes(watched.capture(0)), UnorderedElementsAre(4096, 4096, 300, 4 << 20));
}

TEST(InjectedMemory, IsCheckedAgainstTheDiskBeforeAnyIsWritten) {
  WatchedProgram watched;
  run_scenario(watched, "huge", {});
  EXPECT_THAT(watched.reasons(Topic::captured), ElementsAre(testing::ContainsRegex("reach 32 TiB.*has only .* free")));
  EXPECT_FALSE(std::filesystem::exists(watched.on(Topic::captured).at(0).folder + "/memory-0.bin"));
}

TEST(InjectedMemory, OfALargeAllocationGrowsFromItsPointersUntilATrialHolds) {
  WatchedProgram watched;
  std::vector<std::vector<std::uint64_t>> tried;
  watched.change = [&](const Request& request, Reply& reply) {
    if (request.topic != Topic::trial) return;
    tried.push_back(transformed(load_capture(request.folder + "/" + capture_file).memory,
                                [](const CapturedMemory& piece) { return piece.bytes >> 24U; }));
    reply.trial = tried.size() == 1 ? TrialOutcome::too_little : TrialOutcome::enough;
  };
  EXPECT_EQ(run_scenario(watched, "arena", {}), "523776\n");
  EXPECT_THAT(tried, ElementsAre(ElementsAre(17, 17), ElementsAre(68, 68)));
  const Capture capture = watched.capture(0);
  EXPECT_THAT(capture.trimmed, ElementsAre(testing::Field(&CapturedRange::bytes, std::uint64_t{8} << 30U)));
  const CapturedMemory out = captured_at(capture, parameter_word(capture, 2));
  EXPECT_EQ(out.digest_after, memory_digest(series_bytes(1024, 1), parameter_word(capture, 2) - out.address));
}

TEST(InjectedGraph, LeadsToTheLibraryThatItsKernelsCameFrom) {
  WatchedProgram watched;
  check_changing_graph(watched, {watched.scratch.file("image", "// Any text.\n"), "library"});
}

TEST(InjectedGraph, IsLeftAloneIfTheDriverDestroysItAllTheSame) {
  WatchedProgram watched;
  watched.change = offer_every_launch;
  watched.variables.emplace_back("STAND_IN_DEAF=1");
  EXPECT_EQ(run_scenario(watched, "changing-graph", {}), sums_of_changing_graph);
  EXPECT_THAT(watched.reasons(Topic::captured), ElementsAre("", "", "", "", "", ""));
}

TEST(InjectedMemory, DoesNotEndAProgramWhoseFilesAreLimited) {
  WatchedProgram watched;
  EXPECT_EQ(watched.run({"segments"}, {"sh", "-c", "ulimit -f 100 && exec \"$@\"", "sh"}), "1571328\n");
  EXPECT_THAT(watched.reasons(Topic::captured), ElementsAre(HasSubstr("File too large")));
}

TEST(InjectedMemory, OfAnotherGpuIsRefusedAndTheHostsIsMarked) {
  WatchedProgram watched;
  watched.variables.emplace_back("STAND_IN_PEER=1");
  run_scenario(watched, "pointers", {});
  EXPECT_THAT(watched.reasons(Topic::captured), ElementsAre(HasSubstr("another GPU's memory")));
  WatchedProgram pinned;
  run_scenario(pinned, "pinned", {});
  EXPECT_THAT(transformed(pinned.capture(0).memory, &CapturedMemory::is_pinned), ElementsAre(false, true));
}

TEST(InjectedMemory, RefusesAPointerToAVariable) {
  WatchedProgram watched;
  watched.change = [](const Request& /*request*/, Reply& reply) { reply.variables = {"bias"}; };
  run_scenario(watched, "symbol", {});
  EXPECT_THAT(watched.reasons(Topic::captured), ElementsAre(HasSubstr("a pointer to the variable bias")));
}

TEST(InjectedGate, LetsThroughAThreadThatABlockingLaunchWaitsFor) {
  WatchedProgram watched;
  watched.hello.time_limit_s = 0.1;
  watched.variables.emplace_back("CUDA_LAUNCH_BLOCKING=1");
  run_scenario(watched, "partner", {});
  EXPECT_THAT(watched.reasons(Topic::captured), ElementsAre(HasSubstr("it did not end within 0.1 s")));
}

TEST(InjectedCode, ThatIsRefusedGivesTheParentsReason) {
  WatchedProgram watched;
  watched.change = [](const Request& /*request*/, Reply& reply) { reply.refusal = "it uses a texture"; };
  EXPECT_EQ(run_scenario(watched, "two", {}), "14141952\n2147450880\n");
  EXPECT_THAT(watched.reasons(Topic::captured), ElementsAre("it uses a texture", "it uses a texture"));
  EXPECT_THAT(transformed(watched.on(Topic::code), &Request::arch), Each(90));
}

}  // namespace
}  // namespace cacheprobe::test
