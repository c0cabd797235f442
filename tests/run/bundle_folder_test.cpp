#include <sys/stat.h>

#include "core/support/text.h"
#include "helpers.h"
#include "run/bundle/manifest.h"

namespace cacheprobe::test {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

class BundleFolder : public testing::Test, protected Scratch {
 protected:
  void SetUp() override { ASSERT_EQ(make().exit_code, 0); }

  ProcessResult make(const std::vector<std::string>& more = {}) {
    std::vector<std::string> arguments{"bundle", "--target", "nano", config, "-o", bundle};
    arguments.insert(arguments.end(), more.begin(), more.end());
    return cacheprobe(arguments);
  }

  // Both commands that read a bundle must refuse it in the same words.
  void expect_refusal(const std::string& words) {
    for (const ProcessResult& result :
         {cacheprobe({"run", bundle}), cacheprobe({"bundle", bundle, "-o", path("b2")})}) {
      EXPECT_EQ(result.exit_code, 2) << words;
      EXPECT_THAT(result.errors, HasSubstr(words));
    }
  }

  [[nodiscard]] std::map<std::string, std::string> files_in_bundle() const {
    std::map<std::string, std::string> files;
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(bundle))
      files[entry.path()] = entry.is_regular_file() ? read_file(entry) : "";
    return files;
  }

  std::string text = "launch = { blocks = 1, passes = 2 }\nstream = [{ size = '8KiB' }]\n";
  std::string config = file("c.toml", text);
  std::string bundle = path("my bundle");
  std::string copy = bundle + "/configs/1/c.toml";
  std::string manifest = bundle + "/" + manifest_name;
};

TEST_F(BundleFolder, IsQuotedInTheBoardsCommandWithoutThePcsPath) {
  const std::string command = "cacheprobe run '" + fs::path(bundle).filename().string() + "'\n";
  EXPECT_THAT(make().errors, HasSubstr(command));
  EXPECT_THAT(cacheprobe({"bundle", bundle, "-o", bundle + "/"}).errors, HasSubstr(command));
}

TEST_F(BundleFolder, MayBeNamedByALinkThatDangles) {
  fs::create_directory_symlink("absent", path("link"));
  EXPECT_EQ(cacheprobe({"bundle", bundle, "-o", path("link/")}).exit_code, 0);
  EXPECT_EQ(read_file(path("absent/configs/1/c.toml")), text);
}

TEST_F(BundleFolder, FollowsItsSourceButKeepsAnEditOfItsOwn) {
  fs::permissions(copy, fs::perms::owner_read | fs::perms::owner_write);
  fs::create_hard_link(copy, path("outside"));
  file("c.toml", text + "# in the source\n");
  ASSERT_EQ(make().exit_code, 0);
  EXPECT_EQ(read_file(copy), read_file(config));
  EXPECT_EQ(fs::status(copy).permissions(), fs::perms::owner_read | fs::perms::owner_write);
  EXPECT_EQ(read_file(path("outside")), text);

  replace_file(copy, text + "# in the bundle\n");
  EXPECT_THAT(make().errors, HasSubstr("edited in the bundle"));
  EXPECT_EQ(cacheprobe({"bundle", bundle, "-o", bundle}).exit_code, 0);
  EXPECT_THAT(make().errors, HasSubstr("edited in the bundle"));
  EXPECT_EQ(read_file(copy), text + "# in the bundle\n");
  EXPECT_EQ(make({"--force"}).exit_code, 0);
  EXPECT_EQ(read_file(copy), read_file(config));
}

TEST_F(BundleFolder, WithNoDigestsKeepsACopyOfWhatItReplaces) {
  Manifest older = load_manifest(bundle);
  older.copied.clear();
  replace_file(manifest, manifest_text(older));
  replace_file(copy, text + "# perhaps an edit\n");
  EXPECT_EQ(make().exit_code, 0);
  EXPECT_EQ(read_file(copy), text);
  EXPECT_EQ(read_file(copy + ".old"), text + "# perhaps an edit\n");
}

