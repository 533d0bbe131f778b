# What `cmake --install` copies. The component `mpi` is apart so that the main package does not need MPI.
include(CMakePackageConfigHelpers)
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME main)

add_custom_target(installable)
add_dependencies(installable tessera manual_pages)
install(TARGETS tessera)
if(TESSERA_BUNDLE)
  set_target_properties(tessera PROPERTIES INSTALL_RPATH $ORIGIN/../libexec/tessera)
endif()
if(TARGET tessera-mpi)
  add_dependencies(installable tessera-mpi)
  install(TARGETS tessera-mpi COMPONENT mpi)
endif()

if(NOT SKBUILD)
  add_dependencies(installable tessera_api)
  set(config_dir ${CMAKE_INSTALL_LIBDIR}/cmake/tessera)
  install(TARGETS tessera_api EXPORT tessera FILE_SET HEADERS INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  install(EXPORT tessera NAMESPACE tessera:: FILE tessera-targets.cmake DESTINATION ${config_dir})
  write_basic_package_version_file(tessera-config-version.cmake COMPATIBILITY AnyNewerVersion)
  install(FILES tools/cmake/tessera-config.cmake ${PROJECT_BINARY_DIR}/tessera-config-version.cmake
    DESTINATION ${config_dir})
endif()

set(manual ${PROJECT_BINARY_DIR}/manual)
install(FILES ${manual}/tessera.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES ${manual}/tessera.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME tessera)
install(FILES ${manual}/_tessera DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/site-functions)
install(FILES ${manual}/tessera.fish DESTINATION ${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d)

# The guide, and the sources and licences of the data that is built in.
install(FILES README.md TYPE DOC)
install(DIRECTORY docs TYPE DOC)
install(DIRECTORY data TYPE DOC FILES_MATCHING PATTERN README.md PATTERN LICENSE)
