// What a run saves: weights, a flow's position, and the logs that the report is made of.
#include "fuzz/reading.h"
#include "fuzz/target.h"
#include "report/files/details_file.h"
#include "report/files/metrics_file.h"
#include "report/log/hub.h"
#include "support/support.h"

namespace stoker::fuzz {
namespace {

/// An input is the header, whose size the target puts in front, and the arrays' bytes.
Seeds safetensors_seeds() {
  const fs::path path = workspace() / "saved.safetensors";
  save_safetensors(path, {{{"weight", Array::of<float>({1, 2, 3, 4}, {2, 2})},
                           {"step", Array::scalar<std::int64_t>(7)}},
                          {{"format", "pt"}}});
  const std::string file = read_text(path);
  const std::size_t size = load<std::uint64_t>(bytes_of(file).data());
  // Other programs' files have no checksum.
  return {
      concat(R"({"__metadata__":null,"a":{"dtype":"F8_E4M3","shape":[2],"data_offsets":[0,2]}})",
             separator, "ab"),
      concat(file.substr(8, size), separator, file.substr(8 + size)),
      concat(R"({"a":{"dtype":"BOOL","shape":[2],"data_offsets":[0,2]},)",
             R"("b":{"dtype":"BF16","shape":[1,1],"data_offsets":[2,4]}})", separator, "\1\1ab")};
}

void run_safetensors(const std::string& input) {
  const std::vector<std::string> parts = parts_of(input, 2);
  const std::uint64_t size = parts[0].size();
  const std::string sized = concat(text_of(memory_of(&size)), parts[0], parts[1]);
  const std::string& file = input.find(separator) == std::string::npos ? input : sized;
  std::size_t bytes = 0;
  for (const auto& named : load_safetensors(put("model.safetensors", file)).arrays) {
    read_array(named.second);
    bytes += named.second.bytes().size();
  }
  expect(bytes <= 4 * file.size(), "only widening makes the arrays larger than their file");
}

/// A flow of each way to find a position. None is a stream without end, which would be replayed
/// for as long as the position says.
std::vector<DataFlow> positioned_flows() {
  const DataFlow stream = streamed_numbers([](std::int64_t /*epoch*/) { return 5; });
  return {numbers(7).shuffle().batch(2),
          numbers(9).shuffle({.buffer = 4, .block = 2}).shard(1, 2),
          numbers(5).shuffle().repeat().batch(3),
          numbers(5).shuffle().with_size(3),
          mix({numbers(3).shuffle(), numbers(4)}),
          stream.shuffle({.buffer = 2}).batch(2)};
}

/// An input is a letter that picks the flow, and its state.
Seeds position_seeds() {
  Seeds seeds;
  for (const DataFlow& flow : positioned_flows()) {
    flow.begin();
    seeds.push_back(concat(seeds.size(), flow.state_dict()));
  }
  return seeds;
}

void run_position(const std::string& input) {
  static const std::vector<DataFlow> flows = positioned_flows();
  if (input.empty()) {
    return;
  }
  DataFlow flow = flows[(bytes_of(input)[0] ^ '0') % flows.size()].prefetch({.threads = 0});
  flow.load_state_dict(input.substr(1));
  for (int loop = 0; loop < 2; ++loop) {
    const std::unique_ptr<Cursor> cursor = flow.loop();
    for (int taken = 0; taken < 4 && cursor->next(); ++taken) {
      flow.state_dict();
    }
  }
}

Seeds logs_seeds() {
  const fs::path folder = workspace() / "run";
  create_folder(folder);
  History history;
  Hub hub(folder, {}, history);
  hub.rewind(0, 0);
  const Array values = Array::of<float>({1, 2});
  hub.show_facts({{"device", "cpu"}});
  hub.show_network(1, {{"head", "Linear", {{"bias", Array::scalar(1)}}}});
  hub.write({.step = 1, .values = {{"loss", 0.5}}, .texts = {{"note", "a"}}});
  hub.write({.step = 2, .values = {{"loss", 0.25}}, .histograms = {{"h", Histogram::of(values)}}});
  hub.commit();
  return {concat(read_text(folder / metrics_name), separator,
                 read_text(folder / reporting::details_name))};
}

void run_logs(const std::string& input) {
  const fs::path folder = workspace() / "run";
  const std::vector<std::string> files = parts_of(input, 2);
  put(folder / metrics_name, files[0]);
  put(folder / reporting::details_name, files[1]);
  report({folder});
}

}  // namespace

std::vector<Target> run_targets() {
  return {{"safetensors", safetensors_seeds, run_safetensors},
          {"position", position_seeds, run_position},
          {"logs", logs_seeds, run_logs}};
}

}  // namespace stoker::fuzz
