include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/stoker)
set(source_dir ${CMAKE_INSTALL_DATADIR}/stoker)

install(TARGETS stoker_core EXPORT stoker-targets)
install(EXPORT stoker-targets NAMESPACE stoker:: DESTINATION ${package_dir})
install(DIRECTORY include/stoker TYPE INCLUDE)
install(DIRECTORY src/mpi src/torch DESTINATION ${source_dir})

configure_package_config_file(cmake/stoker-config.cmake.in stoker-config.cmake
                              INSTALL_DESTINATION ${package_dir} PATH_VARS source_dir)
write_basic_package_version_file(stoker-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/stoker-config.cmake
              ${PROJECT_BINARY_DIR}/stoker-config-version.cmake
              cmake/dependencies.cmake cmake/mpi.cmake cmake/torch.cmake
        DESTINATION ${package_dir})
