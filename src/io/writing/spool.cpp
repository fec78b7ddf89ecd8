#include "io/writing/spool.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>

#include "base/threads/host.h"

namespace stoker {
namespace {

[[noreturn]] void throw_no_spool(int number) {
  throw IoError(make_error_code(std::errc{number}),
                "cannot keep a file in TMPDIR until it is uploaded");
}

}  // namespace

void Spool::write(Bytes bytes) {
  if (!temporary_ && size_ + bytes.size() > memory_limit) {
    open_temporary();
  }
  if (temporary_) {
    write_temporary(bytes, size_);
  } else {
    if (!memory_) {
      memory_ = std::make_shared<std::vector<std::uint8_t>>();
      memory_->reserve(memory_limit);
    }
    memory_->resize(size_);
    memory_->insert(memory_->end(), bytes.begin(), bytes.end());
  }
  size_ += bytes.size();
}

void Spool::write(const OpenFile& source, const fs::path& path) {
  const std::uint64_t size = source.size();
  std::vector<std::uint8_t> buffer(std::min<std::uint64_t>(size, memory_limit / 2));
  for (std::uint64_t done = 0, count = 0; done < size; done += count) {
    check_interrupt();
    buffer.resize(std::min<std::uint64_t>(buffer.size(), size - done));
    count = source.read(done, buffer);
    if (count == 0) {
      throw DataError(path.string(), ": expected ", size, " bytes, but the file ends after ", done);
    }
    write(Bytes(buffer).first(count));
  }
}

Spool::View Spool::view() const {
  if (size_ == 0) {
    return {};
  }
  if (!temporary_) {
    return {Bytes(*memory_).first(size_), memory_};
  }
  void* const start = ::mmap(nullptr, size_, PROT_READ, MAP_SHARED, temporary_->get(), 0);
  if (start == MAP_FAILED) {
    throw_no_spool(errno);
  }
  return {Bytes(static_cast<const std::uint8_t*>(start), size_),
          std::shared_ptr<void>(start, [size = size_](void* mapped) { ::munmap(mapped, size); })};
}

void Spool::open_temporary() {
  std::error_code code;
  std::string name = fs::temp_directory_path(code) / "stoker-upload-XXXXXX";
  const int descriptor = code ? -1 : ::mkostemp(name.data(), O_CLOEXEC);
  if (descriptor < 0) {
    throw_no_spool(code ? code.value() : errno);
  }
  ::unlink(name.c_str());
  const View held = view();
  temporary_.emplace(descriptor);
  try {
    write_temporary(held.bytes, 0);
  } catch (const IoError&) {
    temporary_.reset();
    throw;
  }
  memory_.reset();
}

void Spool::write_temporary(Bytes bytes, std::uint64_t offset) {
  for (std::size_t done = 0; temporary_ && done < bytes.size();) {
    const ssize_t count = ::pwrite(temporary_->get(), bytes.data() + done, bytes.size() - done,
                                   static_cast<off_t>(offset + done));
    if (count < 0 && errno != EINTR) {
      throw_no_spool(errno);
    }
    done += std::max<ssize_t>(count, 0);
  }
}

}  // namespace stoker
