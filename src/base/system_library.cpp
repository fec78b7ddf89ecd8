#include "base/system_library.h"

#include <dlfcn.h>

#include <utility>

#include "stoker/base/error.h"

namespace stoker {

SystemLibrary::SystemLibrary(std::initializer_list<const char*> files, std::string advice)
    : advice_(std::move(advice)) {
  for (const char* file : files) {
    handle_ = handle_ == nullptr ? dlopen(file, RTLD_NOW | RTLD_LOCAL) : handle_;
  }
}

SystemLibrary::Symbol SystemLibrary::find(const char* name) const {
  void* address = handle_ == nullptr ? nullptr : dlsym(handle_, name);
  if (address == nullptr) {
    // Not a DataError, which `skip_bad` would take for the fault of each file.
    throw UsageError(advice_);
  }
  return {address};
}

}  // namespace stoker
