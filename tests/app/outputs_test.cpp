#include "app/cli/output_kinds.h"
#include "core/support/printable.h"
#include "core/support/text.h"
#include "helpers.h"
#include "results/made_up.h"
#include "results/report/formats.h"
#include "results/report/json.h"
#include "results/report/json_reader.h"

namespace cacheprobe::test {
namespace {

using testing::HasSubstr;

class Outputs : public testing::Test, protected Scratch {
 protected:
  // In the test's folder, with the program as $0.
  ProcessResult in_shell(const std::string& script) {
    return run_process({"bash", "-c", "cd \"$1\" && " + script, program(), folder.path()});
  }

  std::string result = file("r.json", json_report(made_up_run()));
  std::string table = csv_report(made_up_run());
  std::string config = file("c.toml", "launch.blocks = 1\nstream = [{ size = ['4KiB', '8KiB'] }]");
};

TEST_F(Outputs, ReplaceOnlyAFileThatIsEmptyOrOfTheirOwnKind) {
  const std::vector<std::string> flags{"--json", "--csv", "--html", "--junit"};
  const auto write = [&](const std::string& flag, const std::string& to) {
    return cacheprobe({"run", config, "--target", "c1060", flag, to});
  };
  for (const std::string& first : flags) {
    const std::string output = file("output", "");
    ASSERT_EQ(write(first, output).exit_code, 0);
    const std::string written = read_file(output);
    for (const std::string& second : flags) {
      EXPECT_EQ(write(second, output).exit_code, second == first ? 0 : 2) << first << " " << second;
      EXPECT_EQ(read_file(output), written);
    }
  }
}

TEST_F(Outputs, TellOurFilesFromThoseThatLookLikeThem) {
  const auto content = [&](OutputKind kind, const std::string& text) { return content_of(file("output", text), kind); };
  EXPECT_EQ(content_of(source_file("tests/data/formats/result-1.json"), OutputKind::json), Content::ours);
  EXPECT_EQ(content(OutputKind::json, read_file(result).substr(0, 500)), Content::ours);
  EXPECT_EQ(content_of(source_file("tests/data/formats/bundle-1/bundle.json"), OutputKind::json), Content::foreign);
  EXPECT_EQ(content(OutputKind::json, "{\"mine\": " + read_file(result) + "}"), Content::foreign);
  EXPECT_EQ(content(OutputKind::csv, "experiment,point,value\n"), Content::foreign);
  EXPECT_EQ(content(OutputKind::csv, std::string(table).insert(table.find('\n'), ",my notes")), Content::foreign);
  EXPECT_EQ(content(OutputKind::html, "<!DOCTYPE html>\n<title>On cacheprobe</title>\n"), Content::foreign);
  EXPECT_EQ(content(OutputKind::junit, "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>"), Content::foreign);

  const std::string target = read_file(source_file("configs/targets/h200.toml"));
  const std::string with_its_digest = with_digest(target, OutputKind::target);
  EXPECT_EQ(content(OutputKind::target, target), Content::unsure);
  EXPECT_EQ(content(OutputKind::target, with_its_digest), Content::ours);
  EXPECT_EQ(content(OutputKind::target, with_its_digest + "dram_peak_gbs = 1\n"), Content::edited);
  EXPECT_EQ(content(OutputKind::target, read_file(config)), Content::foreign);
}

TEST_F(Outputs, ReplaceAnyFileButAnInputWithForce) {
  const std::string header = file("h.cuh", "// mine\n");
  EXPECT_THAT(cacheprobe({"report", result, "--csv", header}).errors, HasSubstr("add --force"));
  EXPECT_EQ(cacheprobe({"characterize", "-o", config}).exit_code, 2) << "before it looks for a GPU";
  EXPECT_EQ(read_file(header), "// mine\n");
  EXPECT_EQ(cacheprobe({"report", result, "--csv", header, "--force"}).exit_code, 0);
  EXPECT_EQ(read_file(header), table);

  std::filesystem::create_hard_link(result, path("hard"));
  std::filesystem::create_symlink(result, path("soft"));
  for (const std::string& output : {result, path("hard"), path("soft")})
    EXPECT_THAT(cacheprobe({"report", result, "--csv", output, "--force"}).errors, HasSubstr("overwrite the input"));
  EXPECT_EQ(cacheprobe({"report", result, "--csv", ""}).exit_code, 2);
}

TEST_F(Outputs, KeepTheEditsToAnExportedProgram) {
  const std::string source = path("p.cu");
  const auto export_point = [&](const char* number) {
    return cacheprobe({"export", config, "--point", number, "-o", source});
  };
  ASSERT_EQ(export_point("1").exit_code, 0);
  ASSERT_EQ(export_point("2").exit_code, 0);
  std::string edited = read_file(source);
  edited.replace(edited.find("8192"), 4, "9999");
  file("p.cu", edited);
  EXPECT_THAT(export_point("2").errors, HasSubstr("has been edited"));
  EXPECT_EQ(read_file(source), edited);

  const std::string with_no_digest = edited.substr(0, edited.rfind("//"));
  file("p.cu", with_no_digest);
  EXPECT_EQ(export_point("2").exit_code, 0);
  EXPECT_EQ(read_file(source + ".old"), with_no_digest);

  file("p.cu", "__global__ void mine() {}\n");
  EXPECT_EQ(export_point("2").exit_code, 2);
}

TEST_F(Outputs, GoToADescriptorAsTheShellOpenedIt) {
  SKIP_IF_EMULATED();
  for (const std::string redirected : {"/dev/stdout >> log", "/dev/fd/1 >> log", "/dev/stderr 2>> log",
                                       "/dev/fd/7 7>> log", "/proc/self/fd/7 7>> log", "log >> log", "log 2>> log"}) {
    file("log", "earlier\n");
    EXPECT_EQ(in_shell("\"$0\" report r.json --csv " + redirected).exit_code, 0) << redirected;
    EXPECT_EQ(read_file(path("log")), "earlier\n" + table) << redirected;
  }
  const std::string printed = in_shell("\"$0\" run c.toml --target c1060 --json /dev/stdout | cat").output;
  EXPECT_EQ(parse_result(printed, "the output").experiments.at(0).points.size(), 2U);
  EXPECT_EQ(in_shell("mkfifo pipe && { \"$0\" report r.json --csv pipe & timeout 60 cat pipe; }").output, table);
  EXPECT_EQ(in_shell("\"$0\" report r.json --csv /dev/stdin < log").exit_code, 2);
  EXPECT_EQ(in_shell("\"$0\" report r.json --csv /dev/fd/7 7>&-").exit_code, 2);
}

TEST_F(Outputs, SpareAFileThatAPipedConfigNames) {
  SKIP_IF_EMULATED();
  file("c.toml", "stream = [{ pattern = 'indices', file = '" + file("i.txt", "1 2") + "' }]");
  EXPECT_THAT(in_shell("cat c.toml | \"$0\" run /dev/stdin --csv i.txt").errors, HasSubstr("overwrite the input"));
}

TEST_F(Outputs, AreRefusedWhereTwoReachOneFile) {
  SKIP_IF_EMULATED();
  ASSERT_EQ(in_shell("ln -s new dangling && ln -s . here && touch old && ln old hard && mkfifo pipe").exit_code, 0);
  for (const std::string both : {"new --html dangling", "new --html here/new", "old --html hard", "pipe --html ./pipe",
                                 "- --html /dev/stdout", "- --html old > old", "old --html /dev/fd/7 7> old"}) {
    EXPECT_THAT(in_shell("\"$0\" report r.json --force --csv " + both).errors, HasSubstr("both write to")) << both;
  }
  EXPECT_EQ(in_shell("\"$0\" report r.json --csv /dev/null --html /dev/null").exit_code, 0);
}

TEST_F(Outputs, HoldNoControlCharacterOfTheUsers) {
  const std::string escapes = R"(\u001b[2J\u009b\u202e\u007f)";
  const std::string named = file("named.toml", formatted(R"(name = "{0}"
description = "{0}"
target = "c1060"
stream = [{{ size = "4KiB" }}]
case = [{{ name = "{0}", a.offset = 4 }}, {{ name = "plain" }}])",
                                                         escapes));
  const std::string bad = file("bad.toml", formatted("stream = [{{ size = 64, policy = \"{}\" }}]", escapes));
  ASSERT_EQ(cacheprobe({"run", named, "--json", path("old.json"), "--set", "case=plain"}).exit_code, 0);
  ASSERT_EQ(cacheprobe({"run", named, "--json", path("new.json")}).exit_code, 0);
  const std::string raw = load_result(path("new.json")).experiments.at(0).name;
  ASSERT_EQ(raw.front(), '\x1b');
  for (const std::vector<std::string>& arguments :
       std::vector<std::vector<std::string>>{{"run", named},
                                             {"run", named, "--json", "-"},
                                             {"run", named, "--csv", "-"},
                                             {"run", named, "--html", "-"},
                                             {"run", named, "--junit", "-"},
                                             {"dump", named},
                                             {"export", named, "--point", "1", "--arch", "sm_90"},
                                             {"compare", path("old.json"), path("new.json")},
                                             {"run", bad},
                                             {"run", named, "--backend", raw},
                                             {raw}}) {
    const ProcessResult run = cacheprobe(arguments);
    const std::string text = run.output + run.errors;
    EXPECT_THAT(text, HasSubstr(escapes)) << printable(joined(arguments, " "));
    EXPECT_TRUE(printable(text) == text) << printable(joined(arguments, " "));
  }
}

}  // namespace
}  // namespace cacheprobe::test
