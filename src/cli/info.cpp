#include <iostream>

#include "base/encoding/json.h"
#include "base/encoding/text.h"
#include "cli/commands.h"
#include "pack/manifest.h"
#include "pack/record.h"

namespace stoker::cli {
namespace {

/// Other sources have no list of their fields, so their first sample stands in.
PackInfo describe_source(const DataFlow& flow) {
  PackInfo info{{}, flow.classes(), {}};
  Reader reader = flow.prefetch({.threads = 0}).read({.keep_encoded = true});
  if (const std::optional<Sample> first = reader.next()) {
    admit_sample(*first, info.fields);
  }
  return info;
}

void print_json(std::int64_t samples, const PackInfo& info, bool is_pack) {
  Json json = {{"samples", samples}, {"classes", info.classes}, {"fields", Json::array()}};
  for (const FieldInfo& field : info.fields) {
    json["fields"].push_back({{"name", field.name},
                              {"kind", name_of(field.kind)},
                              {"encodings", field.encodings},
                              {"type", field.type}});
  }
  if (is_pack) {
    json.update(
        {{"shards", info.shards.size()}, {"bytes", info.bytes()}, {"checksum", info.checksum()}});
  }
  std::cout << to_text(json) << "\n";
}

void print_text(std::int64_t samples, const PackInfo& info, bool is_pack) {
  std::string text = concat("samples   ", format_count(samples), "\n");
  for (const FieldInfo& field : info.fields) {
    text += concat("field     ", field.name, ": ", name_of(field.kind), ", ",
                   field.type.empty() ? "stored as " + join(field.encodings, " or ") : field.type,
                   "\n");
  }
  if (!is_pack && !info.fields.empty()) {
    text += "          (as in the first sample)\n";
  }
  if (!info.classes.empty()) {
    text += concat("classes   ", info.classes.size(), ": ", quoted_list(info.classes), "\n");
  }
  if (is_pack) {
    text += concat("shards    ", info.shards.size(), "\nsize      ", format_bytes(info.bytes()),
                   "\nchecksum  ", info.checksum(), "\n");
  }
  std::cout << printable(text);
}

}  // namespace

void run_info(const DataArguments& arguments) {
  const DataFlow flow = arguments.open();
  const bool is_pack = is_pack_folder(arguments.path);
  const PackInfo info = is_pack ? pack_info(arguments.path) : describe_source(flow);
  (arguments.json ? print_json : print_text)(flow.size(), info, is_pack);
}

}  // namespace stoker::cli
