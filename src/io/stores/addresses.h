#pragma once

// Paths are put into messages, reports and checkpoints all over, so none may hold a secret. A URI
// with a password or a signed query becomes an alias, "https://host~0123456789abcdef/a.tar", and
// only a transport asks what that stands for.

#include <string>
#include <string_view>

namespace stoker {

struct Address {
  std::string scheme;
  /// "user:password", or empty.
  std::string login;
  /// Or a bucket.
  std::string host;
  /// Without a slash at its start.
  std::string path;
  /// With its question mark, or empty.
  std::string query;
};

inline bool is_web_scheme(std::string_view scheme) { return scheme == "http" || scheme == "https"; }

/// Takes the login and a web address's query off a URI, and remembers them for this process. Any
/// path below the result gets the same ones. A URI with neither stays as it is.
std::string hide_secrets(const std::string& uri);

/// The parts of a plain URI, with what was taken off it.
Address address_of(const std::string& uri);

/// Makes the words of a library or a server about `uri` safe to show.
std::string without_secrets(std::string text, const std::string& uri);

/// Escapes all but letters, digits, "-._~" and the characters in `kept`.
std::string percent_encoded(std::string_view text, std::string_view kept = "");
/// A percent sign that starts no escape stands for itself.
std::string percent_decoded(std::string_view text);

/// What to ask a web server for, without the login. Escapes in the path stay, and the query stays
/// byte for byte.
std::string web_url(const Address& address);
/// With the login, for a library that takes nothing but a URL.
std::string whole_url(const Address& address);

}  // namespace stoker
