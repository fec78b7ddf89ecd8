#pragma once

#include <curl/curl.h>

#include "base/system_library.h"

namespace stoker {

/// What is used of the system's libcurl. It is loaded when first needed and never linked: it brings
/// some thirty libraries, and only the system's own knows where the certificates are.
struct CurlLibrary {
  /// Throws UsageError, saying what to install, if it is missing.
  static const CurlLibrary& get() {
    static const CurlLibrary* const library = new CurlLibrary{
        SystemLibrary({"libcurl.so.4", "libcurl-gnutls.so.4"},
                      "s3:// and http(s):// addresses need libcurl 7.66 or later; on Debian or "
                      "Ubuntu, install libcurl4")};
    return *library;
  }

  SystemLibrary file;
  decltype(&curl_global_init) initialize = file.find("curl_global_init");
  decltype(&curl_easy_init) new_transfer = file.find("curl_easy_init");
  decltype(&curl_easy_cleanup) free_transfer = file.find("curl_easy_cleanup");
  decltype(&curl_easy_reset) reset = file.find("curl_easy_reset");
  decltype(&curl_easy_setopt) set_option = file.find("curl_easy_setopt");
  decltype(&curl_easy_getinfo) get_info = file.find("curl_easy_getinfo");
  decltype(&curl_easy_strerror) describe = file.find("curl_easy_strerror");
  decltype(&curl_multi_init) new_driver = file.find("curl_multi_init");
  decltype(&curl_multi_cleanup) free_driver = file.find("curl_multi_cleanup");
  decltype(&curl_multi_add_handle) add = file.find("curl_multi_add_handle");
  decltype(&curl_multi_remove_handle) remove = file.find("curl_multi_remove_handle");
  decltype(&curl_multi_perform) perform = file.find("curl_multi_perform");
  decltype(&curl_multi_poll) poll = file.find("curl_multi_poll");
  decltype(&curl_multi_info_read) read_result = file.find("curl_multi_info_read");
  decltype(&curl_slist_append) append = file.find("curl_slist_append");
  decltype(&curl_slist_free_all) free_list = file.find("curl_slist_free_all");
  CURLcode initialized = initialize(CURL_GLOBAL_DEFAULT);
};

}  // namespace stoker