TEST_F(BundleFolder, OfAnotherProgramIsRefusedAndOursIsMended) {
  const std::string ours = read_file(manifest);
  for (const std::string theirs : {R"({"name": "app"})", R"({"schema": 1, "configs": []})", "[]", "text"}) {
    replace_file(manifest, theirs);
    EXPECT_THAT(make().errors, HasSubstr("is not cacheprobe's"));
    EXPECT_EQ(read_file(manifest), theirs);
  }
  for (const std::size_t bytes : {std::size_t{0}, ours.size() / 2}) {
    replace_file(manifest, ours.substr(0, bytes));
    EXPECT_EQ(make().exit_code, 0);
    EXPECT_EQ(read_file(manifest), ours);
  }
  fs::remove(manifest);
  EXPECT_EQ(make().exit_code, 0);
}

TEST_F(BundleFolder, IsWholeAfterAFullDiskAndCanBeMadeAgain) {
  SKIP_IF_EMULATED();
  const std::map<std::string, std::string> before = files_in_bundle();
  file("c.toml", text + "# " + std::string(900'000, '.') + "\n");
  for (const std::string& output : {bundle, path("new")}) {
    const ProcessResult result = run_process({"bash", "-c", R"(ulimit -f 800 && exec "$@")", "bash", program(),
                                              "bundle", "--target", "tk1", config, "-o", output},
                                             {"CACHEPROBE_CACHE_DIR=" + kernel_cache().folder().string()});
    EXPECT_THAT(result.errors, HasSubstr("configs/1/c.toml: File too large"));
  }
  EXPECT_TRUE(files_in_bundle() == before);
  EXPECT_EQ(cacheprobe({"bundle", "--target", "nano", config, "-o", path("new")}).exit_code, 0);
}

TEST_F(BundleFolder, HoldsNoLinkOrPipe) {
  for (const std::string& part : {manifest, copy, bundle + "/configs/1", bundle + "/configs", bundle + "/kernels",
                                  bundle + "/kernels/support.ptx"}) {
    fs::rename(part, path("outside"));
    fs::create_symlink(path("outside"), part);
    expect_refusal("this is a link");
    EXPECT_THAT(make({"--force"}).errors, HasSubstr("this is a link"));
    fs::remove(part);
    fs::rename(path("outside"), part);
  }
  fs::remove(copy);
  ASSERT_EQ(mkfifo(copy.c_str(), S_IRWXU), 0);
  expect_refusal("a pipe");
}

TEST_F(BundleFolder, NamesNoFileOutsideItself) {
  const Manifest good = load_manifest(bundle);
  const std::string indices = file("i.txt", "0 1\n");
  fs::create_directory_symlink(folder.path(), bundle + "/beside");
  for (const std::string& name : {std::string("../c.toml"), config, std::string("beside/c.toml")}) {
    std::array<Manifest, 3> bad{good, good, good};
    bad[0].configs[0].file = bad[1].support = bad[2].kernels.begin()->second.file = name;
    for (const Manifest& each : bad) {
      replace_file(manifest, manifest_text(each));
      expect_refusal("inside");
    }
  }
  Manifest with_override = good;
  with_override.configs[0].overrides = {"a.pattern=indices", "a.file=" + indices};
  replace_file(manifest, manifest_text(with_override));
  expect_refusal("name the file in the config");

  replace_file(manifest, manifest_text(good));
  for (const std::string& name : {std::string("../../../i.txt"), indices, std::string("../../beside/i.txt")}) {
    replace_file(copy, formatted("stream = [{{ pattern = 'indices', file = '{}' }}]", name));
    expect_refusal("no file inside its folder");
    replace_file(copy, formatted("target = ['local', '{}']\n{}", name, text));
    expect_refusal("no file inside its folder");
  }
}

TEST_F(BundleFolder, IsNotMadeOfAConfigThatNamesAnOutsideFileAndDoesNotUseIt) {
  file("c.toml", "target = '../mine.toml'\n" + text);
  EXPECT_THAT(make({"--set", "target=local"}).errors, HasSubstr("../mine.toml is not"));
}

TEST_F(BundleFolder, IsRefusedPastItsLimits) {
  fs::resize_file(bundle + "/kernels/support.ptx", most_kernel_file_bytes + 1);
  expect_refusal("64 MiB");
  fs::resize_file(manifest, most_manifest_bytes + 1);
  expect_refusal("32 MiB");
  replace_file(manifest, R"({"schema": )" + std::string(200'000, '[') + std::string(200'000, ']') + R"(, "a": 1})");
  expect_refusal("nested over 32 deep");
}

}  // namespace
}  // namespace cacheprobe::test
