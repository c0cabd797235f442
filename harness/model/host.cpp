#include "model/host.h"

#include <sys/mman.h>

#include <new>

namespace cacheprobe::model {
namespace {

constexpr std::size_t huge_page_bytes = std::size_t{2} << 20U;

class HugePages : public std::pmr::memory_resource {
  void* do_allocate(std::size_t bytes, std::size_t /*alignment*/) override {
    void* memory = ::operator new (bytes, std::align_val_t{huge_page_bytes});
#ifdef MADV_HUGEPAGE
    madvise(memory, bytes, MADV_HUGEPAGE);  // A refusal costs only speed.
#endif
    return memory;
  }

  void do_deallocate(void* memory, std::size_t /*bytes*/, std::size_t /*alignment*/) override {
    ::operator delete (memory, std::align_val_t{huge_page_bytes});
  }

  [[nodiscard]] bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }
};

}  // namespace

std::pmr::monotonic_buffer_resource make_tag_arena() {
  static HugePages pages;
  // The first piece is enough for an H200. Pages that are never touched cost nothing.
  return {7 * huge_page_bytes, &pages};
}

}  // namespace cacheprobe::model
