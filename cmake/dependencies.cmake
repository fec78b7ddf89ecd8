# The libraries that stoker::core links. The installed package includes this file too.

function(stoker_require found what package)
  if(NOT found)
    message(FATAL_ERROR "Stoker needs ${what}. On Debian or Ubuntu: apt-get install ${package}\n"
                        "Stoker's `scripts/setup.sh core` installs all that it needs.")
  endif()
endfunction()

find_package(Threads REQUIRED)
find_package(PkgConfig QUIET)
stoker_require("${PKG_CONFIG_FOUND}" pkg-config pkg-config)

function(stoker_find_library name module package)
  pkg_check_modules(stoker_${name} QUIET IMPORTED_TARGET GLOBAL ${module})
  stoker_require("${stoker_${name}_FOUND}" "${module}" ${package})
endfunction()

stoker_find_library(jpeg libjpeg>=2.1 libjpeg-dev)
stoker_find_library(spng spng>=0.7 libspng-dev)
stoker_find_library(highway libhwy>=1.0.3 libhwy-dev)
stoker_find_library(xxhash libxxhash>=0.8 libxxhash-dev)
stoker_find_library(zlib zlib zlib1g-dev)
