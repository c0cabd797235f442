#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <functional>

#include "helpers.h"

namespace cacheprobe::test {
namespace {

namespace fs = std::filesystem;

class ReplaceFile : public testing::Test, protected Scratch {
 protected:
  static constexpr uid_t another_user = 12345;

  std::string output = file("output", "old");
};

// Whether `action` returns true in a process of its own, where it may change the user or the limits.
bool holds_in_child(const std::function<bool()>& action) {
  const pid_t child = fork();
  if (child == 0) {
    try {
      std::_Exit(action() ? EXIT_SUCCESS : EXIT_FAILURE);
    } catch (const std::exception&) {
      std::_Exit(EXIT_FAILURE);
    }
  }
  int status = -1;
  waitpid(child, &status, 0);
  return status == 0;
}

TEST_F(ReplaceFile, KeepsTheModeAndTheOwner) {
  const uid_t owner = geteuid() == 0 ? another_user : geteuid();
  ASSERT_EQ(chown(output.c_str(), owner, getegid()), 0);
  for (const mode_t mode : {0600U, 0664U, 0750U}) {
    ASSERT_EQ(chmod(output.c_str(), mode), 0);
    replace_file(output, "new");
    struct stat now {};
    ASSERT_EQ(stat(output.c_str(), &now), 0);
    EXPECT_EQ(now.st_mode & 07777U, mode);
    EXPECT_EQ(now.st_uid, owner);
  }
}

TEST_F(ReplaceFile, WritesThroughLinksOfBothKinds) {
  fs::create_directory(path("sub"));
  fs::create_symlink("../second", path("sub/first"));
  fs::create_symlink("absent", path("second"));
  replace_file(path("sub/first"), "made");
  EXPECT_TRUE(fs::is_symlink(path("sub/first")) && fs::is_symlink(path("second")));
  EXPECT_EQ(read_file(path("absent")), "made");

  fs::create_hard_link(output, path("twin"));
  for (const char* content : {"longer than before", "short", ""}) {
    replace_file(output, content);
    EXPECT_EQ(read_file(path("twin")), content);
  }
}

TEST_F(ReplaceFile, RefusesAReadOnlyFileAndALoopOfLinks) {
  fs::permissions(output, fs::perms::owner_read);
  fs::create_symlink("loop", path("loop"));
  EXPECT_THROW(replace_file(output, "new"), std::system_error);
  EXPECT_THROW(replace_file(path("loop"), "new"), std::system_error);
  EXPECT_EQ(read_file(output), "old");
}

TEST_F(ReplaceFile, TakesTheLongestName) {
  const std::string longest = file(std::string(255, 'n'), "new");
  EXPECT_EQ(read_file(longest), "new");
}

TEST_F(ReplaceFile, WritesAWritableFileInAFolderThatIsNot) {
  ASSERT_EQ(chmod(output.c_str(), 0666), 0);
  ASSERT_EQ(chmod(folder.path().c_str(), 0555), 0);
  EXPECT_TRUE(holds_in_child([&] {
    if (geteuid() == 0 && setuid(another_user) != 0) return false;
    replace_file(output, "new");
    return true;
  }));
  fs::permissions(folder.path(), fs::perms::owner_all);
  EXPECT_EQ(read_file(output), "new");
}

TEST_F(ReplaceFile, LeavesTheOldContentAndNothingElseWhereThereIsNoRoom) {
  const auto fails_for_room = [&] {
    const rlimit limit{100, 100};
    if (std::signal(SIGXFSZ, SIG_IGN) == SIG_ERR || setrlimit(RLIMIT_FSIZE, &limit) != 0) return false;
    try {
      replace_file(output, std::string(1000, 'x'));
    } catch (const std::system_error& error) {
      return error.code() == std::errc::file_too_large;
    }
    return false;
  };
  EXPECT_TRUE(holds_in_child(fails_for_room));
  EXPECT_EQ(std::distance(fs::directory_iterator(folder.path()), fs::directory_iterator()), 1);
  fs::create_hard_link(output, path("twin"));
  EXPECT_TRUE(holds_in_child(fails_for_room));
  EXPECT_EQ(read_file(output), "old");
}

}  // namespace
}  // namespace cacheprobe::test
