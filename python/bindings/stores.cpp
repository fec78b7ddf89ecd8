// Python's clients of object stores as transports. `stoker._base.stores.client` describes them.
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/tuple.h>

#include <algorithm>
#include <future>
#include <thread>

#include "base/encoding/text.h"
#include "base/threads/host.h"
#include "convert/errors.h"
#include "io/remote/bucket_volume.h"
#include "io/stores/addresses.h"
#include "io/stores/retrying_store.h"
#include "io/stores/schemes.h"
#include "parts.h"

namespace stoker::python {
namespace {

std::shared_ptr<Transport> transport_from(const std::function<nb::object()>& make_client);

nb::object target_of(const Attempt& attempt) {
  return call(helper("Target"), to_str(attempt.uri), to_str(whole_url(address_of(attempt.uri))),
              attempt.stall_seconds);
}

/// The exception itself is dropped, and is nobody's cause, since its text may hold secrets.
[[noreturn]] void throw_explained(nb::handle failure, const std::string& uri) {
  const std::string kind = from_str(failure.attr("kind"));
  const std::string detail = printable(without_secrets(from_str(failure.attr("detail")), uri));
  const int number = nb::cast<int>(failure.attr("number"));
  if (kind == "status") {
    throw_refusal(uri, number, from_str(failure.attr("code")), detail);
  }
  if (kind == "errno") {
    throw IoError(std::error_code(number, std::generic_category()), uri, ": ", detail);
  }
  using Kind = PassingFailure::Kind;
  const Kind other = kind == "stalled" ? Kind::stalled : Kind::cut;
  throw PassingFailure(kind == "unreachable" ? Kind::unreachable : other, detail);
}

/// Leaves `action` to a thread of its own if a signal comes first.
template <typename Action>
auto until_interrupted(Action action) {
  std::packaged_task<std::invoke_result_t<Action>()> task(std::move(action));
  auto result = task.get_future();
  std::thread(std::move(task)).detach();
  while (result.wait_for(poll_interval) != std::future_status::ready) {
    check_interrupt();
  }
  return result.get();
}

/// Filled without the GIL, since it may be large.
std::shared_ptr<void> joined_bytes(const std::vector<Bytes>& pieces) {
  char* next = nullptr;
  std::shared_ptr<void> joined = in_function([&] {
    const nb::bytes made(nullptr, size_of_pieces(pieces));
    next = PyBytes_AsString(made.ptr());
    return share(made);
  });
  for (const Bytes piece : pieces) {
    next = std::ranges::copy(text_of(piece), next).out;
  }
  return joined;
}

/// The state of a `get`.
struct ChunkStream {
  std::shared_ptr<void> iterator;
  std::shared_ptr<void> chunk;
  Bytes bytes;
  bool is_stale = false;

  /// Needs the GIL. Returns false after the last.
  bool advance() {
    try {
      const nb::object next = nb::module_::import_("builtins").attr("next");
      const nb::object found = call(next, shared_object(iterator), nb::none());
      if (found.is_none()) {
        return false;
      }
      const nb::bytes contents(found);
      bytes = bytes_of(contents_of(contents));
      chunk = share(contents);
      return true;
    } catch (const nb::python_error& error) {
      if (!error.matches(helper("StaleError"))) {
        throw;
      }
      is_stale = true;
      return false;
    }
  }
};

class PythonTransport final : public Transport {
 public:
  explicit PythonTransport(const nb::object& client)
      : client_(share(client)), blocks_signals_(nb::cast<bool>(client.attr("blocks_signals"))) {}

  std::optional<ObjectInfo> head(const Attempt& attempt) override {
    return ask(attempt, [=](nb::handle client) -> std::optional<ObjectInfo> {
      const nb::object info = call(client.attr("head"), target_of(attempt));
      if (info.is_none()) {
        return std::nullopt;
      }
      return ObjectInfo{nb::cast<std::uint64_t>(info[0]), from_str(info[1])};
    });
  }

  bool get(const Attempt& attempt, const std::string& version, std::uint64_t offset,
           std::uint64_t size, const std::function<void(Bytes)>& take) override {
    const auto stream = std::make_shared<ChunkStream>();
    const auto advance = [=](nb::handle client) {
      if (!stream->iterator) {
        stream->iterator =
            share(call(client.attr("get"), target_of(attempt), to_str(version), offset, size));
      }
      return stream->advance();
    };
    for (std::uint64_t left = size; ask(attempt, advance); left -= stream->bytes.size()) {
      if (stream->bytes.size() > left) {
        throw IoError(make_error_code(std::errc::protocol_error), attempt.uri,
                      ": got more than the range that was asked for");
      }
      if (!stream->bytes.empty()) {
        take(stream->bytes);
      }
    }
    return !stream->is_stale;
  }

  std::optional<std::string> put(const Attempt& attempt, const std::vector<Bytes>& pieces,
                                 const PutCondition& condition) override {
    return ask(attempt, [=, contents = joined_bytes(pieces)](nb::handle client) {
      const nb::object version =
          call(client.attr("put"), target_of(attempt), shared_object(contents), condition.is_absent,
               to_str(condition.version));
      return version.is_none() ? std::nullopt : std::optional(from_str(version));
    });
  }

