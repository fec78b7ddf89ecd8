#pragma once

#include <initializer_list>
#include <string>

namespace stoker {

/// A library of the system that is loaded when it is first needed, and stays loaded.
class SystemLibrary {
 public:
  /// A function, which becomes whichever pointer it initializes.
  struct Symbol {
    template <typename Function>
    operator Function*() const {  // NOLINT(google-explicit-constructor)
      return reinterpret_cast<Function*>(address);
    }

    void* address;
  };

  /// Loads the first of the files that it can. `advice` says what to install otherwise.
  SystemLibrary(std::initializer_list<const char*> files, std::string advice);

  /// Throws UsageError with the advice if the library or the function is missing.
  Symbol find(const char* name) const;

 private:
  void* handle_ = nullptr;
  std::string advice_;
};

}  // namespace stoker
