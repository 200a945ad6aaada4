#include "support/buffer.hpp"

#ifdef __linux__
#include <sys/mman.h>
#endif

namespace bu {

void prefer_large_pages([[maybe_unused]] void* data, [[maybe_unused]] std::size_t bytes) {
#ifdef MADV_HUGEPAGE
    constexpr std::size_t kPage = 1 << 21;
    if (std::align(kPage, kPage, data, bytes)) madvise(data, bytes / kPage * kPage, MADV_HUGEPAGE);
#endif
}

}  // namespace bu
