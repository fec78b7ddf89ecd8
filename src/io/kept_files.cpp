#include "io/kept_files.h"

#include <sys/resource.h>

#include <atomic>

namespace stoker {
namespace {

std::atomic<rlim_t> kept_file_count = 0;

}  // namespace

std::shared_ptr<File> keep_open_within_budget(std::unique_ptr<File> file) {
  if (is_in_object_store(file->path())) {
    return file;  // It has no descriptor.
  }
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  if (++kept_file_count > limit.rlim_cur / 4) {
    --kept_file_count;
    return nullptr;
  }
  return {file.release(), [](const File* kept) {
            delete kept;
            --kept_file_count;
          }};
}

}  // namespace stoker