  ListedPage list(const Attempt& attempt, const std::string& token) override {
    return ask(attempt, [=](nb::handle client) {
      const nb::object found = call(client.attr("page"), target_of(attempt), to_str(token));
      ListedPage page{.next = from_str(found[1])};
      for (const nb::handle entry : nb::object(found[0])) {
        page.entries.push_back({from_str(entry[0]),
                                nb::cast<bool>(entry[1]),
                                {nb::cast<std::uint64_t>(entry[2]), from_str(entry[3])}});
      }
      return page;
    });
  }

  void remove(const Attempt& attempt) override {
    ask(attempt, [=](nb::handle client) { call(client.attr("remove"), target_of(attempt)); });
  }

  bool copy(const Attempt& to, const std::string& from) override {
    return ask(to, [=](nb::handle client) {
      return nb::cast<bool>(call(client.attr("copy"), target_of(to), target_of({from})));
    });
  }

  std::shared_ptr<Transport> for_forked_child() override {
    return transport_from([&] { return call(shared_object(client_).attr("for_forked_child")); });
  }

 private:
  /// `use` must own all that it needs, since it may outlast the call.
  template <typename Use>
  std::invoke_result_t<Use, nb::handle> ask(const Attempt& attempt, const Use& use) {
    const auto in_python = [use, client = client_, uri = attempt.uri] {
      return in_function([&] {
        try {
          return use(shared_object(client));
        } catch (const nb::python_error& error) {
          if (!error.matches(PyExc_Exception) && is_main_thread()) {
            throw;
          }
          throw_explained(call(shared_object(client).attr("explain"), error.value()), uri);
        }
      });
    };
    return blocks_signals_ && is_main_thread() ? until_interrupted(in_python) : in_python();
  }

  std::shared_ptr<void> client_;
  bool blocks_signals_;
};

std::shared_ptr<Transport> transport_from(const std::function<nb::object()>& make_client) {
  return in_function([&]() -> std::shared_ptr<Transport> {
    const nb::object client = make_client();
    if (nb::isinstance<nb::str>(client)) {
      return curl_transport(from_str(client));
    }
    return client.is_none() ? nullptr : std::make_shared<PythonTransport>(client);
  });
}

/// A store without the cache and the volume above it, so that tests can hold each client to the
/// contract.
void bind_bare_store(nb::module_& module) {
  using Info = std::tuple<std::uint64_t, std::string>;
  using Entry = std::tuple<std::string, bool, std::uint64_t, std::string>;
  const auto head = [](ObjectStore& store, const std::string& uri) {
    const std::optional<ObjectInfo> info = store.head(uri);
    return info ? std::optional(Info(info->size, info->version)) : std::nullopt;
  };
  const auto get = [](ObjectStore& store, const std::string& uri, const std::string& version,
                      std::uint64_t offset, std::uint64_t size) {
    std::string all;
    without_gil(
        [&] { store.get(uri, version, offset, size, [&](Bytes b) { all += text_of(b); }); });
    return to_bytes(all);
  };
  const auto put = [](ObjectStore& store, const std::string& uri,
                      const std::vector<nb::bytes>& contents, bool is_absent,
                      const std::string& version) {
    std::vector<Bytes> pieces(contents.size());
    std::ranges::transform(contents, pieces.begin(),
                           [](nb::handle piece) { return bytes_of(contents_of(piece)); });
    return without_gil([&] { return store.put(uri, pieces, {is_absent, version}); });
  };
  const auto list = [](ObjectStore& store, const std::string& folder) {
    std::vector<Entry> entries;
    store.list(folder, [&](const ListedObject& entry) {
      entries.emplace_back(entry.name, entry.is_folder, entry.info.size, entry.info.version);
      return true;
    });
    return entries;
  };
  nb::class_<ObjectStore>(module, "ObjectStore")
      .def("head", head, ReleasesGil())
      .def("get", get)
      .def("put", put, "uri"_a, "pieces"_a, "is_absent"_a = false, "version"_a = "")
      .def("list", list, ReleasesGil())
      .def("remove", &ObjectStore::remove, ReleasesGil())
      .def("copy", &ObjectStore::copy, ReleasesGil());
  module.def("store_of_scheme", [](const std::string& name) { return serve_scheme(name).store; });
}

}  // namespace

void bind_stores(nb::module_& module) {
  make_transports_with([](const std::string& scheme) {
    return transport_from([&] { return call(helper("client_for_scheme"), to_str(scheme)); });
  });
  bind_bare_store(module);
  module.def("mount_client", [](const std::string& prefix, const nb::object& client) {
    mount(prefix, bucket_volume(retrying_store(std::make_shared<PythonTransport>(client))));
  });
  module.def("curl_serves", curl_serves, "scheme"_a);
  module.def("is_mounted", is_mounted, "path"_a);
  module.def("plain_path", [](const fs::path& path) { return to_str(plain_path(path).native()); });
}

}  // namespace stoker::python
