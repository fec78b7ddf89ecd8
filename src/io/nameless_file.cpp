#include "io/nameless_file.h"

#include <unistd.h>

#include <cstdlib>

#include "stoker/base/error.h"

namespace stoker {

std::unique_ptr<File> create_nameless_file(std::uint64_t expected_size) {
  std::error_code code;
  const fs::path folder = fs::temp_directory_path(code);
  std::error_code unknown_space;
  if (expected_size > fs::space(folder, unknown_space).available) {
    throw IoError(folder.string(), " has no room for a temporary copy of ", expected_size,
                  " bytes; set TMPDIR to a larger disk");
  }
  std::string name = folder / "stoker-copy-XXXXXX";
  const int descriptor = code ? -1 : mkstemp(name.data());
  if (descriptor < 0) {
    throw IoError(name, ": cannot make a temporary file; set TMPDIR to a writable folder");
  }
  ::close(descriptor);
  auto file = std::make_unique<File>(name, File::Mode::append);
  remove_quietly(name);
  return file;
}

}  // namespace stoker
