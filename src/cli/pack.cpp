#include <iostream>

#include "base/encoding/json.h"
#include "base/encoding/text.h"
#include "cli/commands.h"
#include "io/file.h"
#include "stoker/formats/open.h"

namespace stoker::cli {
namespace {

PackOptions options_of(const PackArguments& arguments) {
  PackOptions options = arguments.options;
  options.shard_bytes = arguments.shard_megabytes << 20;
  if (arguments.append || arguments.replace) {
    options.if_exists = arguments.append ? IfExists::append : IfExists::replace;
  }
  return options;
}

void print_result(const PackArguments& arguments, const PackResult& result, const PackInfo& info) {
  if (!result.skipped.empty()) {
    std::cout << "Left out " << format_count(std::ssize(result.skipped)) << ":\n  "
              << printable(join(result.skipped, "\n  ")) << "\n";
  }
  std::cout << (result.written
                    ? concat("Packed ", format_count(result.source_records), " samples. ")
                    : "Nothing to do: these samples are packed already. ")
            << printable(arguments.output) << " holds " << format_count(result.records)
            << " records in " << format_bytes(info.bytes()) << ".\n";
}

}  // namespace

void run_pack(const PackArguments& arguments) {
  check_path(arguments.output);
  const DataFlow flow = arguments.open().prefetch({.threads = arguments.threads});
  const PackResult result = pack(flow, arguments.output, options_of(arguments));
  const PackInfo info = pack_info(arguments.output);
  if (!arguments.json) {
    print_result(arguments, result, info);
    return;
  }
  std::cout << to_text({{"written", result.written},
                        {"records", result.records},
                        {"source_records", result.source_records},
                        {"skipped", result.skipped},
                        {"bytes", info.bytes()},
                        {"checksum", info.checksum()}})
            << "\n";
}

bool run_verify(const DataArguments& arguments) {
  const std::vector<std::string> problems = verify(arguments.path, {.progress = true});
  const PackInfo info = pack_info(arguments.path);
  if (arguments.json) {
    std::cout << to_text(
        {{"ok", problems.empty()}, {"records", info.records()}, {"problems", problems}});
  } else if (problems.empty()) {
    std::cout << printable(arguments.path) << " is sound: " << format_count(info.records())
              << " records in " << format_bytes(info.bytes()) << ".";
  } else {
    std::cout << printable(join(problems, "\n") + "\n" + arguments.path)
              << " is damaged. Copy it again, or pack it again with --replace.";
  }
  std::cout << "\n";
  return problems.empty();
}

}  // namespace stoker::cli
