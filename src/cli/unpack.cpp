#include "stoker/formats/unpack.h"

#include <iostream>

#include "base/encoding/json.h"
#include "base/encoding/text.h"
#include "cli/commands.h"

namespace stoker::cli {

void run_unpack(const UnpackArguments& arguments) {
  const UnpackResult result = unpack(arguments.open(), arguments.output, {.progress = true});
  if (arguments.json) {
    std::cout << to_text(
        {{"samples", result.samples}, {"files", result.files}, {"bytes", result.bytes}});
  } else {
    std::cout << "Unpacked " << format_count(result.samples) << " samples. "
              << printable(arguments.output) << " holds " << format_count(result.files)
              << " files in " << format_bytes(result.bytes) << ", listed in samples.jsonl.";
  }
  std::cout << "\n";
}

}  // namespace stoker::cli
