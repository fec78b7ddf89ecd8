# The libraries that stoker::core links. The installed package includes this file too.

# Notes something that is missing, so that one message can name it all.
function(stoker_require found what package)
  if(NOT found)
    set_property(GLOBAL APPEND PROPERTY stoker_missing "${what}")
    set_property(GLOBAL APPEND PROPERTY stoker_missing_packages "${package}")
  endif()
endfunction()

function(stoker_check_requirements)
  get_property(missing GLOBAL PROPERTY stoker_missing)
  get_property(packages GLOBAL PROPERTY stoker_missing_packages)
  if(missing)
    list(JOIN missing ", " missing)
    list(JOIN packages " " packages)
    message(FATAL_ERROR "Stoker cannot be built without ${missing}. On Debian or Ubuntu, run:\n"
                        "  sudo apt-get install ${packages}\n")
  endif()
endfunction()

find_package(Threads REQUIRED)
find_package(PkgConfig QUIET)
stoker_require("${PKG_CONFIG_FOUND}" pkg-config pkg-config)

function(stoker_find_library name module package)
  if(PKG_CONFIG_FOUND)
    pkg_check_modules(stoker_${name} QUIET IMPORTED_TARGET GLOBAL ${module})
  endif()
  stoker_require("${stoker_${name}_FOUND}" "${module}" ${package})
endfunction()

stoker_find_library(jpeg libjpeg>=2.1 libjpeg-dev)
stoker_find_library(spng spng>=0.7 libspng-dev)
stoker_find_library(highway libhwy>=1.0.3 libhwy-dev)
stoker_find_library(xxhash libxxhash>=0.8 libxxhash-dev)
stoker_find_library(zlib zlib zlib1g-dev)
stoker_find_library(zstd libzstd>=1.4 libzstd-dev)
stoker_find_library(zip libzip>=1.7 libzip-dev)
stoker_find_library(isal libisal libisal-dev)
stoker_find_library(utf8proc libutf8proc libutf8proc-dev)
stoker_find_library(crypto libcrypto libssl-dev)  # For base64. Debian's libzip loads it anyway.
# libcsv has no file for pkg-config.
find_library(STOKER_CSV_LIBRARY csv)
stoker_require("${STOKER_CSV_LIBRARY}" libcsv libcsv-dev)
if(NOT TARGET stoker::csv)
  add_library(stoker::csv UNKNOWN IMPORTED GLOBAL)
  set_target_properties(stoker::csv PROPERTIES IMPORTED_LOCATION ${STOKER_CSV_LIBRARY})
endif()
if(STOKER_WITH_FORMATS)
  stoker_find_library(webp libwebpdemux libwebp-dev)
  stoker_find_library(gif libgif>=5.1 libgif-dev)
  stoker_find_library(sndfile sndfile libsndfile1-dev)
endif()
